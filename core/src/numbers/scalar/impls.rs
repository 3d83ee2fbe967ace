//! [`Scalar`] for the native, software and exact types.

use std::cmp::Ordering;

use super::{Engine, Scalar};
use crate::numbers::elementary::{binary32, enclose, for_each_function};
use crate::numbers::float::{FP32, IEEE32Exec};
use crate::numbers::real::Real;

/// One function of one argument, from where its type keeps it.
macro_rules! function {
    (f32 $name:ident, $formula:literal) => {
        #[inline(always)]
        fn $name(&self) -> Self {
            binary32::$name(*self)
        }
    };
    (f64 $name:ident, $formula:literal) => {
        #[inline(always)]
        fn $name(&self) -> Self {
            enclose::$name(*self).0
        }
    };
    (Real $name:ident $(, $formula:literal)?) => {
        fn $name(&self) -> Self {
            Real::$name(self)
        }
    };
    ($float:ident $name:ident, $formula:literal) => {
        fn $name(&self) -> Self {
            $float::$name(*self)
        }
    };
}

/// The methods that every `Copy` type has under the same names.
macro_rules! inherent {
    ($float:ident, $mul_add:path) => {
        #[inline(always)]
        fn compare(&self, other: &Self) -> Option<Ordering> {
            self.partial_cmp(other)
        }
        // `partial_cmp` does not vectorise.
        #[inline(always)]
        fn is_above(&self, other: &Self) -> bool {
            self > other
        }
        #[inline(always)]
        fn is_at_most(&self, other: &Self) -> bool {
            self <= other
        }
        #[inline(always)]
        fn abs(&self) -> Self {
            $float::abs(*self)
        }
        #[inline(always)]
        fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
            $mul_add(*self, *factor, *addend)
        }
        #[inline(always)]
        fn sqrt(&self) -> Self {
            $float::sqrt(*self)
        }
        for_each_function!(function!($float));
    };
}

macro_rules! native {
    ($float:ident, $engine:ident, $from_real:ident, $mul_add:path) => {
        impl Scalar for $float {
            const ENGINE: Engine = Engine::$engine;
            inherent!($float, $mul_add);

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }
            fn from_real(x: &Real) -> Self {
                x.$from_real()
            }
            #[inline(always)]
            fn to_f64(&self) -> f64 {
                (*self).into()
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

native!(f32, F32, to_f32, crate::kernel::mul_add_f32);
native!(f64, F64, to_f64, f64::mul_add);

macro_rules! software {
    ($float:ident) => {
        const ENGINE: Engine = Engine::$float;
        inherent!($float, $float::mul_add);

        fn from_f64(x: f64) -> Self {
            $float::from_f64(x)
        }
        fn to_f64(&self) -> f64 {
            $float::to_f64(*self)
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
}

impl Scalar for FP32 {
    software!(FP32);

    fn from_real(x: &Real) -> Self {
        FP32::from_real(x)
    }
    fn to_real(&self) -> Real {
        FP32::to_real(*self)
    }
}

impl Scalar for Real {
    const ENGINE: Engine = Engine::Real;
    for_each_function!(function!(Real));
    function!(Real abs);
    function!(Real round_even);
    function!(Real floor);
    function!(Real square);
    function!(Real sqrt);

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
    fn maximum(&self, other: &Self) -> Self {
        Real::maximum(self, other)
    }
    fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
        self * factor + addend
    }
}
