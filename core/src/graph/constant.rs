//! Expressions of constants alone.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use crate::real::Real;

/// Room for an expression to cancel, as 1 − β does.
const GUARD_BITS: u32 = 128;

/// A number that is evaluated exactly and rounded once, where it meets a tensor.
///
/// An `f64` stands for the decimal that was written: `0.999` is 999/1000, and rounding it counts
/// as error. Rust evaluates `1.0 - 0.999` to `0.0010000000000000009` before Ulpine sees it, so
/// write such expressions with a `Constant`:
///
/// ```
/// use ulpine::{Constant, Real};
///
/// let correction = 1.0 - Constant::from(0.999).powi(2);
/// assert_eq!(correction.value(), Real::decimal(0.001999));
/// ```
#[derive(Clone, PartialEq, Debug)]
pub struct Constant(Arc<Expression>);

#[derive(PartialEq, Debug)]
enum Expression {
    Decimal(f64),
    Add(Constant, Constant),
    Sub(Constant, Constant),
    Mul(Constant, Constant),
    Div(Constant, Constant),
    Power(Constant, u64),
    Sqrt(Constant),
    Exp(Constant),
    Ln(Constant),
    Cos(Constant),
    Pi,
}

impl Constant {
    /// This number to the power `exponent`.
    pub fn powi(&self, exponent: u64) -> Self {
        Self(Expression::Power(self.clone(), exponent).into())
    }

    /// The square root.
    pub fn sqrt(&self) -> Self {
        Self(Expression::Sqrt(self.clone()).into())
    }

    /// The exponential.
    pub fn exp(&self) -> Self {
        Self(Expression::Exp(self.clone()).into())
    }

    /// The natural logarithm.
    pub fn ln(&self) -> Self {
        Self(Expression::Ln(self.clone()).into())
    }

    /// The cosine.
    pub fn cos(&self) -> Self {
        Self(Expression::Cos(self.clone()).into())
    }

    /// π.
    pub fn pi() -> Self {
        Self(Expression::Pi.into())
    }

    /// The exact value.
    pub fn value(&self) -> Real {
        self.enclosed(Real::default().precision())
    }

    /// Its place among the last few of `constants`. Searching all would take quadratic time.
    pub(super) fn position_in(&self, constants: &[Self]) -> Option<usize> {
        const RECENT: usize = 64;
        (0..constants.len()).rev().take(RECENT).find(|&index| constants[index] == *self)
    }

    /// The value of each of `constants`, to well over `bits` bits.
    pub(crate) fn values(constants: &[Self], bits: u32) -> Vec<Real> {
        // Most constants are the same from one step to the next, and in the same places.
        thread_local! {
            static LAST: RefCell<(u32, Vec<(Constant, Real)>)> = const { RefCell::new((0, Vec::new())) };
        }
        let bits = bits + GUARD_BITS;
        LAST.with_borrow_mut(|(last_bits, last)| {
            let value = |(index, constant): (usize, &Self)| match last.get(index) {
                Some((known, value)) if *last_bits == bits && known == constant => value.clone(),
                _ => constant.enclosed(bits),
            };
            let values: Vec<Real> = constants.iter().enumerate().map(value).collect();
            (*last_bits, *last) = (bits, constants.iter().cloned().zip(values.clone()).collect());
            values
        })
    }

    pub(crate) fn enclosed(&self, bits: u32) -> Real {
        let of = |operand: &Self| operand.enclosed(bits);
        match &*self.0 {
            Expression::Decimal(x) => Real::decimal(*x).with_precision(bits),
            Expression::Add(a, b) => of(a) + of(b),
            Expression::Sub(a, b) => of(a) - of(b),
            Expression::Mul(a, b) => of(a) * of(b),
            Expression::Div(a, b) => of(a) / of(b),
            Expression::Power(a, exponent) => of(a).powi(*exponent),
            Expression::Sqrt(a) => of(a).sqrt(),
            Expression::Exp(a) => of(a).exp(),
            Expression::Ln(a) => of(a).ln(),
            Expression::Cos(a) => of(a).cos(),
            Expression::Pi => Real::pi(bits),
        }
    }
}

impl From<f64> for Constant {
    fn from(decimal: f64) -> Self {
        Self(Expression::Decimal(decimal).into())
    }
}

impl From<&Constant> for Constant {
    fn from(constant: &Constant) -> Self {
        constant.clone()
    }
}

impl Neg for Constant {
    type Output = Self;

    fn neg(self) -> Self {
        0.0 - self
    }
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl<Rhs: Into<Constant>> $op<Rhs> for Constant {
            type Output = Constant;
            fn $method(self, rhs: Rhs) -> Constant {
                Constant(Expression::$op(self, rhs.into()).into())
            }
        }
        impl<Rhs: Into<Constant>> $op<Rhs> for &Constant {
            type Output = Constant;
            fn $method(self, rhs: Rhs) -> Constant {
                self.clone().$method(rhs)
            }
        }
        impl $op<Constant> for f64 {
            type Output = Constant;
            fn $method(self, rhs: Constant) -> Constant {
                Constant::from(self).$method(rhs)
            }
        }
        impl $op<&Constant> for f64 {
            type Output = Constant;
            fn $method(self, rhs: &Constant) -> Constant {
                Constant::from(self).$method(rhs)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
