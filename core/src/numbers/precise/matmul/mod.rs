//! Matrix products through the f64 GEMM, by exact slicing (Ozaki).
//!
//! Each row of the left factor and each column of the right one is a *line*. It is scaled to be
//! below 1 and cut into *slices*: integers so short that a dot product of two is exact in f64.
//! This file divides the work into blocks of lines. `block` holds the slices of one, which `balls`
//! or `floats` cuts. `diagonals` multiplies the slices of two, with `sparse` for those that are
//! nearly empty, and `tile` adds the radii.

mod balls;
mod block;
mod diagonals;
mod floats;
mod sparse;
mod tile;

use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis};

use self::block::{Block, Format};
use super::magnitude::Magnitude;
use super::{Arithmetic, Precise};
use crate::kernel::{Matrix, copy_f32, share_out, worth_splitting};
use crate::numbers::data::{Buffer, Element};

/// Longer sums are done in parts, which keeps slices at 15 bits or more, and blocks small.
const MAX_TERMS: usize = 2048;
/// A tile's rows, counting each slice. Short sums need a tile that stays in the cache, and long
/// ones a tall one, since the GEMM packs the columns again for each.
const TILE_ROWS: Range<usize> = 192..1024;
const TILE_COLS: usize = 128;
/// The most digits in a block of columns, unless that leaves the GEMM too few columns.
const BLOCK_DIGITS: usize = 1 << 21;
const MIN_TILE_COLS: usize = 32;

/// An operand of a product. Stored floats are exact, and need not be turned into balls first.
#[derive(Clone, Copy)]
pub enum Factor<'a, T> {
    /// Balls.
    Elements(Matrix<'a, T>),
    /// Exact values.
    F32(Matrix<'a, f32>),
    /// Exact values.
    F64(Matrix<'a, f64>),
}

/// What a factor's lines are in a tile.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Rows,
    Cols,
}

impl Side {
    /// How many of `all` the lines go in a block.
    fn lines(self, all: usize, Format { terms, max_slices, .. }: Format) -> usize {
        if self == Self::Cols {
            let fitting = (BLOCK_DIGITS / (max_slices * terms)).next_multiple_of(MIN_TILE_COLS);
            return fitting.min(TILE_COLS);
        }
        let tallest = (2 * terms).clamp(TILE_ROWS.start, TILE_ROWS.end).div_ceil(max_slices);
        all.div_ceil(all.div_ceil(tallest))
    }
}

impl<T> Factor<'_, T> {
    pub(crate) fn shape(self) -> (usize, usize) {
        match self {
            Self::Elements(x) => (x.rows, x.cols),
            Self::F32(x) => (x.rows, x.cols),
            Self::F64(x) => (x.rows, x.cols),
        }
    }
}

impl<const N: usize> Factor<'_, Precise<N>> {
    fn transposed(self) -> Self {
        match self {
            Self::Elements(x) => Self::Elements(x.transposed()),
            Self::F32(x) => Self::F32(x.transposed()),
            Self::F64(x) => Self::F64(x.transposed()),
        }
    }

    /// The significant bits in the first line of stored f32s. Others are likely to have as many.
    fn weight_bits(self) -> u32 {
        let Self::F32(x) = self else { return 0 };
        let leading = 1 << (f32::MANTISSA_DIGITS - 1);
        let any = (0..x.cols).fold(leading, |any, term| any | x.at(0, term).to_bits());
        f32::MANTISSA_DIGITS - any.trailing_zeros()
    }

    /// Slices a part of the matrix, whose rows are the lines, for one side of a tile.
    fn block(self, rows: Range<usize>, cols: Range<usize>, format: Format, side: Side) -> Block {
        match self {
            Self::Elements(x)
                if cols == (0..x.cols) && (x.row_stride, x.col_stride) == (x.cols, 1) =>
            {
                Block::new(&x.data[rows.start * x.row_stride..rows.end * x.row_stride], format)
            }
            Self::Elements(x) => Block::new(&gather(x.block(rows, cols), |&x| x), format),
            Self::F32(x) => {
                let mut entries = Buffer::scratch(rows.len() * cols.len());
                copy_f32(x.block(rows, cols), &mut entries);
                match side {
                    Side::Rows => Block::new(&entries, format),
                    Side::Cols => Block::of_weights(&entries, format),
                }
            }
            Self::F64(x) => {
                Block::new(&gather(x.block(rows, cols), |&x| Precise::<2>::from(x)), format)
            }
        }
    }
}

impl<const N: usize> Arithmetic<N> {
    /// Overwrites the row-major `out` with `a · b`. Large products use the caller's rayon pool.
    ///
    /// The rounding is relative to the largest elements of the row and of the column. A line with
    /// an element that is not finite gives unbounded results.
    ///
    /// # Panics
    ///
    /// If the shapes do not match.
    pub fn product(&self, a: Factor<Precise<N>>, b: Factor<Precise<N>>, out: &mut [Precise<N>]) {
        let ((rows, terms), (b_rows, cols)) = (a.shape(), b.shape());
        assert_eq!(terms, b_rows, "the inner sizes differ");
        let mut out = ArrayViewMut2::from_shape((rows, cols), out).expect("the result's length");
        if terms == 0 || out.is_empty() {
            return out.fill(Precise::ZERO);
        }
        // Only the factor with fewer lines is ever sliced whole.
        let (few, many, mut out) = if rows <= cols {
            (a, b.transposed(), out)
        } else {
            (b.transposed(), a, out.reversed_axes())
        };
        for terms in even_parts(terms, MAX_TERMS) {
            self.multiply_lines(few, many, terms, out.view_mut());
        }
    }

