//! Sums of two `f64`s, which carry about 106 bits.

use std::ops::{Add, Div, Mul, Neg};

/// The number `high + low`, where |low| is at most a few u·|high|.
///
/// The constructors are exact unless they underflow, and leave |low| ≤ u·|high|. The operators
/// round only terms of the size of `low`, so they err by less than 2^−100 of their result, or for a
/// sum, of its larger operand.
#[derive(Clone, Copy)]
pub struct Wide {
    pub high: f64,
    pub low: f64,
}

impl Wide {
    /// a + b, by Knuth's two-sum.
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let b_kept = high - a;
        Self { high, low: (a - (high - b_kept)) + (b - b_kept) }
    }

    /// a + b, where |a| ≥ |b| or a = 0, by Dekker's two-sum.
    #[inline(always)]
    pub fn ordered_sum(a: f64, b: f64) -> Self {
        let high = a + b;
        Self { high, low: b - (high - a) }
    }

    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    /// The product with a signed power of two, which is exact unless it underflows.
    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self { high: self.high * factor, low: self.low * factor }
    }
}

impl From<f64> for Wide {
    #[inline(always)]
    fn from(high: f64) -> Self {
        // The compiler drops an addition of −0, but not one of +0.
        Self { high, low: -0.0 }
    }
}

impl Neg for Wide {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Add<f64> for Wide {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: f64) -> Self {
        let Self { high, low } = Self::sum(self.high, other);
        Self { high, low: low + self.low }
    }
}

impl Mul for Wide {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }
}

impl Div for Wide {
    type Output = Self;
    #[inline(always)]
    fn div(self, divisor: Self) -> Self {
        let reciprocal = 1.0 / divisor.high;
        let high = self.high * reciprocal;
        let remainder = (-high).mul_add(divisor.high, self.high) + self.low;
        Self { high, low: (-high).mul_add(divisor.low, remainder) * reciprocal }
    }
}
