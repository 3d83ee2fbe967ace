//! Vectorised loops over two slices.

use crate::kernel::vectorized;

/// Sums in a fixed number of lanes, so that every CPU gives the same result.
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

/// Replaces each of `values` by `f` of it and of its partner among `others`.
#[inline(always)]
pub(crate) fn update_with<T: Copy, U: Copy>(values: &mut [T], others: &[U], f: impl Fn(T, U) -> T) {
    vectorized(
        #[inline(always)]
        move || values.iter_mut().zip(others).for_each(|(own, &other)| *own = f(*own, other)),
    );
}

/// Fills `out` with `f` of each pair.
#[inline(always)]
pub(crate) fn zip_into<A: Copy, B: Copy, T>(
    a: &[A],
    b: &[B],
    out: &mut [T],
    f: impl Fn(A, B) -> T,
) {
    vectorized(
        #[inline(always)]
        move || out.iter_mut().zip(a.iter().zip(b)).for_each(|(to, (&a, &b))| *to = f(a, b)),
    );
}
