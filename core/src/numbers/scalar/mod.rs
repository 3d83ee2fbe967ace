//! The number types that a model can run in.

mod emulated;
mod impls;
mod precision;

use std::cmp::Ordering;
use std::fmt::{self, Debug, Display};
use std::ops::{Add, Div, Mul, Neg, Sub};

pub use emulated::*;
pub use precision::Precision;

use crate::numbers::elementary::for_each_function;
use crate::numbers::real::Real;

/// Which of the library's interpreters runs a scalar.
///
/// Choosing by value keeps the interpreters out of the user's crate and its build time.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Engine {
    Real,
    FP32,
    IEEE32Exec,
    F32,
    F64,
    Emulated(Precision),
}

/// The scalar's name in reports.
impl Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Emulated(precision) => Display::fmt(precision, f),
            named => Debug::fmt(named, f),
        }
    }
}

macro_rules! declare {
    ($function:ident, $formula:literal) => {
        #[doc = concat!($formula, ".")]
        fn $function(&self) -> Self;
    };
}

/// A number type that a model can run in: [`Real`], [`FP32`](crate::FP32),
/// [`IEEE32Exec`](crate::IEEE32Exec), `f32`, `f64`, or one of the [`formats`](crate::formats).
///
/// Every operation is total. Where the result does not exist it is *undefined*, which the IEEE
/// types write as NaN.
///
/// Rust prefers `f32`'s and `f64`'s own methods, which call the platform's math library. Write
/// `Scalar::exp(&x)` to get the value that a model computes.
pub trait Scalar:
    Clone
    + Default
    + Debug
    + Display
    + Send
    + Sync
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    #[doc(hidden)]
    const ENGINE: Engine;

    /// The name in reports.
    fn name() -> String {
        Self::ENGINE.to_string()
    }

    /// The binary value of `x`, rounded once. NaN is undefined.
    fn from_f64(x: f64) -> Self;
    /// `x`, rounded once.
    fn from_real(x: &Real) -> Self;
    /// The nearest `f64`, or NaN if this is undefined.
    fn to_f64(&self) -> f64;
    /// The exact value.
    fn to_real(&self) -> Real {
        Real::from_f64(self.to_f64())
    }

    /// Whether this is the undefined outcome.
    #[inline(always)]
    fn is_undefined(&self) -> bool {
        self.to_f64().is_nan()
    }
    /// The order; `None` if either is undefined, or if [`Real`] enclosures overlap.
    fn compare(&self, other: &Self) -> Option<Ordering>;
    /// Whether this is certainly above `other`.
    #[inline(always)]
    fn is_above(&self, other: &Self) -> bool {
        self.compare(other) == Some(Ordering::Greater)
    }
    /// Whether this is certainly not above `other`.
    #[inline(always)]
    fn is_at_most(&self, other: &Self) -> bool {
        self.compare(other).is_some_and(Ordering::is_le)
    }
    /// A value that stands for both, when a comparison could not choose between them.
    #[inline(always)]
    fn either(&self, _other: &Self) -> Self {
        Self::from_f64(f64::NAN)
    }
    /// The larger of the two. It is undefined if either is, and −0 is below +0.
    fn maximum(&self, other: &Self) -> Self;
    /// The absolute value.
    #[inline(always)]
    fn abs(&self) -> Self {
        self.maximum(&-self.clone())
    }

    /// The nearest integer, and at a tie the even one.
    #[inline(always)]
    fn round_even(&self) -> Self {
        // What is too large for f64 is an integer already.
        let x = self.to_f64();
        if x.is_finite() { Self::from_f64(x.round_ties_even()) } else { self.clone() }
    }

    /// The greatest integer that is not above this.
    #[inline(always)]
    fn floor(&self) -> Self {
        let x = self.to_f64();
        if x.is_finite() { Self::from_f64(x.floor()) } else { self.clone() }
    }

    /// `self * factor + addend`, rounded once.
    fn mul_add(&self, factor: &Self, addend: &Self) -> Self;
    /// The square.
    #[inline(always)]
    fn square(&self) -> Self {
        self.clone() * self.clone()
    }
    /// The square root.
    fn sqrt(&self) -> Self;
    for_each_function!(declare!());
}
