//! Compares a computed tensor with enclosures of its exact values, a part at a time.

use std::sync::Arc;

use super::measure::{Largest, compare, measure, record};
use super::{Bounded, Status};
use crate::kernel::Prefetch;
use crate::numbers::ball::{Ball, Grid, Planes, TINY, power_of_two, up};
use crate::numbers::data::{Approx, Buffer, Data, Element, Shared, Signs};
use crate::numbers::scalar::Engine;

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

pub(super) struct ErrorMeter {
    /// F32 or F64.
    computed: Approx,
    /// If `computed` is being filled with the centres of the balls, the signs of those so far.
    recorded: Option<Signs>,
    grid: Grid,
    bounds: Buffer<f64>,
    largest: Largest,
}

impl ErrorMeter {
    /// `computed` lies on `grid`. Reals are rounded to f64.
    pub fn new(computed: &Approx, grid: Grid) -> Self {
        let data = computed.data.clone().into_native();
        let bounds = Buffer::scratch(data.len());
        Self {
            computed: Approx::exact(computed.dims.clone(), data),
            recorded: None,
            grid,
            bounds,
            largest: [0; 4],
        }
    }

    /// For running balls, whose centres are the computed values.
    pub fn of_centres(dims: Vec<usize>, engine: Engine, grid: Grid) -> Self {
        let len = dims.iter().product();
        let data = if engine == Engine::F64 {
            Data::F64(Arc::new(Buffer::scratch(len)))
        } else {
            Data::F32(Arc::new(Buffer::scratch(len)))
        };
        let bounds = Buffer::scratch(len);
        Self {
            computed: Approx::exact(dims, data),
            recorded: Some(Signs::default()),
            grid,
            bounds,
            largest: [0; 4],
        }
    }

    /// Names the memory that [`ErrorMeter::add`] will use from `start` on.
    pub fn announce(&self, start: usize, prefetch: &mut Prefetch) {
        self.computed.data.announce(start, prefetch);
        prefetch.follow(&self.bounds[start..]);
    }

    /// Takes the balls of the elements from `start` on.
    pub fn add(&mut self, start: usize, exact: Planes) {
        let bounds = &mut self.bounds[start..][..exact.len()];
        let (recorded, largest) = (&mut self.recorded, &mut self.largest);
        match (&mut self.computed.data, recorded) {
            (Data::F32(x), None) => measure(&x[start..], exact, bounds, largest),
            (Data::F64(x), None) => measure(&x[start..], exact, bounds, largest),
            (Data::F32(x), Some(signs)) => {
                *signs = signs.or(record(own(x, start), exact, bounds, largest));
            }
            (Data::F64(x), Some(signs)) => {
                *signs = signs.or(record(own(x, start), exact, bounds, largest));
            }
            _ => unreachable!("a meter holds binary floats"),
        }
    }

    /// Takes `len` finer enclosures, of which `offset` gives a ball around exact − computed.
    pub fn add_finer(&mut self, start: usize, len: usize, offset: &dyn Fn(usize, f64) -> Ball) {
        let [mut computed, mut mid, mut rad] = [(); 3].map(|()| vec![0.0; len]);
        self.computed.data.read(start, &mut computed);
        for index in 0..len {
            Ball { mid: mid[index], rad: rad[index] } = offset(index, computed[index]);
        }
        let offsets = Planes { mid: &mid, rad: &rad };
        compare::<_, true>(&computed, offsets, &mut self.bounds[start..], &mut self.largest);
    }

    pub fn finish(self) -> Bounded {
        self.recorded.into_iter().for_each(|signs| self.computed.data.remember(signs));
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

fn own<T: Element>(values: &mut Shared<T>, start: usize) -> &mut [T] {
    &mut Arc::get_mut(values).expect("a meter that records has its own values")[start..]
}
