//! Matrix products with a fixed order of roundings.
//!
//! From the top down: this file checks the arguments and shares the result among threads,
//! `blocked` or `sparse` cuts each share to fit the caches, and `kernels` picks the current SIMD
//! level's copy of `pack`, `tile` and `panel`, which are written once for any `Vector`.

mod blocked;
mod kernels;
mod pack;
mod panel;
mod sparse;
#[cfg(test)]
mod tests;
mod tile;
mod tiny;

use ndarray::{ArrayViewMut2, Axis};

use self::kernels::{Kernels, TILE_ROWS};
pub(crate) use self::sparse::spread;
use super::vector::Element;
use super::{Matrix, with_buffers, worth_splitting};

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
///
/// The bits of the result, NaN signs and payloads aside, do not depend on the
/// [`SimdLevel`](super::SimdLevel), the number of threads or the layout of the operands. A sum of no
/// terms is +0. Large products run on the caller's rayon pool.
///
/// # Panics
///
/// If the shapes do not match, an operand reaches beyond its data, or `order` is `Blocks(0)`.
pub fn gemm_f32(a: Matrix<f32>, b: Matrix<f32>, out: &mut [f32], order: Accumulation) {
    gemm(Kernels::<f32>::current(), a, b, out, order);
}

/// [`gemm_f32`] for `f64`.
pub fn gemm_f64(a: Matrix<f64>, b: Matrix<f64>, out: &mut [f64], order: Accumulation) {
    gemm(Kernels::<f64>::current(), a, b, out, order);
}

/// Copies `from`, in any layout, into the row-major `out`.
pub(crate) fn copy_f32(from: Matrix<f32>, out: &mut [f32]) {
    Kernels::<f32>::current().copy(from, out);
}

/// [`copy_f32`] for `f64`.
pub(crate) fn copy_f64(from: Matrix<f64>, out: &mut [f64]) {
    Kernels::<f64>::current().copy(from, out);
}

fn gemm<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    b: Matrix<T>,
    out: &mut [T],
    order: Accumulation,
) {
    let (m, k, n, len) = (a.rows, a.cols, b.cols, out.len());
    assert!(k == b.rows, "cannot multiply {m} × {k} by {} × {n}", b.rows);
    assert!(m.checked_mul(n) == Some(len), "{len} elements are not {m} × {n}");
    assert!(a.is_in_bounds() && b.is_in_bounds(), "a matrix reaches beyond its data");
    assert!(order != Accumulation::Blocks(0), "a block must have at least one term");
    if len == 0 || k == 0 {
        return out.fill(T::zero());
    }

    let order = match order {
        Accumulation::Blocks(terms) if terms >= k => Accumulation::Chain,
        order => order,
    };
    if tiny::suits(len, k) {
        return tiny::multiply(a, b, out, order);
    }
    let skips_zeros = sparse::relative_time(kernels, a, n, order) < 1.0;
    if !skips_zeros && is_better_transposed(kernels, a, b, order) {
        return with_buffers([len], |[product]| {
            let product = &mut product[..len];
            gemm(kernels, b.transposed(), a.transposed(), product, order);
            kernels.copy(Matrix::row_major(product, n, m).transposed(), out);
        });
    }
    // Vectors run along the rows of the result, and a single column is laid out like a single row.
    let (a, b) = if n == 1 { (b.transposed(), a.transposed()) } else { (a, b) };
    let out = ArrayViewMut2::from_shape((a.rows, b.cols), out).expect("the length was checked");
    // A core does two vectors of multiply-adds in a cycle, and takes no less for a partial tile.
    let cycles = (a.rows.max(TILE_ROWS) * b.cols).saturating_mul(k) / (2 * kernels.lanes());
    share(kernels, (a, b), out, Method { order, skips_zeros }, worth_splitting(cycles));
}

/// Whether to compute (bᵀ · aᵀ)ᵀ. That can skip the zeros of `b`. And for a few rows times the
/// transpose of large weights, it transposes `a` and the result, instead of `b`.
fn is_better_transposed<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    b: Matrix<T>,
    order: Accumulation,
) -> bool {
    const MAX_RESULT: usize = 1 << 17;
    /// Moving an element of the result takes about as long as this many of its terms.
    const TERMS_PER_MOVE: f64 = 12.0;
    let (m, k, n) = (a.rows, a.cols, b.cols);
    let is_transposed = a.col_stride == 1 && b.row_stride == 1 && b.col_stride != 1;
    let moves_less = || (2 * m).saturating_mul(k.saturating_add(n)) < k.saturating_mul(n);
    let skipping = || sparse::relative_time(kernels, b.transposed(), m, order);
    m * n <= MAX_RESULT
        && (is_transposed && m.is_multiple_of(kernels.tile_cols()) && moves_less()
            || skipping() + TERMS_PER_MOVE / (k as f64) < 1.0)
}

#[derive(Clone, Copy)]
struct Method {
    order: Accumulation,
    /// Those of the left operand.
    skips_zeros: bool,
}

/// Shares the result among `parts` threads. Each cut crosses its longer side, because both pieces
/// have to read the whole of the other side's operand.
fn share<T: Element>(
    kernels: Kernels<T>,
    (a, b): (Matrix<T>, Matrix<T>),
    out: ArrayViewMut2<T>,
    method: Method,
    parts: usize,
) {
    let (m, k, n, first_parts) = (a.rows, a.cols, b.cols, parts / 2);
    // The nearest edge of a tile. It is less than `len`, and 0 if there is nothing to share.
    let cut = |len: usize, tile: usize| (len * first_parts / parts + (tile - 1) / 2) / tile * tile;
    let width = if method.skips_zeros { kernels.panel_cols() } else { kernels.tile_cols() };
    let (row, col) = (cut(m, TILE_ROWS), cut(n, width));
    let (first, second, (first_out, second_out)) = if col > 0 && (n >= m || row == 0) {
        ((a, b.block(0..k, 0..col)), (a, b.block(0..k, col..n)), out.split_at(Axis(1), col))
    } else if row > 0 {
        ((a.block(0..row, 0..k), b), (a.block(row..m, 0..k), b), out.split_at(Axis(0), row))
    } else if method.skips_zeros {
        return sparse::multiply(kernels, a, b, out, method.order);
    } else {
        return blocked::multiply(kernels, a, b, out, method.order);
    };
    rayon::join(
        || share(kernels, first, first_out, method, first_parts),
        || share(kernels, second, second_out, method, parts - first_parts),
    );
}
