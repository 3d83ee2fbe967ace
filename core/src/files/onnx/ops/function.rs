//! Elementary functions and powers.

use super::arithmetic::{at_least, at_most, each_float, fold};
use super::cast::round_even;
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::arrange::common_shape;
use crate::graph::Elementwise::{
    self, Abs, Atan, Cos, Erf, Exp, ExpM1, Ln, Ln1p, Relu, Sin, Sqrt, Square, Tanh,
};
use crate::graph::Property::{
    ForwardInSteps, GradientInOtherSteps, GradientInSteps, GradientRecomputes, Power,
};
use crate::graph::primitive::operands;
use crate::graph::{Assertion, Composite, Var};
use crate::models::tensor::{Tensor, equal, not};
use crate::shape::Dyn;

pub(super) const OPERATORS: &[Operator] = &[
    op("Sqrt", 1, |c| primitive(c, Sqrt)),
    op("Exp", 1, |c| primitive(c, Exp)),
    op("Log", 1, |c| primitive(c, Ln)),
    op("Erf", 1, |c| primitive(c, Erf)).having(&[GradientInSteps]),
    op("Sin", 1, |c| primitive(c, Sin)).having(&[GradientInSteps]),
    op("Cos", 1, |c| primitive(c, Cos)).having(&[GradientInSteps]),
    op("Atan", 1, |c| primitive(c, Atan)).having(&[GradientInSteps]),
    op("Asin", 1, |c| each_float(c.input(0)?, |x| Tensor::<Dyn>::new(x).asin().var))
        .having(&[GradientInOtherSteps]),
    op("Acos", 1, |c| each_float(c.input(0)?, |x| Tensor::<Dyn>::new(x).acos().var))
        .having(&[GradientInOtherSteps]),
    op("Tanh", 1, |c| primitive(c, Tanh)),
    op("Reciprocal", 1, |c| each_float(c.input(0)?, reciprocal)).having(&[GradientInOtherSteps]),
    op("Tan", 1, |c| each_float(c.input(0)?, |x| x.apply(Sin) / x.apply(Cos)))
        .having(&[GradientInSteps]),
    op("Sinh", 1, |c| each_float(c.input(0)?, sinh)).having(&[GradientInSteps]),
    op("Cosh", 1, |c| each_float(c.input(0)?, cosh)).having(&[GradientInSteps]),
    op("Asinh", 1, |c| each_float(c.input(0)?, asinh)).having(&[GradientInOtherSteps]),
    op("Acosh", 1, |c| each_float(c.input(0)?, acosh)).having(&[GradientRecomputes]),
    op("Atanh", 1, |c| each_float(c.input(0)?, |x| (x.apply(Ln1p) - (-x).apply(Ln1p)) * 0.5))
        .having(&[GradientInOtherSteps]),
    op("Pow", 2, pow).having(&[Power, ForwardInSteps, GradientInOtherSteps]),
];

/// Larger integer exponents take the general form.
const MAX_BY_SQUARING: f64 = 1024.0;

/// Above this, the hyperbolic functions work in two steps, so that only their results overflow.
const LARGE: f64 = 64.0;

fn primitive(call: &Call, function: Elementwise) -> Outcome<Value> {
    each_float(call.input(0)?, |x| x.apply(function))
}

pub(super) fn reciprocal(x: Var) -> Var {
    Var::constant(1.0) / x
}

/// (eˣ − 1)/2, as eʳ (eᵐ − 1)/2 + (eʳ − 1)/2 with x = m + r. Up to [`LARGE`], r is 0.
fn half_growth(x: Var) -> Var {
    let (most, rest) = (at_most(x, LARGE.into()), (x - LARGE).apply(Relu));
    most.apply(ExpM1) * 0.5 * rest.apply(Exp) + rest.apply(ExpM1) * 0.5
}

fn sinh(x: Var) -> Var {
    static SINH: Composite = Composite::PLAIN.derived_by(|x, g| vec![Some(g * cosh(x[0]))]);
    (half_growth(x) - half_growth(-x)).composite(&SINH, &[x])
}

fn cosh(x: Var) -> Var {
    static COSH: Composite = Composite::PLAIN.derived_by(|x, g| vec![Some(g * sinh(x[0]))]);
    (half_growth(x) + half_growth(-x) + 1.0).composite(&COSH, &[x])
}

/// With |x| = km and c = 1/k², it is ±(ln k + ln(1 + m + (m² + c − 1) / (1 + √(m² + c)))), in
/// which nothing cancels. Up to [`LARGE`], k is 1.
fn asinh(x: Var) -> Var {
    static ASINH: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, root, k] = operands(saved);
        vec![Some(g / root / k)]
    });
    let size = x.apply(Abs);
    let (k, m) = (at_least(size / LARGE, 1.0.into()), at_most(size, LARGE.into()));
    let (square, c) = (m.apply(Square), reciprocal(k).apply(Square));
    let root = (square + c).asserting(Assertion::AsinhRadicand).apply(Sqrt);
    let excess = (square + (c - 1.0)).asserting(Assertion::AsinhExcess);
    let y = k.apply(Ln) + (m + excess / (root + 1.0)).apply(Ln1p);
    x.greater(0.0).select_seamless(y, -y).composite(&ASINH, &[x, root, k])
}

