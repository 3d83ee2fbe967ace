//! Stretching one axis of length 1.

use crate::{Axis, Shape, Size};

/// Shapes whose axis number `AXIS`, counted from 0, is `Size<1>`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no axis of length 1 at position {AXIS}",
    label = "only a 1 can be expanded, and positions count from 0"
)]
pub trait Expand<const AXIS: usize>: Shape {
    /// The shape with length `N` there.
    type To<const N: usize>: Shape;
}

/// Puts the 1 after the axes `before`, with each number of axes behind it.
macro_rules! positions {
    ($position:literal [$($before:ident)*] [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $($after: Axis),*> Expand<$position>
            for ($($before,)* Size<1>, $($after,)*)
        {
            type To<const N: usize> = ($($before,)* Size<N>, $($after,)*);
        }

        positions!(next $position [$($before)*] [$($after)*]);
    };
    (next $position:literal $before:tt []) => {};
    (next $position:literal $before:tt [$dropped:ident $($after:ident)*]) => {
        positions!($position $before [$($after)*]);
    };
}

positions!(0 [] [A B C D E]);
positions!(1 [A] [B C D E]);
positions!(2 [A B] [C D E]);
positions!(3 [A B C] [D E]);
positions!(4 [A B C D] [E]);
positions!(5 [A B C D E] []);
