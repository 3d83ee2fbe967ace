//! Comparisons, logic and selection.

use std::marker::PhantomData;
use std::ops::{BitAnd, BitOr, Not};

use super::{Indices, Tensor};
use crate::graph::{Constant, Var};
use crate::shape::{Broadcast, Shape};

/// A tensor of truth values with shape `S`. `&`, `|` and `!` work element by element.
///
/// Exact arithmetic makes its own comparisons. Where rounding changes the outcome of one, the
/// bound covers the distance between the two branches.
pub struct Mask<S> {
    pub(crate) var: Var,
    pub(super) shape: PhantomData<S>,
}

/// A [`Tensor`], an `f64` or a [`Constant`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tensor, an `f64` or a `Constant`")]
pub trait Operand {
    /// Its shape, which for a number has no axes.
    type Shape: Shape;

    /// This as a tensor.
    #[track_caller]
    fn into_tensor(self) -> Tensor<Self::Shape>;
}

impl<S: Shape> Operand for Tensor<S> {
    type Shape = S;

    fn into_tensor(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            type Shape = ();

            fn into_tensor(self) -> Tensor<()> {
                Tensor::constant(self)
            }
        }
    )*};
}

numbers!(f64, Constant, &Constant);

macro_rules! comparisons {
    ($($(#[$doc:meta])* $method:ident($a:ident, $b:ident) = $truth:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method<R: Operand, O>(self, other: R) -> Mask<O>
        where
            S: Broadcast<R::Shape, Out = O>,
        {
            let ($a, $b) = (self.var, other.into_tensor().var);
            Mask::new($truth)
        }
    )*};
}

impl<S: Shape> Tensor<S> {
    comparisons! {
        /// Where this is greater than `other`.
        greater(a, b) = a.greater(b);
        /// Where this is less than `other`.
        less(a, b) = b.greater(a);
        /// Where this is greater than `other`, or equal to it.
        at_least(a, b) = not(b.greater(a));
        /// Where this is less than `other`, or equal to it.
        at_most(a, b) = not(a.greater(b));
        /// Where this is equal to `other`.
        equals(a, b) = equal(a, b);
    }
}

impl<S: Shape> Indices<S> {
    /// Where these equal `value`.
    #[track_caller]
    pub fn equals(self, value: i64) -> Mask<S> {
        Mask::new(self.var.equals(value))
    }
}

impl<S: Shape> Mask<S> {
    /// `yes` where this is true, and `no` elsewhere. The side not chosen may be undefined.
    #[track_caller]
    pub fn select<Y: Operand, N: Operand, M, O>(self, yes: Y, no: N) -> Tensor<O>
    where
        S: Broadcast<Y::Shape, Out = M>,
        M: Broadcast<N::Shape, Out = O>,
    {
        Tensor::new(self.var.select(yes.into_tensor().var, no.into_tensor().var))
    }
}

#[track_caller]
pub(crate) fn not(truth: Var) -> Var {
    truth.select(0.0, 1.0)
}

#[track_caller]
pub(crate) fn equal(a: Var, b: Var) -> Var {
    a.greater(b).select(0.0, not(b.greater(a)))
}

impl<S: Shape> Not for Mask<S> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::new(not(self.var))
    }
}

impl<S: Broadcast<R>, R> BitAnd<Mask<R>> for Mask<S> {
    type Output = Mask<S::Out>;

    #[track_caller]
    fn bitand(self, other: Mask<R>) -> Self::Output {
        Mask::new(self.var.select(other.var, 0.0))
    }
}

impl<S: Broadcast<R>, R> BitOr<Mask<R>> for Mask<S> {
    type Output = Mask<S::Out>;

    #[track_caller]
    fn bitor(self, other: Mask<R>) -> Self::Output {
        Mask::new(self.var.select(1.0, other.var))
    }
}
