//! Elementary functions at a finite, exact point, and what their inequalities read of a ball.

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::number::meaningful_limbs;
use super::{Arithmetic, Known, LongBall, Precise};
use crate::numbers::ball::down;

/// Past 2^this, erf and tanh are nearer to ±1 than any precision can tell.
const SATURATED: i64 = 20;
/// A value whose own radius is this many bits below the spread gains nothing from more limbs.
const BELOW_SPREAD: i64 = 10;

impl<const N: usize> Arithmetic<N> {
    /// `function` at the midpoint of `a`, widened by `spread`. It is tried first with only as many
    /// limbs as mean something in `a`, which is enough unless the function is nearly flat there.
    pub(crate) fn around(
        &self,
        function: fn(&Self, &Precise<N>) -> Precise<N>,
        a: &Precise<N>,
        spread: Magnitude,
    ) -> Precise<N> {
        let limbs = meaningful_limbs(a.exponent().max(0), a.rad, self.limbs);
        let coarser = self.coarser.get(limbs - 1);
        let coarser = coarser.map(|own| own.get_or_init(|| Self::new(64 * limbs as u32).into()));
        let rough = coarser.map(|coarser| function(coarser, &a.midpoint()));
        let enough = rough.filter(|rough| rough.rad <= spread.scaled(-BELOW_SPREAD));
        enough.unwrap_or_else(|| function(self, &a.midpoint())).widened(spread)
    }

    /// For x > −1.
    pub(crate) fn ln_1p(&self, x: &Precise<N>) -> Precise<N> {
        if x.greatest_size() > Magnitude::power_of_two(-1) {
            return self.ln(&self.add(x, &Precise::ONE));
        }
        self.ln_1p_near_zero(x)
    }

    /// With E = e^(−2|x|) − 1, tanh |x| = −E / (E + 2).
    pub(crate) fn tanh(&self, x: &Precise<N>) -> Precise<N> {
        let (size, beyond) = unsaturated_size(x);
        let shrink = self.exp_m1(&-size.scaled(1));
        let value = self.div(&-shrink, &self.add(&shrink, &2.0.into()), Known::NOTHING);
        if x.negative { -value } else { value }.widened(beyond)
    }

    pub(crate) fn erf(&self, x: &Precise<N>) -> Precise<N> {
        let (size, beyond) = unsaturated_size(x);
        let [erf, _] = self.erf_and_erfc_at(&size);
        if x.negative { -erf } else { erf }.widened(beyond)
    }

    pub(crate) fn erfc(&self, x: &Precise<N>) -> Precise<N> {
        let (size, beyond) = unsaturated_size(x);
        let [erf, erfc] = self.erf_and_erfc_at(&size);
        if x.negative { self.add(&Precise::ONE, &erf) } else { erfc }.widened(beyond)
    }

    /// atan x = 2 atan(x / (1 + √(1 + x²))), until x − x³/3 + x⁵/5 − … is short. Its terms shrink
    /// and alternate, so those left out add up to less than the first of them.
    pub(crate) fn atan(&self, x: &Precise<N>) -> Precise<N> {
        // atan x is within 2^−L of its limit from 2^L on, where x² might be out of range.
        if x.exponent() > EXPONENT_LIMIT / 4 {
            let far = Precise::ONE.scaled(EXPONENT_LIMIT / 4 - 1);
            let beyond = Magnitude::power_of_two(1 - EXPONENT_LIMIT / 4);
            return self.atan(&if x.negative { -far } else { far }).widened(beyond);
        }
        let short = Magnitude::power_of_two(-2 - i64::from(self.bits().isqrt() / 4));
        let (mut x, mut halvings) = (*x, 0);
        while x.mid_above() > short {
            let root = self.sqrt(&self.add(&self.mul(&x, &x), &Precise::ONE), Known::NOTHING);
            x = self.div(&x, &self.add(&root, &Precise::ONE), Known::NOTHING);
            halvings += 1;
        }
        let (ratio, negligible) = (-self.mul(&x, &x), self.negligible_beside(x.greatest_size()));
        let (mut sum, mut power, mut index) = (Precise::ZERO, x, 1);
        // Near the end of the exponent range, the powers stop shrinking.
        while power.greatest_size() > negligible && index < self.bits() as usize {
            sum = self.add(&sum, &self.div_integer(&power, index));
            (power, index) = (self.mul(&power, &ratio), index + 2);
        }
        sum.widened(power.greatest_size()).scaled(halvings)
    }

    /// The precision at which a `Real`'s own width adds next to nothing.
    pub(crate) fn real_bits(&self) -> u32 {
        self.bits() + 32
    }
}

/// min(|x|, L) for L = 2^`SATURATED`, and how far that can move erf or tanh: from L on, both are
/// within 2^−L below 1.
fn unsaturated_size<const N: usize>(x: &Precise<N>) -> (Precise<N>, Magnitude) {
    if x.exponent() <= SATURATED {
        return (x.abs(), Magnitude::ZERO);
    }
    (Precise::ONE.scaled(SATURATED), Magnitude::power_of_two(-(1 << SATURATED)))
}

impl<const N: usize> Precise<N> {
    /// At most min(a, â) − `pole`, or 0.
    pub(crate) fn clearance(&self, pole: f64, known: Known) -> Magnitude {
        let less_pole = |x: &Self| x.sum(&pole.into(), true, N);
        let low = if pole == 0.0 { known.low } else { down::sub(known.low, pole) };
        let of_midpoint = less_pole(&self.midpoint()).least_positive(Known::NOTHING);
        of_midpoint.min(less_pole(self).least_positive(Known::at_least(low)))
    }
}

impl LongBall {
    /// At least e^max(a, â).
    pub(crate) fn greatest_exp(&self, known: Known) -> Magnitude {
        // Such a ball may lie beyond the range of f64.
        if self.negative && self.least_size() > Magnitude::above(EXPONENT_LIMIT as u64, 0) {
            return Magnitude::exp(-EXPONENT_LIMIT as f64);
        }
        // `min` drops the NaN of any other such ball. â is within an ulp of the f64 midpoint.
        let ball = self.to_ball();
        Magnitude::exp(ball.high(Known::NOTHING).min(known.high).max(ball.mid.next_up()))
    }
}