    /// The first part of the terms overwrites `out`, and later ones add to it.
    fn multiply_lines(
        &self,
        few: Factor<Precise<N>>,
        many: Factor<Precise<N>>,
        terms: Range<usize>,
        mut out: ArrayViewMut2<Precise<N>>,
    ) {
        // The columns of a tile are the weights if there are any, and otherwise the many lines.
        let (few_side, many_side, right) = match (few, many) {
            (Factor::F32(_), Factor::Elements(_) | Factor::F64(_)) => (Side::Cols, Side::Rows, few),
            _ => (Side::Rows, Side::Cols, many),
        };
        let format = Format::new(terms.len(), self.bits(), right.weight_bits());
        let (rows, cols) = out.dim();
        let (height, width) = (few_side.lines(rows, format), many_side.lines(cols, format));
        let cycles = rows * cols * (terms.len() / 8 + 16) + (rows + cols) * terms.len();
        let parallel = worth_splitting(cycles * format.max_slices) > 1;

        let lines = |start: usize, size: usize, all: usize| start..all.min(start + size);
        let mut blocks: Vec<_> = (0..rows).step_by(height).map(|start| (start, None)).collect();
        for_each(parallel, blocks.iter_mut(), |(start, block)| {
            *block = Some(few.block(lines(*start, height, rows), terms.clone(), format, few_side));
        });
        // A thread that waits for its tiles takes up other strips, and holds the slices of both.
        let parallel_tiles = parallel && cols < 4 * width * rayon::current_num_threads();
        let strips = (0..).step_by(width).zip(out.axis_chunks_iter_mut(Axis(1), width));
        for_each(parallel, strips, |(start, mut out)| {
            let strip = many.block(lines(start, width, cols), terms.clone(), format, many_side);
            let blocks = blocks.iter().filter_map(|(_, block)| block.as_ref());
            let tiles = out.axis_chunks_iter_mut(Axis(0), height).zip(blocks);
            for_each(parallel_tiles, tiles, |(out, block)| {
                let (rows, cols, mut out) = match few_side {
                    Side::Rows => (block, &strip, out),
                    Side::Cols => (&strip, block, out.reversed_axes()),
                };
                tile::multiply(rows, cols, &mut |place, sum| {
                    let out = &mut out[place];
                    let earlier = if terms.start > 0 { Some(*out) } else { None };
                    *out = Precise::rounded(sum.negative, sum.digits, sum.rad, self.limbs);
                    if let Some(earlier) = earlier {
                        *out = self.add(&earlier, out);
                    }
                });
            });
        });
    }
}

/// An upper bound on the sum of nonnegative terms that was computed as `sum`, times 2^`unit`.
///
/// Nothing underflows, so each of at most n = [`MAX_TERMS`] roundings loses a factor of
/// 1 − u, and (1 − u)^−n ≤ 1 + 2nu. That adds less than 2n to digits that are below 1/u,
/// and a step of the encoding adds at least 1.
#[inline(always)]
fn unrounded(sum: f64, unit: i64) -> Magnitude {
    let bits = sum.to_bits() + 2 * MAX_TERMS as u64;
    let regained = Magnitude::above(bits << 11 | 1 << 63, (bits >> 52) as i64 - 1023 - 63 + unit);
    if sum > 0.0 { regained } else { Magnitude::ZERO }
}

/// Splits `0..len` into as few ranges of at most `limit` as possible, of about equal length.
fn even_parts(len: usize, limit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = len.div_ceil(len.div_ceil(limit));
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

fn for_each<J: Send>(parallel: bool, jobs: impl Iterator<Item = J>, work: impl Fn(J) + Sync) {
    if parallel { share_out(jobs.collect(), work) } else { jobs.for_each(work) }
}

/// The elements in row-major order.
fn gather<T, U: Element>(matrix: Matrix<T>, convert: impl Fn(&T) -> U) -> Buffer<U> {
    let mut out = Buffer::scratch(matrix.rows * matrix.cols);
    // A transposed matrix is read a few of its rows at a time, which stay in the cache.
    let band = if matrix.col_stride == 1 { matrix.cols } else { 16 };
    for start in (0..matrix.cols).step_by(band) {
        for (row, out) in out.chunks_exact_mut(matrix.cols).enumerate() {
            let from = &matrix.data[row * matrix.row_stride + start * matrix.col_stride..];
            let out = &mut out[start..matrix.cols.min(start + band)];
            if matrix.col_stride == 1 {
                out.iter_mut().zip(from).for_each(|(to, x)| *to = convert(x));
            } else {
                for (col, to) in out.iter_mut().enumerate() {
                    *to = convert(&from[col * matrix.col_stride]);
                }
            }
        }
    }
    out
}
