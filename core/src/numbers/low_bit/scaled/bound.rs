//! How far a scaled format can move numbers of which only the largest sizes are known.

use super::{E4M3, LEAST_FOR_FLOAT, LEAST_FOR_TWO_LEVELS, Scale, ScaledFormat};
use crate::numbers::ball::{Grid, up};
use crate::numbers::float::{BinaryFormat, power_of_two};
use crate::numbers::low_bit::spacing::binade;

/// A scale of two levels that is rounded up may take a larger size beyond f32.
const LARGEST_COVERED: f64 = power_of_two(127);

impl ScaledFormat {
    /// For each element, how far [`round`](Self::round) can move it after it is rounded to f32,
    /// while every element is at most as large as its entry of `sizes`.
    ///
    /// The first rounding moves a number by half an ulp, to an x with |x| ≤ m. Let r be the factor
    /// that its block is multiplied by, and s = 1 / r. Then z = xr (1 + δ) is rounded to a code q, and
    /// the result is qs (1 + θ), where θ stands for at most four roundings in f32.
    ///
    /// - A step at z is at most 2^−f max(|z|, 2^e), for f fraction bits and a least normal number 2^e.
    ///   So an element that is not clipped has |q − z| ≤ u max(|z|, 2^e), where u is 2^−f for
    ///   stochastic rounding and half of that otherwise. The term 2^e also covers a z that underflows.
    /// - One that is clipped has |q − z| ≤ c |z|, with the c of `clipped_share`.
    ///
    /// If γ bounds five roundings, the result is thus within (1 + γ) max(max(u, c) m, u 2^e s) + γ m of x.
    pub(crate) fn departures(self, sizes: &[f64], row: usize) -> Vec<f64> {
        let spacing = self.element.spacing;
        let unit = power_of_two(-spacing.fraction_bits - i32::from(self.seed.is_none()));
        let (share, least) = (unit.max(self.clipped_share()), unit * power_of_two(spacing.least));
        let gamma = up::compounded(Grid::F32.unit(), 5);
        let of_tensor = if self.scale == Scale::TwoLevel { peak(sizes) } else { Some(0.0) };
        let block = |block: &[f64]| {
            let scale = peak(block).zip(of_tensor).map(|peaks| self.largest_scale(peaks));
            let departure = |&size: &f64| {
                let Some(scale) = scale else { return f64::INFINITY };
                let (first, m) = (Grid::F32.half_ulp(size), in_f32(size));
                let ideal = up::mul(share, m).max(up::mul(least, scale));
                up::add(up::add(ideal, first), up::mul(gamma, up::add(ideal, m)))
            };
            Vec::from_iter(block.iter().map(departure))
        };
        self.blocks(sizes, row).flat_map(block).collect()
    }

    /// The most that clipping takes off an element, as a share of its size.
    ///
    /// A power of two leaves |z| below the end 2^(k+1) of the top binade, so clipping to the largest
    /// number L takes off less than 1 − L / 2^(k+1). The other scales make the block's largest size L,
    /// apart from their own rounding. An E4M3 scale is at least 16/17 of what it should be, which with
    /// the roundings in f32 clips less than 1/16. That is at most u, for every element.
    fn clipped_share(self) -> f64 {
        let largest = f64::from(self.element.largest);
        match self.scale {
            Scale::PowerOfTwo => 1.0 - largest / power_of_two(binade(largest) + 1),
            Scale::Float | Scale::TwoLevel => 0.0,
        }
    }

    /// The largest s, if the block and the tensor are at most this large.
    ///
    /// A power of two grows with the block's size M. An f32 scale is M / L after two roundings. Two
    /// levels give M / L after an E4M3 rounding and four in f32, or else the least normal E4M3 times the
    /// tensor's scale after three. A division by a rounded number errs by up to twice the unit roundoff.
    fn largest_scale(self, (of_block, of_tensor): (f64, f64)) -> f64 {
        let largest = f64::from(self.element.largest);
        let grown = |x: f64, by: f64| up::add(x, up::mul(x, by));
        let ideal = match self.scale {
            Scale::PowerOfTwo => return power_of_two(self.power_for(of_block)),
            Scale::Float => up::div(of_block.max(LEAST_FOR_FLOAT), largest),
            Scale::TwoLevel => {
                let top = f64::from(E4M3.largest) * largest;
                let outer = up::div(of_tensor.max(LEAST_FOR_TWO_LEVELS), top);
                let rounded =
                    grown(up::div(of_block, largest), Grid::of(BinaryFormat::E4M3).unit());
                rounded.max(outer * BinaryFormat::E4M3.min_normal())
            }
        };
        grown(ideal, up::compounded(2.0 * Grid::F32.unit(), 4))
    }
}

/// The largest f32 that a number of this size rounds to.
fn in_f32(size: f64) -> f64 {
    f64::from(size as f32)
}

/// The largest of `sizes` in f32, if the rule covers them all.
fn peak(sizes: &[f64]) -> Option<f64> {
    let is_covered = sizes.iter().all(|&size| size <= LARGEST_COVERED);
    is_covered.then(|| in_f32(sizes.iter().copied().fold(0.0, f64::max)))
}
