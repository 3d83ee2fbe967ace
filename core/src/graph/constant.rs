//! Expressions of constants alone.

use std::hash::{Hash, Hasher};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use crate::numbers::operators;
use crate::numbers::real::Real;

/// A number that Ulpine evaluates exactly and rounds once, where it meets a tensor. A backend profile
/// with `stepwise_constants` also covers runtimes that round after each of its operations.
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
pub(crate) enum Expression {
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

    pub(crate) fn expression(&self) -> &Expression {
        &self.0
    }

    pub(crate) fn enclosed(&self, bits: u32) -> Real {
        self.last_step(&|operand| operand.enclosed(bits), bits)
    }

    /// Its outermost operation, on the values that `of` gives the operands.
    pub(crate) fn last_step(&self, of: &dyn Fn(&Self) -> Real, bits: u32) -> Real {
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

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&*self.0).hash(state);
        match &*self.0 {
            // Both zeros are equal.
            Expression::Decimal(x) => (x + 0.0).to_bits().hash(state),
            Expression::Add(a, b)
            | Expression::Sub(a, b)
            | Expression::Mul(a, b)
            | Expression::Div(a, b) => (a, b).hash(state),
            Expression::Power(a, exponent) => (a, exponent).hash(state),
            Expression::Sqrt(a) | Expression::Exp(a) | Expression::Ln(a) | Expression::Cos(a) => {
                a.hash(state)
            }
            Expression::Pi => {}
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

macro_rules! expressions {
    ($($op:ident $method:ident),*) => {$(
        impl<Rhs: Into<Constant>> $op<Rhs> for Constant {
            type Output = Constant;
            fn $method(self, rhs: Rhs) -> Constant {
                Constant(Expression::$op(self, rhs.into()).into())
            }
        }
    )*};
}

expressions!(Add add, Sub sub, Mul mul, Div div);
operators!(<Rhs: Into<Constant>> |op, a: &Constant, b: Rhs| -> Constant { op(a.clone(), b) });
operators!(|op, a: f64, b: Constant| -> Constant { op(Constant::from(a), b) });
operators!(|op, a: f64, b: &Constant| -> Constant { op(Constant::from(a), b) });
