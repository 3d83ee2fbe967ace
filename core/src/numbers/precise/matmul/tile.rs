//! Multiplies a block of rows by a block of columns.
//!
//! Let ã and b̃ be what the slices hold, with |a − ã| ≤ ra and |b − b̃| ≤ rb. Since
//! ab − ãb̃ = (a − ã) b + ã (b − b̃), the spread is two products of nonnegative matrices (Rump).
//!
//! The product of slices i and j has the weight 2^(−w(i + j + 2)), so those on one *diagonal* i + j
//! add up as integers. Diagonals from the depth D on are skipped. In a line scaled to below 1, the
//! slices from s on add up to less than 2^(−ws). So slice i, times all that it skips, is less than
//! 2^(−wD), and a term loses less than that times the number of slices of either factor.
//! A long slice skips nothing: weights are as deep as any line, so D reaches every row's last slice.
//!
//! The products of a slice that keeps a fraction are rounded to integers. That loses half a unit of
//! each diagonal from that slice's on: (1 + 2^(1 − w))/2 units of the first. It also loses no more
//! than the products themselves, which are below 2^52 times the spread, as each entry's radius
//! has at least 2^-51 of that slice in it.

use super::block::{Block, Line};
use super::diagonals::Diagonals;
use super::unrounded;
use crate::kernel::{Accumulation, Matrix, SliceMut, gemm_f64};
use crate::numbers::data::Buffer;
use crate::numbers::precise::magnitude::Magnitude;
use crate::numbers::precise::number::Unrounded;

/// Rounds an element of the product into this place of a row.
pub(super) type Store<'a> = &'a (dyn Fn(&mut SliceMut, usize, &Unrounded) + Sync);

/// Stores each element in `out`, which has a slice for each row, or for each column if it is
/// `transposed`.
pub(super) fn multiply(
    rows: &Block,
    cols: &Block,
    (out, transposed): (&mut [SliceMut], bool),
    store: Store,
) {
    let (width, len) = (rows.format.width, cols.lines.len());
    let all = (rows.slice_count() + cols.slice_count()).saturating_sub(1);
    let depth = all.min(rows.depth).min(cols.depth);
    let mut diagonals = Diagonals::new(rows, cols, depth);
    let from_rows = rows.radii().map(|radii| product(radii, cols.sizes()));
    let from_cols = cols.radii().map(|radii| product(rows.sizes(), radii));
    let half_units = Magnitude::above((1 << width) + 2, -width - 1);

    for (i, row) in rows.lines.iter().enumerate() {
        for (j, col) in cols.lines.iter().enumerate() {
            let spread = |sums: &Option<Buffer<f64>>, unit| match sums {
                Some(sums) => unrounded(sums[i * len + j], unit),
                None => Magnitude::ZERO,
            };
            let mut rad = spread(&from_rows, row.radius_unit + col.size_unit)
                .plus(spread(&from_cols, row.size_unit + col.radius_unit));
            let last_kept = row.exponent + col.exponent - width * depth as i64;
            // An element whose every term has an exact 0 for a factor stays exact.
            if skips(row, col, depth) && (!rad.is_zero() || overlap(rows, i, cols, j)) {
                let count = rows.format.terms * row.slices.min(col.slices);
                rad = rad.plus(Magnitude::above(count as u64, last_kept));
            }
            if row.has_fraction {
                let unit = row.exponent + col.exponent - width * (row.slices as i64 + 1);
                rad = rad.plus(half_units.scaled(unit).min(rad.scaled(52)));
            }
            if !(row.is_finite && col.is_finite) {
                rad = Magnitude::INFINITY;
            }
            let (negative, limbs) = diagonals.next_element();
            let (line, place) = if transposed { (col, row) } else { (row, col) };
            let sum = Unrounded { negative, digits: (limbs, last_kept - width), rad };
            store(&mut out[line.index], place.index, &sum);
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

/// The dot product of each row of `a` with each row of `b`.
fn product(a: Matrix<f64>, b: Matrix<f64>) -> Buffer<f64> {
    let mut out = Buffer::scratch(a.rows * b.rows);
    gemm_f64(a, b.transposed(), &mut out, Accumulation::Chain);
    out
}
