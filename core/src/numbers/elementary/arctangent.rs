//! atan x.
//!
//! With a = |x|, atan a = b + atan t, where b is the nearest of 0, π/4 and π/2, and t is a,
//! (a − 1)/(a + 1) or −1/a. Then t² < 0.1717, and atan t = t − t³·A(−t²).

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use super::constants::FRAC_PI_2_LOW;
use super::estimate::{Estimate, U, finish, power_of_two};
use super::polynomial::{estrin, horner};
use super::wide::Wide;

/// A(w) = 1/3 + w/5 + w²/7 + …
const fn taylor<const N: usize>() -> [f64; N] {
    let (mut coefficients, mut n) = ([0.0; N], 0);
    while n < N {
        coefficients[n] = 1.0 / (2 * n + 3) as f64;
        n += 1;
    }
    coefficients
}

/// Beyond this, atan is within a negligible distance of π/2.
const FLAT: f64 = power_of_two(200.0);

/// a, and the numbers c and s that make t = (ca − s)/(c + sa), and b as a share of π/2.
#[inline(always)]
fn reduce(x: f64) -> [f64; 4] {
    let a = if x.abs() > FLAT { FLAT } else { x.abs() };
    let c = if a > SQRT_2 + 1.0 { 0.0 } else { 1.0 };
    let s = if a > SQRT_2 - 1.0 { 1.0 } else { 0.0 };
    [a, c, s, s - 0.5 * s * c]
}

/// Encloses the arctangent.
#[inline(always)]
pub fn atan(x: f64) -> (f64, f64) {
    let [a, c, s, share] = reduce(x);
    let t = Wide::sum(c * a, -s) / Wide::sum(c, s * a);
    let t = Wide::ordered_sum(t.high, t.low);
    let square = t.high * t.high;
    let cube = t.high * square;

    let head = Wide::ordered_sum(share * FRAC_PI_2, t.high);
    let low_parts = t.low.mul_add(1.0 - square, share.mul_add(FRAC_PI_2_LOW, head.low));
    let tail = (-cube).mul_add(horner(-square, &const { taylor::<21>() }), low_parts);

    // Errors, in units of u·|t|³, with A ≤ 1/3:
    //   0.018  the terms of A that are left out: less than t⁴²/45
    //   0.552  Horner's steps and coefficients: 1/2 + t²/4 + t⁴/4 + t⁶/8 + …
    //   0.035  the rounding of their argument: t²/5
    //   1      rounding t², t³ and the tail: A each
    //   0.172  taking 1 − t² for 1/(1 + t²), the factor of `t.low`: t²
    let (value, error) = Estimate::new(head.high, tail, 1.78 * U * cube.abs()).rounded();
    finish((value.copysign(x), error), x == 0.0)
}

/// atan x for binary32, within 2^−40. The series is cut at t³⁰/31 < 2^−43 of its sum.
#[inline(always)]
pub fn quick_atan(x: f64) -> f64 {
    let [a, c, s, share] = reduce(x);
    let t = c.mul_add(a, -s) / s.mul_add(a, c);
    let rest = estrin(-t * t, &const { taylor::<14>() });
    (-t * t * t).mul_add(rest, share.mul_add(FRAC_PI_2, t)).copysign(x)
}