fn acosh(x: Var) -> Var {
    let excess = x - 1.0;
    (excess + excess.apply(Sqrt) * (x + 1.0).apply(Sqrt)).apply(Ln1p)
}

fn pow(call: &Call) -> Outcome<Value> {
    let (base, exponent) = (call.input(0)?, call.input(1)?);
    let dims = common_shape([&base.dims, &exponent.dims])?;
    if base.element.is_integer() {
        return power_of_integers(call);
    }
    if dims.contains(&0) {
        return Value::empty(base.element, &dims);
    }
    let x = base.broadcast(&dims)?.float()?;
    let known = if exponent.len() == 1 { call.read(exponent)? } else { None };
    let number = |n: f64| Value::number(exponent.element, n)?.inner_var();
    base.like(match known.map(|only| only[0]) {
        Some(0.5) => x.apply(Sqrt),
        Some(-0.5) => reciprocal(x.apply(Sqrt)),
        Some(n) if n.fract() == 0.0 && n.abs() <= MAX_BY_SQUARING => integer_power(x, n as i32),
        Some(n) if n.fract() != 0.0 && n.is_finite() => {
            let y = number(n)?;
            // A profile tells the base that the gradient reads from the operand, so it is a node.
            let power = |x: Var| (x.composite(&Composite::PLAIN, &[]).apply(Ln) * y).apply(Exp);
            if n > 1.0 { keeping_zero(x, power) } else { power(x) }
        }
        Some(n) => general_power(x, number(n)?),
        None => general_power(x, exponent.var()?),
    })
}

fn power_of_integers(call: &Call) -> Outcome<Value> {
    let (base, mut exponent) = (call.input(0)?, call.input(1)?.clone());
    if exponent.element.is_float() {
        let given = call.constant(1)?;
        if given.iter().any(|n| n.fract() != 0.0) {
            return Err(
                "a fractional power of integers is not supported: cast them to floats".into()
            );
        }
        exponent = Value::numbers(ElementType::I64, &exponent.dims, |at| given[at])?;
    }
    match (base.folded(), exponent.ints()?) {
        (None, &[n]) if (0.0..=MAX_BY_SQUARING).contains(&(n as f64)) => {
            let x = base.broadcast(&common_shape([&base.dims, &exponent.dims])?)?;
            Value::computed(base.element, integer_power(x.var()?, n as i32))
        }
        _ => fold(base, &exponent, base.element, |a, b| a.checked_pow(b.try_into().ok()?)),
    }
}

/// `power` of `x`, with the value and the slope 0 at 0, where its logarithm has neither.
pub(super) fn keeping_zero(x: Var, power: impl FnOnce(Var) -> Var) -> Var {
    let is_nonzero = x.apply(Abs).greater(0.0);
    is_nonzero.select(power(is_nonzero.select(x, 1.0)), 0.0)
}

/// `x` to the power `n`, by repeated squaring.
pub(super) fn integer_power(x: Var, n: i32) -> Var {
    let Some(top) = n.unsigned_abs().checked_ilog2() else {
        return Var::constant(1.0).broadcast(&x.dims());
    };
    let power = (0..top).rev().fold(x, |power, bit| {
        let square = power.apply(Square);
        if n.unsigned_abs() >> bit & 1 == 1 { square * x } else { square }
    });
    if n < 0 { reciprocal(power) } else { power }
}

/// ±exp(y ln |x|), with C's special values: 0⁰, ∞⁰ and (±1)^∞ are 1, and (−0)⁻¹ is −∞. A finite
/// negative base needs an integer exponent.
fn general_power(x: Var, y: Var) -> Var {
    let is_integer = |y: Var| equal(y, round_even(y));
    let is_nonzero = |x: Var| x.apply(Abs).greater(0.0);
    let is_finite = |x: Var| Var::constant(f64::INFINITY).greater(x.apply(Abs));
    let y = is_finite(y).select(y, equal(x.apply(Abs), 1.0.into()).select(0.0, y));
    let is_negative = (-x).greater(0.0);
    // With any other exponent the base stays negative, and its logarithm is undefined.
    let size = is_negative.select(is_finite(x).select(is_integer(y), 1.0), 0.0).select(-x, x);
    let size = is_nonzero(x).select(is_finite(x), 0.0).select(1.0, is_nonzero(y)).select(size, 1.0);
    let power = (size.apply(Ln) * y).apply(Exp);
    // Only the reciprocal shows the sign of a zero, and it is read only where the power has a pole.
    let is_at_pole = is_nonzero(x).select(0.0, (-y).greater(0.0));
    let has_sign = is_at_pole.select((-reciprocal(x)).greater(0.0), is_negative);
    let is_odd = is_integer(y).select(not(is_integer(y * 0.5)), 0.0);
    has_sign.select(is_odd, 0.0).select(-power, power)
}
