//! The micro-kernel that skips zeros: one row of sums in registers, and `b` in the L1 cache.

#![allow(unsafe_code)]
// A closure that was not inlined would lose the vector instructions.
#![allow(clippy::needless_range_loop)]

use ndarray::ArrayViewMut2;
use num_traits::{Bounded, Float, Zero};

use super::tile::{Tile, Update};
use crate::kernel::Matrix;
use crate::kernel::prefetch::request;
use crate::kernel::scratch::CACHE_LINE;
use crate::kernel::vector::{Element, Vector};

/// One for each bit of a word.
pub(super) const MAX_TERMS: usize = u64::BITS as usize;

/// The most sums in a row of registers.
const MAX_WIDTH: usize = 128;

type Bits<V> = <<V as Vector>::Element as Element>::Bits;

/// Some terms of some columns of a product.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a, T> {
    /// Its rows are contiguous.
    pub a: Matrix<'a, T>,
    /// For each row of `a`, a bit for each term to take.
    pub nonzero: &'a [u64],
    /// Row-major, with no gaps.
    pub b: &'a [T],
    /// What the next panel's `b` will be copied from.
    pub next: Matrix<'a, T>,
    pub update: Update,
    /// Whether it finishes the sums.
    pub is_last: bool,
}

/// Accumulates the panel into `out`, which is `VECTORS` wide. Returns whether all of `b` is finite,
/// and no finished sum is −0.
///
/// # Safety
///
/// The CPU must have `V`'s instructions.
pub(super) unsafe fn skip_zeros<V: Vector, const VECTORS: usize>(
    Panel { a, nonzero, b, next, update, is_last }: Panel<V::Element>,
    mut out: ArrayViewMut2<V::Element>,
) -> bool {
    const ROWS_AHEAD: isize = 4;
    const { assert!(VECTORS * V::LANES <= MAX_WIDTH) };
    let width = VECTORS * V::LANES;
    assert!(a.is_in_bounds() && a.col_stride == 1 && (1..=MAX_TERMS).contains(&a.cols));
    assert!(nonzero.len() == a.rows && b.len() == a.cols * width);
    assert!(out.dim() == (a.rows, width) && out.strides()[1] == 1);
    let (out_stride, out) = (out.strides()[0], out.as_mut_ptr());
    let all_terms = u64::MAX >> (MAX_TERMS - a.cols);
    let next = if next.col_stride == 1 { next } else { next.transposed() };
    let mut is_exact = false;
    let verdict = &mut is_exact;

    // SAFETY: the caller has checked the CPU. By the assertions, each row of `out` and of `b` has
    // `VECTORS` vectors, and `all_terms` keeps `k` within `a` and `b`.
    unsafe {
        V::with_instructions(
            #[inline(always)]
            move || {
                // 0 · x is NaN unless x is finite.
                let (mut probe, zero) = (Tile::<V, 1, VECTORS>::zero(), V::Element::zero());
                for k in 0..a.cols {
                    probe.add_term([&raw const zero], 0, b.as_ptr().add(k * VECTORS * V::LANES));
                }
                let is_finite = !probe.sums().iter().any(|x| x.is_nan());
                let least = &mut [Bits::<V>::zero(); MAX_WIDTH][..VECTORS * V::LANES];

                for row in 0..a.rows {
                    let a_row = a.data.as_ptr().wrapping_add(row * a.row_stride);
                    let out_row = out.wrapping_offset(row as isize * out_stride);
                    let below = out_row.wrapping_offset(out_stride.wrapping_mul(ROWS_AHEAD));
                    request_all(below, VECTORS * V::LANES);
                    if row < next.rows {
                        let first = next.data.as_ptr().wrapping_add(row * next.row_stride);
                        request_all(first, next.cols);
                    }

                    let mut sums = Tile::<V, 1, VECTORS>::zero();
                    if update == Update::Resume {
                        sums = Tile::load([out_row], 0);
                    }
                    let mut terms = nonzero[row] & all_terms;
                    while terms != 0 {
                        let k = terms.trailing_zeros() as usize;
                        sums.add_term([a_row], k, b.as_ptr().add(k * VECTORS * V::LANES));
                        terms &= terms - 1;
                    }
                    if update == Update::Add {
                        sums.add(Tile::load([out_row], 0));
                    }
                    if is_last {
                        lower(least, sums.sums());
                    }
                    sums.store([out_row], 0);
                }
                *verdict = is_finite && !least.contains(&Bits::<V>::min_value());
            },
        );
    }
    is_exact
}

/// Keeps the least encoding in each column. A minimum across columns would be compiled to gathers.
#[inline(always)]
fn lower<T: Element>(least: &mut [T::Bits], sums: &[T]) {
    for col in 0..least.len() {
        least[col] = least[col].min(bytemuck::cast(sums[col]));
    }
}

#[inline(always)]
fn request_all<T>(first: *const T, len: usize) {
    for line in 0..(len * size_of::<T>()).div_ceil(CACHE_LINE) {
        request(first.addr().wrapping_add(line * CACHE_LINE));
    }
}
