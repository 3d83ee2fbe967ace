//! Elementary functions of a ball: the value at the midpoint, widened by the spread that
//! `primitive/function.rs` derives.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E};

use super::magnitude::Magnitude;
use super::number::Unrounded;
use super::{Arithmetic, Known, LongBall, Precise};
use crate::numbers::ball::down;
use crate::numbers::elementary::enclose;
use crate::numbers::real::Real;

const TWO: Magnitude = Magnitude::power_of_two(1);

/// Past 2^this, erf and tanh are nearer to ±1 than the cutoff of exp can tell.
const SATURATED: i64 = 20;

impl<const N: usize> Arithmetic<N> {
    /// e^a. Where a is below about −64 times the precision, it is within 2^(that) of 0.
    pub fn exp(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        if !a.is_finite() {
            return a.limit([0.0, f64::INFINITY]);
        }
        self.with_exp_spread(a, known, self.exp_at(&a.midpoint()), &Precise::ZERO)
    }

    /// e^a − 1.
    pub fn exp_m1(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        if !a.is_finite() {
            return a.limit([-1.0, f64::INFINITY]);
        }
        self.with_exp_spread(a, known, self.exp_m1_at(&a.midpoint()), &Precise::ONE)
    }

    /// Widens `value`, which holds e^â − `offset`, by e^h min(ra, 1), where h = max(a, â).
    fn with_exp_spread(
        &self,
        a: &Precise<N>,
        known: Known,
        value: Precise<N>,
        offset: &Precise<N>,
    ) -> Precise<N> {
        let at_midpoint = self.add(&value, offset).greatest_size();
        let steepest = if a.rad < Magnitude::power_of_two(-8) {
            // e^r ≤ 1 + 2r for r ≤ 1.
            at_midpoint * (Magnitude::ONE + a.rad.scaled(1))
        } else {
            let digits = (&[a.rad.digits()][..], a.rad.unit());
            let rad = Unrounded { negative: false, digits, rad: Magnitude::ZERO }.rounded(1);
            let high = self.add(&a.midpoint(), &rad).to_ball().high(known);
            // An end that is too far down for f64 is below the cutoff.
            let is_far_down = a.negative && a.least_size() > Magnitude::power_of_two(SATURATED);
            let high = if is_far_down { f64::MIN } else { high };
            if !high.is_finite() {
                return Precise::UNBOUNDED;
            }
            at_midpoint.max(self.exp_at(&high.into()).greatest_size())
        };
        value.widened(steepest * a.rad.min(Magnitude::ONE))
    }

    /// ln a.
    pub fn ln(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        let a = &a.raised_to(known);
        if !a.is_finite() {
            return a.limit([f64::NAN, f64::INFINITY]);
        }
        let least = a.least_positive(known).min(a.mid_below());
        if least.is_zero() {
            return Precise::UNBOUNDED;
        }
        self.ln_at(&a.midpoint()).widened(ln_1p_above(a.rad / least))
    }

    /// ln(1 + a).
    pub fn ln_1p(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        let (sum, known) =
            (self.add(a, &Precise::ONE), Known::at_least(down::sub(known.low, -1.0)));
        if a.greatest_size() > Magnitude::power_of_two(-1) {
            return self.ln(&sum, known);
        }
        let spread = ln_1p_above(a.rad / sum.least_size());
        self.ln_1p_near_zero(&a.midpoint()).widened(spread)
    }

    /// tanh a. With E = e^(−2|a|) − 1, tanh |a| = −E / (E + 2).
    pub fn tanh(&self, a: &Precise<N>) -> Precise<N> {
        if !a.is_finite() {
            return a.limit([-1.0, 1.0]);
        }
        let (size, beyond) = self.unsaturated_size(a);
        let shrink = self.exp_m1_at(&-size.scaled(1));
        let value = self.div(&-shrink, &self.add(&shrink, &2.0.into()), Known::NOTHING);
        // The slope is 4e / (1 + e)², with e = e^(−2|a|). It grows with e up to e = 1.
        let e = decay_above(2.0 * least_size_f64(a)).min(Magnitude::ONE);
        let sum = Magnitude::ONE.sum_below(e);
        with_sign_of(a, value).widened(beyond + bounded_spread(e.scaled(2) / sum / sum, a))
    }

    /// erf a.
    pub fn erf(&self, a: &Precise<N>) -> Precise<N> {
        if !a.is_finite() {
            return a.limit([-1.0, 1.0]);
        }
        let (size, beyond) = self.unsaturated_size(a);
        with_sign_of(a, self.erf_and_erfc_at(&size)[0]).widened(beyond + erf_spread(a))
    }

