//! The elementwise primitives on spans.

use super::backend::Backend;
use super::rounder::Rounder;
use super::{Span, function, outward};
use crate::backends::profile::Function;
use crate::graph::Elementwise;

impl Backend<'_> {
    pub fn map(self, op: Elementwise, x: &[Span]) -> Span {
        if op == Elementwise::Select {
            return select(x[0], x[1], x[2]);
        }
        if !x.iter().all(|x| x.is_bounded()) {
            return Span::UNBOUNDED;
        }
        let (a, b) = (x[0], x[x.len() - 1]);
        match op {
            Elementwise::Cast(format) => {
                Rounder::new(Some(format), self.profile.underflow).round(a)
            }
            Elementwise::Neg => -a,
            Elementwise::Abs => Span::new(a.least(), a.size(), a.error),
            Elementwise::RoundEven => round_even(a),
            // It keeps the order, and the two floors are integers less than ea + 1 apart.
            Elementwise::Floor => Span::new(a.low.floor(), a.high.floor(), a.error.ceil()),
            Elementwise::Relu => maximum(a, Span::default()),
            Elementwise::Max => maximum(a, b),
            Elementwise::Greater => greater(a, b),
            Elementwise::Add | Elementwise::Sub | Elementwise::Mul | Elementwise::Div
                if !a.is_finite() || !b.is_finite() =>
            {
                at_infinity(op, a, b)
            }
            Elementwise::Add => self.add(a, b),
            Elementwise::Sub => self.add(a, -b),
            Elementwise::Mul => self.mul(a, b),
            Elementwise::Div => self.div(a, b),
            Elementwise::Square => self.multiplied(a.square()),
            Elementwise::Sqrt => {
                self.computed(Function::Sqrt, a.sqrt()).clamped(0.0, f64::INFINITY)
            }
            _ => function::computed(self, op, a),
        }
    }

    // A sum that is subnormal is exact, but it may still be flushed.
    fn add(self, a: Span, b: Span) -> Span {
        if a.is_zero() || b.is_zero() { a + b } else { self.own.round(a + b) }
    }

    fn mul(self, a: Span, b: Span) -> Span {
        match [a, b].into_iter().filter_map(power_of_two).reduce(f64::max) {
            Some(1.0..) if !self.own.overflows((a * b).size()) => self.own.flush(a * b, a * b),
            Some(_) => self.own.keep(a * b),
            None => self.multiplied(a * b),
        }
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

/// The size of `x`, if it is exactly a power of two, which scales a number without rounding it.
pub(super) fn power_of_two(x: Span) -> Option<f64> {
    x.value().map(f64::abs).filter(|size| size.is_normal() && size.to_bits() << 12 == 0)
}

/// Beside a stored infinity only the sign of the other operand matters, so its ends decide.
fn at_infinity(op: Elementwise, a: Span, b: Span) -> Span {
    let apply = |a: f64, b: f64| match op {
        Elementwise::Add => a + b,
        Elementwise::Sub => a - b,
        Elementwise::Mul => a * b,
        _ if b == 0.0 => f64::NAN,
        _ => a / b,
    };
    let is_plain = |x: Span| x.is_finite() || x.value().is_some();
    let (first, last) = (apply(a.low, b.low), apply(a.high, b.high));
    if is_plain(a) && is_plain(b) && first == last { Span::point(first) } else { Span::UNBOUNDED }
}

/// |max(â, b̂) − max(a, b)| ≤ max(ea, eb), and an operand that never wins does not count.
fn maximum(a: Span, b: Span) -> Span {
    match (a.low >= b.high, b.low >= a.high) {
        (true, _) => a,
        (_, true) => b,
        _ => Span::new(a.low.max(b.low), a.high.max(b.high), a.error.max(b.error)),
    }
}

/// Rounding keeps the order. Each execution moves by at most 1/2, so two that differ at all end as
/// integers at most ⌊ea⌋ + 1 apart.
fn round_even(a: Span) -> Span {
    let error = if a.error == 0.0 { 0.0 } else { outward::sum(a.error.floor(), 1.0)[1] };
    Span::new(a.low.round_ties_even(), a.high.round_ties_even(), error)
}

/// Where the box does not decide it, the executions still agree if their operands do.
fn greater(a: Span, b: Span) -> Span {
    match (a.low > b.high, a.high <= b.low) {
        (true, _) => Span::point(1.0),
        (_, true) => Span::point(0.0),
        _ => Span::new(0.0, 1.0, if a.error + b.error == 0.0 { 0.0 } else { 1.0 }),
    }
}

/// If the executions may choose differently, they are as far apart as the two sides can be.
fn select(condition: Span, yes: Span, no: Span) -> Span {
    match (condition.low > 0.5, condition.high <= 0.5) {
        (true, _) => yes,
        (_, true) => no,
        _ if !condition.is_bounded() => Span::UNBOUNDED,
        _ if condition.error == 0.0 => yes.join(no),
        _ => {
            let apart = outward::sum(yes.high, -no.low)[1].max(outward::sum(no.high, -yes.low)[1]);
            let both = yes.join(no);
            Span::finite(both.low, both.high, both.error.max(apart))
        }
    }
}

/// A selection whose sides are equal wherever its condition changes.
///
/// If the executions choose differently, the condition changes at some point between their
/// operands. The exact side moves by at most its own error on the way to that point, where it
/// equals the other side, which moves by at most its own from there.
pub(super) fn seamless(selected: Span, yes: Span, no: Span) -> Span {
    Span::new(selected.low, selected.high, selected.error.min(outward::sum(yes.error, no.error)[1]))
}
