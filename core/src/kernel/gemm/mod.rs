//! Matrix products with a fixed order of roundings.

use num_traits::Float;

use super::{Matrix, vectorized};

/// The order in which the terms `a[i, k] * b[k, j]` of one element of a product are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulation {
    /// `sum = +0`, then `sum = fma(a[i, k], b[k, j], sum)` for each `k` in ascending order.
    Chain,
    /// A [`Chain`](Self::Chain) within each block of this many consecutive `k` (the last may be
    /// shorter). The total starts as the first block's sum, and the others are added in order.
    Blocks(usize),
}

/// Overwrites the row-major `out` with `a · b`, rounded as `order` says.
pub fn gemm_f32(a: Matrix<f32>, b: Matrix<f32>, out: &mut [f32], order: Accumulation) {
    gemm(a, b, out, order);
}

/// [`gemm_f32`] for `f64`.
pub fn gemm_f64(a: Matrix<f64>, b: Matrix<f64>, out: &mut [f64], order: Accumulation) {
    gemm(a, b, out, order);
}

fn gemm<T: Float>(a: Matrix<T>, b: Matrix<T>, out: &mut [T], order: Accumulation) {
    assert!(a.cols == b.rows && out.len() == a.rows * b.cols, "the shapes do not match");
    let block = match order {
        Accumulation::Chain => a.cols.max(1),
        Accumulation::Blocks(len) => len,
    };
    out.fill(T::zero());
    vectorized(
        #[inline(always)]
        || {
            for (index, total) in out.iter_mut().enumerate() {
                let (i, j) = (index / b.cols, index % b.cols);
                for start in (0..a.cols).step_by(block) {
                    let mut sum = T::zero();
                    for k in start..a.cols.min(start + block) {
                        sum = a.at(i, k).mul_add(*b.at(k, j), sum);
                    }
                    *total = if start == 0 { sum } else { *total + sum };
                }
            }
        },
    );
}
