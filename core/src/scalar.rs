//! The number types that a model can run in.

use std::cmp::Ordering;
use std::fmt::{Debug, Display};
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::elementary::{binary32, enclose};
use crate::float::{FP32, IEEE32Exec};
use crate::real::Real;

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
}

/// A number type that a model can run in: [`Real`], [`FP32`], [`IEEE32Exec`], `f32` or `f64`.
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
    /// The name in reports.
    const NAME: &'static str;
    #[doc(hidden)]
    const ENGINE: Engine;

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
    fn is_undefined(&self) -> bool;
    /// The order; `None` if either is undefined, or if [`Real`] enclosures overlap.
    fn compare(&self, other: &Self) -> Option<Ordering>;
    /// A value that stands for both, when a comparison could not choose between them.
    fn either(&self, _other: &Self) -> Self {
        Self::from_f64(f64::NAN)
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
    /// The exponential.
    fn exp(&self) -> Self;
    /// The natural logarithm.
    fn ln(&self) -> Self;
    /// The larger of the two. It is undefined if either is, and −0 is below +0.
    fn maximum(&self, other: &Self) -> Self;
}

macro_rules! native {
    ($float:ident, $engine:ident, exp: $exp:expr, ln: $ln:expr, from_real: $from_real:expr) => {
        impl Scalar for $float {
            const NAME: &'static str = stringify!($float);
            const ENGINE: Engine = Engine::$engine;

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }
            fn from_real(x: &Real) -> Self {
                $from_real(x)
            }
            #[inline(always)]
            fn to_f64(&self) -> f64 {
                (*self).into()
            }
            #[inline(always)]
            fn is_undefined(&self) -> bool {
                self.is_nan()
            }
            #[inline(always)]
            fn compare(&self, other: &Self) -> Option<Ordering> {
                self.partial_cmp(other)
            }
            #[inline(always)]
            fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
                $float::mul_add(*self, *factor, *addend)
            }
            #[inline(always)]
            fn sqrt(&self) -> Self {
                $float::sqrt(*self)
            }
            #[inline(always)]
            fn exp(&self) -> Self {
                $exp(*self)
            }
            #[inline(always)]
            fn ln(&self) -> Self {
                $ln(*self)
            }
            #[inline(always)]
            fn maximum(&self, other: &Self) -> Self {
                let (a, b) = (*self, *other);
                // The two picks differ only for zeros, where AND gives +0, and for NaN.
                let picks = [if a > b { a } else { b }, if b > a { b } else { a }];
                let larger = Self::from_bits(picks[0].to_bits() & picks[1].to_bits());
                if a.is_nan() | b.is_nan() { Self::NAN } else { larger }
            }
        }
    };
}

native!(f32, F32, exp: binary32::exp, ln: binary32::ln, from_real: Real::to_f32);
native!(f64, F64, exp: |x| enclose::exp(x).0, ln: |x| enclose::ln(x).0, from_real: Real::to_f64);

/// The methods that a software binary32 type has under the same names.
macro_rules! software {
    ($float:ident) => {
        const NAME: &'static str = stringify!($float);
        const ENGINE: Engine = Engine::$float;

        fn from_f64(x: f64) -> Self {
            $float::from_f64(x)
        }
        fn to_f64(&self) -> f64 {
            $float::to_f64(*self)
        }
        fn compare(&self, other: &Self) -> Option<Ordering> {
            self.partial_cmp(other)
        }
        fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
            $float::mul_add(*self, *factor, *addend)
        }
        fn sqrt(&self) -> Self {
            $float::sqrt(*self)
        }
        fn exp(&self) -> Self {
            $float::exp(*self)
        }
        fn ln(&self) -> Self {
            $float::ln(*self)
        }
        fn maximum(&self, other: &Self) -> Self {
            $float::maximum(*self, *other)
        }
    };
}

impl Scalar for IEEE32Exec {
    software!(IEEE32Exec);

    fn from_real(x: &Real) -> Self {
        x.to_f32().into()
    }
    fn is_undefined(&self) -> bool {
        self.is_nan()
    }
}

impl Scalar for FP32 {
    software!(FP32);

    fn from_real(x: &Real) -> Self {
        FP32::from_real(x)
    }
    fn to_real(&self) -> Real {
        FP32::to_real(*self)
    }
    fn is_undefined(&self) -> bool {
        FP32::is_undefined(*self)
    }
}

impl Scalar for Real {
    const NAME: &'static str = "Real";
    const ENGINE: Engine = Engine::Real;

    fn from_f64(x: f64) -> Self {
        Real::from_f64(x)
    }
    fn from_real(x: &Real) -> Self {
        x.clone()
    }
    fn to_f64(&self) -> f64 {
        Real::to_f64(self)
    }
    fn to_real(&self) -> Real {
        self.clone()
    }
    fn is_undefined(&self) -> bool {
        Real::is_undefined(self)
    }
    fn compare(&self, other: &Self) -> Option<Ordering> {
        Real::compare(self, other)
    }
    fn either(&self, other: &Self) -> Self {
        self.hull(other)
    }
    fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
        self * factor + addend
    }
    fn square(&self) -> Self {
        Real::square(self)
    }
    fn sqrt(&self) -> Self {
        Real::sqrt(self)
    }
    fn exp(&self) -> Self {
        Real::exp(self)
    }
    fn ln(&self) -> Self {
        Real::ln(self)
    }
    fn maximum(&self, other: &Self) -> Self {
        Real::maximum(self, other)
    }
}
