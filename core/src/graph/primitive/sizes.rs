//! Upper bounds on products of the sizes and the radii of two factors.

use crate::kernel::{Accumulation, gemm_f32, gemm_f64, vectorized};
use crate::numbers::ball::{Ball, Grid, larger, power_of_two, up};
use crate::numbers::data::{Buffer, Signs, map_into};
use crate::numbers::precise::Factor;

/// Enclosures need no particular order, and in blocks a term meets far fewer roundings.
pub(crate) const IN_BLOCKS: Accumulation = Accumulation::Blocks(64);

/// Entries are made this many at a time, and stay in the first-level cache.
const TILE: usize = 1024;

/// The roundings that term number `index` of `terms` passes through: its own and the later ones in
/// its chain, and then the additions of blocks. The first term meets the most.
pub(super) fn depth(order: Accumulation, terms: usize, index: usize) -> usize {
    match order {
        Accumulation::Chain => terms - index,
        Accumulation::Blocks(len) => {
            let block = index / len;
            terms.min((block + 1) * len) - index + terms.div_ceil(len) - block.max(1)
        }
    }
}

/// A nonnegative number for each ball â ± ra.
#[derive(Clone, Copy)]
pub(super) enum Entry<'a> {
    /// |â|
    Size,
    /// ra
    Radius,
    /// |â| + ra
    Reach,
    /// γ|â| + ra, with a γ for each term of the product. Terms lie `stride` apart in the factor.
    Slack { gammas: &'a [f64], stride: usize },
}

/// A nonnegative matrix: an `entry` for each of a factor's balls, of about `unit` times its size.
#[derive(Clone, Copy)]
pub(super) struct Sizes<'a> {
    pub factor: Factor<'a, Ball>,
    pub entry: Entry<'a>,
    /// A power of two, at most 1. It affects the speed, and never the soundness.
    pub unit: f64,
}

impl Sizes<'_> {
    /// What its entries are multiplied by to put ordinary ones well inside the range of f32.
    fn scale(self) -> f64 {
        power_of_two(16) / self.unit
    }

    /// Fills `out` with the entries from `start` on, in the order in which the factor lies.
    fn read(self, start: usize, out: &mut [f64]) {
        match self.entry {
            Entry::Size | Entry::Slack { .. } => self.factor.read(start, out, |x| x.mid.abs()),
            Entry::Radius => self.factor.read(start, out, |x| x.rad),
            Entry::Reach => self.factor.read(start, out, |x| up::add(x.mid.abs(), x.rad)),
        }
        let Entry::Slack { gammas, stride } = self.entry else { return };
        vectorized(
            #[inline(always)]
            || {
                weigh(out, start, gammas, stride);
                if let Factor::Elements(balls) = self.factor {
                    let radii = balls.data[start..].iter().map(|ball| ball.rad);
                    out.iter_mut().zip(radii).for_each(|(x, rad)| *x = up::add(*x, rad));
                }
            },
        );
    }

    /// The scaled entries rounded to f32, unless a product or a sum of those may leave its range.
    fn in_f32(self) -> Option<Buffer<f32>> {
        let (mut narrow, scale) = (Buffer::scratch(self.factor.len()), self.scale());
        // No product of two entries between these leaves the range of f32, nor does a sum of 2^32.
        let (least, most) = (power_of_two(-63), power_of_two(46));
        let mut wide = Buffer::scratch(TILE.min(narrow.len()));
        for (start, tile) in (0..).step_by(TILE).zip(narrow.chunks_mut(TILE)) {
            if let (Factor::F32(stored), Entry::Size) = (self.factor, self.entry) {
                // The same as below, in half the lanes. A scale of at least 1 rounds nothing.
                let (least, most, scale) = (least as f32, most as f32, scale as f32);
                map_into(&stored.data[start..], tile, move |x| {
                    let x = x.abs() * scale;
                    if (x == 0.0) | (x >= least) & (x <= most) { x } else { f32::NAN }
                });
            } else {
                self.read(start, &mut wide[..tile.len()]);
                map_into(&wide, tile, move |x| {
                    let x = x * scale;
                    (if (x == 0.0) | (x >= least) & (x <= most) { x } else { f64::NAN }) as f32
                });
            }
            if Signs::of_f32(tile).not_finite {
                return None;
            }
        }
        Some(narrow)
    }

    /// The entries times `regain`, raised to 2^-500 unless they are 0.
    fn in_f64(self, regain: f64) -> Buffer<f64> {
        let mut entries = Buffer::scratch(self.factor.len());
        let mut plain = Buffer::scratch(TILE.min(entries.len()));
        for (start, tile) in (0..).step_by(TILE).zip(entries.chunks_mut(TILE)) {
            self.read(start, &mut plain[..tile.len()]);
            map_into(&plain, tile, move |&x| {
                let x = up::mul(x, regain);
                larger(if x > 0.0 { power_of_two(-500) } else { 0.0 }, x)
            });
        }
        entries
    }
}

/// Multiplies the elements of a factor from `start` on, each by the γ of its term.
#[inline(always)]
fn weigh(mut sizes: &mut [f64], start: usize, gammas: &[f64], stride: usize) {
    let line = if stride == 1 { gammas.len() } else { stride };
    let (mut term, mut skipped) = (start / stride % gammas.len(), start % line);
    while !sizes.is_empty() {
        let (run, rest) = sizes.split_at_mut(sizes.len().min(line - skipped));
        if stride == 1 {
            run.iter_mut().zip(&gammas[skipped..]).for_each(|(x, &gamma)| *x = up::mul(gamma, *x));
        } else {
            let gamma = gammas[term];
            run.iter_mut().for_each(|x| *x = up::mul(gamma, *x));
            term += 1;
        }
        (sizes, skipped) = (rest, 0);
    }
}

