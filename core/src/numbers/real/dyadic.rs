//! Binary floating-point numbers of any length: the ends of an enclosure.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::rational;

/// `mantissa` · 2^`exponent`. The mantissa is odd, or both are zero.
///
/// The operators are exact. The `sticky_` operations return a stand-in that lies strictly between
/// the same two neighbours of `precision + 1` bits as the exact result, or is that result. So both
/// round alike to `precision` bits, in every direction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dyadic {
    mantissa: BigInt,
    exponent: i64,
}

impl Dyadic {
    pub fn new(mantissa: BigInt, exponent: i64) -> Self {
        match mantissa.trailing_zeros() {
            None => Self::default(),
            Some(0) => Self { mantissa, exponent },
            Some(zeros) => Self { mantissa: mantissa >> zeros, exponent: exponent + zeros as i64 },
        }
    }

    pub fn power_of_two(exponent: i64) -> Self {
        Self::new(1.into(), exponent)
    }

    /// The same number, if its denominator is a power of two.
    pub fn from_rational(x: &BigRational) -> Option<Self> {
        rational::binary_places(x).map(|places| Self::new(x.numer().clone(), -(places as i64)))
    }

    pub fn to_rational(&self) -> BigRational {
        let numerator = &self.mantissa << self.exponent.max(0);
        rational::over_power_of_two(numerator, self.exponent.min(0).unsigned_abs())
    }

    pub fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.mantissa.is_negative()
    }

    pub fn is_positive(&self) -> bool {
        self.mantissa.is_positive()
    }

    /// The least k with |self| < 2^k. For zero, it is far below that of any other number.
    pub fn order(&self) -> i64 {
        if self.is_zero() { i64::MIN / 4 } else { self.exponent + self.mantissa.bits() as i64 }
    }

    /// The number of bits from the first 1 to the last.
    pub fn length(&self) -> u64 {
        self.mantissa.bits()
    }

    pub fn compare_rational(&self, other: &BigRational) -> Ordering {
        (self * &other.denom().clone().into()).cmp(&other.numer().clone().into())
    }

    /// `self` · 2^`power`.
    pub fn scaled(&self, power: i64) -> Self {
        Self::new(self.mantissa.clone(), self.exponent + power)
    }

    /// The greatest integer that is not above `self` / 2^`unit`.
    pub fn floor_in_units(&self, unit: i64) -> BigInt {
        let shift = self.exponent - unit;
        if shift >= 0 { &self.mantissa << shift } else { &self.mantissa >> -shift }
    }

    /// The integer nearest to |self| / 2^`unit`, with ties to even.
    pub fn nearest_magnitude_in_units(&self, unit: i64) -> BigUint {
        let (magnitude, dropped) = (self.mantissa.magnitude(), unit - self.exponent);
        if dropped <= 0 {
            return magnitude << -dropped;
        }
        let kept = magnitude >> dropped;
        // The mantissa is odd, so it is a tie only if a single bit was dropped.
        let up = magnitude.bit(dropped as u64 - 1) && (dropped > 1 || kept.is_odd());
        kept + u32::from(up)
    }

    pub fn round_down(self, precision: u32) -> Self {
        let excess = self.mantissa.bits().saturating_sub(precision.into());
        if excess == 0 {
            return self;
        }
        // Shifting a `BigInt` rounds toward −∞.
        Self::new(self.mantissa >> excess, self.exponent + excess as i64)
    }

    pub fn round_up(self, precision: u32) -> Self {
        -(-self).round_down(precision)
    }

    /// A sum whose cost does not depend on how far apart the exponents are.
    pub fn sticky_add(&self, other: &Self, precision: u32) -> Self {
        let (small, large) =
            if self.order() < other.order() { (self, other) } else { (other, self) };
        // `large` and the neighbours of the sum are multiples of 2^grid. Of a smaller addend, only
        // the sign matters.
        let grid = large.exponent.min(large.order() - i64::from(precision) - 2);
        if small.order() < grid && !small.is_zero() {
            return large + &Self::new(small.mantissa.signum(), grid - 1);
        }
        large + small
    }

    /// A quotient, for a divisor that is not zero.
    pub fn sticky_divide(&self, divisor: &Self, precision: u32) -> Self {
        let wanted = divisor.mantissa.bits() + u64::from(precision) + 2;
        let shift = wanted.saturating_sub(self.mantissa.bits());
        let (quotient, rest) = (&self.mantissa << shift).div_mod_floor(&divisor.mantissa);
        Self::sticky(quotient, !rest.is_zero(), self.exponent - divisor.exponent - shift as i64)
    }

    /// The square root of |self|.
    pub fn sticky_sqrt(&self, precision: u32) -> Self {
        let wanted = 2 * (u64::from(precision) + 2);
        let shift = wanted.saturating_sub(self.mantissa.bits()) as i64;
        let half_exponent = (self.exponent - shift).div_euclid(2);
        let radicand = self.mantissa.magnitude() << (self.exponent - 2 * half_exponent);
        let root = radicand.sqrt();
        let inexact = &root * &root != radicand;
        Self::sticky(root.into(), inexact, half_exponent)
    }

    /// `floor` · 2^`exponent`, and half a unit more if something was cut off.
    fn sticky(floor: BigInt, inexact: bool, exponent: i64) -> Self {
        Self::new((floor << 1) + u32::from(inexact), exponent - 1)
    }
}

impl<Integer: Into<BigInt>> From<Integer> for Dyadic {
    fn from(integer: Integer) -> Self {
        Self::new(integer.into(), 0)
    }
}

impl Ord for Dyadic {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_order = match self.mantissa.sign() {
            Sign::Minus => other.order().cmp(&self.order()),
            _ => self.order().cmp(&other.order()),
        };
        let by_sign = self.mantissa.sign().cmp(&other.mantissa.sign());
        by_sign.then(by_order).then_with(|| (self - other).mantissa.sign().cmp(&Sign::NoSign))
    }
}

impl PartialOrd for Dyadic {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Neg for Dyadic {
    type Output = Dyadic;
    fn neg(self) -> Dyadic {
        Dyadic { mantissa: -self.mantissa, ..self }
    }
}

impl Neg for &Dyadic {
    type Output = Dyadic;
    fn neg(self) -> Dyadic {
        -self.clone()
    }
}

impl Add for &Dyadic {
    type Output = Dyadic;
    fn add(self, other: &Dyadic) -> Dyadic {
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other.clone() } else { self.clone() };
        }
        let (fine, coarse) =
            if self.exponent < other.exponent { (self, other) } else { (other, self) };
        Dyadic::new(coarse.floor_in_units(fine.exponent) + &fine.mantissa, fine.exponent)
    }
}

impl Sub for &Dyadic {
    type Output = Dyadic;
    fn sub(self, other: &Dyadic) -> Dyadic {
        self + &-other
    }
}

impl Mul for &Dyadic {
    type Output = Dyadic;
    fn mul(self, other: &Dyadic) -> Dyadic {
        Dyadic::new(&self.mantissa * &other.mantissa, self.exponent + other.exponent)
    }
}
