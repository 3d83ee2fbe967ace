//! Masks: addends that absorb the rest of their sum, and selections that a backend makes by adding.

use super::Span;
use super::terms::{Summing, Terms};
use crate::backends::profile::Direction;
use crate::numbers::ball::{power_of_two, up};

/// From this size on, the general rule for sums may see an overflow where a mask has none.
const MASK: f64 = power_of_two(100);

/// The computed sum in any order, if one of `terms` absorbs all the others. `sum` holds it where
/// that term is added last, and that addition is exact.
///
/// Let M be that term, and R a bound on the computed sums of the others, all together. Half the gap
/// from M to a neighbour is at least u|M|/2, and R is below half of that, which leaves room for
/// the roundings of a scale. So each addition to M gives M again, and one in a finer format loses
/// no more than it adds. The result is within R of `sum`, and nothing overflows.
///
/// A truncating addition may instead move M toward 0 by an ulp, and each of the n − 1 additions
/// may meet it. Storing a part rounds M, and at most doubles what it has moved since it was last
/// stored.
pub(super) fn absorbed(sum: Span, terms: Terms, summing: Summing) -> Option<Span> {
    let rounder = summing.rounder;
    if sum.least() < MASK {
        return None;
    }
    let (gamma, underflows) = terms.growth(summing);
    let rest = up::add(up::mul(terms.others, up::add(1.0, gamma)), underflows);
    let absorbs = up::div(4.0 * rest, rounder.toward(Direction::Nearest).unit()) < sum.least();
    let mut span = sum.perturbed(0.0, rest);
    let storage = terms.storage(summing);
    if rounder.direction == Direction::TowardZero {
        let ulps = terms.additions() * if storage.is_some() { 2.0 } else { 1.0 };
        let cut = span.rescaled(up::mul(ulps, rounder.unit()), 0.0);
        span = cut.clamped(-span.size(), span.size());
    }
    let span = storage.map_or(span, |storage| storage.round(span));
    (absorbs && !rounder.overflows(span.size())).then_some(span)
}

/// What a mask has `selected`, given the `score` that it passes or hides.
///
/// A backend may compute a hidden score and add −∞ to it. That gives NaN for +∞ or a NaN.
pub(super) fn hidden_by_adding(selected: Span, score: Span) -> Span {
    if score.high == f64::INFINITY { Span::UNBOUNDED } else { selected }
}
