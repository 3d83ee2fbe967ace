//! Radii: nonnegative numbers with few digits and a wide exponent.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Div, Mul};

use num_traits::MulAdd;
use num_traits::float::FloatCore;

use crate::kernel::vectorized;
use crate::numbers::ball::{TINY, power_of_two};
use crate::numbers::elementary::enclose;
use crate::numbers::upward::{Up, Upward};

/// Nonzero midpoints and radii lie within 2^±`EXPONENT_LIMIT`.
pub(super) const EXPONENT_LIMIT: i64 = 1 << 28;

const FRACTION_BITS: u32 = 31;

/// Zero, infinity, or 32 significant bits. The operators round up.
///
/// It is encoded as a float is, so the order is that of the integers. Infinity stands for
/// "maybe undefined" too, so it spreads through a product with 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct Magnitude(u64);

impl Magnitude {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self::power_of_two(0);
    pub const INFINITY: Self = Self(((2 * EXPONENT_LIMIT + 2) as u64) << FRACTION_BITS);
    const LEAST: Self = Self(1 << FRACTION_BITS);

    /// At least 2^`exponent`.
    #[inline(always)]
    pub const fn power_of_two(exponent: i64) -> Self {
        Self::encode(1 << FRACTION_BITS, exponent + 1)
    }

    /// What cutting a number at the place 2^`unit` can lose, if it `is_cut`.
    #[inline(always)]
    pub fn lost(is_cut: bool, unit: i64) -> Self {
        if is_cut { Self::power_of_two(unit) } else { Self::ZERO }
    }

    /// At least `digits` · 2^`unit`.
    #[inline(always)]
    pub const fn above(digits: u64, unit: i64) -> Self {
        if digits == 0 {
            return Self::ZERO;
        }
        let zeros = digits.leading_zeros();
        Self::encode(shift_up(digits << zeros, 32), unit + 64 - zeros as i64)
    }

    /// At most `digits` · 2^`unit`, and finite.
    #[inline(always)]
    pub fn below(digits: u64, unit: i64) -> Self {
        let zeros = digits.leading_zeros();
        let exponent = unit + 64 - i64::from(zeros);
        if digits == 0 || exponent < -EXPONENT_LIMIT {
            return Self::ZERO;
        }
        Self::encode(digits << zeros >> 32, exponent.min(EXPONENT_LIMIT))
    }

    /// At least `digits` · 2^(`exponent` − 32), for digits from 2^31 to 2^32.
    #[inline(always)]
    const fn encode(digits: u64, exponent: i64) -> Self {
        if exponent.abs() > EXPONENT_LIMIT {
            return if exponent < 0 { Self::LEAST } else { Self::INFINITY };
        }
        // The leading digit adds the missing 1 to the exponent field, and so does a carry out of it.
        Self((((exponent + EXPONENT_LIMIT) as u64) << FRACTION_BITS) + digits)
    }

    /// At least |x|, and infinite for NaN.
    pub fn above_f64(x: f64) -> Self {
        let (digits, unit, _) = x.integer_decode();
        if x.is_finite() { Self::above(digits, unit.into()) } else { Self::INFINITY }
    }

    /// At most max(x, 0).
    pub fn below_f64(x: f64) -> Self {
        let (digits, unit, _) = x.integer_decode();
        if x > 0.0 { Self::below(digits, unit.into()) } else { Self::ZERO }
    }

    /// An upper bound, which is exact in the normal range above [`TINY`].
    pub fn to_f64(self) -> f64 {
        match self.exponent() {
            _ if self.is_zero() => 0.0,
            ..-1020 => TINY,
            1025.. => f64::INFINITY,
            exponent => self.leading() * power_of_two(exponent as i32 - 1),
        }
    }

    /// At least `self` / 2^`exponent`, unless that is 2^500 or more. The exponent is within a
    /// quarter of the limit. The two encodings differ only in their bias and their length.
    #[inline(always)]
    pub fn over(self, exponent: i64) -> Option<Up> {
        let (least, most) = ((1023 - 500) << FRACTION_BITS, (1023 + 500) << FRACTION_BITS);
        let encoded = (self.0 as i64 - bias(exponent)).max(least);
        (encoded < most).then(|| Up(f64::from_bits((encoded as u64) << (52 - FRACTION_BITS))))
    }

    /// At least `x` · 2^`exponent`, for a normal `x` and a product that is in range.
    #[inline(always)]
    pub fn in_units(Up(x): Up, exponent: i64) -> Self {
        Self((shift_up(x.to_bits(), (52 - FRACTION_BITS).into()) as i64 + bias(exponent)) as u64)
    }

    /// The number in [1, 2) that has the same digits.
    #[inline(always)]
    pub fn leading(self) -> f64 {
        f64::from(self.digits() as u32) * power_of_two(-31)
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    #[inline(always)]
    pub fn is_infinite(self) -> bool {
        self == Self::INFINITY
    }

    /// The least e with `self` < 2^e. For 0, it is below that of any other.
    #[inline(always)]
    pub fn exponent(self) -> i64 {
        (self.0 >> FRACTION_BITS) as i64 - EXPONENT_LIMIT - 1
    }

    /// A finite, nonzero value is `digits` · 2^`unit`.
    #[inline(always)]
    pub fn digits(self) -> u64 {
        u64::from(self.0 as u32 | 1 << FRACTION_BITS)
    }

    #[inline(always)]
    pub fn unit(self) -> i64 {
        self.exponent() - 32
    }

    /// At least `self` · 2^`power`.
    #[inline(always)]
    pub fn scaled(self, power: i64) -> Self {
        if self.is_zero() || self.is_infinite() {
            return self;
        }
        Self::encode(self.digits(), self.exponent() + power)
    }

    /// `self + other` without a call, for the innermost loops.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let (large, small) = (self.max(other), self.min(other));
        let gap = (large.exponent() - small.exponent()).min(32);
        let digits = large.digits() + shift_up(small.digits(), gap as u64);
        let carry = digits >> 32;
        let sum = Self::encode(shift_up(digits, carry), large.exponent() + carry as i64);
        if small.is_zero() { large } else { sum }
    }

