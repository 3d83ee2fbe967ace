//! The standard types that can be fields of a model.

use super::{Entry, Inventory, Model};
use crate::support::mirror::{Mirrored, for_each_tuple, join};

fn numbered(path: &str, index: usize) -> String {
    join(path, &index.to_string())
}

/// The methods that arrays and vectors share.
macro_rules! sequence {
    (leaves) => {
        fn leaves<'a, T>(
            mirror: &'a Self::Mirror<T>,
            path: &str,
            found: &mut Vec<(String, &'a T)>,
        ) {
            for (index, item) in mirror.iter().enumerate() {
                M::leaves(item, &numbered(path, index), found);
            }
        }
    };
    (list) => {
        fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>) {
            for (index, item) in self.iter().enumerate() {
                item.list(&numbered(path, index), inventory);
            }
        }

        fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>) {
            self.iter_mut().for_each(|item| item.list_mut(found));
        }
    };
}

#[diagnostic::do_not_recommend]
impl<M: Mirrored, const N: usize> Mirrored for [M; N] {
    type Mirror<T> = [M::Mirror<T>; N];
    sequence!(leaves);
}

#[diagnostic::do_not_recommend]
impl<M: Model, const N: usize> Model for [M; N] {
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
        std::array::from_fn(|index| self[index].mirror(&numbered(path, index), leaf))
    }
    sequence!(list);
}

#[diagnostic::do_not_recommend]
impl<M: Mirrored> Mirrored for Vec<M> {
    type Mirror<T> = Vec<M::Mirror<T>>;
    sequence!(leaves);
}

#[diagnostic::do_not_recommend]
impl<M: Model> Model for Vec<M> {
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
        (0..self.len()).map(|index| self[index].mirror(&numbered(path, index), leaf)).collect()
    }
    sequence!(list);
}

#[diagnostic::do_not_recommend]
impl<M: Mirrored> Mirrored for Option<M> {
    type Mirror<T> = Option<M::Mirror<T>>;

    fn leaves<'a, T>(mirror: &'a Self::Mirror<T>, path: &str, found: &mut Vec<(String, &'a T)>) {
        mirror.iter().for_each(|item| M::leaves(item, path, found));
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Model for Option<M> {
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
        self.as_ref().map(|item| item.mirror(path, leaf))
    }

    fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>) {
        self.iter().for_each(|item| item.list(path, inventory));
    }

    fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>) {
        self.iter_mut().for_each(|item| item.list_mut(found));
    }
}

#[diagnostic::do_not_recommend]
impl<M: Mirrored> Mirrored for Box<M> {
    type Mirror<T> = Box<M::Mirror<T>>;

    fn leaves<'a, T>(mirror: &'a Self::Mirror<T>, path: &str, found: &mut Vec<(String, &'a T)>) {
        M::leaves(mirror, path, found);
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Model for Box<M> {
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
        Box::new(M::mirror(self, path, leaf))
    }

    fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>) {
        M::list(self, path, inventory);
    }

    fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>) {
        M::list_mut(self, found);
    }
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($item: Model),*> Model for ($($item,)*) {
            fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T> {
                ($(self.$index.mirror(&numbered(path, $index), leaf),)*)
            }

            fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>) {
                $(self.$index.list(&numbered(path, $index), inventory);)*
            }

            fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>) {
                $(self.$index.list_mut(found);)*
            }
        }
    )*};
}

for_each_tuple!(tuples);
