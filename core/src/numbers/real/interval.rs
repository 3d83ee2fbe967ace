//! Interval arithmetic on dyadic ends, rounded outward.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_rational::BigRational;

use super::EXPONENT_LIMIT;
use super::dyadic::Dyadic;
use crate::numbers::operators;

/// The numbers from `lower` to `upper`. A result has the precision of its left operand.
#[derive(Clone, Debug)]
pub struct Interval {
    lower: Dyadic,
    upper: Dyadic,
    precision: u32,
}

impl Interval {
    /// Rounds the ends outward to `precision` bits.
    pub fn new(lower: Dyadic, upper: Dyadic, precision: u32) -> Self {
        Self { lower: lower.round_down(precision), upper: upper.round_up(precision), precision }
    }

    /// Exactly `x`, however long it is.
    pub fn point(x: impl Into<Dyadic>, precision: u32) -> Self {
        let x = x.into();
        Self { lower: x.clone(), upper: x, precision }
    }

    /// An enclosure of `x`: a point, if `x` is dyadic.
    pub fn around(x: &BigRational, precision: u32) -> Self {
        if let Some(x) = Dyadic::from_rational(x) {
            return Self::point(x, precision);
        }
        let x = Dyadic::from(x.numer().clone()).sticky_divide(&x.denom().clone().into(), precision);
        Self::new(x.clone(), x, precision)
    }

    /// From 1 − 2^−`precision` to 1.
    pub fn just_below_one(precision: u32) -> Self {
        let one = Dyadic::from(1);
        Self::new(&one - &one.scaled(-i64::from(precision)), one, precision)
    }

    pub fn lower(&self) -> &Dyadic {
        &self.lower
    }

    pub fn upper(&self) -> &Dyadic {
        &self.upper
    }

    pub fn precision(&self) -> u32 {
        self.precision
    }

    /// The same interval, with another precision for what is computed from it.
    pub fn with_precision(self, precision: u32) -> Self {
        Self { precision, ..self }
    }

    pub fn rounded(self, precision: u32) -> Self {
        Self::new(self.lower, self.upper, precision)
    }

    pub fn is_point(&self) -> bool {
        self.lower == self.upper
    }

    pub fn contains_zero(&self) -> bool {
        !self.lower.is_positive() && !self.upper.is_negative()
    }

    /// The least k such that every member is below 2^k in magnitude.
    pub fn order(&self) -> i64 {
        self.lower.order().max(self.upper.order())
    }

    /// Moves tiny ends outward, to 0 or to the limit. `None` if an end is too large.
    pub fn within_exponent_limit(mut self) -> Option<Self> {
        let tiny = |end: &Dyadic| !end.is_zero() && end.order() <= -EXPONENT_LIMIT;
        let limit = || Dyadic::power_of_two(-EXPONENT_LIMIT);
        if tiny(&self.lower) {
            self.lower = if self.lower.is_negative() { -limit() } else { Dyadic::default() };
        }
        if tiny(&self.upper) {
            self.upper = if self.upper.is_positive() { limit() } else { Dyadic::default() };
        }
        (self.order() <= EXPONENT_LIMIT).then_some(self)
    }

    /// `self` · 2^`power`, exactly.
    pub fn scaled(&self, power: i64) -> Self {
        Self { lower: self.lower.scaled(power), upper: self.upper.scaled(power), ..*self }
    }

    /// Moves both ends outward by `radius`.
    pub fn widened(&self, radius: Dyadic) -> Self {
        self + &Self { lower: -&radius, upper: radius, ..*self }
    }

    pub fn hull(&self, other: &Self) -> Self {
        let (lower, upper) = ((&self.lower).min(&other.lower), (&self.upper).max(&other.upper));
        Self { lower: lower.clone(), upper: upper.clone(), ..*self }
    }

    pub fn maximum(&self, other: &Self) -> Self {
        let (lower, upper) = ((&self.lower).max(&other.lower), (&self.upper).max(&other.upper));
        Self { lower: lower.clone(), upper: upper.clone(), ..*self }
    }

