//! The operations that keep a rational [`Real`] exact.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_rational::BigRational;
use num_traits::{Pow, Signed, Zero};

use super::Value::{Enclosed, Exact, Infinite, Undefined};
use super::interval::Interval;
use super::{Real, rational};
use crate::numbers::operators;

impl Real {
    /// The absolute value.
    pub fn abs(&self) -> Self {
        let value = match &self.value {
            Exact(x) => Exact(x.abs()),
            Enclosed(x) => Enclosed(x.abs()),
            Infinite { .. } => Infinite { negative: false },
            Undefined => Undefined,
        };
        Self { value, ..*self }
    }

    /// The square, whose enclosure has no negative part, unlike that of `x * x`.
    pub fn square(&self) -> Self {
        match &self.value {
            Exact(x) => Self::exact(Pow::pow(x, 2u32), self.precision),
            Enclosed(_) => {
                Self::enclosed(self.interval(self.precision).map(|x| x.square()), self.precision)
            }
            Infinite { .. } | Undefined => self.abs(),
        }
    }

    /// An integer power, with x⁰ = 1 for every defined x.
    ///
    /// It is exact while it needs at most 4 times as many bits as the precision.
    pub fn powi(&self, exponent: u64) -> Self {
        let is_short = |x: &BigRational| {
            rational::length(x).saturating_mul(exponent) <= 4 * u64::from(self.precision)
        };
        match &self.value {
            Undefined => self.clone(),
            _ if exponent == 0 => Self::from(1).with_precision(self.precision),
            _ if exponent == 1 => self.clone(),
            Infinite { .. } if exponent.is_multiple_of(2) => self.abs(),
            Infinite { .. } => self.clone(),
            Exact(x) if is_short(x) => Self::exact(Pow::pow(x, exponent), self.precision),
            Exact(_) | Enclosed(_) => {
                // Each squaring doubles the relative width, which costs one bit.
                let base = self.interval(self.precision + exponent.ilog2() + 4);
                Self::enclosed(base.and_then(|base| power(&base, exponent)), self.precision)
            }
        }
    }

    /// The larger of two numbers. Where their order is decided, it is that operand unchanged.
    pub fn maximum(&self, other: &Self) -> Self {
        let precision = self.precision.max(other.precision);
        match self.compare(other) {
            Some(Ordering::Less) => other.clone().with_precision(precision),
            Some(_) => self.clone().with_precision(precision),
            None => self.combine(other, |a, b| Some(a.maximum(&b))),
        }
    }

    /// The nearest integer, and at a tie the even one. An enclosure across a tie gives both.
    pub fn round_even(&self) -> Self {
        let Some((low, high)) = self.bounds() else { return self.clone() };
        let [low, high] = [low, high].map(|end| {
            let away = end.round();
            let is_tie = *end.denom() == 2.into();
            let nearest = if is_tie && away.numer().bit(0) { &end + &end - away } else { away };
            Self::exact(nearest, self.precision)
        });
        low.hull(&high)
    }

    /// The greatest integer that is not above this. An enclosure across an integer gives both.
    pub fn floor(&self) -> Self {
        let Some((low, high)) = self.bounds() else { return self.clone() };
        let [low, high] = [low, high].map(|end| Self::exact(end.floor(), self.precision));
        low.hull(&high)
    }

    /// An enclosure of both numbers; undefined for an infinity and anything else.
    pub fn hull(&self, other: &Self) -> Self {
        if self == other {
            return self.clone().with_precision(self.precision.max(other.precision));
        }
        self.combine(other, |a, b| Some(a.hull(&b)))
    }

    /// Operates on the enclosures of both. The result is undefined unless both are finite.
    fn combine(
        &self,
        other: &Self,
        operation: impl Fn(Interval, Interval) -> Option<Interval>,
    ) -> Self {
        let precision = self.precision.max(other.precision);
        let operands = self.interval(precision).zip(other.interval(precision));
        Self::enclosed(operands.and_then(|(a, b)| operation(a, b)), precision)
    }

    /// The product or quotient of an infinity and a number, which needs the signs of both.
    fn signed_infinity(&self, other: &Self) -> Self {
        let value = match (self.is_negative(), other.is_negative()) {
            (Some(a), Some(b)) => Infinite { negative: a != b },
            _ => Undefined,
        };
        Self { value, precision: self.precision.max(other.precision) }
    }
}

/// Square and multiply, for a positive exponent. `None` as soon as it is out of range.
fn power(base: &Interval, exponent: u64) -> Option<Interval> {
    (0..exponent.ilog2()).rev().try_fold(base.clone(), |power, bit| {
        let square = power.square();
        if exponent >> bit & 1 == 1 { square * base } else { square }.within_exponent_limit()
    })
}

impl Neg for Real {
    type Output = Real;
    fn neg(self) -> Real {
        let value = match self.value {
            Exact(x) => Exact(-x),
            Enclosed(x) => Enclosed(-&x),
            Infinite { negative } => Infinite { negative: !negative },
            Undefined => Undefined,
        };
        Real { value, ..self }
    }
}

impl Neg for &Real {
    type Output = Real;
    fn neg(self) -> Real {
        -self.clone()
    }
}

impl Add for &Real {
    type Output = Real;
    fn add(self, other: &Real) -> Real {
        let precision = self.precision.max(other.precision);
        match (&self.value, &other.value) {
            (Exact(a), Exact(b)) => Real::exact(rational::add(a, b), precision),
            (Infinite { .. }, _) if other.is_finite() || self == other => {
                self.clone().with_precision(precision)
            }
            (_, Infinite { .. }) if self.is_finite() => other + self,
            _ => self.combine(other, |a, b| Some(a + b)),
        }
    }
}

impl Sub for &Real {
    type Output = Real;
    fn sub(self, other: &Real) -> Real {
        self + &-other
    }
}

impl Mul for &Real {
    type Output = Real;
    fn mul(self, other: &Real) -> Real {
        let precision = self.precision.max(other.precision);
        match (&self.value, &other.value) {
            (Exact(a), Exact(b)) => Real::exact(rational::multiply(a, b), precision),
            (Infinite { .. }, _) | (_, Infinite { .. }) => self.signed_infinity(other),
            _ => self.combine(other, |a, b| Some(a * b)),
        }
    }
}

impl Div for &Real {
    type Output = Real;
    fn div(self, divisor: &Real) -> Real {
        let precision = self.precision.max(divisor.precision);
        match (&self.value, &divisor.value) {
            (Exact(a), Exact(b)) if !b.is_zero() => {
                Real::exact(rational::multiply(a, &b.recip()), precision)
            }
            (Infinite { .. }, _) if divisor.is_finite() => self.signed_infinity(divisor),
            (_, Infinite { .. }) if self.is_finite() => Real::default().with_precision(precision),
            _ => self.combine(divisor, |a, b| (!b.contains_zero()).then(|| a / b)),
        }
    }
}

operators!(|op, a: Real, b: Real| -> Real { op(&a, &b) });
operators!(|op, a: Real, b: &Real| -> Real { op(&a, b) });
operators!(|op, a: &Real, b: Real| -> Real { op(a, &b) });
