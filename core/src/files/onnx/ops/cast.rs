//! Changes of element type, and rounding to integers.

use super::Takes::{Element, Int, Word};
use super::{Call, ElementType, Operator, Outcome, Takes, Value, allowance, op};
use crate::files::onnx::value::{Body, stored_number};
use crate::graph::{Elementwise, Var};
use crate::numbers::data::Approx;
use crate::numbers::float::BinaryFormat;

pub(super) const OPERATORS: &[Operator] = &[
    op("Cast", 1, |c| cast(c, c.input(0)?, c.element("to").ok_or("it has no type `to`")?))
        .with(&[Element("to"), SATURATE, ROUND_MODE])
        .moving(),
    op("CastLike", 2, |c| cast(c, c.input(0)?, c.input(1)?.element))
        .with(&[SATURATE, ROUND_MODE])
        .moving(),
    op("Round", 1, |c| to_integer(c.input(0)?, f64::round_ties_even, round_even)),
    op("Floor", 1, |c| to_integer(c.input(0)?, f64::floor, floor)),
    op("Ceil", 1, |c| to_integer(c.input(0)?, f64::ceil, |x| -floor(-x))),
];

// These two concern only the 8-bit floats, which are refused.
const SATURATE: Takes = Int("saturate");
const ROUND_MODE: Takes = Word("round_mode", &["up", "down", "nearest"]);

pub(super) fn round_even(x: Var) -> Var {
    x.apply(Elementwise::RoundEven)
}

fn floor(x: Var) -> Var {
    x.apply(Elementwise::Floor)
}

fn to_integer(x: &Value, constant: fn(f64) -> f64, in_graph: fn(Var) -> Var) -> Outcome<Value> {
    match &x.body {
        Body::Known(data) if x.element.is_float() => {
            let floats = data.rounded();
            Value::numbers(x.element, &x.dims, |i| constant(floats[i]))
        }
        _ => x.like(in_graph(x.float()?)),
    }
}

pub(super) fn cast(call: &Call, x: &Value, to: ElementType) -> Outcome<Value> {
    if x.element == to {
        Ok(x.clone())
    } else if x.is_empty() {
        Value::empty(to, &x.dims)
    } else if to.is_float() {
        to_float(x, to)
    } else if let Some(integers) = x.folded() {
        Value::integers(to, &x.dims, |i| Ok(integers[i].into()))
    } else if let Some(floats) = call.read(x)? {
        Value::integers(to, &x.dims, |i| truncated(floats[i], to))
    } else {
        Value::graph(to, computed_integer(x, to)?)
    }
}

/// The value `x` of a float attribute, in the type `to`.
pub(super) fn float_as(call: &Call, x: f64, to: ElementType) -> Outcome<Value> {
    let own = if ElementType::F32.round(x) == x { ElementType::F32 } else { ElementType::F64 };
    cast(call, &Value::number(own, x)?, to)
}

/// The same exact values. What the type cannot hold is rounded in the graph, and counts as error.
fn to_float(x: &Value, to: ElementType) -> Outcome<Value> {
    if let Body::Known(data) = &x.body {
        allowance::spend(&x.dims)?;
        let exact = Approx::exact(x.dims.clone(), data.clone()).to_floats();
        let floats = exact.map_err(|cause| cause.to_string())?.data.rounded::<f64>();
        if floats.iter().all(|&x| x.is_nan() || to.round(x) == x) {
            return Value::numbers(to, &x.dims, |i| floats[i]);
        }
    }
    let holds = |to: BinaryFormat| x.element.binary().is_some_and(|own| to.holds(own));
    match x.element {
        ElementType::Bool => Value::graph(to, x.var()?.select(1.0, 0.0)),
        _ if to.binary().is_none_or(holds) => {
            Ok(Value { element: to, origin: x.origin.clone(), ..Value::graph(to, x.var()?)? })
        }
        _ => Ok(Value::graph(to, x.var()?)?.rounded()),
    }
}

fn truncated(x: f64, to: ElementType) -> Outcome<i128> {
    match to {
        ElementType::Bool => Ok((x != 0.0).into()),
        _ if x.is_finite() && to.range().contains(&(x as i128)) => Ok(x as i128),
        _ => Err(format!("{x} has no value as {to}")),
    }
}

fn computed_integer(x: &Value, to: ElementType) -> Outcome<Var> {
    let (var, range) = (x.var()?, to.range());
    if to == ElementType::Bool {
        return Ok(var.apply(Elementwise::Abs).greater(0.0));
    }
    let own = x.element.range();
    if !x.element.is_float() && range.contains(own.start()) && range.contains(own.end()) {
        return Ok(var);
    }
    if to.bits() < 8 {
        return Err(format!("a cast of computed values to {to} is not supported"));
    }
    let whole = if x.element.is_float() {
        let size = floor(var.apply(Elementwise::Abs));
        var.greater(0.0).select(size, -size)
    } else {
        var
    };
    // Both limits are 0 or powers of two, and so are exact.
    let [low, past] = [*range.start(), range.end() + 1].map(|limit| stored_number(limit as f32));
    // Out of range it is undefined. A NaN to select would refuse a certificate for any box.
    Ok(whole / low.greater(whole).select(0.0, past.greater(whole)))
}
