//! e^x, e^x − 1 and tanh x.

use std::f64::consts::{LN_2, LOG2_E};

use super::constants::LN_2_LOW;
use super::estimate::{Estimate, U, finish, nearest_exponent, nearest_integer, power_of_two};
use super::polynomial::{estrin, horner, reciprocal_factorials};
use super::wide::Wide;

/// P(r) = (e^r − 1 − r) / r² = 1/2! + r/3! + … + r¹¹/13! + …
const TAYLOR: [f64; 12] = reciprocal_factorials(2, 1);

/// Encloses e^x.
#[inline(always)]
pub fn exp(x: f64) -> (f64, f64) {
    // Above this range the result is ∞. Below it, it is 0, with the least error that is not 0.
    let power = Exponential::of(x.clamp(-746.0, 710.0).into());
    let enclosure = power.mantissa().rounded_times_power_of_two(power.exponent);
    finish(enclosure, (x == 0.0) | (x == f64::NEG_INFINITY))
}

/// Encloses e^x − 1.
#[inline(always)]
pub fn exp_m1(x: f64) -> (f64, f64) {
    // e^−60 < 2^−86 is negligible.
    let power = Exponential::of(x.clamp(-60.0, 710.0).into());
    let (value, error) = power.mantissa_m1().rounded_times_power_of_two(power.exponent);
    finish((value.copysign(x), error), (x == 0.0) | (x == f64::NEG_INFINITY))
}

/// Encloses the hyperbolic tangent.
#[inline(always)]
pub fn tanh(x: f64) -> (f64, f64) {
    // 1 − tanh 30 < 2^−85 is negligible.
    let power = Exponential::of((2.0 * x.abs().clamp(0.0, 30.0)).into());
    // tanh |x| = E / (E + c), where E = (e^(2|x|) − 1) / 2^k and c = 2 / 2^k.
    let numerator = power.mantissa_m1();
    let denominator = numerator.value + power_of_two(1.0 - power.exponent);
    // An error δ in E moves that by δ·c / ((E + c)(E + δ + c)), which is at most δ / (E + c).
    let error = numerator.error * (1.0 / denominator.high);
    let (value, error) = Estimate { value: numerator.value / denominator, error }.rounded();
    finish((value.copysign(x), error), (x == 0.0) | x.is_infinite())
}

/// e^x as 2^`exponent` · (1 + `head` + `tail`), where the last factor is between √½ and √2.
pub struct Exponential {
    pub exponent: f64,
    head: f64,
    tail: f64,
    tail_error: f64,
}

impl Exponential {
    /// For |x| ≤ 760.
    #[inline(always)]
    pub fn of(x: Wide) -> Self {
        // x = k ln 2 + r + c, with |r| < 0.3466 and |c| < 2^−43. Unless k = 0, r is a multiple of
        // 2^−54, so it is exact.
        let k = nearest_integer(x.high * LOG2_E);
        let r = (-k).mul_add(LN_2, x.high);
        let c = (-k).mul_add(LN_2_LOW, x.low);

        // e^(r+c) = 1 + r + r²·P(r) + c·e^r, but for a term below c² < 2^−86. That is 0 for a plain
        // `f64` with k = 0, and otherwise below 2^−83 of e^x − 1.
        let (square, p) = (r * r, horner(r, &TAYLOR));
        let tail = square.mul_add(p, c * square.mul_add(p, 1.0 + r));

        // Errors in the tail, in units of u·r², with P < 0.564:
        //   0.32   the terms of P that are left out: less than 1.03·r¹²/14!
        //   0.60   Horner's steps and coefficients: 1/2 + |r|/4 + r²/16 + |r|³/64 + …
        //   1.128  rounding r², and rounding the tail: P each
        Self { exponent: k, head: r, tail, tail_error: 2.05 * U * square }
    }

    /// e^x / 2^`exponent`.
    #[inline(always)]
    pub fn mantissa(&self) -> Estimate {
        let fraction = self.head + self.tail;
        Estimate::new(1.0, fraction, fraction.abs().mul_add(U, self.tail_error))
    }

    /// (e^x − 1) / 2^`exponent`, for x ≥ −60.
    #[inline(always)]
    fn mantissa_m1(&self) -> Estimate {
        // The offset is 0, or at least 1/2 in magnitude. Below 2^−100, the 1 is negligible.
        let offset = Wide::sum(1.0, -power_of_two(-self.exponent.clamp(-100.0, 100.0)));
        let head = Wide::ordered_sum(offset.high, self.head);
        let tail = self.tail + (offset.low + head.low);
        Estimate::new(head.high, tail, tail.abs().mul_add(U, self.tail_error))
    }
}

/// Beyond this, e^x rounds to 0 or ∞ in binary32.
const QUICK_RANGE: f64 = 110.0;

/// e^x for binary32, within 2^−40.
#[inline(always)]
pub fn quick_exp(x: f64) -> f64 {
    quick_exp_within_range(x.clamp(-QUICK_RANGE, QUICK_RANGE))
}

/// [`quick_exp`] for |x| ≤ [`QUICK_RANGE`].
#[inline(always)]
pub fn quick_exp_within_range(x: f64) -> f64 {
    let (scale, fraction) = quick_parts(x);
    scale.mul_add(fraction, scale)
}

/// e^x − 1 for binary32, within 2^−39: the subtraction cancels less than one bit.
#[inline(always)]
pub fn quick_exp_m1(x: f64) -> f64 {
    let (scale, fraction) = quick_parts(x.clamp(-QUICK_RANGE, QUICK_RANGE));
    scale.mul_add(fraction, scale - 1.0).copysign(x)
}

/// tanh x for binary32, within 2^−39.
#[inline(always)]
pub fn quick_tanh(x: f64) -> f64 {
    let growth = quick_exp_m1(2.0 * x.abs());
    (growth / (growth + 2.0)).copysign(x)
}

/// 2^k and e^r − 1, where x = k ln 2 + r. The series is cut at r¹⁰/11! < 2^−40.5 of its sum.
#[inline(always)]
fn quick_parts(x: f64) -> (f64, f64) {
    const SERIES: [f64; 9] = reciprocal_factorials(2, 1);
    let (k, scale) = nearest_exponent(x, LOG2_E);
    let r = (-k).mul_add(LN_2, x);
    (scale, (r * r).mul_add(estrin(r, &SERIES), r))
}
