//! Numbers beyond the range of exponents, such as exp(10^9), as far as is needed to divide by them.
//!
//! A *vast* ball has an infinite radius, so every other rule takes it as unbounded. But it has a
//! midpoint too, a power of two: its value is finite, has that sign, and is at least that large.

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::{Known, Precise};

/// No vast midpoint is below 2^this, so no short path takes it for an ordinary one.
const LEAST_POWER: i64 = EXPONENT_LIMIT / 4;

impl<const N: usize> Precise<N> {
    fn vast(negative: bool, power: i64) -> Self {
        let mut ball = Self::ONE.scaled(power);
        (ball.negative, ball.rad) = (negative, Magnitude::INFINITY);
        if power < LEAST_POWER { Self::UNBOUNDED } else { ball }
    }

    /// If this is vast, the p for which its size is at least 2^p.
    fn vast_power(&self) -> Option<i64> {
        (!self.is_bounded() && !self.is_centred()).then(|| self.exponent() - 1)
    }

    /// A ball for any finite number that is at least 2^`self`. It is vast or unbounded.
    pub(crate) fn above_power_of_two(&self) -> Self {
        let power = EXPONENT_LIMIT / 2;
        let is_large = self.least_positive(Known::NOTHING) >= Magnitude::above(power as u64, 0);
        if is_large { Self::vast(false, power) } else { Self::UNBOUNDED }
    }

    /// a + b, if one is vast and the other is far smaller: |a + b| ≥ 2^p − 2^(p − 1) = 2^(p − 1).
    pub(super) fn vast_sum(a: &Self, b: &Self) -> Option<Self> {
        let (vast, other) = if a.is_bounded() { (b, a) } else { (a, b) };
        let half = vast.vast_power()? - 1;
        let is_far_smaller = other.is_finite() && other.greatest_size().exponent() <= half;
        is_far_smaller.then(|| Self::vast(vast.negative, half))
    }

    /// a / b, if a is finite and b is vast: |a / b| ≤ |a| · 2^−p.
    pub(super) fn vast_quotient(a: &Self, b: &Self) -> Option<Self> {
        let power = b.vast_power().filter(|_| a.is_finite())?;
        Some(Self::around_zero(a.greatest_size().scaled(-power)))
    }
}
