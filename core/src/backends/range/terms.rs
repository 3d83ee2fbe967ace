//! A sum whose terms may be added in any order and any tree.

use std::ops::{Add, Neg};

use super::rounder::Rounder;
use super::{Span, outward};
use crate::backends::profile::Direction;
use crate::numbers::ball::{down, up};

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
    /// The terms' sizes add up to no more than this, whichever of their scales are applied yet.
    pub peak: f64,
    /// The sizes of all terms but one add up to no more than this.
    pub others: f64,
    /// No factor that meets a subnormal one is larger. It is 0 if there is none.
    pub partner: f64,
    /// m: so many sums of parts may be rounded to the storage format. If that is not 0, the parts
    /// may be too, and no term is in two of those.
    pub splits: f64,
    /// The share of their last part that the terms of matrix products fill, zeros included. It is 0
    /// if no product may be split.
    pub filled: f64,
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
    /// What a truncating accumulator takes a subnormal factor for, or else 0.
    pub least_normal: f64,
    /// What parts of the sums may be rounded to.
    pub storage: Option<Rounder>,
    /// Whether the terms may be added at another scale than their own.
    pub is_rescaled: bool,
}

impl Terms {
    pub fn single(x: Span) -> Self {
        let count = if x.is_zero() { 0.0 } else { 1.0 };
        let (above, below) = (x.high.max(0.0), (-x.low).max(0.0));
        let exposure = count * x.size().max(1.0);
        Self { sum: x, above, below, count, exposure, peak: x.size(), ..Self::default() }
    }

    /// As a matrix product of `length` terms, with a stored part for each `part` of them.
    pub fn in_parts(self, length: usize, part: usize) -> Self {
        let splits = length.div_ceil(part) - 1;
        let filled = outward::quotient((length - splits * part) as f64, part as f64)[1];
        Self { splits: splits as f64, filled, ..self }
    }

    /// The sum of both, by an addition that `stores` its result or does not.
    ///
    /// A stored addition is one more split, which is all that merging the two could add. Their last
    /// parts then count as full, since a later product may be merged with either alone.
    pub fn plus(self, other: Self, stores: bool) -> Self {
        let sum = self + other;
        if stores && self.count > 0.0 && other.count > 0.0 {
            Self { splits: self.splits + other.splits + 1.0, filled: sum.filled.ceil(), ..sum }
        } else {
            sum
        }
    }

    /// Each term times `scale`.
    pub fn scaled(self, scale: Span) -> Self {
        let (rises, falls) = (scale.high.max(0.0), (-scale.low).max(0.0));
        Self {
            sum: self.sum * scale,
            above: up::mul(self.above, rises).max(up::mul(self.below, falls)),
            below: up::mul(self.below, rises).max(up::mul(self.above, falls)),
            exposure: up::mul(self.exposure, scale.size().max(1.0)),
            peak: up::mul(self.peak, scale.size().max(1.0)),
            others: up::mul(self.others, scale.size()),
            ..self
        }
    }

    /// The same terms, whose sum is known as `sum`, or one term in that span.
    pub fn adding_up_to(self, sum: Span) -> Self {
        let single = Self::single(sum);
        Self {
            sum,
            above: self.above.max(single.above),
            below: self.below.max(single.below),
            count: self.count.max(single.count),
            exposure: self.exposure.max(single.exposure),
            peak: self.peak.max(single.peak),
            ..self
        }
    }

    /// S = P + N.
    fn mass(self) -> f64 {
        up::add(self.above, self.below)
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
        let [exposure, peak, others, partner] =
            [self.exposure, self.peak, self.others, self.partner].map(grow);
        Self { sum, above, below, exposure, peak, others, partner, ..self }
    }

