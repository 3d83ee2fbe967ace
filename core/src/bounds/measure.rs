//! The loops that turn balls and computed values into bounds.

use crate::kernel::vectorized;
use crate::numbers::ball::{LANES, Planes, down, larger, smaller, taint, up};
use crate::numbers::data::{Signs, map_into};
use crate::numbers::scalar::Scalar;

/// The bits of the first four [`Extremes`](super::meter::Extremes). Numbers that are not negative
/// are ordered as their bits are, and integer maxima vectorise.
pub(super) type Largest = [i64; 4];

#[inline(always)]
fn bits(x: f64) -> i64 {
    x.abs().to_bits().cast_signed()
}

fn raise(largest: &mut Largest, found: [f64; 4]) {
    largest.iter_mut().zip(found).for_each(|(largest, own)| *largest = bits(own).max(*largest));
}

/// What [`compare`] gives, in less than half its time if every bound is finite.
///
/// No element is then NaN or infinite, and the last rounding of the lower bound keeps the order.
#[inline(always)]
pub(super) fn measure<T: Copy + Into<f64>>(
    computed: &[T],
    exact: Planes,
    bounds: &mut [f64],
    largest: &mut Largest,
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
        raise(largest, [upper, down::rounded(lower), magnitude, upper]);
        done = exact.len() / LANES * LANES;
    }
    if done < exact.len() {
        let rest = exact.part(done..exact.len());
        compare::<_, false>(&computed[done..], rest, &mut bounds[done..], largest);
    }
}

/// Fills `centres` with those of `balls`, measures them, and gives their signs. A `T` must hold
/// each exactly. If all are finite, that takes one pass and no distances.
pub(super) fn record<T: Scalar + Copy + Into<f64>>(
    centres: &mut [T],
    balls: Planes,
    bounds: &mut [f64],
    largest: &mut Largest,
) -> Signs {
    debug_assert!(balls.mid.iter().all(|&mid| T::from_f64(mid).into() == mid || mid.is_nan()));
    let outputs = centres.as_chunks_mut::<LANES>().0.iter_mut().zip(bounds.as_chunks_mut().0);
    let [upper, above, below, total] = vectorized(
        #[inline(always)]
        move || {
            let [mut upper, mut above, mut below, mut total] = [[0.0; LANES]; 4];
            for ((centres, bounds), (&mid, &rad)) in outputs.zip(balls.in_lanes().0) {
                let (mut centre, mut bound) = ([T::default(); LANES], [0.0; LANES]);
                for k in 0..LANES {
                    (centre[k], bound[k]) = (T::from_f64(mid[k]), up::add(0.0, rad[k]));
                    upper[k] = larger(upper[k], bound[k]);
                    above[k] = larger(above[k], mid[k]);
                    below[k] = smaller(below[k], mid[k]);
                    total[k] += bound[k] + mid[k];
                }
                (*centres, *bounds) = (centre, bound);
            }
            [upper, above, below, total]
        },
    );
    if total.iter().sum::<f64>().is_finite() && balls.len().is_multiple_of(LANES) {
        let [upper, above] = [upper, above].map(|lanes| lanes.into_iter().fold(0.0, larger));
        let below = below.into_iter().fold(0.0, smaller);
        raise(largest, [upper, 0.0, larger(above, -below), upper]);
        return Signs { not_finite: false, negative: below < 0.0 };
    }
    map_into(balls.mid, centres, |&mid| T::from_f64(mid));
    compare::<_, false>(centres, balls, bounds, largest);
    Signs::of_f64(balls.mid)
}

/// The exact value is within rad of mid, so its distance from the computed value c lies between
/// |c − mid| − rad and |c − mid| + rad. With `OFFSETS`, c has been subtracted already.
#[inline(always)]
pub(super) fn compare<T: Copy + Into<f64>, const OFFSETS: bool>(
    computed: &[T],
    exact: Planes,
    bounds: &mut [f64],
    largest: &mut Largest,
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
