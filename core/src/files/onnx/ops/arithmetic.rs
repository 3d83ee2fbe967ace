//! Arithmetic. Integers are folded exactly, unless they depend on floats.

use super::Takes::{Float, Int, Word};
use super::cast::{float_as, toward_zero};
use super::{ANY, Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::arrange::common_shape;
use crate::files::onnx::value::Body;
use crate::graph::Property::{GradientInSteps, RepeatsOperands};
use crate::graph::{Elementwise, Var};
use crate::models::tensor::first_maximum;
use crate::numbers::real::Real;

pub(super) const OPERATORS: &[Operator] = &[
    op("Add", 2, |c| add(c.input(0)?, c.input(1)?)),
    op("Sub", 2, |c| sub(c.input(0)?, c.input(1)?)),
    op("Mul", 2, |c| mul(c.input(0)?, c.input(1)?)),
    op("Div", 2, |c| div(c.input(0)?, c.input(1)?)).having(&[GradientInSteps]),
    op("Sum", ANY, |c| each_in_turn(c, add)).having(&[RepeatsOperands]),
    op("Mean", ANY, mean).having(&[RepeatsOperands]),
    op("Max", ANY, |c| each_in_turn(c, |a, b| combine(a, b, |a, b| Some(a.max(b)), larger))),
    op("Min", ANY, |c| {
        each_in_turn(c, |a, b| combine(a, b, |a, b| Some(a.min(b)), |a, b| -larger(-a, -b)))
    }),
    op("Clip", 3, clip).with(&[Float("min"), Float("max")]),
    op("Neg", 1, |c| signed(c.input(0)?, |x| -x, |x| -x)),
    op("Abs", 1, |c| signed(c.input(0)?, i128::abs, |x| x.apply(Elementwise::Abs))),
    op("Sign", 1, |c| signed(c.input(0)?, i128::signum, sign)),
    op("Mod", 2, modulo).with(&[Int("fmod")]),
    op("BitwiseAnd", 2, |c| of_integers(c, |a, b| Some(a & b))),
    op("BitwiseOr", 2, |c| of_integers(c, |a, b| Some(a | b))),
    op("BitwiseXor", 2, |c| of_integers(c, |a, b| Some(a ^ b))),
    op("BitwiseNot", 1, |c| each_integer(c.input(0)?, |x| !x)),
    op("BitShift", 2, shift).with(&[Word("direction", &["LEFT", "RIGHT"])]),
];

/// Shapes are sometimes computed in floats, and this many elements hold any shape.
const SHAPE_SIZED: usize = crate::files::onnx::allowance::MAX_RANK;

/// What an operator makes of two integers; `None` if that is undefined.
pub(super) type OfIntegers = fn(i128, i128) -> Option<i128>;
pub(super) type OfVars = fn(Var, Var) -> Var;

macro_rules! operators {
    ($($name:ident $op:tt $checked:ident;)*) => {$(
        pub(super) fn $name(a: &Value, b: &Value) -> Outcome<Value> {
            match exactly(a, b, |a, b| a $op b)? {
                Some(constant) => Ok(constant),
                None => combine(a, b, i128::$checked, |a, b| a $op b),
            }
        }
    )*};
}

operators! {
    add + checked_add;
    sub - checked_sub;
    mul * checked_mul;
}

/// A quotient of integers is rounded toward 0.
pub(super) fn div(a: &Value, b: &Value) -> Outcome<Value> {
    let in_graph: OfVars = if a.element.is_float() { |a, b| a / b } else { truncated_quotient };
    exactly(a, b, |a, b| a / b)?.map_or_else(|| combine(a, b, i128::checked_div, in_graph), Ok)
}

fn truncated_quotient(a: Var, b: Var) -> Var {
    toward_zero(a / b)
}

/// The result for small float constants, if their type holds it with no rounding.
fn exactly(a: &Value, b: &Value, exact: fn(Real, Real) -> Real) -> Outcome<Option<Value>> {
    let dims = common_shape([&a.dims, &b.dims])?;
    let is_small = a.element.is_float() && dims.iter().product::<usize>() <= SHAPE_SIZED;
    let (Body::Known(_), Body::Known(_), true) =
        (&a.body, &b.body, is_small && a.element == b.element)
    else {
        return Ok(None);
    };
    let (a, b) = (a.broadcast(&dims)?, b.broadcast(&dims)?);
    let Some((x, y)) = a.data().zip(b.data()) else { return Ok(None) };
    let held = |(x, y): (&Real, &Real)| {
        let result = exact(x.clone(), y.clone());
        let rounded = a.element.round(result.to_f64());
        // A real 0 has no sign, and so is left to the graph.
        (rounded != 0.0 && rounded.is_finite() && Real::from_f64(rounded) == result)
            .then_some(rounded)
    };
    let results: Option<Vec<f64>> = x.rounded().iter().zip(&*y.rounded()).map(held).collect();
    results.map(|results| Value::numbers(a.element, &dims, |i| results[i])).transpose()
}

/// An operator of two operands of one type, broadcast to each other.
pub(super) fn combine(
    a: &Value,
    b: &Value,
    integers: OfIntegers,
    in_graph: OfVars,
) -> Outcome<Value> {
    pair([a, b], a.element, integers, &|| Value::computed(a.element, in_graph(a.var()?, b.var()?)))
}

/// The same with results of the type `element`. Only what is not folded or empty is `in_graph`.
pub(super) fn pair(
    [a, b]: [&Value; 2],
    element: ElementType,
    integers: OfIntegers,
    in_graph: &dyn Fn() -> Outcome<Value>,
) -> Outcome<Value> {
    a.expect_like(b)?;
    let dims = common_shape([&a.dims, &b.dims])?;
    if a.folded().is_some() && b.folded().is_some() {
        fold(a, b, element, integers)
    } else if dims.contains(&0) {
        Value::empty(element, &dims)
    } else {
        in_graph()
    }
}

/// Integers, broadcast to each other. Results that overflow `element` keep their low bits.
pub(super) fn fold(
    a: &Value,
    b: &Value,
    element: ElementType,
    integers: OfIntegers,
) -> Outcome<Value> {
    let dims = common_shape([&a.dims, &b.dims])?;
    let spread = |x: &Value| if x.len() == 1 { Ok(x.clone()) } else { x.broadcast(&dims) };
    let (a, b) = (spread(a)?, spread(b)?);
    let (a, b) = (a.ints()?, b.ints()?);
    Value::integers(element, &dims, |i| {
        let (a, b) = (a[i.min(a.len() - 1)], b[i.min(b.len() - 1)]);
        integers(a.into(), b.into()).ok_or_else(|| format!("it is undefined for {a} and {b}"))
    })
}

fn of_integers(call: &Call, integers: OfIntegers) -> Outcome<Value> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    a.expect_like(b)?;
    if a.element.is_float() {
        return Err(format!("it is not supported for {}", a.element));
    }
    fold(a, b, a.element, integers)
}

