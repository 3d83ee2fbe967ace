//! Rules about the last axis, which is where layers work.
//!
//! A shape is its leading axes and then its last. The bounds below say that splitting and joining
//! undo each other. So the compiler sees, for a generic `S`, that any chain of layers that ends
//! with the features it began with gives `S` again.

use crate::broadcast::Align;
use crate::{Axis, Broadcast, Dyn, Shape, Size};

/// Shapes with a last axis.
#[diagnostic::on_unimplemented(message = "shape `{Self}` is not known to have a last axis")]
pub trait Last: Shape {
    /// The axes before it.
    type Leading: Prefix;
}

/// Shapes with room for another axis.
pub trait Prefix: Shape {
    /// These axes, and then `A`.
    type Then<A: Axis>: EndsWith<A, Leading = Self>;
}

/// Shapes whose last axis is `A`. They broadcast with a vector along it.
#[diagnostic::on_unimplemented(message = "the last axis of shape `{Self}` is not `{A}`")]
pub trait EndsWith<A: Axis>:
    Last<Leading: Prefix<Then<A> = Self>> + Broadcast<(A,), Out = Self> + Align<(A,), Aligned = Self>
{
}

/// Shapes whose last axis has length `N`: the input of a layer that accepts any leading axes.
#[diagnostic::on_unimplemented(
    message = "this layer takes {N} input features, but the tensor has shape `{Self}`",
    label = "the last axis must be {N}"
)]
pub trait Features<const N: usize>: EndsWith<Size<N>> {}

#[diagnostic::do_not_recommend]
impl<S: EndsWith<Size<N>>, const N: usize> Features<N> for S {}

/// [`Features`], for an axis of either kind.
#[diagnostic::on_unimplemented(
    message = "this layer takes `{A}` input features, but the tensor has shape `{Self}`",
    label = "the last axis must be `{A}`"
)]
pub trait FeaturesOf<A: Axis>: EndsWith<A> {}

#[diagnostic::do_not_recommend]
impl<S: EndsWith<A>, A: Axis> FeaturesOf<A> for S {}

/// The shape `S` with a last axis of length `N` in place of its own.
pub type With<S, const N: usize> = WithAxis<S, Size<N>>;

/// The shape `S` with the last axis `A` in place of its own.
pub type WithAxis<S, A> = <<S as Last>::Leading as Prefix>::Then<A>;

/// Shapes that can be multiplied by `Rhs`: one matrix, or one for each of their own matrices.
#[diagnostic::on_unimplemented(
    message = "cannot multiply `{Self}` by `{Rhs}`",
    label = "this must be a matrix whose first axis is the last axis of `{Self}`",
    note = "for a batched product, both shapes have the same axes before their last two"
)]
pub trait MatMul<Rhs>: Shape {
    /// The shape of the product.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: EndsWith<K>, K: Axis, N: Axis> MatMul<(K, N)> for S {
    type Out = <S::Leading as Prefix>::Then<N>;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> MatMul<Dyn> for S {
    type Out = Dyn;
}

macro_rules! ranks {
    ($($($lead:ident)*;)*) => {$(
        impl<$($lead: Axis),*> Prefix for ($($lead,)*) {
            type Then<Z: Axis> = ($($lead,)* Z,);
        }

        #[diagnostic::do_not_recommend]
        impl<$($lead: Axis,)* Z: Axis> Last for ($($lead,)* Z,) {
            type Leading = ($($lead,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($lead: Axis,)* Z: Axis> EndsWith<Z> for ($($lead,)* Z,) {}
    )*};
}

ranks! { ; A; A B; A B C; A B C D; A B C D E; }

/// Shapes with at least two axes: a matrix for each position of the others.
#[diagnostic::on_unimplemented(message = "shape `{Self}` is not known to have two axes or more")]
pub trait Matrices: Shape {
    /// The shape with its last two axes swapped.
    type Transposed: Shape;
}

#[diagnostic::do_not_recommend]
impl<M: Axis, N: Axis> Matrices for (M, N) {
    type Transposed = (N, M);
}

#[diagnostic::do_not_recommend]
impl Matrices for Dyn {
    type Transposed = Dyn;
}

macro_rules! batches {
    ($($($lead:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($lead: Axis,)* M: Axis, N: Axis> Matrices for ($($lead,)* M, N) {
            type Transposed = ($($lead,)* N, M);
        }

        #[diagnostic::do_not_recommend]
        impl<$($lead: Axis,)* M: Axis, K: Axis, N: Axis> MatMul<($($lead,)* K, N)>
            for ($($lead,)* M, K)
        {
            type Out = ($($lead,)* M, N);
        }
    )*};
}

batches! { A; A B; A B C; A B C D; }
