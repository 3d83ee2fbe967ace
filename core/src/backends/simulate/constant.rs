//! Expressions of constants, one rounded operation at a time.

use super::rounding::Rounder;
use crate::backends::profile::Format;
use crate::graph::{Constant, Expression};
use crate::numbers::real::Real;

/// What `constant` comes to if each of its operations is rounded to `format`.
pub(crate) fn constant_in_steps(constant: &Constant, format: Format) -> f64 {
    in_steps(constant, Rounder::new(format, false)).to_f64()
}

pub(super) fn in_steps(constant: &Constant, rounder: Rounder) -> Real {
    let of = |operand| in_steps(operand, rounder);
    let exact = match constant.expression() {
        Expression::Decimal(_) | Expression::Pi => constant.value(),
        Expression::Add(a, b) => of(a) + of(b),
        Expression::Sub(a, b) => of(a) - of(b),
        Expression::Mul(a, b) => of(a) * of(b),
        Expression::Div(a, b) => of(a) / of(b),
        Expression::Power(a, exponent) => of(a).powi(rounder.nearest(*exponent as f64) as u64),
        Expression::Sqrt(a) => of(a).sqrt(),
        Expression::Exp(a) => of(a).exp(),
        Expression::Ln(a) => of(a).ln(),
        Expression::Cos(a) => of(a).cos(),
    };
    Real::from_f64(rounder.real(&exact))
}
