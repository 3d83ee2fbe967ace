//! Compares a computed tensor with enclosures of its exact values, a part at a time.

use std::sync::Arc;

use super::{Bounded, Status};
use crate::ball::{Ball, Grid, TINY, larger, power_of_two, smaller, taint, up};
use crate::data::{Approx, Buffer, Data};
use crate::kernel::vectorized;

/// The largest of each quantity over a tensor.
#[derive(Clone, Copy, Default)]
pub(super) struct Extremes {
    pub upper: f64,
    pub lower: f64,
    pub magnitude: f64,
    /// The upper bound over the elements that were computed as finite.
    pub upper_of_finite: f64,
    /// An upper bound below this is tight, whatever the lower bound is.
    pub negligible: f64,
    /// The most that one rounding of the largest value can lose.
    pub half_ulp: f64,
}

impl Extremes {
    /// No precision helps an element that was computed as NaN or infinite, so those are left out.
    pub fn finite_part_is_tight(self) -> bool {
        up::mul(self.width(), 100.0) <= self.lower || self.upper_of_finite < self.negligible
    }

    /// How much of the bound may be the enclosure's own width.
    pub fn width(self) -> f64 {
        self.upper_of_finite - self.lower
    }

    /// Roughly how many bits narrower the enclosure must be to be tight.
    pub fn missing_bits(self) -> f64 {
        let exponent = |x: f64| f64::from((x.to_bits() >> 52) as u32);
        exponent(self.width()) - exponent((self.lower / 100.0).max(self.negligible)) + 1.0
    }
}

pub(super) struct Gauge {
    /// F32 or F64.
    computed: Approx,
    grid: Grid,
    bounds: Buffer<f64>,
    /// The bits of the first four [`Extremes`]. Numbers that are not negative are ordered as
    /// their bits are, and integer maxima vectorise.
    largest: [i64; 4],
}

impl Gauge {
    /// `computed` lies on `grid`. Reals are rounded to f64.
    pub fn new(computed: &Approx, grid: Grid) -> Self {
        let data = match &computed.data {
            binary @ (Data::F32(_) | Data::F64(_)) => binary.clone(),
            other => Data::F64(Arc::new(other.rounded())),
        };
        let bounds = Buffer::scratch(data.len());
        Self { computed: Approx::exact(computed.dims.clone(), data), grid, bounds, largest: [0; 4] }
    }

    /// Takes the balls of the elements from `start` on.
    pub fn add(&mut self, start: usize, exact: &[Ball]) {
        let bounds = &mut self.bounds[start..][..exact.len()];
        match &self.computed.data {
            Data::F32(x) => compare::<_, false>(&x[start..], exact, bounds, &mut self.largest),
            Data::F64(x) => compare::<_, false>(&x[start..], exact, bounds, &mut self.largest),
            _ => unreachable!("a gauge holds binary floats"),
        }
    }

    /// Takes finer enclosures, of which `offset` gives a ball around exact − computed.
    pub fn add_finer<E>(&mut self, start: usize, exact: &[E], offset: impl Fn(&E, f64) -> Ball) {
        let mut computed = vec![0.0; exact.len()];
        self.computed.data.read(start, &mut computed, |x| x, |x| x.to_f64());
        let offsets: Vec<Ball> =
            exact.iter().zip(&computed).map(|(x, &value)| offset(x, value)).collect();
        compare::<_, true>(&computed, &offsets, &mut self.bounds[start..], &mut self.largest);
    }

    pub fn finish(self) -> Bounded {
        let [upper, lower, magnitude, upper_of_finite] =
            self.largest.map(|bits| f64::from_bits(bits.cast_unsigned()));
        // No radius in f64 is between 0 and `TINY`.
        let half_ulp = self.grid.half_ulp(magnitude);
        let negligible = (half_ulp * power_of_two(-15)).max(2.0 * TINY);
        let extremes = Extremes { upper, lower, magnitude, upper_of_finite, negligible, half_ulp };
        let status = if upper == f64::INFINITY {
            Status::Unbounded
        } else if extremes.finite_part_is_tight() {
            Status::Tight
        } else {
            Status::Loose
        };
        Bounded {
            computed: self.computed,
            bounds: Arc::new(self.bounds),
            cause: None,
            before: None,
            extremes,
            status,
        }
    }
}

/// The exact value is within rad of mid, so its distance from the computed value c lies between
/// |c − mid| − rad and |c − mid| + rad. With `OFFSETS`, c has been subtracted already.
#[inline(always)]
fn compare<T: Copy + Into<f64>, const OFFSETS: bool>(
    computed: &[T],
    exact: &[Ball],
    bounds: &mut [f64],
    largest: &mut [i64; 4],
) {
    let bits = |x: f64| x.abs().to_bits().cast_signed();
    let [mut upper, mut lower, mut magnitude, mut upper_of_finite] = *largest;
    *largest = vectorized(
        #[inline(always)]
        move || {
            for ((bound, &value), &ball) in bounds.iter_mut().zip(computed).zip(exact) {
                let value: f64 = value.into();
                let centre = if OFFSETS { 0.0 } else { value };
                let farthest = smaller(ball.farthest_from(centre), f64::INFINITY);
                let nearest = larger(ball.nearest_to(centre) + taint(farthest), 0.0);
                *bound = farthest;
                upper = upper.max(bits(farthest));
                lower = lower.max(bits(nearest));
                magnitude = magnitude.max(bits(larger(value.abs() + taint(value), 0.0)));
                upper_of_finite = upper_of_finite.max(bits(larger(farthest + taint(value), 0.0)));
            }
            [upper, lower, magnitude, upper_of_finite]
        },
    );
}
