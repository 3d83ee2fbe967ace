//! Values arranged like a model, or like the arguments of its `forward`.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// A type whose structure can be repeated with any `T` at its leaves.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model or a parameter",
    note = "a layer needs `#[derive(Model)]`, and a field with no parameters `#[model(skip)]`"
)]
pub trait Mirrored {
    /// The same fields, with a `T` for each parameter or tensor.
    type Mirror<T>;

    /// Lists the leaves with their dotted names.
    #[doc(hidden)]
    fn leaves<'a, T>(mirror: &'a Self::Mirror<T>, path: &str, found: &mut Vec<(String, &'a T)>);
}

/// A [`Mirrored`] type whose leaves follow from the type alone.
pub trait Fields: Mirrored {
    /// Makes each leaf from its dotted name.
    #[doc(hidden)]
    fn build<T>(path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T>;
}

/// The names of the leaves of `F` under `path`.
pub(crate) fn names<F: Fields>(path: &str) -> Vec<String> {
    let mut names = Vec::new();
    F::build(path, &mut |name| names.push(name.to_owned()));
    names
}

/// A `T` for each leaf of `K`, by field (`tree.blocks[0].query.weight`) or by PyTorch-style name
/// (`tree.get("blocks.0.query.weight")`).
pub struct Tree<K: Mirrored, T>(pub(crate) K::Mirror<T>);

impl<K: Mirrored, T> Tree<K, T> {
    /// The leaves with their names, in the order of declaration.
    pub fn iter(&self) -> std::vec::IntoIter<(String, &T)> {
        let mut found = Vec::new();
        K::leaves(&self.0, "", &mut found);
        found.into_iter()
    }

    /// The leaf called `name`.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find_map(|(own, leaf)| (own == name).then_some(leaf))
    }
}

impl<'a, K: Mirrored, T> IntoIterator for &'a Tree<K, T> {
    type Item = (String, &'a T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K: Mirrored, T> Deref for Tree<K, T> {
    type Target = K::Mirror<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Mirrored, T> DerefMut for Tree<K, T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<K: Mirrored, T: fmt::Debug> fmt::Debug for Tree<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// The dotted name of `field` under `path`.
#[doc(hidden)]
pub fn join(path: &str, field: &str) -> String {
    if path.is_empty() { field.into() } else { [path, ".", field].concat() }
}

macro_rules! for_each_tuple {
    ($define:ident) => {
        $define! {
            A 0 B 1;
            A 0 B 1 C 2;
            A 0 B 1 C 2 D 3;
            A 0 B 1 C 2 D 3 E 4;
            A 0 B 1 C 2 D 3 E 4 F 5;
        }
    };
}
pub(crate) use for_each_tuple;

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($item: Mirrored),*> Mirrored for ($($item,)*) {
            type Mirror<T> = ($($item::Mirror<T>,)*);

            fn leaves<'a, T>(
                mirror: &'a Self::Mirror<T>,
                path: &str,
                found: &mut Vec<(String, &'a T)>,
            ) {
                $($item::leaves(&mirror.$index, &join(path, stringify!($index)), found);)*
            }
        }
    )*};
}

for_each_tuple!(tuples);
