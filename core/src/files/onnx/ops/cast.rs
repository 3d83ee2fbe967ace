//! Changes of element type, and rounding to integers.

use super::Takes::{Element, Int, Word};
use super::{Call, ElementType, Operator, Outcome, Takes, Value, allowance, op};
use crate::files::onnx::small_float::{SmallFloat, Toward, to_power_of_two};
use crate::files::onnx::value::Body;
use crate::graph::{Elementwise, Var};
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

const SATURATE: Takes = Int("saturate");
const ROUND_MODE: Takes = Word("round_mode", &["up", "down", "nearest"]);

pub(super) fn round_even(x: Var) -> Var {
    x.apply(Elementwise::RoundEven)
}

fn floor(x: Var) -> Var {
    x.apply(Elementwise::Floor)
}

pub(super) fn toward_zero(x: Var) -> Var {
    let size = floor(x.apply(Elementwise::Abs));
    x.greater(0.0).select(size, -size)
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
        to_float(call, x, to)
    } else if let Some(integers) = x.folded() {
        Value::integers(to, &x.dims, |i| Ok(integers[i].into()))
    } else if let Some(floats) = call.read(x)? {
        Value::integers(to, &x.dims, |i| truncated(floats[i], to))
    } else {
        computed_integer(x, to)
    }
}

/// The value `x` of a float attribute, in the type `to`.
pub(super) fn float_as(call: &Call, x: f64, to: ElementType) -> Outcome<Value> {
    let own = if ElementType::F32.round(x) == x { ElementType::F32 } else { ElementType::F64 };
    cast(call, &Value::number(own, x)?, to)
}

/// The same exact values. What the type cannot hold is rounded in the graph, and counts as error.
fn to_float(call: &Call, x: &Value, to: ElementType) -> Outcome<Value> {
    if let Body::Known(data) = &x.body {
        allowance::spend(&x.dims)?;
        let (floats, integers) = (data.rounded::<f64>(), x.folded().unwrap_or(&[]));
        let is_kept = |&x: &f64| to.round(x) == x || x.is_nan() && to.round(x).is_nan();
        // Saturation changes an infinity, even in a type that has one.
        let saturates =
            matches!(to, ElementType::Small(_)) && floats.iter().any(|x| x.is_infinite());
        if floats.iter().all(is_kept)
            && integers.iter().all(|&x| x as f64 as i128 == x.into())
            && !saturates
        {
            return Value::numbers(to, &x.dims, |i| floats[i]);
        }
    }
    let holds = |to: BinaryFormat| match x.element {
        ElementType::Small(own) => own != SmallFloat::E8M0,
        own => own.binary().is_some_and(|own| to.holds(own)),
    };
    match (x.element, to) {
        (_, ElementType::Small(own)) => narrowed(call, x.var()?, own),
        (ElementType::Bool, _) => Value::graph(to, x.var()?.select(1.0, 0.0)),
        // A float needs a node of its own, which a storage format may round.
        (own, ElementType::F64) if own.is_integer() => Value::graph(to, x.var()? + 0.0),
        _ if to.binary().is_none_or(holds) => {
            Ok(Value { element: to, origin: x.origin.clone(), ..Value::graph(to, x.var()?)? })
        }
        _ => Ok(Value::graph(to, x.var()?)?.rounded()),
    }
}

/// `x` in a float of 8 or 4 bits, saturating unless the operator says otherwise.
pub(super) fn narrowed(call: &Call, x: Var, to: SmallFloat) -> Outcome<Value> {
    let saturates = call.int("saturate") != Some(0);
    let cast = match (to, call.text("round_mode")) {
        (SmallFloat::E8M0, Some("down")) => to_power_of_two(x, Toward::Down, saturates),
        (SmallFloat::E8M0, Some("nearest")) => to_power_of_two(x, Toward::Nearest, saturates),
        (SmallFloat::E8M0, _) => to_power_of_two(x, Toward::Up, saturates),
        _ => to.cast(x, saturates),
    };
    Value::graph(ElementType::Small(to), cast)
}

fn truncated(x: f64, to: ElementType) -> Outcome<i128> {
    match to {
        ElementType::Bool => Ok((x != 0.0).into()),
        _ if x.is_finite() && to.range().contains(&(x as i128)) => Ok(x as i128),
        _ => Err(format!("{x} has no value as {to}")),
    }
}

/// Out of the type's range it is undefined.
fn computed_integer(x: &Value, to: ElementType) -> Outcome<Value> {
    let (var, range, own) = (x.var()?, to.range(), x.element.range());
    if to == ElementType::Bool {
        return Value::graph(to, var.apply(Elementwise::Abs).greater(0.0));
    }
    if !x.element.is_float() && range.contains(own.start()) && range.contains(own.end()) {
        return Value::graph(to, var);
    }
    if to.bits() < 8 {
        return Err(format!(
            "a cast of computed values to {to} is not supported: use `QuantizeLinear`"
        ));
    }
    Value::computed(to, if x.element.is_float() { toward_zero(var) } else { var })
}
