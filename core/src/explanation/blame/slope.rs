//! Products and sums of influences, which leave out what is not finite.

use crate::numbers::data::sum_in_lanes;

/// `a` · `b`, or 0 if that is not finite: what has no influence may be anything, and what is
/// infinite is accounted for where it becomes finite again.
#[inline(always)]
pub(super) fn product(a: f64, b: f64) -> f64 {
    let product = a * b;
    if product.abs() < f64::INFINITY { product } else { 0.0 }
}

/// Σ a · b, of the terms that are finite.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_in_lanes(a, b, product)
}

/// Σ (a · b)², of the terms that are finite.
pub(super) fn energy(a: &[f64], b: &[f64]) -> f64 {
    sum_in_lanes(
        a,
        b,
        #[inline(always)]
        |a, b| product(a * b, a * b),
    )
}
