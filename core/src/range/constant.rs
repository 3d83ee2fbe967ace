//! Expressions of constants, as a backend may evaluate them: one rounded operation at a time.

use super::Span;
use super::backend::Backend;
use crate::ball::Ball;
use crate::graph::{Constant, Elementwise, Expression};
use crate::profile::Function;

impl Backend<'_> {
    /// The spans of `constant`, where the backend takes it as it does any formula of tensors.
    pub fn in_steps(self, constant: &Constant) -> Span {
        let apply = |op, operands: &[&Constant]| {
            self.map(op, &Vec::from_iter(operands.iter().map(|own| self.in_steps(own))))
        };
        match constant.expression() {
            Expression::Decimal(_) | Expression::Pi => {
                self.own.round(Span::within(Ball::around(&constant.value())))
            }
            Expression::Add(a, b) => apply(Elementwise::Add, &[a, b]),
            Expression::Sub(a, b) => apply(Elementwise::Sub, &[a, b]),
            Expression::Mul(a, b) => apply(Elementwise::Mul, &[a, b]),
            Expression::Div(a, b) => apply(Elementwise::Div, &[a, b]),
            Expression::Power(a, exponent) => {
                self.computed(Function::Exp, power(self.in_steps(a), *exponent))
            }
            Expression::Sqrt(a) => apply(Elementwise::Sqrt, &[a]),
            Expression::Exp(a) => apply(Elementwise::Exp, &[a]),
            Expression::Ln(a) => apply(Elementwise::Ln, &[a]),
            Expression::Cos(a) => apply(Elementwise::Cos, &[a]),
        }
    }
}

/// In the reals, by squaring.
fn power(base: Span, exponent: u64) -> Span {
    match exponent {
        0 => Span::point(1.0),
        _ if exponent.is_multiple_of(2) => power(base, exponent / 2).square(),
        _ => power(base, exponent - 1) * base,
    }
}
