//! Arithmetic: the exact result on signed integers, then one rounding.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::FP32;

/// The exact value `mantissa · 2^exponent`, with a mantissa of at most 48 bits.
#[derive(Clone, Copy)]
struct Term {
    mantissa: i64,
    exponent: i32,
}

impl FP32 {
    /// `self * factor + addend`, rounded once.
    #[inline]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        if self.is_undefined() || factor.is_undefined() || addend.is_undefined() {
            return Self::undefined();
        }
        round_sum(self.times(factor), addend.term())
    }

    /// The square root, which is undefined below zero.
    pub fn sqrt(self) -> Self {
        if self.is_undefined() || self.mantissa < 0 {
            return Self::undefined();
        }
        if self.mantissa == 0 {
            return self;
        }
        // Widen to 61 or 62 bits, whichever leaves an even exponent.
        let widening = self.mantissa.leading_zeros() as i32 + 29;
        let widening = widening + (self.exponent - widening).rem_euclid(2);
        let square = i64::from(self.mantissa) << widening;
        let root = square.isqrt();
        Self::round_truncated(root, root * root != square, (self.exponent - widening) / 2)
    }

    #[inline]
    fn term(self) -> Term {
        Term { mantissa: self.mantissa.into(), exponent: self.exponent }
    }

    #[inline]
    fn times(self, other: Self) -> Term {
        Term {
            mantissa: i64::from(self.mantissa) * i64::from(other.mantissa),
            exponent: self.exponent + other.exponent,
        }
    }
}

#[inline]
fn round_sum(a: Term, b: Term) -> FP32 {
    /// A nonzero multiple of 2^e is at least 2^(e − 25) from every tie but itself. A term this
    /// many places lower is under 2^(e − 28), so moving it lower still changes no rounding.
    const WIDEST_GAP: i32 = 76;

    let (high, low) = if a.exponent >= b.exponent { (a, b) } else { (b, a) };
    if high.mantissa == 0 {
        return FP32::round(low.mantissa.into(), low.exponent);
    }
    let gap = (high.exponent - low.exponent).min(WIDEST_GAP);
    FP32::round((i128::from(high.mantissa) << gap) + i128::from(low.mantissa), high.exponent - gap)
}

impl Add for FP32 {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        if self.is_undefined() || other.is_undefined() {
            return Self::undefined();
        }
        round_sum(self.term(), other.term())
    }
}

impl Sub for FP32 {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for FP32 {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        if self.is_undefined() || other.is_undefined() {
            return Self::undefined();
        }
        let product = self.times(other);
        Self::round(product.mantissa.into(), product.exponent)
    }
}

impl Div for FP32 {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        if self.is_undefined() || other.is_undefined() || other.mantissa == 0 {
            return Self::undefined();
        }
        // A 62-bit dividend leaves a quotient of at least 38 bits.
        let widening = self.mantissa.abs().leading_zeros() as i32 + 30;
        let (dividend, divisor) = (i64::from(self.mantissa) << widening, i64::from(other.mantissa));
        let exponent = self.exponent - widening - other.exponent;
        Self::round_truncated(dividend / divisor, dividend % divisor != 0, exponent)
    }
}

impl Neg for FP32 {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}
