//! Rules about one axis, chosen by its position.

use crate::{Axis, Shape, Size};

/// Shapes that have an axis at position `AXIS`, counted from 0.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no axis at position {AXIS}")]
pub trait Position<const AXIS: usize>: Shape {
    /// The shape with `New` at that position.
    type Replace<New: Axis>: Shape;
}

/// Shapes whose axis at position `AXIS` is `Size<1>`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no axis of length 1 at position {AXIS}",
    label = "only a 1 can be expanded, and positions count from 0"
)]
pub trait Expand<const AXIS: usize>: Position<AXIS> {}

/// The position after the axes `before`, with each number of axes behind it.
macro_rules! positions {
    ($position:literal [$($before:ident)*] [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $($after: Axis),*> Expand<$position>
            for ($($before,)* Size<1>, $($after,)*)
        {
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* Old: Axis, $($after: Axis),*> Position<$position>
            for ($($before,)* Old, $($after,)*)
        {
            type Replace<New: Axis> = ($($before,)* New, $($after,)*);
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