/// An upper bound on each element of a product, which is 0 only where that is.
pub(super) enum ProductBound {
    /// Each is to be multiplied, in f64, by the number.
    Scaled(Buffer<f32>, f64),
    Plain(Buffer<f64>),
}

impl ProductBound {
    /// In neither format does a product underflow. So each rounding loses a factor of 1 − u at
    /// most, and 1/(1 − u) ≤ 1 + u(1 + 2u). A term meets those of its sum, and in f32 one for each
    /// entry.
    ///
    /// f32 is twice as fast. Summed in blocks, it adds about 10^-5 of itself to the bound.
    pub fn of(a: Sizes, b: Sizes) -> Self {
        let ((rows, terms), (_, cols)) = (a.factor.shape(), b.factor.shape());
        let regain = |grid: Grid, others| {
            let roundings = depth(IN_BLOCKS, terms, 0) + others;
            up::add(1.0, up::compounded(grid.unit() * (1.0 + 2.0 * grid.unit()), roundings))
        };
        if let Some(left) = a.in_f32()
            && let Some(right) = b.in_f32()
        {
            let mut product = Buffer::scratch(rows * cols);
            gemm_f32(a.factor.over(&left), b.factor.over(&right), &mut product, IN_BLOCKS);
            // One more for the multiplication by this, whose result is far from f64's underflow.
            return Self::Scaled(product, regain(Grid::F32, 3) / (a.scale() * b.scale()));
        }
        let (left, right) = (a.in_f64(regain(Grid::F64, 0)), b.in_f64(1.0));
        let mut product = Buffer::scratch(rows * cols);
        gemm_f64(a.factor.over(&left), b.factor.over(&right), &mut product, IN_BLOCKS);
        Self::Plain(product)
    }

    /// Fills `out` with the bounds from `start` on.
    pub fn read(&self, start: usize, out: &mut [f64]) {
        match *self {
            Self::Scaled(ref sums, by) => {
                map_into(&sums[start..], out, move |&x| f64::from(x) * by)
            }
            Self::Plain(ref sums) => out.copy_from_slice(&sums[start..][..out.len()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Matrix;
    use crate::numbers::real::Real;

    /// The bound on a sum of products, over the sum.
    fn excess(left: &[f64], right: &[f64]) -> f64 {
        let sizes = |factor| Sizes { factor, entry: Entry::Size, unit: 1.0 };
        let row = Factor::F64(Matrix::row_major(left, 1, left.len()));
        let column = Factor::F64(Matrix::row_major(right, right.len(), 1));
        let mut bound = [0.0];
        ProductBound::of(sizes(row), sizes(column)).read(0, &mut bound);
        let bound = Real::from_f64(bound[0]);
        let terms = left.iter().zip(right).map(|(&a, &b)| Real::from_f64(a) * Real::from_f64(b));
        let exact = terms.fold(Real::default(), |sum, term| sum + term);
        ((bound - exact.clone()) / exact).to_f64()
    }

    #[test]
    fn every_rounding_down_is_regained_and_little_more() {
        // The first scale fits f32, and the others do not. Each small term is lost in full.
        for (scale, grid) in [(0, Grid::F32), (-100, Grid::F64), (100, Grid::F64)] {
            let (scale, unit) = (power_of_two(scale), grid.unit());
            for (terms, every) in [(64, 1), (64 * 300, 64)] {
                let is_lost = |k: usize| k < 64 || k.is_multiple_of(every);
                let term = |k| if k == 0 { 1.0 } else { 0.97 * unit * f64::from(is_lost(k)) };
                let left: Vec<f64> = (0..terms).map(|k| scale * term(k)).collect();
                let excess = excess(&left, &vec![1.0; terms]);
                assert!((0.0..32.0 * unit).contains(&excess), "{excess:e} for {terms} terms");
            }
        }
    }

    #[test]
    fn each_entry_has_the_gamma_of_its_term_in_both_layouts() {
        let (rows, terms) = (37, 91);
        let balls = vec![Ball { mid: -2.0, rad: 0.5 }; rows * terms];
        let gammas = Vec::from_iter((1..=terms).map(|term| term as f64));
        let by_columns = Matrix::row_major(&balls, terms, rows).transposed();
        for matrix in [Matrix::row_major(&balls, rows, terms), by_columns] {
            let entry = Entry::Slack { gammas: &gammas, stride: matrix.col_stride };
            let entries = Sizes { factor: Factor::Elements(matrix), entry, unit: 1.0 }.in_f64(1.0);
            for (row, term) in (0..rows * terms).map(|index| (index / terms, index % terms)) {
                let excess = matrix.over(&entries).at(row, term) - (2.0 * gammas[term] + 0.5);
                assert!((0.0..1e-9).contains(&excess), "row {row}, term {term}");
            }
        }
    }

    #[test]
    fn entries_that_round_down_to_f32_are_regained() {
        let entry = [1.0 + Grid::F32.unit()];
        let lost_in_all = [1.0 + power_of_two(-12) + Grid::F32.unit()];
        for entry in [entry, lost_in_all] {
            assert!((0.0..4.0 * Grid::F32.unit()).contains(&excess(&entry, &entry)));
        }
    }

    #[test]
    fn entries_at_the_ends_of_the_range_keep_their_bound() {
        for exponent in -100..=100 {
            let entries = [1.1 * power_of_two(exponent); 3];
            assert!((0.0..1e-6).contains(&excess(&entries, &entries)), "2^{exponent}");
        }
    }
}
