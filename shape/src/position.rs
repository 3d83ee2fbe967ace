//! Rules about axes that are chosen by their positions.

use std::ops::Add;

use typenum::Sum;

use crate::prepend::Join;
use crate::table::{ToNumber, ToSize};
use crate::{Axis, SameAxes, Shape, Size};

/// The axis at position `AXIS`, as an argument: `a.concat(Along::<1>, b)`.
#[derive(Clone, Copy, Debug)]
pub struct Along<const AXIS: usize>;

/// Shapes that have an axis at position `AXIS`, counted from 0.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no axis at position {AXIS}")]
pub trait Position<const AXIS: usize>: Shape {
    /// That axis.
    type At: Axis;
    /// The shape without it.
    type Without: Shape;
    /// The shape with `New` at that position.
    type Replace<New: Axis>: Shape;
    /// The axes before it.
    type Before;
    /// The axes after it.
    type After;
}

/// The axis of `S` at position `AXIS`.
pub type At<S, const AXIS: usize> = <S as Position<AXIS>>::At;

/// Shapes whose axis at position `AXIS` is `Size<1>`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no axis of length 1 at position {AXIS}",
    label = "only a 1 can be expanded or squeezed, and positions count from 0"
)]
pub trait Expand<const AXIS: usize>: Position<AXIS> {}

/// Shapes with room for a new axis at position `AXIS`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` cannot take a new axis at position {AXIS}",
    label = "positions count from 0, and a shape has at most 6 axes"
)]
pub trait Unsqueeze<const AXIS: usize>: Shape {
    /// The shape with a 1 there.
    type Out: Shape;
}

/// The position after the axes `before`, with each number of axes behind it.
macro_rules! positions {
    ($position:literal [$($before:ident)*] [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $($after: Axis),*> Expand<$position>
            for ($($before,)* Size<1>, $($after,)*)
        {
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* $($after: Axis),*> Unsqueeze<$position>
            for ($($before,)* $($after,)*)
        {
            type Out = ($($before,)* Size<1>, $($after,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Axis,)* Old: Axis, $($after: Axis),*> Position<$position>
            for ($($before,)* Old, $($after,)*)
        {
            type At = Old;
            type Without = ($($before,)* $($after,)*);
            type Replace<New: Axis> = ($($before,)* New, $($after,)*);
            type Before = ($($before,)*);
            type After = ($($after,)*);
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

/// Shapes with axes at positions `I` and `J`.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no axes {I} and {J} to swap")]
pub trait Swap<const I: usize, const J: usize>: Shape {
    /// The shape with each in the other's place.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S, Half: Position<J>, const I: usize, const J: usize> Swap<I, J> for S
where
    S: Position<J> + Position<I, Replace<At<S, J>> = Half>,
{
    type Out = Half::Replace<At<S, I>>;
}

/// Shapes whose axes can be put in `Order`, a tuple with each position once as a [`Size`].
#[diagnostic::on_unimplemented(
    message = "`{Order}` is not an order of the axes of shape `{Self}`",
    label = "name each position once, counting from 0"
)]
pub trait Permute<Order>: Shape {
    /// The axes in that order.
    type Out: Shape;
}

/// Tuples of positions with no repeats.
pub trait Distinct {}

macro_rules! pairs {
    () => {};
    ($first:literal $($other:literal)*) => {
        $(
            impl Distinct for (Size<$first>, Size<$other>) {}
            impl Distinct for (Size<$other>, Size<$first>) {}
        )*
        pairs!($($other)*);
    };
}

pairs!(0 1 2 3 4 5);

macro_rules! orders {
    ($($first:ident $($rest:ident)*;)*) => {$(
        impl<$first, $($rest),*> Distinct for ($first, $($rest),*)
        where
            $(($first, $rest): Distinct,)*
            ($($rest),*): Distinct,
        {
        }

        #[diagnostic::do_not_recommend]
        impl<S, const $first: usize, $(const $rest: usize),*>
            Permute<(Size<$first>, $(Size<$rest>),*)> for S
        where
            S: Position<$first> $(+ Position<$rest>)*,
            (Size<$first>, $(Size<$rest>),*): Distinct,
        {
            type Out = (At<S, $first>, $(At<S, $rest>),*);
        }
    )*};
}

orders! { I J K; I J K L; I J K L M; I J K L M N; }

/// Shapes that can be joined with `Rhs` along the axis at position `AXIS`.
#[diagnostic::on_unimplemented(
    message = "cannot join `{Self}` and `{Rhs}` along axis {AXIS}",
    label = "that axis must be a number up to 4096 in both, and the other axes must be equal",
    note = "`concat_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait Concat<const AXIS: usize, Rhs>: Shape {
    /// The shape with the sum of both lengths there.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: Position<AXIS>, Rhs: Position<AXIS>, const AXIS: usize> Concat<AXIS, Rhs> for S
where
    S::Without: SameAxes<Rhs::Without>,
    S::At: Plus<Rhs::At>,
{
    type Out = S::Replace<<S::At as Plus<Rhs::At>>::Total>;
}

pub trait Plus<Rhs> {
    type Total: Axis;
}

impl<Lhs, Rhs: ToNumber> Plus<Rhs> for Lhs
where
    Lhs: ToNumber<Number: Add<Rhs::Number, Output: ToSize<Size: Axis>>>,
{
    type Total = <Sum<Lhs::Number, Rhs::Number> as ToSize>::Size;
}

/// Shapes whose axis at position `AXIS` can be indexed by integers of shape `Ids`.
#[diagnostic::on_unimplemented(
    message = "cannot index axis {AXIS} of shape `{Self}` with indices of shape `{Ids}`",
    label = "positions count from 0, and the result may have at most 6 axes"
)]
pub trait Gather<const AXIS: usize, Ids>: Shape {
    /// The shape with the axes of `Ids` in place of that one.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: Position<AXIS>, Ids: Join<S::After>, const AXIS: usize> Gather<AXIS, Ids> for S
where
    S::Before: Join<Ids::Joined>,
{
    type Out = <S::Before as Join<Ids::Joined>>::Joined;
}
