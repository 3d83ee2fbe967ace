//! Lower bounds on operations, without changing the rounding mode. See [`super::up`].

use super::{U, smaller};

const SHRINK: f64 = 1.0 - 4.0 * U;
const GROW: f64 = 1.0 + 4.0 * U;

/// The sum or difference that was rounded to `result`, which is finite and not negative.
#[inline(always)]
pub(crate) fn rounded(result: f64) -> f64 {
    result * SHRINK
}

/// a − b, for any signs.
#[inline(always)]
pub(crate) fn sub(a: f64, b: f64) -> f64 {
    let difference = a - b;
    smaller(f64::MAX, difference * if difference > 0.0 { SHRINK } else { GROW })
}

/// |a − b|. Equal infinities are at distance 0.
#[inline(always)]
pub(crate) fn distance(a: f64, b: f64) -> f64 {
    if a == b { 0.0 } else { smaller(f64::MAX, (a - b).abs() * SHRINK) }
}

/// a² for a ≥ 0. [`sub`] takes off more than the product's rounding added, and a square that may
/// underflow is dropped.
#[inline(always)]
pub(crate) fn square(a: f64) -> f64 {
    if a > 1e-100 { sub(a * a, 0.0) } else { 0.0 }
}

/// √a for a ≥ 0. No root is subnormal.
#[inline(always)]
pub(crate) fn sqrt(a: f64) -> f64 {
    a.sqrt() * SHRINK
}
