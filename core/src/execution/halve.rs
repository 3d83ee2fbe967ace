//! Halves many short rows in one loop. In the CPU's own floats, starting a loop for each would cost
//! more than the arithmetic.

use crate::graph::Elementwise;
use crate::kernel::{Slice, SliceMut, vectorized};
use crate::numbers::scalar::Scalar;

/// See [`Domain::HALVE_ROWS`](super::Domain::HALVE_ROWS).
pub(super) fn halve_rows<S: Scalar>(op: Elementwise, from: Slice, length: usize, to: SliceMut) {
    let (from, to) = (from.typed::<S>(), to.typed());
    match op {
        Elementwise::Add => halve(from, length, to, |a, b| a.clone() + b.clone()),
        Elementwise::Max => halve(from, length, to, S::maximum),
        _ => unreachable!("a reduction is a sum or a maximum"),
    }
}

/// Rows are too short for the vectoriser's own loops, which test and unroll before they start.
const LANES: usize = 8;

#[inline(always)]
fn lanes<S>(row: &[S], start: usize) -> &[S; LANES] {
    row[start..].first_chunk().expect("half a row has a whole vector")
}

#[inline(always)]
fn halve<S: Clone>(from: &[S], length: usize, to: &mut [S], join: impl Fn(&S, &S) -> S) {
    let half = length.div_ceil(2);
    vectorized(
        #[inline(always)]
        move || {
            for (row, to) in from.chunks_exact(length).zip(to.chunks_exact_mut(half)) {
                let (left, right) = row.split_at(half);
                // The last vector may overlap the one before it.
                let last = right.len() - LANES;
                for vector in 0..right.len().div_ceil(LANES) {
                    let start = last.min(vector * LANES);
                    let mut joined = lanes(left, start).clone();
                    for (x, other) in joined.iter_mut().zip(lanes(right, start)) {
                        *x = join(x, other);
                    }
                    to[start..][..LANES].clone_from_slice(&joined);
                }
                if half > right.len() {
                    to[half - 1] = left[half - 1].clone();
                }
            }
        },
    );
}
