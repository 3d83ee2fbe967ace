//! The exponential and the logarithm at an exact point.
//!
//! Every step is ball arithmetic or a [`Series`], so only the tails of the series need an analysis.

use std::f64::consts::LOG2_E;
use std::sync::OnceLock;

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::series::Series;
use super::{Arithmetic, Precise};
use crate::numbers::ball::power_of_two;
use crate::numbers::elementary::enclose;
use crate::numbers::real::Real;

/// The tables take this many bytes off an argument.
const LEVELS: usize = 3;
/// Twice the most that they leave of it.
const LEFT_OVER: Magnitude = Magnitude::power_of_two(-8 * LEVELS as i64);
/// Down to minus this, e^x is within the range of exponents.
const CUTOFF: i64 = EXPONENT_LIMIT / 2;

pub(super) struct Tables<const N: usize> {
    ln_2: OnceLock<Precise<N>>,
    /// 1/1!, 1/2!, …, until they are negligible.
    inverse_factorials: OnceLock<Vec<Precise<N>>>,
    /// (e^x − 1) / x, for |x| up to 1/2, up to 1/4, and so on down to what the levels leave.
    series: [OnceLock<Series>; 8 * LEVELS],
    /// e^r, for what the levels leave.
    of_rest: OnceLock<Series>,
    /// For each level l and each signed byte b, e^(b / 256^(l + 1)).
    powers: Vec<OnceLock<Box<Precise<N>>>>,
}

impl<const N: usize> Default for Tables<N> {
    fn default() -> Self {
        let powers = vec![OnceLock::new(); 256 * LEVELS];
        let (ln_2, inverse_factorials, series, of_rest) = Default::default();
        Self { ln_2, inverse_factorials, series, of_rest, powers }
    }
}

impl<const N: usize> Arithmetic<N> {
    /// e^x = 2^k · e^(b₀/256) · e^(b₁/256²) · e^(b₂/256³) · e^r, which holds however k and the
    /// bytes b are chosen. Estimates choose them so that |r| is about 2^-25. Where x is below about
    /// −[`CUTOFF`], the result is only said to be within 2^(that) of 0.
    pub(crate) fn exp(&self, x: &Precise<N>) -> Precise<N> {
        let estimate = x.estimate();
        if estimate <= -CUTOFF as f64 {
            // Here x < −CUTOFF · ln 2, by a wide margin.
            return Precise::around_zero(Magnitude::power_of_two(-CUTOFF));
        }
        if estimate >= EXPONENT_LIMIT as f64 {
            return Precise::UNBOUNDED;
        }
        let doublings = nearest_integer(estimate * LOG2_E);
        let reduced = self.sub(x, &self.times_ln_2(doublings));
        let step = power_of_two(-8 * LEVELS as i32);
        let mut steps = nearest_integer(reduced.estimate() / step);
        let rest = self.sub(&reduced, &(steps as f64 * step).into());
        let series = self.exponential.of_rest.get_or_init(|| {
            let (coefficients, tail) =
                self.growth(LEFT_OVER, self.negligible_beside(Magnitude::ONE));
            self.series(&[&[Precise::ONE], coefficients].concat(), tail, LEFT_OVER)
        });
        let mut power = if rest.is_zero() { Precise::ONE } else { self.evaluate(series, &rest) };
        for level in (0..LEVELS).rev() {
            let byte = steps as i8;
            steps = (steps - i64::from(byte)) >> 8;
            power = self.mul(&power, self.tabled_power(level, byte));
        }
        assert_eq!(steps, 0, "half of ln 2 is less than 127/256");
        if power.is_finite() { power.scaled(doublings) } else { power }
    }

    pub(crate) fn exp_m1(&self, x: &Precise<N>) -> Precise<N> {
        // From 1/8 on, subtracting 1 cancels about 3 bits at most.
        if x.mid_above() < Magnitude::power_of_two(-3) {
            return self.exp_m1_series(x);
        }
        self.sub(&self.exp(x), &Precise::ONE)
    }

