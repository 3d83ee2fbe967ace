//! One thread's product, cut into blocks that fit the caches.
//!
//! A block of `b` stays in the L2 cache. One strip of `a` at a time stays in L1 and meets all of
//! that block, so the result is written along its rows. An operand is packed only if the
//! micro-kernel cannot read it where it lies, or if it lies too scattered to stay cached.

use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis};

use super::kernels::{Kernels, TILE_ROWS};
use super::pack::packed_stride;
use super::tile::{Chains, Update};
use super::{Accumulation, Element};
use crate::kernel::{Matrix, with_buffers};

/// The size of the blocks of a product, and which operands to pack.
struct Plan {
    rows: usize,
    terms: usize,
    cols: usize,
    pack_a: bool,
    pack_b: bool,
}

impl Plan {
    /// Enough rows of `a` that packing `b` again for each such block costs little.
    const MAX_ROWS: usize = 1024;
    /// Fewer, where they must be packed themselves.
    const MAX_PACKED_ROWS: usize = 512;
    /// Few enough terms that a strip of `a` leaves most of L1 free.
    const MAX_TERMS: usize = 256;
    /// About as many rows of `b` as the prefetcher can follow at once.
    const MAX_STREAMED_TERMS: usize = 16;
    /// The size of a block of `b`, which even a small L2 cache holds.
    const BLOCK_BYTES: usize = 64 << 10;
    /// A multiple of the width of every tile.
    const WIDTH_UNIT_BYTES: usize = 512;

    fn new<T>(a: Matrix<T>, b: Matrix<T>, order: Accumulation) -> Self {
        let width_unit = Self::WIDTH_UNIT_BYTES / size_of::<T>();
        // With few rows in `a`, a wide `b` is hardly reused: it is best read in place, row by row.
        let stream_b = a.rows <= 2 * TILE_ROWS && b.col_stride == 1 && b.cols > width_unit;
        let max_terms = if stream_b { Self::MAX_STREAMED_TERMS } else { Self::MAX_TERMS };
        let terms = match order {
            Accumulation::Chain => even_step(a.cols, max_terms, 8),
            Accumulation::Blocks(len) => even_step(a.cols, max_terms, len),
        };
        let fitting_cols = Self::BLOCK_BYTES / size_of::<T>() / terms;
        let b_is_compact = b.col_stride == 1 && b.row_stride <= fitting_cols;
        let pack_a = a.col_stride != 1;
        Self {
            rows: even_step(
                a.rows,
                if pack_a { Self::MAX_PACKED_ROWS } else { Self::MAX_ROWS },
                TILE_ROWS,
            ),
            terms,
            cols: (fitting_cols / width_unit).max(1) * width_unit,
            pack_a,
            pack_b: !stream_b && !b_is_compact,
        }
    }
}

/// Overwrites `out` with `a · b`. No dimension is 0.
pub(super) fn multiply<T: Element>(
    kernels: Kernels<T>,
    a: Matrix<T>,
    b: Matrix<T>,
    mut out: ArrayViewMut2<T>,
    order: Accumulation,
) {
    let plan = Plan::new(a, b, order);
    // The columns that full tiles leave over are the edge, which zeros widen to whole vectors. Its
    // sums build up in a buffer, because the result has no room for the extra columns.
    let edge = b.cols - b.cols % kernels.tile_cols()..b.cols;
    let edge_cols = edge.len().next_multiple_of(kernels.lanes());
    let b_cols = if plan.pack_b { plan.cols.min(edge.start).max(edge_cols) } else { edge_cols };
    let lens = [
        if plan.pack_a { plan.rows * packed_stride::<T>(plan.terms) } else { 0 },
        plan.terms * packed_stride::<T>(b_cols),
        plan.rows * edge_cols,
    ];

    with_buffers(lens, |[a_buffer, b_buffer, edge_buffer]| {
        for rows in steps(a.rows, plan.rows) {
            let out = out.slice_axis_mut(Axis(0), rows.clone().into());
            let (mut body, edge_out) = out.split_at(Axis(1), edge.start);
            let mut edge_sums =
                ArrayViewMut2::from_shape((rows.len(), edge_cols), &mut *edge_buffer)
                    .expect("the buffer is long enough");

            for terms in steps(a.cols, plan.terms) {
                let chains = chains(order, &terms);
                let a = a.block(rows.clone(), terms.clone());
                let a = if plan.pack_a { kernels.pack(a, a_buffer, a.cols) } else { a };
                for cols in steps(edge.start, plan.cols) {
                    let b = b.block(terms.clone(), cols.clone());
                    let b = if plan.pack_b { kernels.pack(b, b_buffer, b.cols) } else { b };
                    kernels.multiply(a, b, body.slice_axis_mut(Axis(1), cols.into()), chains);
                }
                if !edge.is_empty() {
                    let b = kernels.pack(b.block(terms, edge.clone()), b_buffer, edge_cols);
                    kernels.multiply(a, b, edge_sums.view_mut(), chains);
                }
            }
            if !edge.is_empty() {
                copy_rows(edge_buffer, edge_cols, edge_out);
            }
        }
    });
}

/// Fills each row of `to` from the start of a row of `from`.
fn copy_rows<T: Copy>(from: &[T], stride: usize, mut to: ArrayViewMut2<T>) {
    for (from, to) in from.chunks(stride).zip(to.outer_iter_mut()) {
        let to = to.into_slice().expect("the rows of the result are contiguous");
        to.copy_from_slice(&from[..to.len()]);
    }
}

/// What `order` means for `terms`, a stretch that never cuts one of its blocks.
pub(super) fn chains(order: Accumulation, terms: &Range<usize>) -> Chains {
    let (later, len) = match order {
        Accumulation::Chain => (Update::Resume, terms.len()),
        Accumulation::Blocks(len) => (Update::Add, len),
    };
    Chains { first: if terms.start == 0 { Update::Overwrite } else { later }, len }
}

/// A step that cuts `len` into nearly equal parts: `limit` at most, then rounded up to `unit`s.
fn even_step(len: usize, limit: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(limit)).next_multiple_of(unit).min(len)
}

/// `0..len`, in consecutive ranges of `step` or, at the end, less.
pub(super) fn steps(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}
