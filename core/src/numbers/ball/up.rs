//! Upper bounds on operations on nonnegative numbers, without changing the rounding mode.
//!
//! A normal result r of rounding x to nearest has r ≥ x(1 − u). Multiplying by 1 + 4u rounds once
//! more, and (1 − u)²(1 + 4u) > 1. A subnormal sum is exact. A product or quotient that underflows
//! is below [`TINY`]. An exact 0 stays 0, and NaN stays NaN.

use super::{TINY, U, larger};

const GROW: f64 = 1.0 + 4.0 * U;

/// The sum or difference that was rounded to `result`.
#[inline(always)]
pub(crate) fn rounded(result: f64) -> f64 {
    result * GROW
}

#[inline(always)]
pub(crate) fn add(a: f64, b: f64) -> f64 {
    (a + b) * GROW
}

#[inline(always)]
pub(crate) fn mul(a: f64, b: f64) -> f64 {
    larger(if (a > 0.0) & (b > 0.0) { TINY } else { 0.0 }, a * b * GROW)
}

#[inline(always)]
pub(crate) fn div(a: f64, b: f64) -> f64 {
    larger(if a > 0.0 { TINY } else { 0.0 }, a / b * GROW)
}

#[inline(always)]
pub(crate) fn sqrt(a: f64) -> f64 {
    a.sqrt() * GROW
}

/// |a − b|, for any signs. Equal infinities are at distance 0.
#[inline(always)]
pub(crate) fn distance(a: f64, b: f64) -> f64 {
    if a == b { 0.0 } else { (a - b).abs() * GROW }
}

/// The relative error of two factors together, 1 + `g` and 1 + `h`.
pub(crate) fn both(g: f64, h: f64) -> f64 {
    add(add(g, h), mul(g, h))
}

/// (1 + `unit`)^`count` − 1: the relative error that `count` roundings can add up to.
///
/// With g(n) for that quantity, g(m + n) = g(m) + g(n) + g(m)·g(n).
pub(crate) fn compounded(unit: f64, count: usize) -> f64 {
    (0..usize::BITS - count.leading_zeros()).rev().fold(0.0, |half, bit| {
        let doubled = both(half, half);
        if count >> bit & 1 == 1 { both(doubled, unit) } else { doubled }
    })
}
