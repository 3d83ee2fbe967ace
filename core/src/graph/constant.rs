//! Expressions of constants alone.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use crate::real::Real;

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

    /// π.
    pub fn pi() -> Self {
        Self(Expression::Pi.into())
    }

    /// The exact value.
    pub fn value(&self) -> Real {
        match &*self.0 {
            Expression::Decimal(x) => Real::decimal(*x),
            Expression::Add(a, b) => a.value() + b.value(),
            Expression::Sub(a, b) => a.value() - b.value(),
            Expression::Mul(a, b) => a.value() * b.value(),
            Expression::Div(a, b) => a.value() / b.value(),
            Expression::Power(a, exponent) => Real::powi(&a.value(), *exponent),
            Expression::Sqrt(a) => Real::sqrt(&a.value()),
            Expression::Exp(a) => Real::exp(&a.value()),
            Expression::Ln(a) => Real::ln(&a.value()),
            Expression::Pi => Real::pi(Real::default().precision()),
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
