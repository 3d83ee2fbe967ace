//! Expressions of constants, as a backend may evaluate them: one rounded operation at a time.

use super::Span;
use super::backend::Backend;
use crate::backends::operations::last_operation;
use crate::backends::profile::Function;
use crate::graph::{Constant, Expression};
use crate::numbers::ball::Ball;
use crate::numbers::float::BinaryFormat;

impl Backend<'_> {
    /// The spans of `constant`, where the backend takes it as it does any formula of tensors.
    pub fn in_steps(self, constant: &Constant) -> Span {
        match (constant.expression(), last_operation(constant)) {
            (Expression::Power(a, exponent), _) => self.raised(self.in_steps(a), *exponent),
            (_, Some((op, operands))) => {
                self.map(op, &Vec::from_iter(operands.into_iter().map(|own| self.in_steps(own))))
            }
            (_, None) => self.own.round(Span::within(Ball::around(&constant.value()))),
        }
    }

    /// A float function may take the power, and so round a long exponent to an even neighbour. The
    /// powers by even exponents are in the order of those, so the two farthest neighbours enclose it.
    fn raised(self, base: Span, exponent: u64) -> Span {
        if self.own.overflows(exponent as f64) {
            return Span::UNBOUNDED;
        }
        let digits = self.own.format.map_or(f64::MANTISSA_DIGITS, BinaryFormat::precision);
        let spacing = 1 << (u64::BITS - exponent.leading_zeros()).saturating_sub(digits);
        let exponent = u128::from(exponent);
        let mut exact = power(base, exponent);
        if !exponent.is_multiple_of(spacing) {
            let above = exponent.next_multiple_of(spacing);
            let all = exact.join(power(base, above - spacing)).join(power(base, above));
            exact = Span::finite(all.low, all.high, all.width());
        }
        let floor = if exact.low >= 0.0 { 0.0 } else { f64::NEG_INFINITY };
        self.computed(Function::Exp, exact).clamped(floor, f64::INFINITY)
    }
}

/// In the reals, by squaring.
fn power(base: Span, exponent: u128) -> Span {
    match exponent {
        0 => Span::point(1.0),
        _ if exponent.is_multiple_of(2) => power(base, exponent / 2).square(),
        _ => power(base, exponent - 1) * base,
    }
}
