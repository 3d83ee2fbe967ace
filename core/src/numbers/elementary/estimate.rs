//! The last steps that all enclosures share: rounding to one `f64`, scaling, and special values.

use super::wide::Wide;

/// The unit round-off, u.
pub const U: f64 = f64::EPSILON / 2.0;

/// The least positive `f64`. An operation that underflows errs by at most half of it.
const TINY: f64 = f64::from_bits(1);

/// Covers, relative to the result, what the derivations leave out. In each function that is fewer
/// than 64 terms of order u², each below 2^−90 (operations on [`Wide`], products of two errors,
/// and the roundings in evaluating the error itself), and at most two terms below 2^−83, which are
/// named where they arise.
const NEGLIGIBLE: f64 = power_of_two(-80.0);

/// Adding this leaves the nearest integer in the last bits, for magnitudes below 2^51.
const INTEGER_SHIFT: f64 = (3u64 << 51) as f64;

/// A value, and a bound on its error.
pub type Enclosure = (f64, f64);

/// A result before its last rounding: |value − f(x)| ≤ error, but for negligible terms.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: Wide,
    pub error: f64,
}

impl Estimate {
    /// The estimate `head + tail`, where |head| ≥ |tail|.
    #[inline(always)]
    pub fn new(head: f64, tail: f64, error: f64) -> Self {
        Self { value: Wide::ordered_sum(head, tail), error }
    }

    /// The product with a signed power of two, which must not underflow.
    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self { value: self.value.scaled(factor), error: self.error * factor.abs() }
    }

    /// 1 − self, which must not cancel more than a few bits.
    #[inline(always)]
    pub fn complement(self) -> Self {
        Self { value: -self.value + 1.0, ..self }
    }

    /// Rounds to one `f64`.
    #[inline(always)]
    pub fn rounded(self) -> Enclosure {
        let (value, error) = self.rounded_without_underflow();
        // Underflow is negligible unless the result is below 2^−900. It then comes from a tiny x,
        // and is either x itself, which errs by less than x², or erf x. There, two operations
        // underflow in the value and two in the error.
        (value, error + 2.0 * TINY)
    }

    /// Rounds self · 2^`exponent`, which may overflow or underflow.
    #[inline(always)]
    pub fn rounded_times_power_of_two(self, exponent: f64) -> Enclosure {
        let (value, error) = self.rounded_without_underflow();
        let half = nearest_integer(0.5 * exponent);
        let (first, second) = (power_of_two(half), power_of_two(exponent - half));
        // Only the second product can underflow: once in the value, and once in the error. The
        // same allowance covers e^x − 1 for a tiny x, which is x and errs by less than x².
        (value * first * second, error * first * second + TINY)
    }

    #[inline(always)]
    fn rounded_without_underflow(self) -> Enclosure {
        let Wide { high, low } = Wide::ordered_sum(self.value.high, self.value.low);
        (high, high.abs().mul_add(NEGLIGIBLE, low.abs() + self.error))
    }
}

/// Sets the error to 0 if the value is known to be `exact`, and to ∞ if it is not finite.
#[inline(always)]
pub fn finish((value, error): Enclosure, exact: bool) -> Enclosure {
    let error = if value.is_finite() { error } else { f64::INFINITY };
    (value, if exact { 0.0 } else { error })
}

/// The integer nearest to x, for |x| < 2^51. `round_ties_even` may call libm.
#[inline(always)]
pub fn nearest_integer(x: f64) -> f64 {
    (x + INTEGER_SHIFT) - INTEGER_SHIFT
}

/// The integer k nearest to x · y, and 2^k, for k from −1022 to 1023.
#[inline(always)]
pub fn nearest_exponent(x: f64, y: f64) -> (f64, f64) {
    const BIASED_SHIFT: f64 = INTEGER_SHIFT + 1023.0;
    let shifted = x.mul_add(y, BIASED_SHIFT);
    (shifted - BIASED_SHIFT, f64::from_bits(shifted.to_bits() << 52))
}

/// An integer modulo 2^51. Unlike a cast, this vectorises.
#[inline(always)]
pub const fn last_bits(integer: f64) -> u64 {
    (integer + INTEGER_SHIFT).to_bits()
}

/// 2^`exponent`, for an integer from −1022 to 1023.
#[inline(always)]
pub const fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits(last_bits(exponent).wrapping_add(1023) << 52)
}
