//! Products and sums of influences, which leave out what is not finite.

use crate::kernel::vectorized;

/// `a` · `b`, or 0 if that is not finite: what has no influence may be anything, and what is
/// infinite is accounted for where it becomes finite again.
#[inline(always)]
pub(super) fn product(a: f64, b: f64) -> f64 {
    let product = a * b;
    if product.abs() < f64::INFINITY { product } else { 0.0 }
}

/// Multiplies each of `values` by its factor, as [`product`] does.
pub(super) fn scale(values: &mut [f64], factors: &[f64]) {
    vectorized(
        #[inline(always)]
        || values.iter_mut().zip(factors).for_each(|(x, &factor)| *x = product(*x, factor)),
    );
}

/// Σ a · b, of the terms that are finite.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum(a, b, product)
}

/// Σ (a · b)², of the terms that are finite.
pub(super) fn energy(a: &[f64], b: &[f64]) -> f64 {
    sum(
        a,
        b,
        #[inline(always)]
        |a, b| product(a * b, a * b),
    )
}

/// Sums in a fixed number of lanes, so that it vectorises and every CPU gives the same result.
#[inline(always)]
pub(super) fn sum(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    const LANES: usize = 16;
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    vectorized(
        #[inline(always)]
        || {
            let mut lanes = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    lanes[lane] += term(a[lane], b[lane]);
                }
            }
            let rest = rest_of_a.iter().zip(rest_of_b).map(|(&a, &b)| term(a, b));
            lanes.into_iter().chain(rest).fold(0.0, |sum, term| sum + term)
        },
    )
}
