//! The sine and the cosine at an exact point.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};
use std::sync::OnceLock;

use super::exponential::nearest_integer;
use super::magnitude::Magnitude;
use super::series::Series;
use super::{Arithmetic, LongBall, Precise};
use crate::numbers::real::Real;

/// Below 2^this, an f64 finds the nearest quarter turn to within 2^-10.
const LARGEST_REDUCED: i64 = 40;

#[derive(Default)]
pub(super) struct Tables<const N: usize> {
    /// π/2, less its nearest f64.
    rest_of_quarter: OnceLock<Precise<N>>,
    /// sin r / r and cos r, in powers of r².
    series: OnceLock<[Series; 2]>,
}

impl<const N: usize> Arithmetic<N> {
    pub(crate) fn sin(&self, x: &Precise<N>) -> Precise<N> {
        self.wave(x, 0, Real::sin, x)
    }

    pub(crate) fn cos(&self, x: &Precise<N>) -> Precise<N> {
        self.wave(x, 1, Real::cos, &Precise::ONE)
    }

    /// The sine of x plus some `quarters` of a turn. It is within x² of its `tangent` at 0.
    fn wave(
        &self,
        x: &Precise<N>,
        quarters: i64,
        in_reals: fn(&Real) -> Real,
        tangent: &Precise<N>,
    ) -> Precise<N> {
        let size = x.mid_above();
        if size < self.negligible_beside(Magnitude::ONE) {
            return tangent.widened(size * size);
        } else if x.exponent() > Real::MAX_PRECISION.into() {
            return Precise::around_zero(Magnitude::ONE);
        } else if x.exponent() > LARGEST_REDUCED {
            return self.real(&at_midpoint(in_reals, x, self.real_bits()));
        }
        let turned = nearest_integer(x.estimate() * FRAC_2_PI);
        let (rest, quadrant) = (self.less_quarters(x, turned as f64), (turned + quarters) & 3);
        let series =
            self.trigonometric.series.get_or_init(|| self.waves(self.inverse_factorials()));
        let sum = self.evaluate(&series[quadrant as usize % 2], &self.mul(&rest, &rest));
        let value = if quadrant % 2 == 0 { self.mul(&rest, &sum) } else { sum };
        if quadrant < 2 { value } else { -value }
    }

    /// x − `count` · π/2. The part that cancels is exact in two f64s.
    fn less_quarters(&self, x: &Precise<N>, count: f64) -> Precise<N> {
        let rest = self.trigonometric.rest_of_quarter.get_or_init(|| {
            let quarter = Real::pi(self.real_bits() + 64) / Real::from(2);
            self.real(&(quarter - Real::from_f64(FRAC_PI_2)))
        });
        let high = count * FRAC_PI_2;
        let low = count.mul_add(FRAC_PI_2, -high);
        let reduced = self.sub(&self.sub(x, &high.into()), &low.into());
        self.sub(&reduced, &self.mul(&count.into(), rest))
    }

    /// Both series, for r² ≤ 3/4, from 1/1!, 1/2!, …. Their terms shrink and alternate, so those
    /// left out add up to less than the first of them.
    pub(super) fn waves(&self, inverse_factorials: &[Precise<N>]) -> [Series; 2] {
        let (last, others) = inverse_factorials.split_last().expect("there are some");
        [1, 0].map(|first| {
            let sizes = [&Precise::ONE].into_iter().chain(others).skip(first).step_by(2);
            let signed = |(k, &size): (usize, &Precise<N>)| if k % 2 == 0 { size } else { -size };
            let coefficients: Vec<_> = sizes.enumerate().map(signed).collect();
            self.series(&coefficients, last.greatest_size(), Magnitude::above(3, -2))
        })
    }
}

fn at_midpoint(function: fn(&Real) -> Real, a: &LongBall, bits: u32) -> Real {
    let (mid, _) = a.to_rationals().expect("it is finite");
    function(&Real::from(mid).with_precision(bits))
}
