//! A sum whose terms may be added in any order and any tree.

use std::ops::{Add, Neg};

use super::rounder::Rounder;
use super::{Span, outward};
use crate::ball::{down, up};
use crate::profile::Direction;

/// What the rounding of one sum depends on. Terms that are exactly 0 are not counted.
#[derive(Clone, Copy, Default, Debug)]
pub(super) struct Terms {
    /// The sum with no rounding of its own.
    pub sum: Span,
    /// P: the positive terms add up to no more than this.
    pub above: f64,
    /// N: nor the sizes of the negative ones to more than this.
    pub below: f64,
    pub count: f64,
    /// The sum over the terms of the product of their factors' sizes, each raised to at least 1. No
    /// intermediate of any arrangement is larger, and no underflow grows by more.
    pub exposure: f64,
}

/// How the terms of all elements of a tensor are rounded.
#[derive(Clone, Copy)]
pub(super) struct Summing {
    /// For the additions.
    pub rounder: Rounder,
    /// g: the relative error that each term has from multiplications.
    pub relative: f64,
    /// What those can lose to underflow, for each unit of exposure, if scales are folded in.
    pub folded_underflow: Option<f64>,
}

impl Terms {
    pub fn single(x: Span) -> Self {
        let count = if x.is_zero() { 0.0 } else { 1.0 };
        let (above, below) = (x.high.max(0.0), (-x.low).max(0.0));
        Self { sum: x, above, below, count, exposure: count * x.size().max(1.0) }
    }

    /// Each term times `scale`.
    pub fn scaled(self, scale: Span) -> Self {
        let (rises, falls) = (scale.high.max(0.0), (-scale.low).max(0.0));
        Self {
            sum: self.sum * scale,
            above: up::mul(self.above, rises).max(up::mul(self.below, falls)),
            below: up::mul(self.below, rises).max(up::mul(self.above, falls)),
            exposure: up::mul(self.exposure, scale.size().max(1.0)),
            ..self
        }
    }

    /// After the finished sum may have been rounded to a narrower format. That multiplies it, and so
    /// each term, by some 1 + δ, and adds an underflow that does not cross 0.
    pub fn narrowed(self, rounder: Rounder) -> Self {
        let (unit, underflow) = (rounder.unit(), rounder.underflow());
        let grow = |mass: f64| match mass {
            0.0 => 0.0,
            _ => up::add(up::mul(mass, 1.0 + unit), underflow),
        };
        let (above, below) = (grow(self.above), grow(self.below));
        let sum = self.sum.perturbed(unit, underflow).clamped(-below, above);
        Self { sum, above, below, exposure: grow(self.exposure), ..self }
    }