    /// `self * other` without a call.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        if self.max(other).is_infinite() {
            return Self::INFINITY;
        }
        let digits = self.digits() * other.digits();
        let carry = digits >> 63;
        let exponent = self.exponent() + other.exponent() - 1 + carry as i64;
        let product = Self::encode(shift_up(digits, 31 + carry), exponent);
        if self.min(other).is_zero() { Self::ZERO } else { product }
    }

    /// At most max(`self` − `other`, 0), for a finite `self`.
    pub fn excess_below(self, other: Self) -> Self {
        if self <= other || other.is_zero() {
            return if self <= other { Self::ZERO } else { self };
        }
        let (large, small, unit) = self.aligned_with(other);
        Self::below(large - small - 1, unit)
    }

    /// At least max(`self` − `other`, 0), for a finite `self`.
    pub fn excess_above(self, other: Self) -> Self {
        if self <= other || other.is_zero() {
            return if self <= other { Self::ZERO } else { self };
        }
        let (large, small, unit) = self.aligned_with(other);
        Self::above(large - small, unit)
    }

    /// At least e^`x`, as 2^k · e^(x − k ln 2).
    pub fn exp(x: f64) -> Self {
        let x = x.clamp(-EXPONENT_LIMIT as f64, EXPONENT_LIMIT as f64);
        let k = if x.abs() > 700.0 { (x * LOG2_E) as i64 } else { 0 };
        // The constant, the product and the two sums each lose at most 2^-53 of k.
        let rest = x - k as f64 * LN_2 + k.abs() as f64 * power_of_two(-50);
        Self::above_f64(vectorized(
            #[inline(always)]
            || Up::end(enclose::exp(rest)).0,
        ))
        .scaled(k)
    }

    /// Both as multiples of one unit, which is returned too. `smaller` loses less than one unit.
    #[inline(always)]
    fn aligned_with(self, smaller: Self) -> (u64, u64, i64) {
        let gap = (self.exponent() - smaller.exponent()).min(63);
        (self.digits() << 31, smaller.digits() << 31 >> gap, self.unit() - 31)
    }
}

impl Upward for Magnitude {
    const ONE: Self = Self::ONE;

    fn above(x: f64) -> Self {
        Self::above_f64(x)
    }
    fn at_least(self, floor: Self) -> Self {
        self.max(floor)
    }
    fn at_most(self, ceiling: Self) -> Self {
        self.min(ceiling)
    }
    fn doubled(self) -> Self {
        self.scaled(1)
    }
    fn sum_below(self, other: Self) -> Self {
        let (large, small) = (self.max(other), self.min(other));
        if small.is_zero() {
            return large;
        }
        let (large, small, unit) = large.aligned_with(small);
        Self::below(large + small, unit)
    }
    fn square_below(self) -> Self {
        if self.is_zero() { self } else { Self::below(self.digits().pow(2), 2 * self.unit()) }
    }
    fn root(self) -> Self {
        if self.is_zero() || self.is_infinite() {
            return self;
        }
        // For n > 0, ⌈√n⌉ = ⌊√(n − 1)⌋ + 1.
        let shift = 32 - (self.unit() & 1);
        Self::above(((self.digits() << shift) - 1).isqrt() + 1, (self.unit() - shift) / 2)
    }
    fn decay(self) -> Self {
        // Only a tiny number is rounded up on its way to f64.
        Self::exp(if self.exponent() < -1000 { 0.0 } else { -self.to_f64() })
    }
    // It is at most x, and for x < 2^e with e ≥ 1, less than e + 1.
    fn ln_1p(self) -> Self {
        if self < Self::ONE || self.is_infinite() {
            return self;
        }
        self.min(Self::above(self.exponent() as u64 + 1, 0))
    }
}

impl MulAdd for Magnitude {
    type Output = Self;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.times(factor).plus(addend)
    }
}

impl Add for Magnitude {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        self.plus(other)
    }
}

impl Mul for Magnitude {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        self.times(other)
    }
}

/// By how much the encoding of 2^`exponent` exceeds that of the f64 1, cut to the same fraction.
#[inline(always)]
fn bias(exponent: i64) -> i64 {
    (exponent + EXPONENT_LIMIT + 2 - 1023) << FRACTION_BITS
}

/// ⌈`digits` / 2^`shift`⌉, for digits that are not 0.
#[inline(always)]
const fn shift_up(digits: u64, shift: u64) -> u64 {
    ((digits - 1) >> shift) + 1
}

/// The divisor is a finite lower bound. If it is 0, there is no bound.
impl Div for Magnitude {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        if self.is_infinite() || divisor.is_zero() {
            return Self::INFINITY;
        }
        if self.is_zero() {
            return self;
        }
        let digits = (self.digits() << 32).div_ceil(divisor.digits());
        Self::above(digits, self.unit() - 32 - divisor.unit())
    }
}
