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
use std::sync::{Mutex, OnceLock, PoisonError};

use self::block::{Block, Format};
use self::tile::Store;
use super::magnitude::Magnitude;
use super::{Arithmetic, Precise};
use crate::kernel::{
    Matrix, Moves, Slice, SliceMut, copy_f32, copy_f64, for_each_part, worth_splitting,
};
use crate::numbers::data::Buffer;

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

impl<'a, T> Factor<'a, T> {
    /// For a domain that reads no stored floats in place.
    pub(crate) fn elements(self) -> Matrix<'a, T> {
        let Self::Elements(matrix) = self else { unreachable!("its factors are loaded") };
        matrix
    }

    pub(crate) fn shape(self) -> (usize, usize) {
        match self {
            Self::Elements(x) => (x.rows, x.cols),
            Self::F32(x) => (x.rows, x.cols),
            Self::F64(x) => (x.rows, x.cols),
        }
    }
}

/// A factor of any capacity, whose rows are the lines.
#[derive(Clone, Copy)]
enum Lines<'a> {
    /// The layout, the balls, and [`block_of_balls`] for their capacity.
    Balls(Matrix<'a, ()>, Slice<'a>, fn(Matrix<()>, Slice, Format) -> Block),
    F32(Matrix<'a, f32>),
    F64(Matrix<'a, f64>),
}

impl<'a> Lines<'a> {
    fn of<const N: usize>(factor: Factor<'a, Precise<N>>) -> Self {
        match factor {
            Factor::Elements(x) => {
                Self::Balls(x.over(&[]), Slice::new(x.data), block_of_balls::<N>)
            }
            Factor::F32(x) => Self::F32(x),
            Factor::F64(x) => Self::F64(x),
        }
    }

    fn transposed(self) -> Self {
        match self {
            Self::Balls(x, balls, block) => Self::Balls(x.transposed(), balls, block),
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

    /// Slices a part of the matrix for one side of a tile.
    fn block(self, rows: Range<usize>, cols: Range<usize>, format: Format, side: Side) -> Block {
        let len = rows.len() * cols.len();
        match self {
            Self::Balls(x, balls, block) => {
                let balls = balls.skip(rows.start * x.row_stride + cols.start * x.col_stride);
                block(Matrix { rows: rows.len(), cols: cols.len(), ..x }, balls, format)
            }
            Self::F32(x) => {
                let mut entries = Buffer::scratch(len);
                copy_f32(x.block(rows, cols), &mut entries);
                match side {
                    Side::Rows => Block::new(&entries, format),
                    Side::Cols => Block::of_weights(&entries, format),
                }
            }
            Self::F64(x) => {
                let mut entries = Buffer::scratch(len);
                copy_f64(x.block(rows, cols), &mut entries);
                let balls = Buffer::collect(len, entries.iter().map(|&x| Precise::<2>::from(x)));
                Block::new(&balls, format)
            }
        }
    }
}

fn block_of_balls<const N: usize>(layout: Matrix<()>, balls: Slice, format: Format) -> Block {
    let Matrix { rows, cols, row_stride, col_stride, .. } = layout;
    if (row_stride, col_stride) == (cols, 1) {
        return Block::new::<Precise<N>>(&balls.typed()[..rows * cols], format);
    }
    let mut lines = Buffer::<Precise<N>>::scratch(rows * cols);
    // A transposed matrix is read a few of its rows at a time, which stay in the cache.
    let (band, mut start) = (if col_stride == 1 { cols } else { 16 }, 0);
    while start < cols {
        let moves =
            Moves::grid([rows, band.min(cols - start)], [row_stride, col_stride], [cols, 1]);
        SliceMut::new(&mut lines).copy(start, balls.skip(start * col_stride), moves);
        start += band;
    }
    Block::new(&lines, format)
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
        assert!(terms == b_rows && out.len() == rows * cols, "the shapes do not match");
        if terms == 0 || out.is_empty() {
            return out.fill(Precise::ZERO);
        }
        let (factors, mut start) = ([Lines::of(a), Lines::of(b).transposed()], 0);
        let size = terms.div_ceil(terms.div_ceil(MAX_TERMS));
        // The first part of the terms overwrites `out`, and later ones add to it.
        while start < terms {
            let (part, out) = (start..terms.min(start + size), SliceMut::new(out));
            multiply_lines(factors, part, self.product_bits, (out, cols), &|row, col, sum| {
                let out = &mut row.all().typed()[col];
                if start == 0 {
                    *out = sum.rounded_inline(self.limbs);
                } else {
                    *out = self.add(out, &sum.rounded(self.limbs));
                }
            });
            start += size;
        }
    }
}

/// Stores the dot product of some `terms` of each line of `a` and of `b` in the rows of `out`.
fn multiply_lines(
    [a, b]: [Lines; 2],
    terms: Range<usize>,
    bits: u32,
    (mut out, row_len): (SliceMut, usize),
    store: Store,
) {
    // Only the factor with fewer lines is ever sliced whole.
    let (lines_of_a, is_swapped) = (out.len() / row_len, out.len() / row_len > row_len);
    let (few, rows, many, cols) =
        if is_swapped { (b, row_len, a, lines_of_a) } else { (a, lines_of_a, b, row_len) };
    // The columns of a tile are the weights if there are any, and otherwise the many lines.
    let (few_side, many_side, right) = match (few, many) {
        (Lines::F32(_), Lines::Balls(..) | Lines::F64(_)) => (Side::Cols, Side::Rows, few),
        _ => (Side::Rows, Side::Cols, many),
    };
    let format = Format::new(terms.len(), bits, right.weight_bits());
    let (height, width) = (few_side.lines(rows, format), many_side.lines(cols, format));
    let cycles = rows * cols * (terms.len() / 8 + 16) + (rows + cols) * terms.len();
    let parallel = worth_splitting(cycles * format.max_slices) > 1;

    let lines = |index: usize, size: usize, all: usize| index * size..all.min((index + 1) * size);
    let blocks: Vec<_> = (0..rows.div_ceil(height)).map(|_| OnceLock::new()).collect();
    let sliced = |index| few.block(lines(index, height, rows), terms.clone(), format, few_side);
    let block = |index: usize| blocks[index].get_or_init(|| sliced(index));
    for_each(parallel, blocks.len(), &|index| _ = block(index));

    // The parts of the rows of `out` that each tile has.
    let strips = cols.div_ceil(width);
    let tiles: Vec<_> = (0..strips * blocks.len()).map(|_| Mutex::new(Vec::new())).collect();
    let tile = |strip: usize, block: usize| {
        tiles[strip * blocks.len() + block].lock().unwrap_or_else(PoisonError::into_inner)
    };
    for line in 0..lines_of_a {
        let (mut row, mut index) = (out.take(row_len), 0);
        while let Some(part) = row.next(if is_swapped { height } else { width }) {
            let (strip, block) =
                if is_swapped { (line / width, index) } else { (index, line / height) };
            tile(strip, block).push(part);
            index += 1;
        }
    }
    // A thread that waits for its tiles takes up other strips, and holds the slices of both.
    let parallel_tiles = parallel && cols < 4 * width * rayon::current_num_threads();
    for_each(parallel, strips, &|own| {
        let strip = many.block(lines(own, width, cols), terms.clone(), format, many_side);
        for_each(parallel_tiles, blocks.len(), &|index| {
            let (rows, cols, transposed) = match few_side {
                Side::Rows => (block(index), &strip, is_swapped),
                Side::Cols => (&strip, block(index), !is_swapped),
            };
            tile::multiply(rows, cols, (&mut tile(own, index), transposed), store);
        });
    });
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

fn for_each(parallel: bool, count: usize, work: &(dyn Fn(usize) + Sync)) {
    if parallel { for_each_part(count, work) } else { (0..count).for_each(work) }
}
