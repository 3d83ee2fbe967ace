//! One thread's product where much of `a` is 0, as it is beside a ReLU. Those terms are skipped.
//!
//! A term 0 · b with a finite b is a zero, and adding that changes only a sum of −0, to +0. The
//! sign of a zero sum in turn changes only a later sum of 0. So a result has the bits of the whole
//! sum unless it is −0, which takes an underflow.

use ndarray::{ArrayViewMut2, Axis};

use super::blocked::{self, chains, steps};
use super::kernels::Kernels;
use super::pack::packed_stride;
use super::panel::{MAX_TERMS, Panel};
use super::{Accumulation, Element};
use crate::kernel::{Matrix, vectorized, with_buffers};

/// Fewer rows of `a` do not repay the packing of `b`.
const MIN_ROWS: usize = 32;
/// This many rows of a block of `a` stay in the L2 cache.
const MAX_ROWS: usize = 512;
const SAMPLES: usize = 128;

/// Place number `index` of a sample of `0..len`. If `step` is 2^32 times an irrational number, the
/// places spread evenly, and follow no period of the data.
pub(crate) fn spread(index: usize, step: u32, len: usize) -> usize {
    ((u128::from((index as u32).wrapping_mul(step)) * len as u128) >> u32::BITS) as usize
}

/// About what share of a dense product's time this takes, to judge by a sample of `a`.
pub(super) fn relative_time<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    cols: usize,
    order: Accumulation,
) -> f64 {
    let sample = |i| a.at(spread(i, 0xC13F_A9A9, a.rows), spread(i, 0x91E1_0DA5, a.cols));
    let is_possible = matches!(order, Accumulation::Chain | Accumulation::Blocks(MAX_TERMS))
        && a.rows >= MIN_ROWS
        && a.cols >= MAX_TERMS / 2
        && cols >= kernels.panel_cols();
    // Most matrices have no zeros. Their start shows that, and is about to be read anyway.
    if !is_possible || !a.data.iter().take(MAX_TERMS).any(T::is_zero) {
        return f64::INFINITY;
    }
    let nonzero = (0..SAMPLES).filter(|&i| !sample(i).is_zero()).count();
    // Measured with AVX2, where a term takes nine loads for eight multiply-adds.
    0.2 + 1.15 * nonzero as f64 / SAMPLES as f64
}

/// Overwrites `out` with `a · b`. No dimension is 0, and blocks have [`MAX_TERMS`] terms.
pub(super) fn multiply<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    b: Matrix<T>,
    mut out: ArrayViewMut2<T>,
    order: Accumulation,
) {
    let whole = b.cols - b.cols % kernels.panel_cols();
    let panels = out.slice_axis_mut(Axis(1), (0..whole).into());
    let is_done = whole > 0 && in_panels(kernels, a, b.block(0..b.rows, 0..whole), panels, order);
    let rest = if is_done { whole } else { 0 }..b.cols;
    if !rest.is_empty() {
        let out = out.slice_axis_mut(Axis(1), rest.clone().into());
        blocked::multiply(kernels, a, b.block(0..b.rows, rest), out, order);
    }
}

/// The same for a whole number of panels. It gives up if a skipped term may have mattered.
fn in_panels<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    b: Matrix<T>,
    mut out: ArrayViewMut2<T>,
    order: Accumulation,
) -> bool {
    let (width, height) = (kernels.panel_cols(), a.rows.min(MAX_ROWS));
    // The block that starts there, or past the last column the first of the following terms.
    let b_block = |terms: usize, cols: usize| {
        let (terms, cols) = if cols < b.cols { (terms, cols) } else { (terms + MAX_TERMS, 0) };
        let terms = if terms < b.rows { terms } else { 0 };
        b.block(terms..b.rows.min(terms + MAX_TERMS), cols..cols + width)
    };
    let (mut nonzero, mut is_exact) = ([0; MAX_ROWS], true);
    let lens = [height * packed_stride::<T>(MAX_TERMS), MAX_TERMS * width];
    with_buffers(lens, |[a_buffer, b_buffer]| {
        for rows in steps(a.rows, height) {
            let mut out = out.slice_axis_mut(Axis(0), rows.clone().into());
            for terms in steps(a.cols, MAX_TERMS) {
                let own = a.block(rows.clone(), terms.clone());
                let own =
                    if a.col_stride == 1 { own } else { kernels.pack(own, a_buffer, own.cols) };
                mark_nonzero(own, &mut nonzero[..own.rows]);
                for cols in steps(b.cols, width) {
                    let packed = &mut b_buffer[..terms.len() * width];
                    kernels.copy(b_block(terms.start, cols.start), packed);
                    let panel = Panel {
                        a: own,
                        nonzero: &nonzero[..own.rows],
                        b: packed,
                        next: b_block(terms.start, cols.end),
                        update: chains(order, &terms).first,
                        is_last: terms.end == a.cols,
                    };
                    is_exact = kernels.skip_zeros(panel, out.slice_axis_mut(Axis(1), cols.into()));
                    if !is_exact {
                        return;
                    }
                }
            }
        }
    });
    is_exact
}

/// Sets bit `k` of a row's word if its element `k` is not 0.
fn mark_nonzero<T: Element>(a: Matrix<T>, words: &mut [u64]) {
    // Multiplying by this gathers the lowest bits of a word's bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    vectorized(
        #[inline(always)]
        move || {
            let mut flags = [0; MAX_TERMS];
            for (row, word) in words.iter_mut().enumerate() {
                let elements = &a.data[row * a.row_stride..][..a.cols];
                // Only a loop of known length is done wholly in vectors.
                match elements.first_chunk::<MAX_TERMS>() {
                    Some(all) => flag_nonzero(all, &mut flags),
                    None => flag_nonzero(elements, &mut flags),
                }
                let gather = |&eight| u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56;
                *word =
                    flags.as_chunks().0.iter().rfold(0, |high, eight| high << 8 | gather(eight));
            }
        },
    );
}

#[inline(always)]
fn flag_nonzero<T: Element>(elements: &[T], flags: &mut [u8]) {
    flags.iter_mut().zip(elements).for_each(|(flag, x)| *flag = u8::from(!x.is_zero()));
}
