//! Operations that choose, and never round. `graph/primitive/branch.rs` derives their spreads.

use std::cmp::Ordering;

use super::magnitude::Magnitude;
use super::number::Unrounded;
use super::{Known, LongBall, Precise, natural};

impl<const N: usize> Precise<N> {
    /// |`self`|.
    pub fn abs(&self) -> Self {
        if self.negative { -*self } else { *self }
    }

    /// The larger of the two. If â ≥ b̂, the radius is max(ra, rb − (â − b̂)).
    pub fn maximum(&self, other: &Self) -> Self {
        if !(self.is_bounded() && other.is_bounded()) {
            return Self::UNBOUNDED;
        }
        let (winner, loser) =
            if self.compare_midpoints(other).is_ge() { (self, other) } else { (other, self) };
        if loser.rad <= winner.rad || !winner.is_finite() {
            return *winner;
        }
        let overtaking = loser.rad.excess_above(winner.least_gap(loser, loser.rad));
        winner.midpoint().widened(overtaking.max(winner.rad))
    }

    /// The nearest integer, and at a tie the even one. If the ball leaves that open, then for any
    /// number n the answer is within |a − n| + 1/2 of n.
    pub fn round_even(&self) -> Self {
        let (estimate, half) = (self.estimate(), Magnitude::power_of_two(-1));
        if !self.is_finite() || *self == Self::from(estimate.round_ties_even()) {
            return *self;
        }
        if estimate.abs() >= 1.0 / f64::EPSILON {
            return self.widened(half);
        }
        // A tie is an f64 here, so the first try settles it. The estimate of any other number may
        // have been rounded onto a tie, from either side.
        for near in [estimate, estimate.next_up(), estimate.next_down()] {
            let n = Self::from(near.round_ties_even());
            if self.sum(&n, true, N).abs().greater(&0.5.into()).is_zero() {
                return n;
            }
        }
        Self::from(estimate.round_ties_even()).hull(self).widened(half)
    }

    /// The greatest integer that is not above this. If the ball leaves that open, the answer and
    /// the midpoint's are integers less than ra + 1 apart.
    pub fn floor(&self, known: Known) -> Self {
        let (digits, unit) = self.digits();
        if !self.is_finite() {
            return *self;
        }
        let mut floor = self.midpoint();
        if natural::has_bits_below(digits, -unit) {
            let mut whole = [0; N];
            natural::shift_down(digits, -unit, &mut whole);
            let (negative, rad) = (self.negative, Magnitude::ZERO);
            let cut = Unrounded { negative, digits: (&whole, 0), rad }.rounded(N);
            floor = if self.negative { cut.sum(&Self::ONE, true, N) } else { cut };
        }
        let reaches_floor =
            floor.greater(self).is_zero() || floor.greater(&known.low.into()).is_zero();
        let is_below_next = floor.sum(&Self::ONE, false, N).greater(self) == Self::ONE;
        match self.rad {
            Magnitude::ZERO => floor,
            _ if reaches_floor && is_below_next => floor,
            rad if rad <= Magnitude::ONE => floor.widened(Magnitude::ONE),
            rad => floor.widened(rad + Magnitude::ONE),
        }
    }

    /// 1 if `self` > `other`, and 0 if not. If the balls meet, it may be the other answer.
    pub fn greater(&self, other: &Self) -> Self {
        if !(self.is_bounded() && other.is_bounded()) {
            return Self::UNBOUNDED;
        }
        let answer = if self.compare_midpoints(other).is_gt() { Self::ONE } else { Self::ZERO };
        let reach = self.rad + other.rad;
        let decided = reach.is_zero()
            || !(self.is_finite() && other.is_finite())
            || self.least_gap(other, reach) > reach;
        if decided { answer } else { answer.widened(Magnitude::ONE) }
    }

    /// `yes` if this is 1 and `no` if it is 0, even if the other is undefined. If this is undecided,
    /// the hull of both.
    pub fn select(&self, yes: &Self, no: &Self) -> Self {
        let (chosen, other) = if self.is_centred() { (no, yes) } else { (yes, no) };
        if !self.is_bounded() {
            return Self::UNBOUNDED;
        }
        if self.is_exact() { *chosen } else { chosen.hull(other) }
    }

    /// A ball about the same midpoint that holds `other` too.
    pub(super) fn hull(&self, other: &Self) -> Self {
        if self == other {
            return *self;
        }
        let centre = self.midpoint();
        centre.widened(other.sum(&centre, true, N).greatest_size().max(self.rad))
    }

    /// A lower bound on the distance between two finite midpoints. It is sharp, or above `enough`.
    fn least_gap(&self, other: &Self, enough: Magnitude) -> Magnitude {
        // The distance is at least the difference of the sizes.
        let beyond = |a: &Self, b: &Self| a.mid_below().excess_below(b.mid_above());
        let rough = beyond(self, other).max(beyond(other, self));
        if rough > enough || self.is_centred() || other.is_centred() {
            return rough;
        }
        self.midpoint().sum(&other.midpoint(), true, N).least_size()
    }
}

impl LongBall {
    fn compare_midpoints(&self, other: &Self) -> Ordering {
        let sign = |x: &Self| if x.negative { -1 } else { i8::from(!x.is_centred()) };
        sign(self).cmp(&sign(other)).then_with(|| {
            let limbs = || self.digits().0.iter().rev().cmp(other.digits().0.iter().rev());
            let by_size = self.exponent().cmp(&other.exponent()).then_with(limbs);
            if self.negative { by_size.reverse() } else { by_size }
        })
    }
}