    /// The computed sum. `known` is another bound on its rounding error, if the order gives one.
    ///
    /// A term meets at most n − 1 additions, so with γ = (1 + g)(1 + u)ⁿ⁻¹ − 1 and S = P + N, every
    /// partial sum is within D = γS + U of an exact one, where U covers all underflows. An exact
    /// partial sum lies between −N and P, and the last one is the total. So n − 2 additions round a
    /// number of size max(P, N) + D, and one the total's size + D. Multiplications round disjoint
    /// groups of terms, and add g(1 + γ)S. A truncating addition cuts an operand short at the other's
    /// last place, and its result at its own. Together that is under an ulp of the larger of them.
    pub fn finish(self, summing: Summing, known: f64) -> Span {
        let Summing { rounder, relative, folded_underflow } = summing;
        let additions = (self.count - 1.0).max(0.0);
        let gamma = up::both(relative, up::compounded(rounder.unit(), additions as usize));
        // A product that is flushed leaves its addition nothing to lose. Any other loses 2uη at most.
        let per_term = up::mul(rounder.underflow(), 1.0 + 2.0 * rounder.unit());
        let underflows = match folded_underflow {
            Some(folding) => up::mul(up::add(per_term, folding), self.exposure),
            None => up::mul(per_term, self.count),
        };
        let underflows = up::mul(underflows, up::add(1.0, gamma));
        let mass = up::add(self.above, self.below);
        let drift = up::add(up::mul(gamma, mass), underflows);
        let partial = up::add(self.above.max(self.below), drift);
        let reach = folded_underflow.map_or(0.0, |_| up::mul(self.exposure, up::add(1.0, gamma)));
        if !self.sum.is_finite() || rounder.overflows(partial) || rounder.overflows(reach) {
            return Span::UNBOUNDED;
        }

        // Half an ulp is less than u times the size, but does not survive a change of scale.
        let loss = |size: f64| match folded_underflow {
            Some(_) => up::mul(rounder.unit(), size),
            None => rounder.loss(size),
        };
        let total = if rounder.direction == Direction::Nearest {
            up::add(self.sum.size(), drift).min(partial)
        } else {
            partial
        };
        let of_additions = up::add(
            up::mul((additions - 1.0).max(0.0), loss(partial)),
            up::mul(additions.min(1.0), loss(total)),
        );
        let of_products = up::mul(up::mul(relative, up::add(1.0, gamma)), mass);
        let rounding = up::add(up::add(of_additions, of_products), underflows).min(known);
        let lowest = |low: f64, below: f64| {
            outward::sum(low, -rounding)[0].max(lowered(low, below, gamma, underflows))
        };
        let (low, high) = (lowest(self.sum.low, self.below), -lowest(-self.sum.high, self.above));
        Span::finite(low, high, up::add(self.sum.error, rounding))
    }
}

/// A lower bound on a sum T ≥ `low`, after each term has moved by γ times its size and the sum by
/// `underflows` more. Unlike a bound on the error, it does not depend on how large T can be.
///
/// The terms' sizes add up to T + 2N at most, which leaves (1 − γ)T − 2γN. Terms that are not
/// negative never round to a negative sum.
pub(super) fn lowered(low: f64, below: f64, gamma: f64, underflows: f64) -> f64 {
    let floor = if below == 0.0 { 0.0 } else { f64::NEG_INFINITY };
    let lost = up::add(up::mul(gamma, up::add(low.abs(), 2.0 * below)), underflows);
    if gamma < 1.0 { down::sub(low, lost).max(floor) } else { floor }
}

impl Add for Terms {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            above: outward::sum(self.above, other.above)[1],
            below: outward::sum(self.below, other.below)[1],
            count: self.count + other.count,
            exposure: up::add(self.exposure, other.exposure),
        }
    }
}

impl Neg for Terms {
    type Output = Self;

    fn neg(self) -> Self {
        Self { sum: -self.sum, above: self.below, below: self.above, ..self }
    }
}

impl Summing {
    /// Additions alone.
    pub fn plain(rounder: Rounder) -> Self {
        Self { rounder, relative: 0.0, folded_underflow: None }
    }

    /// Covers the terms of both.
    pub fn merge(self, other: Self) -> Self {
        let truncates = other.rounder.direction == Direction::TowardZero;
        Self {
            rounder: if truncates { other.rounder } else { self.rounder },
            relative: self.relative.max(other.relative),
            folded_underflow: [self, other]
                .iter()
                .filter_map(|x| x.folded_underflow)
                .reduce(f64::max),
        }
    }

    /// With a scale folded in. It may be inverted, split into two roots, and multiplied into both
    /// factors of a term, which are then rounded to `factors` again: four roundings to that format
    /// cover the roots and the products, and one of `relative_scale` the inversion.
    pub fn scaled(self, factors: Rounder, relative_scale: f64) -> Self {
        let relative =
            up::both(up::both(self.relative, relative_scale), up::compounded(factors.unit(), 4));
        let underflow = up::add(self.folded_underflow.unwrap_or(0.0), 5.0 * factors.underflow());
        Self { relative, folded_underflow: Some(underflow), ..self }
    }
}
