//! Sums in a fixed number of lanes, so that they vectorise and every CPU gives the same result.

use crate::kernel::vectorized;

#[inline(always)]
pub(crate) fn sum_in_lanes<T: Copy>(a: &[T], b: &[T], term: impl Fn(T, T) -> f64) -> f64 {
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
