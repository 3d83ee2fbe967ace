//! How far sound runs are from exact arithmetic, in each element of one tensor.

use crate::ball::{Ball, Grid, larger, smaller};
use crate::data::{Buffer, Data};
use crate::kernel::vectorized;

/// A standardised error is cut off here, so that sums of its squares fit f32.
const HUGE: f64 = 1e12;
/// An element's neighbours are those that are at most 2 to this power times as large.
const NEIGHBOURHOOD: usize = 10;
/// An element has no digits if it is within this many deviations of 0.
const NO_DIGITS: f64 = 4.0;

/// Evaluates `$body` with `$values` naming the floats of `$data`.
macro_rules! with_floats {
    ($data:expr, $values:ident => $body:expr) => {
        match $data {
            Data::F32($values) => $body,
            Data::F64($values) => $body,
            other => {
                let $values = other.rounded::<f64>();
                $body
            }
        }
    };
}

/// The squared errors of some runs, added up.
pub(super) struct Squares {
    sums: Buffer<f64>,
    runs: usize,
    /// Whether a run had a NaN or an infinity that exact arithmetic does not.
    has_non_finite: bool,
}

impl Squares {
    pub fn new(centres: &[f64]) -> Self {
        Self { sums: Buffer::mapped(centres, |_| 0.0), runs: 0, has_non_finite: false }
    }

    pub fn add(&mut self, centres: &[f64], run: &Data) {
        self.runs += 1;
        self.has_non_finite |= with_floats!(run, own => add_squares(&mut self.sums, centres, &own));
    }

    fn deviations(&self) -> Buffer<f64> {
        let share = 1.0 / self.runs as f64;
        Buffer::mapped(&self.sums, |sum| (sum * share).sqrt())
    }
}

fn add_squares<T: Copy + Into<f64>>(sums: &mut [f64], centres: &[f64], values: &[T]) -> bool {
    vectorized(
        #[inline(always)]
        move || {
            let mut has_non_finite = false;
            for ((sum, &centre), &value) in sums.iter_mut().zip(centres).zip(values) {
                let error = value.into() - centre;
                let is_finite = error.abs() < f64::INFINITY;
                *sum += if is_finite { error * error } else { 0.0 };
                has_non_finite |= !is_finite & (value.into() != centre);
            }
            has_non_finite
        },
    )
}

/// Each element's deviation σ: the root mean square of its error in sound runs.
pub(in crate::judge) struct Deviations {
    /// What errors are measured from.
    pub centres: Buffer<f64>,
    /// 1/σ, or 0 where the exact value is not known.
    pub weights: Buffer<f64>,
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
    /// last rounding. The other is the geometric mean of its neighbours' σ, which neither a mask
    /// nor a flipped branch can raise: the one is no neighbour, and the other is not `smooth`.
    pub(super) fn new(
        (centres, exact): (Buffer<f64>, &[Ball]),
        all: &Squares,
        smooth: Option<&Squares>,
        grid: Grid,
    ) -> Self {
        let mut weights = all.deviations();
        let smooth = smooth.map(Squares::deviations);
        let floors = neighbourly_floors(&centres, smooth.as_ref().unwrap_or(&weights));
        let typical = floors[floors.len() - 1];
        for ((weight, &centre), ball) in weights.iter_mut().zip(&*centres).zip(exact) {
            let has_digits = centre.abs() > NO_DIGITS * *weight;
            let floor = if has_digits { floors[exponent(centre) + NEIGHBOURHOOD] } else { typical };
            let rounding =
                grid.half_ulp(if centre.is_finite() { centre } else { 0.0 }) / 3_f64.sqrt();
            let deviation = weight.max(floor).max(rounding).max(f64::MIN_POSITIVE);
            *weight = if ball.rad.is_finite() && !centre.is_nan() { 1.0 / deviation } else { 0.0 };
        }
        Self { centres, weights, grid, typical, may_be_non_finite: all.has_non_finite }
    }

    /// The error of each of `values` over σ. One that is not finite counts as 0 if it `is_excused`.
    pub fn standardise(&self, values: &Data, is_excused: bool) -> Buffer<f32> {
        let mut scores = Buffer::scratch(self.centres.len());
        let non_finite = if is_excused { 0.0 } else { HUGE };
        with_floats!(values, own => self.fill(&own, non_finite, &mut scores));
        scores
    }

    fn fill<T: Copy + Into<f64>>(&self, values: &[T], non_finite: f64, scores: &mut [f32]) {
        let len = scores.len();
        let (values, centres, weights) =
            (&values[..len], &self.centres[..len], &self.weights[..len]);
        vectorized(
            #[inline(always)]
            move || {
                for at in 0..len {
                    let (value, centre, weight) = (values[at].into(), centres[at], weights[at]);
                    let error = value - centre;
                    let own = if error.abs() < f64::INFINITY { error * weight } else { non_finite };
                    let own = larger(smaller(own, HUGE), -HUGE);
                    scores[at] =
                        (if (value == centre) | (weight == 0.0) { 0.0 } else { own }) as f32;
                }
            },
        );
    }

    /// A `change` of each element, over σ.
    pub fn in_deviations(&self, change: &[f64]) -> Buffer<f32> {
        let mut scaled = Buffer::scratch(change.len());
        let each = scaled.iter_mut().zip(change).zip(&*self.weights);
        vectorized(
            #[inline(always)]
            move || {
                for ((scaled, change), weight) in each {
                    let own = change * weight;
                    *scaled = (if own.abs() < f64::INFINITY {
                        larger(smaller(own, 1e18), -1e18)
                    } else {
                        0.0
                    }) as f32;
                }
            },
        );
        scaled
    }
}

fn exponent(x: f64) -> usize {
    (x.abs().to_bits() >> 52) as usize
}

/// For each exponent, the geometric mean of the `deviations` of the elements that have no larger one.
fn neighbourly_floors(centres: &[f64], deviations: &[f64]) -> Vec<f64> {
    // A float's bits grow as its logarithm does, within 9% of a doubling.
    let mut by_exponent = vec![(0_u128, 0_u64); exponent(f64::INFINITY) + NEIGHBOURHOOD + 1];
    for (&centre, deviation) in centres.iter().zip(deviations).filter(|own| *own.1 > 0.0) {
        let (bits, count) = &mut by_exponent[exponent(centre)];
        (*bits, *count) = (*bits + u128::from(deviation.to_bits()), *count + 1);
    }
    let so_far = by_exponent.into_iter().scan((0, 0), |(bits, count), own| {
        (*bits, *count) = (*bits + own.0, *count + own.1);
        Some(f64::from_bits(bits.checked_div(u128::from(*count)).unwrap_or(0) as u64))
    });
    so_far.collect()
}