    /// ln x = k ln 2 + ln(x / 2^k), for x > 0, with k such that the quotient is in [3/4, 3/2).
    pub(crate) fn ln(&self, x: &Precise<N>) -> Precise<N> {
        let doublings = x.exponent() - i64::from(x.mid_below().leading() < 1.5);
        let excess = self.sub(&x.scaled(-doublings), &Precise::ONE);
        self.add(&self.times_ln_2(doublings), &self.ln_1p_near_zero(&excess))
    }

    /// ln(1 + x) = y + ln(1 + z) for any y, where 1 + z = (1 + x) e^−y. For |x| ≤ 1/2, an f64
    /// estimate y leaves a tiny z.
    pub(super) fn ln_1p_near_zero(&self, x: &Precise<N>) -> Precise<N> {
        let y = Precise::from(enclose::ln_1p(x.estimate()).0);
        let shrink = self.exp_m1(&-y);
        let z = self.add(&self.add(x, &shrink), &self.mul(x, &shrink));
        self.add(&y, &self.ln_1p_series(z, self.negligible_beside(x.greatest_size())))
    }

    /// ln(1 + z) = z − z²/2 + …, up to a power that is `negligible`. For |z| ≤ 1/2 the terms halve
    /// at least, so those left out add up to less than twice the first of them.
    pub(super) fn ln_1p_series(&self, z: Precise<N>, negligible: Magnitude) -> Precise<N> {
        assert!(z.greatest_size() <= Magnitude::power_of_two(-1), "the estimate is close");
        let (mut sum, mut power, mut index) = (Precise::ZERO, z, 1);
        // Near the end of the exponent range, the powers stop shrinking.
        while power.greatest_size() > negligible && index < self.bits() as usize {
            sum = self.add(&sum, &self.div_integer(&power, index));
            (power, index) = (self.mul(&power, &-z), index + 1);
        }
        sum.widened(power.greatest_size().scaled(1))
    }

    /// For |x| ≤ 1/2.
    fn exp_m1_series(&self, x: &Precise<N>) -> Precise<N> {
        let halvings = (-x.greatest_size().exponent()).clamp(1, 8 * LEVELS as i64);
        let series = self.exponential.series[halvings as usize - 1].get_or_init(|| {
            let reach = Magnitude::power_of_two(-halvings);
            let (coefficients, tail) = self.growth(reach, self.negligible_beside(Magnitude::ONE));
            self.series(coefficients, tail, reach)
        });
        self.mul(x, &self.evaluate(series, x))
    }

    /// The coefficients of (e^x − 1) / x = 1/1! + x/2! + …, up to a term that is `negligible`, and
    /// a bound on its tail. For |x| ≤ `reach` < 1 the terms halve at least, so those left out add up
    /// to no more than twice the first of them.
    pub(super) fn growth(
        &self,
        reach: Magnitude,
        negligible: Magnitude,
    ) -> (&[Precise<N>], Magnitude) {
        let (coefficients, mut count, mut power) = (self.inverse_factorials(), 1, reach);
        while power * coefficients[count].mid_below() > negligible {
            (count, power) = (count + 1, power * reach);
        }
        (&coefficients[..count], coefficients[count].greatest_size().scaled(1))
    }

    pub(super) fn inverse_factorials(&self) -> &[Precise<N>] {
        self.exponential.inverse_factorials.get_or_init(|| {
            let mut all = vec![Precise::ONE];
            while all[all.len() - 1].mid_below() > self.negligible_beside(Magnitude::ONE) {
                all.push(self.div_integer(&all[all.len() - 1], all.len() + 1));
            }
            all
        })
    }

    fn tabled_power(&self, level: usize, byte: i8) -> &Precise<N> {
        self.exponential.powers[256 * level + usize::from(byte as u8)].get_or_init(|| {
            let x = f64::from(byte) * power_of_two(-8 * (level as i32 + 1));
            Box::new(self.add(&Precise::ONE, &self.exp_m1_series(&x.into())))
        })
    }

    fn times_ln_2(&self, count: i64) -> Precise<N> {
        let ln_2 = || self.real(&Real::from(2).with_precision(self.real_bits()).ln());
        self.mul(&(count as f64).into(), self.exponential.ln_2.get_or_init(ln_2))
    }
}

/// Rounds halves away from 0.
pub(super) fn nearest_integer(x: f64) -> i64 {
    (x + 0.5_f64.copysign(x)) as i64
}
