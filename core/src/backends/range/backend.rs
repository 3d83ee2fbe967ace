//! A profile, as the rules of one node see it.

use super::Span;
use super::rounder::Rounder;
use crate::backends::profile::{Format, Function, Order, Profile};
use crate::graph::Node;
use crate::numbers::ball::up;

#[derive(Clone, Copy)]
pub(super) struct Backend<'a> {
    pub profile: &'a Profile,
    /// What the node computes in.
    pub own: Rounder,
}

/// A result v may move by `relative`·|v| + `absolute`.
#[derive(Clone, Copy, Default)]
pub(super) struct Slack {
    pub relative: f64,
    pub absolute: f64,
}

impl<'a> Backend<'a> {
    pub fn of(profile: &'a Profile, node: &Node) -> Self {
        Self::computing_in(profile, profile.format(node.place.pass.computes_in()))
    }

    pub fn computing_in(profile: &'a Profile, format: Format) -> Self {
        Self { profile, own: Rounder::new(format.binary(), profile.underflow) }
    }

    pub fn rounder(self, format: Format) -> Rounder {
        Rounder::new(format.binary(), self.profile.underflow)
    }

    pub fn storage(self) -> Rounder {
        self.rounder(self.profile.storage)
    }

    /// The relative error of `count` roundings.
    pub fn roundings(self, count: usize) -> f64 {
        up::compounded(self.own.unit(), count)
    }

    /// The most additions that a term passes through in a sum of `terms` terms.
    pub fn depth(self, terms: usize) -> usize {
        match self.profile.order {
            // A batch norm sums one axis and then another, which takes one level more.
            Order::Ulpine => terms.next_power_of_two().ilog2() as usize + 1,
            Order::LeftToRight | Order::Any => terms - 1,
        }
    }

    /// The accuracy that the profile states, if any. An ulp of v is at most 2u·|v| + 2η.
    pub fn stated(self, function: Function) -> Option<Slack> {
        self.profile.accuracy.get(&function).map(|accuracy| Slack {
            relative: up::mul(2.0 * accuracy.ulps, self.own.unit()),
            absolute: up::add(
                up::mul(2.0 * accuracy.ulps, self.own.underflow()),
                accuracy.absolute,
            ),
        })
    }

    /// The accuracy of a primitive. None is better than one rounding.
    pub fn accuracy(self, function: Function) -> Slack {
        let stated = self.stated(function).unwrap_or_default();
        Slack {
            relative: stated.relative.max(self.own.unit()),
            absolute: stated.absolute.max(self.own.underflow()),
        }
    }

    /// The accuracy of a division by a number that is at least 1, of a number at most `size`.
    pub fn division(self, size: f64) -> Slack {
        let Slack { relative, absolute } = self.accuracy(Function::Divide);
        if !self.profile.algorithms.reciprocal {
            return Slack { relative, absolute };
        }
        let carried = up::mul(up::mul(absolute, size.max(1.0)), up::add(1.0, self.own.unit()));
        Slack {
            relative: up::both(relative, self.own.unit()),
            absolute: up::add(carried, self.own.underflow()),
        }
    }

    /// What the primitive `function` may give where the exact operation gives `x`.
    pub fn computed(self, function: Function, x: Span) -> Span {
        match self.stated(function) {
            Some(slack) => self.own.round(x).join(self.moved(x, slack)),
            None => self.own.round(x),
        }
    }

    pub fn moved(self, x: Span, slack: Slack) -> Span {
        let moved = x.perturbed(slack.relative, slack.absolute);
        if moved.is_finite() && self.own.overflows(moved.size()) { Span::UNBOUNDED } else { moved }
    }

    /// After the rounding of a product. Where scales may move, it may be another product that is
    /// rounded, so only the relative error is known.
    pub fn multiplied(self, x: Span) -> Span {
        let rounded = self.own.round(x);
        if self.profile.algorithms.folded_scales || self.profile.algorithms.late_scales {
            rounded.join(x.rescaled(self.own.unit(), 0.0))
        } else {
            rounded
        }
    }
}