    /// Cuts off what lies outside a range that the number is known to be in.
    pub fn clamped(self, least: i64, greatest: i64) -> Self {
        let clamp = |end: Dyadic| end.clamp(least.into(), greatest.into());
        Self { lower: clamp(self.lower), upper: clamp(self.upper), ..self }
    }

    pub fn abs(&self) -> Self {
        let mut abs = self.maximum(&-self);
        abs.lower = abs.lower.max(Dyadic::default());
        abs
    }

    pub fn square(&self) -> Self {
        let abs = self.lower.is_negative().then(|| self.abs());
        let Self { lower, upper, precision } = abs.as_ref().unwrap_or(self);
        Self::new(lower * lower, upper * upper, *precision)
    }

    /// The square root of an interval with no negative member.
    pub fn sqrt(&self) -> Self {
        let lower = self.lower.sticky_sqrt(self.precision);
        let upper =
            if self.is_point() { lower.clone() } else { self.upper.sticky_sqrt(self.precision) };
        Self::new(lower, upper, self.precision)
    }

    /// The image under an increasing function, given an enclosure of that function at a point.
    pub fn map_increasing(&self, function: impl Fn(&Dyadic, u32) -> Self) -> Self {
        let at_lower = function(&self.lower, self.precision);
        if self.is_point() {
            return at_lower;
        }
        Self::new(at_lower.lower, function(&self.upper, self.precision).upper, self.precision)
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.lower == other.lower && self.upper == other.upper
    }
}

impl Neg for &Interval {
    type Output = Interval;
    fn neg(self) -> Interval {
        Interval { lower: -&self.upper, upper: -&self.lower, ..*self }
    }
}

impl Add for &Interval {
    type Output = Interval;
    fn add(self, other: &Interval) -> Interval {
        let lower = self.lower.sticky_add(&other.lower, self.precision);
        let upper = self.upper.sticky_add(&other.upper, self.precision);
        Interval::new(lower, upper, self.precision)
    }
}

impl Sub for &Interval {
    type Output = Interval;
    fn sub(self, other: &Interval) -> Interval {
        self + &-other
    }
}

impl Mul for &Interval {
    type Output = Interval;
    fn mul(self, other: &Interval) -> Interval {
        let Interval { lower: a, upper: b, precision } = self;
        let Interval { lower: c, upper: d, .. } = other;
        let (lower, upper) = if !c.is_negative() {
            (a * if a.is_negative() { d } else { c }, b * if b.is_negative() { c } else { d })
        } else if !d.is_positive() {
            (b * if b.is_negative() { d } else { c }, a * if a.is_negative() { c } else { d })
        } else {
            ((a * d).min(b * c), (a * c).max(b * d))
        };
        Interval::new(lower, upper, *precision)
    }
}

/// The divisor must not contain zero.
impl Div for &Interval {
    type Output = Interval;
    fn div(self, divisor: &Interval) -> Interval {
        let Interval { lower: a, upper: b, precision } = self;
        let Interval { lower: c, upper: d, .. } = divisor;
        if d.is_negative() {
            return &-self / &-divisor;
        }
        let lower = a.sticky_divide(if a.is_negative() { c } else { d }, *precision);
        let upper = b.sticky_divide(if b.is_negative() { d } else { c }, *precision);
        Interval::new(lower, upper, *precision)
    }
}

// Formulas may mix owned intervals, borrowed ones and integers.
operators!(|op, a: &Interval, b: Interval| -> Interval { op(a, &b) });
operators!(|op, a: &Interval, b: i64| -> Interval { op(a, &Interval::point(b, a.precision)) });
operators!(|op, a: Interval, b: &Interval| -> Interval { op(&a, b) });
operators!(|op, a: Interval, b: Interval| -> Interval { op(&a, &b) });
operators!(|op, a: Interval, b: i64| -> Interval { op(&a, b) });