    /// 1 − erf a.
    pub fn erfc(&self, a: &Precise<N>) -> Precise<N> {
        if !a.is_finite() {
            return a.limit([2.0, 0.0]);
        }
        let (size, beyond) = self.unsaturated_size(a);
        let [erf, erfc] = self.erf_and_erfc_at(&size);
        if a.negative { self.add(&Precise::ONE, &erf) } else { erfc }
            .widened(beyond + erf_spread(a))
    }

    /// sin a.
    pub fn sin(&self, a: &Precise<N>) -> Precise<N> {
        self.wave(a, Real::sin, a.midpoint())
    }

    /// cos a.
    pub fn cos(&self, a: &Precise<N>) -> Precise<N> {
        self.wave(a, Real::cos, Precise::ONE)
    }

    /// These are rare, so `Real` computes them. Both are within â² of their `tangent` at 0.
    fn wave(&self, a: &Precise<N>, function: fn(&Real) -> Real, tangent: Precise<N>) -> Precise<N> {
        let size = a.mid_above();
        let value = if !a.is_finite() {
            Precise::UNBOUNDED
        } else if size < self.negligible_beside(Magnitude::ONE) {
            tangent.widened(size * size)
        } else if a.exponent() > Real::MAX_PRECISION.into() {
            Precise::around_zero(Magnitude::ONE)
        } else {
            self.real(&at_midpoint(function, a, self.real_bits()))
        };
        value.widened(bounded_spread(Magnitude::ONE, a))
    }

    /// The precision at which a `Real`'s own width adds next to nothing.
    pub(crate) fn real_bits(&self) -> u32 {
        self.bits() + 32
    }

    /// min(|â|, L) for L = 2^`SATURATED`, and how far that can move erf or tanh: from L on, both
    /// are within 2^−L below 1.
    fn unsaturated_size(&self, a: &Precise<N>) -> (Precise<N>, Magnitude) {
        if a.exponent() <= SATURATED {
            return (a.midpoint().abs(), Magnitude::ZERO);
        }
        (Precise::ONE.scaled(SATURATED), Magnitude::power_of_two(-(1 << SATURATED)))
    }
}

impl<const N: usize> Precise<N> {
    /// A function of a ball that is not finite, given its limits at −∞ and +∞.
    fn limit(&self, limits: [f64; 2]) -> Self {
        if self.is_bounded() { limits[usize::from(!self.negative)].into() } else { *self }
    }
}

fn at_midpoint(function: fn(&Real) -> Real, a: &LongBall, bits: u32) -> Real {
    let (mid, _) = a.to_rationals().expect("it is finite");
    function(&Real::from(mid).with_precision(bits))
}

fn with_sign_of<const N: usize>(a: &Precise<N>, size: Precise<N>) -> Precise<N> {
    if a.negative { -size } else { size }
}

/// The steepest `slope` times the radius, or the width of the range.
fn bounded_spread(slope: Magnitude, a: &LongBall) -> Magnitude {
    (slope * a.rad).min(TWO)
}

fn erf_spread(a: &LongBall) -> Magnitude {
    let least = least_size_f64(a);
    // `down::sub` takes off more than the product's rounding added.
    let bell = decay_above(down::sub(least * least, 0.0));
    bounded_spread(Magnitude::above_f64(FRAC_2_SQRT_PI.next_up()) * bell, a)
}

/// A lower bound on |x| over the ball, whose square neither underflows nor overflows.
fn least_size_f64(a: &LongBall) -> f64 {
    let least = a.least_size().min(Magnitude::power_of_two(SATURATED));
    if least.exponent() < -100 { 0.0 } else { least.to_f64() }
}

/// At least e^−t, for t ≥ 0.
fn decay_above(t: f64) -> Magnitude {
    if t > 700.0 {
        // Rounding the constant and the product adds less than 1 to t / ln 2.
        return Magnitude::power_of_two(1 - (t * LOG2_E) as i64);
    }
    let (value, error) = enclose::exp(-t);
    Magnitude::above_f64(value) + Magnitude::above_f64(error)
}

/// At least ln(1 + x). That is at most x, and for x < 2^e with e ≥ 1, less than e + 1.
fn ln_1p_above(x: Magnitude) -> Magnitude {
    if x < Magnitude::ONE || x.is_infinite() {
        return x;
    }
    x.min(Magnitude::above(x.exponent() as u64 + 1, 0))
}
