//! Conversions between a [`Precise`] and floats, [`Real`]s and other precisions.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::magnitude::Magnitude;
use super::number::Unrounded;
use super::{Arithmetic, LongBall, MAX_BITS, Precise};
use crate::numbers::ball::{Ball, power_of_two};
use crate::numbers::real::Real;

/// The last place of a subnormal f64.
const LEAST_UNIT: i64 = -1074;

impl<const N: usize> From<Ball> for Precise<N> {
    fn from(ball: Ball) -> Self {
        if ball.is_bounded() { Self::from(ball.mid).with_error(ball.rad) } else { Self::UNBOUNDED }
    }
}

impl<const N: usize> Precise<N> {
    /// A finite ball with `error` more radius. An infinity stays exact.
    pub fn with_error(self, error: f64) -> Self {
        if self.is_finite() { self.widened(Magnitude::above_f64(error)) } else { self }
    }

    /// The midpoint of a finite ball, taken as exact.
    pub(crate) fn without_radius(self) -> Self {
        if self.is_finite() { self.midpoint() } else { self }
    }

    /// An f64 ball about exact − `computed`, rounded relative to that difference. Equal infinities
    /// differ by 0.
    pub(crate) fn offset_from(&self, computed: f64) -> Ball {
        let computed = Self::from(computed);
        if self.is_exact() && *self == computed {
            return Ball::default();
        }
        self.sum(&computed, true, N).to_ball()
    }
}

impl LongBall {
    /// The midpoint and the radius of a finite ball.
    pub fn to_rationals(&self) -> Option<(BigRational, BigRational)> {
        let rad = if self.is_exact() { 0 } else { self.rad.digits() };
        self.is_finite().then(|| {
            let mid = rational(self.digits());
            (if self.negative { -mid } else { mid }, rational((&[rad], self.rad.unit())))
        })
    }

    /// An f64 ball that holds this one. Its radius is 0 if this is exactly an f64.
    pub(crate) fn to_ball(&self) -> Ball {
        if !self.is_finite() {
            return Ball::exact(self.sign_or(f64::NAN));
        }
        let (top, top_unit) = self.top_limbs(1);
        let unit = LEAST_UNIT.max(self.exponent() - 53);
        if self.is_centred() || unit > self.exponent() {
            return Ball { mid: 0.0, rad: self.greatest_size().to_f64() };
        }
        let (top, dropped) = (u128::from(top[0]), unit - top_unit);
        let nearest = (top + (1 << (dropped - 1))) >> dropped;
        // The limbs below the top one add less than its last place.
        let lost = top.abs_diff(nearest << dropped) as u64 + u64::from(self.digits().0.len() > 1);
        // The leading bit adds the missing 1 to the exponent field, and so does a carry out of it.
        let bits = (((unit - LEAST_UNIT) as u128) << 52) + nearest;
        let size = f64::from_bits(bits.min(f64::INFINITY.to_bits().into()) as u64);
        let rad = self.rad.plus(Magnitude::above(lost, top_unit));
        Ball {
            mid: if self.negative { -size } else { size },
            rad: if size.is_finite() { rad.to_f64() } else { f64::INFINITY },
        }
    }

    /// A number near the midpoint, from which to choose a method or a table entry.
    pub(super) fn estimate(&self) -> f64 {
        if !self.is_finite() || self.exponent().abs() > 900 {
            return self.to_ball().mid;
        }
        let size = (self.top_limbs(1).0[0] >> 1) as i64 as f64;
        power_of_two(self.exponent() as i32 - 63) * if self.negative { -size } else { size }
    }
}

impl<const N: usize> Arithmetic<N> {
    /// `x` at this precision.
    pub fn convert(&self, x: &LongBall) -> Precise<N> {
        if !x.is_finite() {
            return x.sign_or(f64::NAN).into();
        }
        Unrounded { negative: x.negative, digits: x.digits(), rad: x.rad }.rounded(self.limbs)
    }

    /// A ball that holds `x`. It is no narrower than the enclosure that `x` may be.
    pub fn real(&self, x: &Real) -> Precise<N> {
        self.convert(&real(x, self.limbs))
    }

    /// A ball that holds both numbers.
    pub fn interval(&self, low: &BigRational, high: &BigRational) -> Precise<N> {
        self.convert(&interval(low, high, self.limbs))
    }
}

/// Big integers cost far more than its spare limbs.
type Longest = Precise<{ MAX_BITS as usize / 64 }>;

fn real(x: &Real, limbs: usize) -> Longest {
    x.bounds().map_or_else(|| x.to_f64().into(), |(low, high)| interval(&low, &high, limbs))
}

fn interval(low: &BigRational, high: &BigRational, limbs: usize) -> Longest {
    let (left, right) = (low.numer() * high.denom(), high.numer() * low.denom());
    let denominator = (low.denom() * high.denom()) << 1;
    let rad = quotient(&(&right - &left), &denominator, limbs).greatest_size();
    quotient(&(left + right), &denominator, limbs).widened(rad)
}

/// For a positive `denominator`.
fn quotient(numerator: &BigInt, denominator: &BigInt, limbs: usize) -> Longest {
    // The bits past the precision keep the remainder's share of the radius small.
    let shift = (denominator.bits() + 64 * limbs as u64 + 32).saturating_sub(numerator.bits());
    let (digits, rest) = (numerator.magnitude() << shift).div_rem(denominator.magnitude());
    let (negative, unit) = (numerator.is_negative(), -(shift as i64));
    let rad = Magnitude::lost(!rest.is_zero(), unit);
    Unrounded { negative, digits: (&digits.to_u64_digits(), unit), rad }.rounded(limbs)
}

fn rational((digits, unit): (&[u64], i64)) -> BigRational {
    let bytes: Vec<u8> = digits.iter().flat_map(|limb| limb.to_le_bytes()).collect();
    let digits = BigUint::from_bytes_le(&bytes);
    let Some(zeros) = digits.trailing_zeros() else { return BigRational::zero() };
    let (odd, unit) = (BigInt::from(digits >> zeros), unit + zeros as i64);
    BigRational::new_raw(odd << unit.max(0), BigInt::from(1) << (-unit).max(0))
}
