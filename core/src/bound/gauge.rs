//! Compares a computed tensor with enclosures of its exact values, a part at a time.

use std::sync::Arc;

use super::{Bounded, Status};
use crate::ball::{
    Ball, Grid, LANES, Planes, TINY, down, larger, power_of_two, smaller, taint, up,
};
use crate::data::{Approx, Buffer, Data, Shared, Signs, map_into};
use crate::kernel::{Prefetch, vectorized};
use crate::scalar::{Engine, Scalar};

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
    /// If `computed` is being filled with the centres of the balls, the signs of those so far.
    recorded: Option<Signs>,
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

    /// Names the memory that [`Gauge::add`] will use from `start` on.
    pub fn announce(&self, start: usize, prefetch: &mut Prefetch) {
        self.computed.data.announce(start, prefetch);
        prefetch.follow(&self.bounds[start..]);
    }

    /// Takes the balls of the elements from `start` on.
    pub fn add(&mut self, start: usize, exact: Planes) {
        let bounds = &mut self.bounds[start..][..exact.len()];
        match &mut self.computed.data {
            Data::F32(x) => {
                let x = part(x, start, exact, &mut self.recorded, Signs::of_f32);
                measure(x, exact, bounds, &mut self.largest);
            }
            Data::F64(x) => {
                let x = part(x, start, exact, &mut self.recorded, Signs::of_f64);
                measure(x, exact, bounds, &mut self.largest);
            }
            _ => unreachable!("a gauge holds binary floats"),
        }
    }

    /// Takes finer enclosures, of which `offset` gives a ball around exact − computed.
    pub fn add_finer<E>(&mut self, start: usize, exact: &[E], offset: impl Fn(&E, f64) -> Ball) {
        let mut computed = vec![0.0; exact.len()];
        self.computed.data.read(start, &mut computed, |x| x, |x| x.to_f64());
        let offsets = exact.iter().zip(&computed).map(|(x, &value)| offset(x, value));
        let (mid, rad): (Vec<f64>, Vec<f64>) = offsets.map(|ball| (ball.mid, ball.rad)).unzip();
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

/// The `values` of `balls`, from `start` on. If they are `recorded`, they are the balls' centres.
fn part<'a, T: Scalar>(
    values: &'a mut Shared<T>,
    start: usize,
    balls: Planes,
    recorded: &mut Option<Signs>,
    signs_of: fn(&[T]) -> Signs,
) -> &'a [T] {
    if let Some(signs) = recorded {
        let own = Arc::get_mut(values).expect("a gauge that records has its own values");
        let own = &mut own[start..][..balls.len()];
        map_into(balls.mid, own, |&mid| T::from_f64(mid));
        *signs = signs.or(signs_of(own));
    }
    &values[start..][..balls.len()]
}

#[inline(always)]
fn bits(x: f64) -> i64 {
    x.abs().to_bits().cast_signed()
}

/// What [`compare`] gives, in less than half its time if every bound is finite.
///
/// No element is then NaN or infinite, and the last rounding of the lower bound keeps the order.
#[inline(always)]
fn measure<T: Copy + Into<f64>>(
    computed: &[T],
    exact: Planes,
    bounds: &mut [f64],
    largest: &mut [i64; 4],
) {
    let room = &mut *bounds;
    let ([upper, lower, magnitude], total) = vectorized(
        #[inline(always)]
        move || {
            let [mut upper, mut lower, mut magnitude, mut total] = [[0.0; LANES]; 4];
            let values = computed.as_chunks::<LANES>().0.iter().zip(exact.in_lanes().0);
            for (out, (&value, (&mid, &rad))) in room.as_chunks_mut().0.iter_mut().zip(values) {
                let mut bound = [0.0; LANES];
                for k in 0..LANES {
                    let distance = (value[k].into() - mid[k]).abs();
                    bound[k] = up::add(up::rounded(distance), rad[k]);
                    upper[k] = larger(upper[k], bound[k]);
                    lower[k] = larger(lower[k], down::rounded(distance) - rad[k]);
                    magnitude[k] = larger(magnitude[k], value[k].into().abs());
                    // A maximum forgets a NaN, and a sum does not.
                    total[k] += bound[k];
                }
                *out = bound;
            }
            ([upper, lower, magnitude], total)
        },
    );
    let mut done = 0;
    if total.iter().sum::<f64>() < f64::INFINITY {
        let [upper, lower, magnitude] =
            [upper, lower, magnitude].map(|lanes| lanes.into_iter().fold(0.0, larger));
        for (largest, own) in
            largest.iter_mut().zip([upper, down::rounded(lower), magnitude, upper])
        {
            *largest = bits(own).max(*largest);
        }
        done = exact.len() / LANES * LANES;
    }
    if done < exact.len() {
        let rest = exact.part(done..exact.len());
        compare::<_, false>(&computed[done..], rest, &mut bounds[done..], largest);
    }
}

/// The exact value is within rad of mid, so its distance from the computed value c lies between
/// |c − mid| − rad and |c − mid| + rad. With `OFFSETS`, c has been subtracted already.
#[inline(always)]
fn compare<T: Copy + Into<f64>, const OFFSETS: bool>(
    computed: &[T],
    exact: Planes,
    bounds: &mut [f64],
    largest: &mut [i64; 4],
) {
    let [mut upper, mut lower, mut magnitude, mut upper_of_finite] = *largest;
    *largest = vectorized(
        #[inline(always)]
        move || {
            for ((bound, &value), ball) in bounds.iter_mut().zip(computed).zip(exact.iter()) {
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