    /// The computed sum. `known` is another bound on its rounding error, if the order gives one.
    ///
    /// A term meets at most n − 1 additions, so with γ = (1 + g)(1 + u)ⁿ⁻¹ − 1 and S = P + N, every
    /// partial sum is within D = γS + U of an exact one, where U covers all underflows. An exact
    /// partial sum lies between −N and P, and the last one is the total. So n − 2 additions round a
    /// number of size max(P, N) + D, and one the total's size + D. Multiplications round disjoint
    /// groups of terms, and add g(1 + γ)S. A truncating addition cuts an operand short at the other's
    /// last place, and its result at its own. Together that is under an ulp of the larger of them.
    ///
    /// Where parts are stored, with the unit ū, a term meets m + 1 more roundings at most, and γ has
    /// those too. The parts are disjoint, so together they lose ū(S + D). Each of the m sums of parts
    /// loses ū(max(P, N) + D), and has to fit the format. All that is also within D.
    pub fn finish(self, summing: Summing, known: f64) -> Span {
        let Summing { rounder, relative, folded_underflow, .. } = summing;
        let (splits, storage) = (self.stored_sums(), self.storage(summing));
        let (additions, mass) = (self.additions(), self.mass());
        let (gamma, underflows) = self.growth(summing);
        let drift = up::add(up::mul(gamma, mass), underflows);
        let partial = up::add(self.above.max(self.below), drift);
        let reach = folded_underflow.map_or(0.0, |_| up::mul(self.exposure, up::add(1.0, gamma)));
        let stored = match folded_underflow {
            Some(_) => up::add(up::mul(self.peak, up::add(1.0, gamma)), underflows),
            None => partial,
        };
        let overflows = rounder.overflows(partial)
            || rounder.overflows(reach)
            || storage.is_some_and(|storage| storage.overflows(stored));
        if !self.sum.is_finite() || overflows {
            return Span::UNBOUNDED;
        }

        // Half an ulp is less than u times the size, but does not survive a change of scale.
        let loss = |size: f64| {
            if summing.is_rescaled { up::mul(rounder.unit(), size) } else { rounder.loss(size) }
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
        let of_parts = storage.map_or(0.0, |storage| {
            let sizes = up::add(up::add(mass, drift), up::mul(splits, partial));
            up::mul(storage.unit(), sizes).min(drift)
        });
        let rounding =
            [of_products, of_parts, underflows].into_iter().fold(of_additions, up::add).min(known);
        let lowest = |low: f64, below: f64| {
            outward::sum(low, -rounding)[0].max(lowered(low, below, gamma, underflows))
        };
        let (low, high) = (lowest(self.sum.low, self.below), -lowest(-self.sum.high, self.above));
        Span::finite(low, high, up::add(self.sum.error, rounding))
    }

    /// γ and U.
    pub fn growth(self, summing: Summing) -> (f64, f64) {
        let storage = self.storage(summing);
        let of_additions = up::compounded(summing.rounder.unit(), self.additions() as usize);
        let gamma = up::both(summing.relative, of_additions);
        let gamma = storage.map_or(gamma, |storage| {
            up::both(gamma, up::compounded(storage.unit(), self.stored_sums() as usize + 1))
        });
        (gamma, up::mul(self.underflows(summing, storage), up::add(1.0, gamma)))
    }

    /// n − 1.
    pub fn additions(self) -> f64 {
        (self.count - 1.0).max(0.0)
    }

    /// What its parts may be rounded to, if it has any.
    pub fn storage(self, summing: Summing) -> Option<Rounder> {
        summing.storage.filter(|_| self.stored_sums() > 0.0)
    }

    /// m, less the parts whose terms are all 0, which change nothing.
    fn stored_sums(self) -> f64 {
        self.splits.min(self.count)
    }

    /// U, before the roundings after an underflow multiply it.
    ///
    /// A product that is flushed leaves its addition nothing to lose. Any other loses 2uη at most.
    ///
    /// A truncating accumulator cuts each term at the last place of the largest one, and does not
    /// normalise a subnormal factor. A product with one then seems as large as the least normal
    /// number times its partner, and *every* term of the sum may lose u times that: a bias too, and
    /// those of another product. A folded scale may make any factor subnormal, and no partner is
    /// then larger than the exposure.
    ///
    /// With m stored sums of parts there are at most 2m parts, and three roundings for each term.
    fn underflows(self, summing: Summing, storage: Option<Rounder>) -> f64 {
        let Summing { rounder, folded_underflow, least_normal, .. } = summing;
        let per_term = up::mul(rounder.underflow(), 1.0 + 2.0 * rounder.unit());
        let cuts = up::mul(self.count, up::mul(rounder.unit(), least_normal));
        let stored = storage.map_or(0.0, |storage| 3.0 * storage.underflow());
        match folded_underflow {
            Some(folding) => {
                up::mul([cuts, stored, folding].into_iter().fold(per_term, up::add), self.exposure)
            }
            None => [(per_term, self.count), (cuts, self.partner), (stored, self.stored_sums())]
                .map(|(each, times)| up::mul(each, times))
                .into_iter()
                .fold(0.0, up::add),
        }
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

    /// Merged products are one product. Their last parts make two if they do not fit in one.
    fn add(self, other: Self) -> Self {
        let filled = outward::sum(self.filled, other.filled)[1];
        let spills = f64::from(filled > 1.0);
        Self {
            sum: self.sum + other.sum,
            above: outward::sum(self.above, other.above)[1],
            below: outward::sum(self.below, other.below)[1],
            count: self.count + other.count,
            exposure: up::add(self.exposure, other.exposure),
            peak: up::add(self.peak, other.peak),
            others: up::add(self.others, other.mass()).min(up::add(other.others, self.mass())),
            partner: self.partner.max(other.partner),
            splits: self.splits + other.splits + spills,
            filled: filled - spills,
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
        Self {
            rounder,
            relative: 0.0,
            folded_underflow: None,
            least_normal: 0.0,
            storage: None,
            is_rescaled: false,
        }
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
            least_normal: self.least_normal.max(other.least_normal),
            storage: self.storage.or(other.storage),
            is_rescaled: self.is_rescaled || other.is_rescaled,
        }
    }

    /// With one more multiplication of each term, or of one of its factors.
    pub fn multiplied(self, rounder: Rounder) -> Self {
        let relative = up::both(self.relative, rounder.unit());
        let underflow = up::add(self.folded_underflow.unwrap_or(0.0), rounder.underflow());
        Self { relative, folded_underflow: Some(underflow), is_rescaled: true, ..self }
    }

    /// With a scale folded in. It may be inverted, split into two roots, and multiplied into both
    /// factors of a term, which are then rounded to `factors` again: four roundings to that format
    /// cover the roots and the products, and one of `relative_scale` the inversion.
    pub fn scaled(self, factors: Rounder, relative_scale: f64) -> Self {
        let relative =
            up::both(up::both(self.relative, relative_scale), up::compounded(factors.unit(), 4));
        let underflow = up::add(self.folded_underflow.unwrap_or(0.0), 5.0 * factors.underflow());
        Self { relative, folded_underflow: Some(underflow), is_rescaled: true, ..self }
    }
}
