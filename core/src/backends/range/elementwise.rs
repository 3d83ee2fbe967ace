//! What a backend's rounding adds to the elementwise primitives on spans.

use super::backend::Backend;
use super::rounder::Rounder;
use super::{Span, outward};
use crate::backends::profile::Function;
use crate::graph::Elementwise;
use crate::graph::primitive::{Kernel, Library, operands, with_rule};

impl Backend<'_> {
    pub fn map(self, op: Elementwise, x: &[Span]) -> Span {
        // A selection may ignore a side that is unbounded.
        if op != Elementwise::Select && !x.iter().all(|x| x.is_bounded()) {
            return Span::UNBOUNDED;
        }
        let (a, b, exact) = (x[0], x[x.len() - 1], || unrounded(op, x));
        match op.kernel() {
            Kernel::Exact(_) => exact(),
            Kernel::Cast => Rounder::new(op.cast_format(), self.profile.underflow).round(a),
            Kernel::Product if x.len() == 1 => self.multiplied(exact()),
            // ∞ times a reciprocal that was flushed is NaN.
            Kernel::Quotient if !a.is_finite() && self.may_flush_reciprocal(b) => Span::UNBOUNDED,
            Kernel::Sum | Kernel::Product | Kernel::Quotient
                if !a.is_finite() || !b.is_finite() =>
            {
                at_infinity(op, a, b)
            }
            // A sum that is subnormal is exact, but it may still be flushed.
            Kernel::Sum if a.is_zero() || b.is_zero() => exact(),
            Kernel::Sum => self.own.round(exact()),
            Kernel::Product => self.mul(a, b),
            Kernel::Quotient => self.div(a, b),
            Kernel::Root => self.computed(Function::Sqrt, exact()).clamped(0.0, f64::INFINITY),
            Kernel::Library(Library { floor: Some(_), .. }) if a.is_zero() => exact(),
            Kernel::Library(Library { function, floor, .. }) => {
                let floor = floor.unwrap_or(f64::NEG_INFINITY);
                self.computed(function, exact()).clamped(floor, f64::INFINITY)
            }
        }
    }

    fn mul(self, a: Span, b: Span) -> Span {
        match [a, b].into_iter().filter_map(power_of_two).reduce(f64::max) {
            Some(1.0..) if !self.own.overflows((a * b).size()) => self.own.flush(a * b, a * b),
            Some(_) => self.own.keep(a * b),
            None => self.multiplied(a * b),
        }
    }

    fn may_flush_reciprocal(self, b: Span) -> bool {
        let reciprocal = || self.div(Span::point(1.0), b);
        self.profile.algorithms.reciprocal && b.is_finite() && reciprocal().least() == 0.0
    }

    fn div(self, a: Span, b: Span) -> Span {
        let divide = |a: Span| match power_of_two(b) {
            Some(_) if self.stated(Function::Divide).is_none() => self.own.keep(a / b),
            _ => self.computed(Function::Divide, a / b).join(self.multiplied(a / b)),
        };
        if self.profile.algorithms.reciprocal {
            divide(a).join(self.mul(a, divide(Span::point(1.0))))
        } else {
            divide(a)
        }
    }
}

/// The result of `op` in the reals.
pub(super) fn unrounded(op: Elementwise, x: &[Span]) -> Span {
    with_rule!(op, R => R::range(operands(x)))
}

/// The size of `x`, if it is exactly a power of two, which scales a number without rounding it.
pub(super) fn power_of_two(x: Span) -> Option<f64> {
    x.value().map(f64::abs).filter(|size| size.is_normal() && size.to_bits() << 12 == 0)
}

/// Beside a stored infinity only the sign of the other operand matters, so its ends decide.
fn at_infinity(op: Elementwise, a: Span, b: Span) -> Span {
    let apply = |a: f64, b: f64| if op.pole() == Some(b) { f64::NAN } else { op.value(&[a, b]) };
    let is_plain = |x: Span| x.is_finite() || x.value().is_some();
    let (first, last) = (apply(a.low, b.low), apply(a.high, b.high));
    if is_plain(a) && is_plain(b) && first == last { Span::point(first) } else { Span::UNBOUNDED }
}

/// A selection whose sides are equal wherever its condition changes.
///
/// If the executions choose differently, the condition changes at some point between their
/// operands. A side's error holds for every pair of points on the straight path between those. So
/// the exact side moves by at most its own error on the way to that point, where it equals the
/// other side, which moves by at most its own from there.
pub(super) fn seamless(selected: Span, yes: Span, no: Span) -> Span {
    Span::new(selected.low, selected.high, selected.error.min(outward::sum(yes.error, no.error)[1]))
}
