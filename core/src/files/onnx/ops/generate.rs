//! Operators that make a tensor from attributes, shapes and a few numbers.

use super::Takes::{Element, Float, Floats, Int, Ints, Only, Tensor};
use super::arithmetic::{add, mul};
use super::cast::cast;
use super::index::from_start;
use super::logic::choose;
use super::running_sum::running_sums;
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::attribute::Attribute;
use crate::files::onnx::value::position;
use crate::numbers::float::BinaryFormat;

pub(super) const OPERATORS: &[Operator] = &[
    op("Constant", 0, constant)
        .with(&[
            Tensor("value"),
            Float("value_float"),
            Floats("value_floats"),
            Int("value_int"),
            Ints("value_ints"),
        ])
        .moving(),
    op("ConstantOfShape", 1, constant_of_shape).with(&[Tensor("value")]).moving(),
    op("Shape", 1, shape).with(&[Int("start"), Int("end")]),
    op("Size", 1, |c| Value::number(ElementType::I64, c.input(0)?.len() as f64)),
    op("Range", 3, range).with(&[Only("stash_type", 1)]),
    op("EyeLike", 1, eye_like).with(&[Element("dtype"), Int("k")]).moving(),
    op("OneHot", 3, one_hot).with(&[Int("axis")]).moving(),
];

fn constant(call: &Call) -> Outcome<Value> {
    match call.attributes {
        [(_, Attribute::Tensor(stored))] => Ok(Value::stored(stored)),
        [(_, Attribute::Float(x))] => Value::number(ElementType::F32, *x),
        [(_, Attribute::Floats(x))] => {
            Value::numbers(ElementType::F32, &[x.len()], |i| x[i].into())
        }
        [(_, Attribute::Int(x))] => Value::integers(ElementType::I64, &[], |_| Ok((*x).into())),
        [(_, Attribute::Ints(x))] => {
            Value::integers(ElementType::I64, &[x.len()], |i| Ok(x[i].into()))
        }
        _ => Err("it must have exactly one value".into()),
    }
}

fn constant_of_shape(call: &Call) -> Outcome<Value> {
    let fill = match call.attribute("value") {
        Some(Attribute::Tensor(stored)) => Value::stored(stored).reshape(&[])?,
        _ => Value::number(ElementType::F32, 0.0)?,
    };
    fill.broadcast(&allowance::shape(call.input(0)?.ints()?)?)
}

fn shape(call: &Call) -> Outcome<Value> {
    let dims = &call.input(0)?.dims;
    let rank = dims.len() as i64;
    let [start, end] = [("start", 0), ("end", rank)].map(|(name, default)| {
        let at = call.int(name).unwrap_or(default);
        if at < 0 { at + rank } else { at }.clamp(0, rank) as usize
    });
    Value::numbers(ElementType::I64, &[end.saturating_sub(start)], |i| dims[start + i] as f64)
}

/// start + i · delta, for each i that leaves it before the limit.
fn range(call: &Call) -> Outcome<Value> {
    let [start, limit, delta] = [0, 1, 2].map(|index| call.input(index)?.reshape(&[]));
    let (start, limit, delta) = (start?, limit?, delta?);
    start.expect_like(&limit).and(start.expect_like(&delta))?;
    let element = start.element;
    if !element.is_float() {
        let [start, limit, delta] = [start.int()?, limit.int()?, delta.int()?].map(i128::from);
        let count =
            (limit - start + delta - delta.signum()).checked_div(delta).ok_or("its delta is 0")?;
        let count = count.clamp(0, usize::MAX as i128) as usize;
        return Value::integers(element, &[count], |i| Ok(start + i as i128 * delta));
    }
    let (first, step) = (call.constant(0)?[0], call.constant(2)?[0]);
    let count = ((call.constant(1)?[0] - first) / step).ceil();
    if !count.is_finite() {
        return Err("it has no finite length".into());
    }
    let count = allowance::spend(&[count as usize])?;
    // Sixteen bits would not hold the counts.
    let wide = if element == ElementType::F64 { element } else { ElementType::F32 };
    let (start, delta) = (cast(call, &start, wide)?, cast(call, &delta, wide)?);
    // Runtimes add the delta again and again. If nothing is rounded, a product gives the same.
    let is_exact = |x: f64| element.binary().unwrap_or(BinaryFormat::F32).round(x) == x;
    let is_kept = |x: f64| is_exact(x) && (x + step) - x == step;
    let values = if (0..count).all(|i| is_kept(first + i as f64 * step)) {
        let steps = Value::integers(ElementType::I64, &[count], |i| Ok(i as i128))?;
        add(&start, &mul(&cast(call, &steps, wide)?, &delta)?)?
    } else {
        let terms = Value::concat(&[&start.reshape(&[1])?, &delta.broadcast(&[count - 1])?], 0)?;
        terms.like(running_sums(terms.float()?, false))?
    };
    cast(call, &values, element)
}

fn eye_like(call: &Call) -> Outcome<Value> {
    let (x, diagonal) = (call.input(0)?, call.int("k").unwrap_or(0));
    let [_, cols] = x.dims[..] else { return Err(format!("shape {:?} is not a matrix", x.dims)) };
    let is_one = |at: usize| (at % cols) as i64 - (at / cols) as i64 == diagonal;
    Value::numbers(call.element("dtype").unwrap_or(x.element), &x.dims, |at| is_one(at).into())
}

fn one_hot(call: &Call) -> Outcome<Value> {
    let indices = cast(call, call.input(0)?, ElementType::I64)?;
    let depth = cast(call, call.input(1)?, ElementType::I64)?.int()?;
    let (depth, values) = (allowance::shape(&[depth])?[0], call.input(2)?.reshape(&[2])?);
    let axis = call.int("axis").unwrap_or(-1);
    let axis =
        position(axis, indices.rank() + 1).ok_or_else(|| format!("it has no axis {axis}"))?;
    let (outer, inner) = indices.dims.split_at(axis);
    let (dims, inner) = ([outer, &[depth], inner].concat(), inner.iter().product::<usize>());
    let is_hot = match indices.folded() {
        Some(indices) => Value::truths(&dims, |at| {
            position(indices[at / inner / depth * inner + at % inner], depth)
                == Some(at / inner % depth)
        }),
        None => {
            let hits = from_start(&indices, depth)?
                .unsqueeze(axis)
                .hits(axis, allowance::spend(&[depth])?);
            Value::graph(ElementType::Bool, hits)
        }
    }?;
    choose(&is_hot, &values.span(0, 1, 1, 1)?, &values.span(0, 0, 1, 1)?)
}
