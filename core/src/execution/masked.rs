//! [`FP32`] with the stored infinities that masks need.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::numbers::elementary::for_each_function;
use crate::numbers::float::FP32;
use crate::numbers::real::Real;
use crate::numbers::scalar::{Engine, Scalar};

/// No operation on finite operands gives an infinity, so `FP32` keeps its meaning.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Masked {
    Finite(FP32),
    Infinite(f64),
}

impl Masked {
    /// `finite` of the operands, or where one is infinite, what the reals say.
    fn lift<const N: usize>(
        x: [&Self; N],
        finite: impl FnOnce([FP32; N]) -> FP32,
        exact: fn([Real; N]) -> Real,
    ) -> Self {
        let mut operands = [FP32::default(); N];
        for k in 0..N {
            let Self::Finite(own) = x[k] else { return Self::in_reals(x, exact) };
            operands[k] = *own;
        }
        Self::Finite(finite(operands))
    }

    #[inline(never)]
    fn in_reals<const N: usize>(x: [&Self; N], exact: fn([Real; N]) -> Real) -> Self {
        Self::from_real(&exact(x.map(Self::to_real)))
    }
}

macro_rules! function {
    ($name:ident, $doc:literal) => {
        fn $name(&self) -> Self {
            Self::lift([self], |[x]| x.$name(), |[x]| x.$name())
        }
    };
}

impl Scalar for Masked {
    const ENGINE: Engine = Engine::FP32;
    for_each_function!(function!());
    function!(sqrt, "");

    fn from_f64(x: f64) -> Self {
        if x.is_infinite() { Self::Infinite(x) } else { Self::Finite(FP32::from_f64(x)) }
    }
    fn from_real(x: &Real) -> Self {
        if x.is_finite() { Self::Finite(FP32::from_real(x)) } else { Self::from_f64(x.to_f64()) }
    }
    fn to_f64(&self) -> f64 {
        match self {
            Self::Finite(x) => x.to_f64(),
            Self::Infinite(x) => *x,
        }
    }
    fn to_real(&self) -> Real {
        match self {
            Self::Finite(x) => x.to_real(),
            Self::Infinite(x) => Real::from_f64(*x),
        }
    }
    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Finite(a), Self::Finite(b)) => a.partial_cmp(b),
            _ => self.to_real().compare(&other.to_real()),
        }
    }
    fn maximum(&self, other: &Self) -> Self {
        Self::lift([self, other], |[a, b]| a.maximum(b), |[a, b]| a.maximum(&b))
    }
    fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
        Self::lift([self, factor, addend], |[a, b, c]| a.mul_add(b, c), |[a, b, c]| a * b + c)
    }
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl $op for Masked {
            type Output = Self;
            fn $method(self, rhs: Self) -> Self {
                Self::lift([&self, &rhs], |[a, b]| a.$method(b), |[a, b]| a.$method(b))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Masked {
    type Output = Self;

    fn neg(self) -> Self {
        Self::lift([&self], |[a]| -a, |[a]| -a)
    }
}

impl Default for Masked {
    fn default() -> Self {
        Self::Finite(FP32::default())
    }
}

impl fmt::Display for Masked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_real().fmt(f)
    }
}
