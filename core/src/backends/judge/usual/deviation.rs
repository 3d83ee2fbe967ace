//! How far sound runs are from exact arithmetic, in each element of one tensor.

use super::errors::{Errors, Packed, unpacked};
use crate::backends::judge::doubt::is_mask;
use crate::numbers::ball::{Ball, Grid, larger, smaller};
use crate::numbers::data::{Buffer, Data, zip_into};

/// A standardised error is cut off here, so that sums of its squares fit f32.
const HUGE: f64 = 1e12;
/// An element's neighbours are those that are at most 2 to this power times as large.
const NEIGHBOURHOOD: usize = 10;
/// Of so many elements, the smallest one is small by chance.
const ONE_IN_SO_MANY: u64 = 16;
/// An element has no digits if it is within this many deviations of 0.
const NO_DIGITS: f64 = 4.0;

/// Each element's deviation σ: the root mean square of its error in sound runs.
pub(in crate::backends::judge) struct Deviations {
    /// What errors are measured from.
    pub centres: Buffer<f64>,
    /// 1/σ, or 0 where the exact value is not known.
    pub weights: Buffer<f64>,
    /// The same for packed errors.
    packed_weights: Buffer<f32>,
    /// The numbers that the tensor is rounded to.
    pub grid: Grid,
    /// The geometric mean of σ.
    pub typical: f64,
    /// Whether sound runs may have a NaN or an infinity too.
    pub may_be_non_finite: bool,
}

impl Deviations {
    /// `smooth` are runs that take exact arithmetic's branches, if `all` do not. Results lie on `grid`.
    ///
    /// σ has two floors, since other formulas lose their accuracy in other elements. One is the
    /// last rounding. The other is the geometric mean of its neighbours' σ, which neither an
    /// outlier nor a flipped branch can raise: the one is no neighbour, and the other is not `smooth`.
    pub(super) fn new(
        (centres, exact): (Buffer<f64>, &[Ball]),
        all: &Errors,
        smooth: Option<&Errors>,
        grid: Grid,
    ) -> Self {
        let mut weights = all.sizes(centres.len());
        let smooth = smooth.map(|own| own.sizes(centres.len()));
        let floors = Floors::new(&centres, smooth.as_ref().unwrap_or(&weights));
        let share = 1.0 / 3_f64.sqrt();
        for ((weight, &centre), ball) in weights.iter_mut().zip(&*centres).zip(exact) {
            let has_digits = centre.abs() > NO_DIGITS * *weight;
            let floor = if has_digits { floors.near(centre) } else { floors.typical() };
            let rounding = share * grid.half_ulp(if centre.is_finite() { centre } else { 0.0 });
            let deviation = larger(larger(*weight, floor), larger(rounding, f64::MIN_POSITIVE));
            *weight = if ball.rad.is_finite() && !centre.is_nan() { 1.0 / deviation } else { 0.0 };
        }
        let unit = all.unit;
        let packed_weights =
            Buffer::mapped(&weights, move |&own| smaller(own * unit, f32::MAX.into()) as f32);
        let (typical, may_be_non_finite) = (floors.typical(), all.has_non_finite);
        Self { centres, weights, packed_weights, grid, typical, may_be_non_finite }
    }

    /// The errors of a simulated run, over σ.
    pub(super) fn standardise_packed(&self, errors: &Packed) -> Buffer<f32> {
        let mut scores = Buffer::scratch(errors.len());
        zip_into(errors, &self.packed_weights, &mut scores, |error, by| unpacked(error) * by);
        scores
    }

    /// The error of each of `values` over σ. One that is not finite counts as 0 if it `is_excused`.
    pub fn standardise(&self, values: &Data, is_excused: bool) -> Buffer<f32> {
        let non_finite = if is_excused { 0.0 } else { HUGE };
        let score = |((&value, &centre), &weight): ((&f64, &f64), &f64)| match value - centre {
            _ if value == centre || weight == 0.0 => 0.0,
            error if error.is_finite() => (error * weight).clamp(-HUGE, HUGE) as f32,
            _ => non_finite as f32,
        };
        let values = values.rounded::<f64>();
        let each = values.iter().zip(&*self.centres).zip(&*self.weights);
        Buffer::collect(values.len(), each.map(score))
    }

    /// A `change` of each element, over σ.
    pub fn in_deviations(&self, change: &[f64]) -> Buffer<f32> {
        let mut scaled = Buffer::scratch(change.len());
        zip_into(change, &self.weights, &mut scaled, |change, weight| {
            let own = change * weight;
            (if own.abs() < f64::INFINITY { larger(smaller(own, 1e18), -1e18) } else { 0.0 }) as f32
        });
        scaled
    }
}

fn exponent(x: f64) -> usize {
    (x.abs().to_bits() >> 52) as usize
}

/// For each exponent, the geometric mean of the deviations of the elements that have no larger one.
/// Masks are left out.
struct Floors {
    up_to: Vec<f64>,
    /// An element with a smaller exponent is taken to be small by chance, and to have this one.
    least: usize,
}

impl Floors {
    fn new(centres: &[f64], deviations: &[f64]) -> Self {
        // The upper half of a float's bits grows as its logarithm does, within 9% of a doubling.
        let mut sums = vec![[0_u64; 2]; exponent(f64::INFINITY) + NEIGHBOURHOOD + 1];
        for (&centre, &deviation) in centres.iter().zip(deviations) {
            let (counts, [bits, count]) =
                (deviation > 0.0 && !is_mask(centre), &mut sums[exponent(centre)]);
            *bits += u64::from(counts) * (deviation.to_bits() >> 32);
            *count += u64::from(counts);
        }
        for at in 1..sums.len() {
            sums[at] = [0, 1].map(|part| sums[at][part] + sums[at - 1][part]);
        }
        let all = sums[sums.len() - 1][1];
        let least =
            sums.partition_point(|own| own[1] * ONE_IN_SO_MANY < all).min(exponent(f64::INFINITY));
        let mean =
            |&[bits, count]: &[u64; 2]| f64::from_bits(bits.checked_div(count).unwrap_or(0) << 32);
        Self { up_to: sums.iter().map(mean).collect(), least }
    }

    fn near(&self, centre: f64) -> f64 {
        self.up_to[exponent(centre).max(self.least) + NEIGHBOURHOOD]
    }

    fn typical(&self) -> f64 {
        self.up_to[self.up_to.len() - 1]
    }
}
