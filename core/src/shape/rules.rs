//! Which shapes go together, and what comes out.

use super::{Axis, Dyn, Shape, Size};

/// Shapes that can be combined element by element.
#[diagnostic::on_unimplemented(message = "shapes `{Self}` and `{Rhs}` cannot be broadcast together")]
pub trait Broadcast<Rhs>: Shape {
    /// The shape of the result.
    type Out: Shape;
}

impl<S: Shape> Broadcast<S> for S {
    type Out = S;
}

macro_rules! broadcast {
    ($([$($lead:ident)+] [$($tail:ident)*];)*) => {$(
        impl<$($lead: Axis,)+ $($tail: Axis),*> Broadcast<($($tail,)*)> for ($($lead,)+ $($tail,)*) {
            type Out = Self;
        }
        impl<$($lead: Axis,)+ $($tail: Axis),*> Broadcast<($($lead,)+ $($tail,)*)> for ($($tail,)*) {
            type Out = ($($lead,)+ $($tail,)*);
        }
    )*};
}

broadcast! { [A] []; [A B] []; [A] [B]; [A B C] []; [A B] [C]; [A] [B C]; }

impl Broadcast<()> for Dyn {
    type Out = Dyn;
}

/// Shapes whose last axis has length `N`.
#[diagnostic::on_unimplemented(
    message = "this layer takes {N} input features, but the tensor has shape `{Self}`"
)]
pub trait Features<const N: usize>: Shape {
    /// The same shape with a last axis of length `M`.
    type With<const M: usize>: Shape;
}

/// Shapes with a last axis.
pub trait Last: Shape {
    /// The axes before it.
    type Leading: Shape;
}

/// Shapes that can be multiplied as matrices.
#[diagnostic::on_unimplemented(message = "cannot multiply `{Self}` by `{Rhs}`")]
pub trait MatMul<Rhs>: Shape {
    /// The shape of the product.
    type Out: Shape;
}

macro_rules! last_axis {
    ($($($lead:ident)*;)*) => {$(
        impl<$($lead: Axis,)* const N: usize> Features<N> for ($($lead,)* Size<N>,) {
            type With<const M: usize> = ($($lead,)* Size<M>,);
        }
        impl<$($lead: Axis,)* K: Axis> Last for ($($lead,)* K,) {
            type Leading = ($($lead,)*);
        }
        impl<$($lead: Axis,)* K: Axis, N: Axis> MatMul<(K, N)> for ($($lead,)* K,) {
            type Out = ($($lead,)* N,);
        }
    )*};
}

last_axis! { ; A; A B; A B C; A B C D; A B C D E; }
