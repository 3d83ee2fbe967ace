//! Products too small to repay packing, computed one element at a time.

use super::{Accumulation, Element};
use crate::kernel::{Matrix, vectorized};

/// Whether a result of `len` elements, with `terms` terms each, is better computed here.
pub(super) fn suits(len: usize, terms: usize) -> bool {
    len <= 2 || len.saturating_mul(terms) <= 64
}

/// Overwrites the row-major `out` with `a · b`. No dimension is 0.
pub(super) fn multiply<T: Element>(a: Matrix<T>, b: Matrix<T>, out: &mut [T], order: Accumulation) {
    let chain_len = match order {
        Accumulation::Chain => a.cols,
        Accumulation::Blocks(len) => len,
    };
    // Not for vectors, but for the FMA instruction.
    vectorized(
        #[inline(always)]
        || {
            for (row, out_row) in out.chunks_mut(b.cols).enumerate() {
                for (col, total) in out_row.iter_mut().enumerate() {
                    for start in (0..a.cols).step_by(chain_len) {
                        let mut sum = T::zero();
                        for k in start..a.cols.min(start + chain_len) {
                            sum = T::fma(*a.at(row, k), *b.at(k, col), sum);
                        }
                        *total = if start == 0 { sum } else { *total + sum };
                    }
                }
            }
        },
    );
}
