//! The operands of a product of f64 balls, and upper bounds on products of their sizes and radii.

use crate::ball::{Ball, Grid, larger, power_of_two, up};
use crate::data::{Buffer, Element, all_finite};
use crate::kernel::{Accumulation, Matrix, gemm_f32, gemm_f64};
use crate::precise::Factor;

impl Factor<'_, Ball> {
    /// The same matrix layout over `data`.
    pub(super) fn over<T>(self, data: &[T]) -> Matrix<'_, T> {
        match self {
            Self::Elements(x) => x.over(data),
            Self::F32(x) => x.over(data),
            Self::F64(x) => x.over(data),
        }
    }

    /// The image of each element, in the order in which they lie.
    #[inline(always)]
    pub(super) fn mapped<T: Element>(self, f: impl Fn(Ball) -> T) -> Buffer<T> {
        // A stored NaN needs no radius here: its size spoils every bound that it enters.
        match self {
            Self::Elements(x) => Buffer::mapped(
                x.data,
                #[inline(always)]
                move |&ball| f(ball),
            ),
            Self::F32(x) => Buffer::mapped(
                x.data,
                #[inline(always)]
                move |&mid| f(Ball { mid: mid.into(), rad: 0.0 }),
            ),
            Self::F64(x) => Buffer::mapped(
                x.data,
                #[inline(always)]
                move |&mid| f(Ball { mid, rad: 0.0 }),
            ),
        }
    }

    pub(super) fn midpoints(self) -> impl Iterator<Item = f64> {
        (0..).map_while(move |index| match self {
            Self::Elements(x) => x.data.get(index).map(|ball| ball.mid),
            Self::F32(x) => x.data.get(index).map(|&mid| mid.into()),
            Self::F64(x) => x.data.get(index).copied(),
        })
    }

    pub(super) fn is_exact(self) -> bool {
        let Self::Elements(balls) = self else { return true };
        // Only zeros have no bit set but the sign, and a loop of ORs is as fast as memory.
        let bits = |chunk: &[Ball]| chunk.iter().fold(0, |bits, x| bits | x.rad.to_bits());
        balls.data.chunks(256).all(|chunk| bits(chunk) << 1 == 0)
    }
}

/// Enclosures need no particular order, and in blocks a term meets far fewer roundings.
pub(crate) const IN_BLOCKS: Accumulation = Accumulation::Blocks(64);

/// The most roundings that one of `terms` terms passes through.
pub(super) fn depth(order: Accumulation, terms: usize) -> usize {
    match order {
        Accumulation::Chain => terms,
        Accumulation::Blocks(block) => terms.min(block) + terms.div_ceil(block) - 1,
    }
}

/// A nonnegative matrix: an `entry` for each of a factor's balls, of about `unit` times its size.
pub(super) struct Sizes<'a, F> {
    pub factor: Factor<'a, Ball>,
    pub entry: F,
    /// A power of two, at most 1. It affects the speed, and never the soundness.
    pub unit: f64,
}

impl<F: Fn(Ball) -> f64 + Copy> Sizes<'_, F> {
    /// What its entries are multiplied by to put ordinary ones well inside the range of f32.
    fn scale(&self) -> f64 {
        power_of_two(16) / self.unit
    }

    /// The scaled entries rounded to f32, unless a product or a sum of those may leave its range.
    #[inline(always)]
    fn in_f32(&self) -> Option<Buffer<f32>> {
        let (entry, scale) = (self.entry, self.scale());
        let narrow = self.factor.mapped(
            #[inline(always)]
            move |ball| {
                let x = entry(ball) * scale;
                let fits = (x == 0.0) | (x >= power_of_two(-63)) & (x <= power_of_two(46));
                (if fits { x } else { f64::NAN }) as f32
            },
        );
        all_finite(&narrow).then_some(narrow)
    }

    /// The entries times `regain`, raised to 2^-500 unless they are 0.
    #[inline(always)]
    fn in_f64(&self, regain: f64) -> Buffer<f64> {
        let entry = self.entry;
        self.factor.mapped(
            #[inline(always)]
            move |ball| {
                let x = up::mul(entry(ball), regain);
                larger(if x > 0.0 { power_of_two(-500) } else { 0.0 }, x)
            },
        )
    }
}

/// An upper bound on `a · b`, which is 0 only where that is.
///
/// In neither format does a product underflow. So each rounding loses a factor of 1 − u at most,
/// and 1/(1 − u) ≤ 1 + u(1 + 2u). A term meets those of its sum, and in f32 one for each entry.
///
/// f32 is twice as fast. Summed in blocks, it adds about 10^-5 of itself to the bound.
#[inline(always)]
pub(super) fn product_bound(
    a: Sizes<impl Fn(Ball) -> f64 + Copy>,
    b: Sizes<impl Fn(Ball) -> f64 + Copy>,
) -> Buffer<f64> {
    let ((rows, terms), (_, cols)) = (a.factor.shape(), b.factor.shape());
    let regain = |grid: Grid, roundings| {
        up::add(1.0, up::compounded(grid.unit() * (1.0 + 2.0 * grid.unit()), roundings))
    };
    if let Some(left) = a.in_f32()
        && let Some(right) = b.in_f32()
    {
        let mut product = Buffer::scratch(rows * cols);
        gemm_f32(a.factor.over(&left), b.factor.over(&right), &mut product, IN_BLOCKS);
        // One more for the multiplication below, whose result is far from f64's underflow.
        let factor = regain(Grid::F32, depth(IN_BLOCKS, terms) + 3) / (a.scale() * b.scale());
        return Buffer::mapped(&product, move |&sum| f64::from(sum) * factor);
    }
    let (left, right) = (a.in_f64(regain(Grid::F64, depth(IN_BLOCKS, terms))), b.in_f64(1.0));
    let mut product = Buffer::scratch(rows * cols);
    gemm_f64(a.factor.over(&left), b.factor.over(&right), &mut product, IN_BLOCKS);
    product
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::real::Real;

    /// The bound on a sum of products, over the sum.
    fn excess(left: &[f64], right: &[f64]) -> f64 {
        let sizes = |factor| Sizes { factor, entry: |x: Ball| x.mid, unit: 1.0 };
        let row = Factor::F64(Matrix::row_major(left, 1, left.len()));
        let column = Factor::F64(Matrix::row_major(right, right.len(), 1));
        let bound = Real::from_f64(product_bound(sizes(row), sizes(column))[0]);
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
