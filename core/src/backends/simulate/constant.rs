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
    let of = |operand: &Constant| in_steps(operand, rounder);
    let exact = match constant.expression() {
        Expression::Power(a, exponent) => of(a).powi(rounder.nearest(*exponent as f64) as u64),
        _ => constant.last_step(&of, Real::DEFAULT_PRECISION),
    };
    Real::from_f64(rounder.real(&exact))
}