fn each_integer(x: &Value, function: fn(i128) -> i128) -> Outcome<Value> {
    let integers = x.ints()?;
    Value::integers(x.element, &x.dims, |i| Ok(function(integers[i].into())))
}

pub(super) fn signed(
    x: &Value,
    integers: fn(i128) -> i128,
    in_graph: fn(Var) -> Var,
) -> Outcome<Value> {
    match x.folded() {
        Some(_) => each_integer(x, integers),
        None if x.is_empty() => Ok(x.clone()),
        None => Value::computed(x.element, in_graph(x.var()?)),
    }
}

/// An operator of one float.
pub(super) fn each_float(x: &Value, function: impl FnOnce(Var) -> Var) -> Outcome<Value> {
    if x.is_empty() { Ok(x.clone()) } else { x.like(function(x.float()?)) }
}

fn each_in_turn(call: &Call, combine: fn(&Value, &Value) -> Outcome<Value>) -> Outcome<Value> {
    let inputs = call.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0].clone(), |so_far, next| combine(&so_far, next))
}

fn mean(call: &Call) -> Outcome<Value> {
    each_float(&each_in_turn(call, add)?, |sum| sum / call.inputs.len() as f64)
}

fn larger(a: Var, b: Var) -> Var {
    Var::map(Elementwise::Max, [a, b])
}

fn sign(x: Var) -> Var {
    x.greater(0.0).select(1.0, (-x).greater(0.0).select(-1.0, 0.0))
}

/// `x`, or the number `low` if that is larger. At a tie the limit gets the gradient, as in `clamp`.
pub(super) fn at_least(x: Var, low: Var) -> Var {
    first_maximum(low.broadcast(&x.dims()), x)
}

pub(super) fn at_most(x: Var, high: Var) -> Var {
    -at_least(-x, -high)
}

fn clip(call: &Call) -> Outcome<Value> {
    let mut x = call.input(0)?.clone();
    let limit = |index, name| match call.float(name) {
        Some(limit) => float_as(call, limit, call.input(0)?.element).map(Some),
        None => call.optional(index).map(|limit| limit.reshape(&[])).transpose(),
    };
    if let Some(low) = limit(1, "min")? {
        x = combine(&x, &low, |x, low| Some(x.max(low)), at_least)?;
    }
    if let Some(high) = limit(2, "max")? {
        x = combine(&x, &high, |x, high| Some(x.min(high)), at_most)?;
    }
    Ok(x)
}

/// The remainder has the sign of the divisor, or with `fmod` that of the dividend.
fn modulo(call: &Call) -> Outcome<Value> {
    let floored: OfIntegers = |a, b| (a.checked_rem(b)? + b).checked_rem(b);
    let (a, b) = (call.input(0)?, call.input(1)?);
    match call.flag("fmod") {
        true => combine(a, b, i128::checked_rem, |a, b| a - truncated_quotient(a, b) * b),
        false => combine(a, b, floored, |a, b| a - (a / b).apply(Elementwise::Floor) * b),
    }
}

fn shift(call: &Call) -> Outcome<Value> {
    match call.text("direction").ok_or("it has no `direction`")? {
        "LEFT" => of_integers(call, |a, b| (b >= 0).then(|| a << b.min(64))),
        _ => of_integers(call, |a, b| (b >= 0).then(|| a >> b.min(64))),
    }
}
