//! ln x and ln(1 + x).
//!
//! Both write their argument as 2^k · (1 + f) with √½ ≤ 1 + f < √2. Then t = f / (1 + f/2) is below
//! 0.3432 in magnitude, and ln(1 + f) = 2 artanh(t/2) = t + t³·Q(t²).

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::constants::LN_2_LOW;
use super::estimate::{Estimate, U, finish, power_of_two};
use super::polynomial::horner;
use super::wide::Wide;

/// Q(w) = 1/(3·4) + w/(5·4²) + … + w⁹/(21·4¹⁰) + …
const TAYLOR: [f64; 10] = {
    let (mut coefficients, mut n) = ([0.0; 10], 1);
    while n <= coefficients.len() {
        coefficients[n - 1] = 1.0 / ((2 * n + 1) << (2 * n)) as f64;
        n += 1;
    }
    coefficients
};

/// Encloses the natural logarithm.
#[inline(always)]
pub fn ln(x: f64) -> (f64, f64) {
    let shift = if x < f64::MIN_POSITIVE { 52.0 } else { 0.0 };
    let (k, mantissa) = split(x * power_of_two(shift));
    let (value, error) = ln_of_parts(k - shift, (mantissa - 1.0).into()).rounded();
    finish((special_or(x, value), error), x == 1.0)
}

/// Encloses ln(1 + x).
#[inline(always)]
pub fn ln_1p(x: f64) -> (f64, f64) {
    let sum = Wide::sum(1.0, x);
    let (k, mantissa) = split(sum.high);
    // Where k is clamped, `sum.low` is 1, and negligible.
    let f = Wide::ordered_sum(mantissa - 1.0, sum.low * power_of_two(-k.clamp(-200.0, 200.0)));
    let (value, error) = ln_of_parts(k, f).rounded();
    finish((special_or(sum.high, value.copysign(x)), error), x == 0.0)
}

/// k ln 2 + ln(1 + f).
#[inline(always)]
fn ln_of_parts(k: f64, f: Wide) -> Estimate {
    let t = f / (f.scaled(0.5) + 1.0);
    let square = t.high * t.high;
    let cube = t.high * square;

    let multiple = Wide::product(k, LN_2);
    let head = Wide::ordered_sum(multiple.high, t.high);
    let low_parts = k.mul_add(LN_2_LOW, multiple.low) + head.low + t.low;
    let tail = cube.mul_add(horner(square, &TAYLOR), low_parts);

    // Errors, in units of u·|t|³, with Q < 0.085:
    //   0.05   the terms of Q that are left out: less than 1.03·t²⁰/(23·4¹¹)
    //   0.13   Horner's steps and coefficients, and the rounding of their argument: 1/8 + t²/32 + …
    //   0.255  rounding t², t³ and the tail: Q each
    //   1.11   leaving `t.low`, at most 4.3u·|t|, out of t³·Q, whose slope is below 0.258·t²
    Estimate::new(head.high, tail, 1.55 * U * cube.abs())
}

/// k and m, where x = 2^k · m and √½ ≤ m < √2, for a positive, normal x.
#[inline(always)]
fn split(x: f64) -> (f64, f64) {
    // Encodings are ordered as their values are, and a doubling adds 2^52 to one.
    let doublings = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) & (u64::MAX << 52);
    let k = (doublings >> 32) as i32 >> 20;
    (k.into(), f64::from_bits(x.to_bits().wrapping_sub(doublings)))
}

/// `logarithm` if x is positive and finite, and otherwise what IEEE 754 gives for ln x.
#[inline(always)]
fn special_or(x: f64, logarithm: f64) -> f64 {
    let outside = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let inside = if x == f64::INFINITY { x } else { logarithm };
    if x > 0.0 { inside } else { outside }
}

/// ln x for binary32, within 2^−39.
#[inline(always)]
pub fn quick_ln(x: f64) -> f64 {
    let (k, mantissa) = split(x);
    special_or(x, quick_ln_of_parts(k, mantissa - 1.0))
}

/// ln(1 + x) for binary32, within 2^−39.
#[inline(always)]
pub fn quick_ln_1p(x: f64) -> f64 {
    let (k, mantissa) = split(1.0 + x);
    // Rounding 1 + x loses bits that matter only if k = 0, and there f is x itself.
    let f = if k == 0.0 { x } else { mantissa - 1.0 };
    special_or(1.0 + x, quick_ln_of_parts(k, f).copysign(x))
}

/// The series is cut at t¹⁴/(15·4⁷) < 2^−39.5 of its sum.
#[inline(always)]
fn quick_ln_of_parts(k: f64, f: f64) -> f64 {
    let t = f / f.mul_add(0.5, 1.0);
    let square = t * t;
    (t * square).mul_add(horner(square, &TAYLOR[..6]), k.mul_add(LN_2, t))
}
