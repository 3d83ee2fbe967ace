//! One tensor or a tuple of them: what a `forward` takes and gives.

use ndarray::{Array, ArrayD};

use super::{Indices, Tensor};
use crate::graph::Var;
use crate::shape::Shape;
use crate::support::mirror::{Fields, Mirrored, join};

/// A [`Tensor`] or [`Indices`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `Tensor` or `Indices`")]
pub trait Handle: Tensors + Copy {}

/// A [`Tensor`], [`Indices`], or a tuple of up to six of them.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tensor or a tuple of tensors")]
pub trait Tensors: Fields + Sized {
    /// Arrays of these shapes.
    type Arrays<S>;

    #[doc(hidden)]
    fn from_vars(next: &mut dyn FnMut() -> Var) -> Self;
    #[doc(hidden)]
    fn into_vars(self, found: &mut Vec<Var>);
    #[doc(hidden)]
    fn arrays<S>(mirror: Self::Mirror<ArrayD<S>>) -> Self::Arrays<S>;
}

macro_rules! single {
    ($($handle:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<H> Mirrored for $handle<H> {
            type Mirror<T> = T;

            fn leaves<'a, T>(mirror: &'a T, path: &str, found: &mut Vec<(String, &'a T)>) {
                found.push((path.into(), mirror));
            }
        }

        impl<H> Fields for $handle<H> {
            fn build<T>(path: &str, leaf: &mut dyn FnMut(&str) -> T) -> T {
                leaf(path)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<H: Shape> Handle for $handle<H> {}

        #[diagnostic::do_not_recommend]
        impl<H: Shape> Tensors for $handle<H> {
            type Arrays<S> = Array<S, H::Dim>;

            fn from_vars(next: &mut dyn FnMut() -> Var) -> Self {
                Self::new(next())
            }

            fn into_vars(self, found: &mut Vec<Var>) {
                found.push(self.var);
            }

            fn arrays<S>(array: ArrayD<S>) -> Self::Arrays<S> {
                array.into_dimensionality().expect("a tensor has the rank that its type says")
            }
        }
    )*};
}

single!(Tensor, Indices);

#[diagnostic::do_not_recommend]
impl Mirrored for () {
    type Mirror<T> = ();

    fn leaves<'a, T>(_: &'a (), _: &str, _: &mut Vec<(String, &'a T)>) {}
}

impl Fields for () {
    fn build<T>(_: &str, _: &mut dyn FnMut(&str) -> T) {}
}

/// The target of a loss that needs none.
#[diagnostic::do_not_recommend]
impl Tensors for () {
    type Arrays<S> = ();

    fn from_vars(_: &mut dyn FnMut() -> Var) {}
    fn into_vars(self, _: &mut Vec<Var>) {}
    fn arrays<S>(_: ()) {}
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {$(
        impl<$($item: Fields),*> Fields for ($($item,)*) {
            fn build<T>(path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
                ($($item::build(&join(path, stringify!($index)), leaf),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($item: Tensors),*> Tensors for ($($item,)*) {
            type Arrays<S> = ($($item::Arrays<S>,)*);

            fn from_vars(next: &mut dyn FnMut() -> Var) -> Self {
                ($($item::from_vars(next),)*)
            }

            fn into_vars(self, found: &mut Vec<Var>) {
                $(self.$index.into_vars(found);)*
            }

            fn arrays<S>(mirror: Self::Mirror<ArrayD<S>>) -> Self::Arrays<S> {
                ($($item::arrays(mirror.$index),)*)
            }
        }
    )*};
}

crate::support::mirror::for_each_tuple!(tuples);
