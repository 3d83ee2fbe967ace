//! Products with slices that are nearly all zeros.

use crate::kernel::{Matrix, copy_f64, vectorized, with_buffers};

/// A digit that is not 0 costs about as much as this many do in the GEMM.
const COST: usize = 4;
/// The rows of the other factor that are taken at once: their sums stay in registers.
const GROUP: usize = 16;

/// The digits of a matrix that are not 0.
pub(super) struct Sparse {
    /// Columns and values, row by row.
    digits: Vec<(usize, f64)>,
    /// Where each row starts, and where the last one ends.
    starts: Vec<usize>,
}

impl Sparse {
    /// `None` if the row-major `dense` is better left to the GEMM.
    pub fn new(dense: Matrix<f64>) -> Option<Self> {
        let most = dense.data.len() / COST;
        let (mut digits, mut starts) = (Vec::with_capacity(most / 4), vec![0]);
        vectorized(
            #[inline(always)]
            || {
                for row in dense.data.chunks_exact(dense.cols) {
                    for (chunk, start) in row.chunks(64).zip((0..).step_by(64)) {
                        let mut found = 0_u64;
                        for (index, &digit) in chunk.iter().enumerate() {
                            found |= u64::from(digit != 0.0) << index;
                        }
                        while found != 0 {
                            let index = found.trailing_zeros() as usize;
                            digits.push((start + index, chunk[index]));
                            found &= found - 1;
                        }
                    }
                    starts.push(digits.len());
                    if digits.len() > most {
                        return None;
                    }
                }
                Some(Self { digits, starts })
            },
        )
    }

    /// Finds the dot product of each row of `a` with each of these rows. They are given to `take`
    /// for a few rows of `a` at a time, with the number of the first.
    pub fn multiply(&self, a: Matrix<f64>, take: &mut dyn FnMut(usize, &[f64])) {
        let len = self.starts.len() - 1;
        with_buffers([a.cols * GROUP, len * GROUP, len * GROUP], |[columns, sums, products]| {
            for first in (0..a.rows).step_by(GROUP) {
                let group = a.block(first..a.rows.min(first + GROUP), 0..a.cols);
                copy_f64(group.transposed(), columns);
                self.sum(columns, group.rows, sums.as_chunks_mut().0);
                let sums = Matrix::row_major(sums, len, GROUP).block(0..len, 0..group.rows);
                copy_f64(sums.transposed(), products);
                take(first, &products[..group.rows * len]);
            }
        });
    }

    /// `columns` are `stride` apart. Where that is less than a group, the other sums mean nothing.
    fn sum(&self, columns: &[f64], stride: usize, out: &mut [[f64; GROUP]]) {
        vectorized(
            #[inline(always)]
            || {
                for (out, ends) in out.iter_mut().zip(self.starts.windows(2)) {
                    let mut sums = [0.0; GROUP];
                    for &(column, digit) in &self.digits[ends[0]..ends[1]] {
                        let column = &columns[column * stride..][..GROUP];
                        sums.iter_mut().zip(column).for_each(|(sum, x)| *sum += x * digit);
                    }
                    *out = sums;
                }
            },
        );
    }
}
