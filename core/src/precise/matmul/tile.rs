//! Multiplies a block of rows by a block of columns.
//!
//! Let ã and b̃ be what the slices hold, with |a − ã| ≤ ra and |b − b̃| ≤ rb. Since
//! ab − ãb̃ = (a − ã) b + ã (b − b̃), the spread is two products of nonnegative matrices (Rump).
//!
//! The product of slices i and j has the weight 2^(−w(i + j + 2)), so those on one *diagonal* i + j
//! add up as integers. Diagonals from the depth D on are skipped. In a line scaled to below 1, the
//! slices from s on add up to less than 2^(−ws). So slice i, times all that it skips, is less than
//! 2^(−wD), and a term loses less than that times the number of slices of either factor.

use super::block::{Block, Line};
use crate::ball::power_of_two;
use crate::data::Buffer;
use crate::kernel::{Accumulation, Matrix, gemm_f64, vectorized};
use crate::precise::magnitude::Magnitude;
use crate::precise::natural;

/// One element of the product, before it is rounded.
pub(super) struct Sum<'a> {
    pub negative: bool,
    pub digits: (&'a [u64], i64),
    pub rad: Magnitude,
}

/// Calls `emit` with the row, the column and the value of each element.
pub(super) fn multiply(rows: &Block, cols: &Block, emit: &mut dyn FnMut((usize, usize), Sum)) {
    let (width, len) = (rows.format.width, cols.lines.len());
    let all = (rows.slice_count() + cols.slice_count()).saturating_sub(1);
    let depth = all.min(rows.depth).min(cols.depth);
    let diagonals = sum_diagonals(rows, cols, depth);
    let from_rows = rows.radii().map(|radii| product(radii, cols.sizes()));
    let from_cols = cols.radii().map(|radii| product(rows.sizes(), radii));
    let mut limbs = vec![0; depth * width as usize / 64 + 2];

    for (i, row) in rows.lines.iter().enumerate() {
        for (j, col) in cols.lines.iter().enumerate() {
            let spread = |sums: &Option<Buffer<f64>>, unit| match sums {
                Some(sums) => unrounded(sums[i * len + j], unit),
                None => Magnitude::ZERO,
            };
            let mut rad = spread(&from_rows, row.radius_unit + col.size_unit)
                + spread(&from_cols, row.size_unit + col.radius_unit);
            let last_kept = row.exponent + col.exponent - width * depth as i64;
            // An element whose every term has an exact 0 for a factor stays exact.
            if skips(row, col, depth) && (!rad.is_zero() || overlap(rows, i, cols, j)) {
                let count = rows.format.terms * row.slices.min(col.slices);
                rad = rad + Magnitude::above(count as u64, last_kept);
            }
            if !(row.is_finite && col.is_finite) {
                rad = Magnitude::INFINITY;
            }
            let sums = (0..depth).rev().map(|diagonal| diagonals[(i * depth + diagonal) * len + j]);
            let negative = carry_into(&mut limbs, sums, width);
            emit(
                (row.index, col.index),
                Sum { negative, digits: (&limbs, last_kept - width), rad },
            );
        }
    }
}

fn skips(row: &Line, col: &Line, depth: usize) -> bool {
    row.slices.min(col.slices) > 0 && row.slices + col.slices - 1 > depth
}

/// Whether row `i` and column `j` have a term in which neither is 0.
fn overlap(rows: &Block, i: usize, cols: &Block, j: usize) -> bool {
    let (a, b) = (rows.sizes(), cols.sizes());
    (0..a.cols).any(|term| *a.at(i, term) > 0.0 && *b.at(j, term) > 0.0)
}

/// The sums of the first `depth` diagonals, by row, diagonal and column.
///
/// Each product of slices is below 2^53, and a diagonal has far fewer than 2^10 of them.
fn sum_diagonals(rows: &Block, cols: &Block, depth: usize) -> Buffer<i64> {
    let len = cols.lines.len();
    let mut diagonals = Buffer::scratch(rows.lines.len() * depth * len);
    diagonals.fill(0);
    let mut products = Buffer::scratch(diagonals.len());
    for j in 0..cols.slice_count().min(depth) {
        let count = rows.slice_count().min(depth - j);
        let (a, b) = (rows.slices(0, count), cols.slices(j, j + 1));
        let products = &mut products[..a.rows * b.rows];
        gemm_f64(a, b.transposed(), products, Accumulation::Chain);
        vectorized(
            #[inline(always)]
            || {
                let mut products = products.chunks_exact(b.rows);
                for (i, ends) in rows.starts[..=count].windows(2).enumerate() {
                    for (row, products) in (0..ends[1] - ends[0]).zip(&mut products) {
                        let sums = &mut diagonals[(row * depth + i + j) * len..];
                        for (sum, &product) in sums.iter_mut().zip(products) {
                            *sum += to_integer(product);
                        }
                    }
                }
            },
        );
    }
    diagonals
}

/// `x as i64` for an integer below 2^53, in a form that vectorises.
///
/// Adding 1.5 · 2^(52 + k) rounds to a multiple of 2^k, and leaves the multiplier in the low bits.
#[inline(always)]
fn to_integer(x: f64) -> i64 {
    let (coarse, fine) = (1.5 * power_of_two(52 + 32), 1.5 * power_of_two(52));
    let high = x + coarse;
    let low = (x - (high - coarse)) + fine;
    (high.to_bits() << 32).wrapping_add(low.to_bits().wrapping_sub(fine.to_bits())) as i64
}

/// Sets `limbs` to the size of Σ `sums`ₖ · 2^(k · `width`), and returns whether that is negative.
#[inline(always)]
fn carry_into(limbs: &mut [u64], sums: impl Iterator<Item = i64>, width: i64) -> bool {
    let (mut pending, mut shift, mut filled) = (0_i128, 0, 0);
    for sum in sums {
        pending += i128::from(sum) << (shift & 63);
        shift += width;
        if shift >= 64 {
            limbs[filled] = pending as u64;
            (pending, shift, filled) = (pending >> 64, shift - 64, filled + 1);
        }
    }
    limbs[filled..].copy_from_slice(&[pending as u64, (pending >> 64) as u64]);
    natural::negate_if(pending < 0, limbs);
    pending < 0
}

/// The dot product of each row of `a` with each row of `b`.
fn product(a: Matrix<f64>, b: Matrix<f64>) -> Buffer<f64> {
    let mut out = Buffer::scratch(a.rows * b.rows);
    gemm_f64(a, b.transposed(), &mut out, Accumulation::Chain);
    out
}

/// An upper bound on the sum of nonnegative terms that was computed as `sum`, times 2^`unit`.
///
/// Nothing underflows, so each of at most n = [`super::MAX_TERMS`] roundings loses a factor of
/// 1 − u, and (1 − u)^−n ≤ 1 + 2nu. That adds less than 2n to digits that are below 1/u.
#[inline(always)]
fn unrounded(sum: f64, unit: i64) -> Magnitude {
    let (digits, exponent, _) = num_traits::float::FloatCore::integer_decode(sum);
    let regained = if sum > 0.0 { digits + 2 * super::MAX_TERMS as u64 } else { 0 };
    Magnitude::above(regained, i64::from(exponent) + unit)
}
