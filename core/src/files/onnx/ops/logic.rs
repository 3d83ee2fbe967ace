//! Comparisons, logic and selection.

use std::rc::Rc;

use super::arithmetic::{OfIntegers, OfVars, pair};
use super::softmax::masked_softmax;
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::arrange::common_shape;
use crate::files::onnx::value::Origin;
use crate::models::tensor::{equal, not};

pub(super) const OPERATORS: &[Operator] = &[
    op("Greater", 2, |c| test(c, |a, b| truth(a > b), |a, b| a.greater(b))),
    op("Less", 2, |c| test(c, |a, b| truth(a < b), |a, b| b.greater(a))),
    op("GreaterOrEqual", 2, |c| test(c, |a, b| truth(a >= b), |a, b| not(b.greater(a)))),
    op("LessOrEqual", 2, |c| test(c, |a, b| truth(a <= b), |a, b| not(a.greater(b)))),
    op("Equal", 2, |c| test(c, |a, b| truth(a == b), equal)),
    op("And", 2, |c| and(c.input(0)?, c.input(1)?)),
    op("Or", 2, |c| connect(c.input(0)?, c.input(1)?, |a, b| Some(a | b), |a, b| a.select(1.0, b))),
    op("Xor", 2, |c| xor(c.input(0)?, c.input(1)?)),
    op("Not", 1, |c| xor(c.input(0)?, &Value::truths(&[], |_| true)?)),
    op("Where", 3, |c| choose(c.input(0)?, c.input(1)?, c.input(2)?)),
];

fn truth(holds: bool) -> Option<i128> {
    Some(holds.into())
}

fn test(call: &Call, integers: OfIntegers, in_graph: OfVars) -> Outcome<Value> {
    compare(call.input(0)?, call.input(1)?, integers, in_graph)
}

fn compare(a: &Value, b: &Value, integers: OfIntegers, in_graph: OfVars) -> Outcome<Value> {
    let truths = || Value::graph(ElementType::Bool, in_graph(a.var()?, b.var()?));
    pair([a, b], ElementType::Bool, integers, &truths)
}

fn expect_truths(value: &Value) -> Outcome<()> {
    match value.element {
        ElementType::Bool => Ok(()),
        other => Err(format!("bool was expected, not {other}")),
    }
}

fn connect(a: &Value, b: &Value, integers: OfIntegers, in_graph: OfVars) -> Outcome<Value> {
    expect_truths(a)?;
    compare(a, b, integers, in_graph)
}

pub(super) fn and(a: &Value, b: &Value) -> Outcome<Value> {
    connect(a, b, |a, b| Some(a & b), |a, b| a.select(b, 0.0))
}

fn xor(a: &Value, b: &Value) -> Outcome<Value> {
    connect(a, b, |a, b| Some(a ^ b), |a, b| a.select(not(b), b))
}

/// `yes` where `condition` holds, and `no` elsewhere.
pub(super) fn choose(condition: &Value, yes: &Value, no: &Value) -> Outcome<Value> {
    expect_truths(condition)?;
    yes.expect_like(no)?;
    let dims = common_shape([&condition.dims, &yes.dims, &no.dims])?;
    if dims.contains(&0) {
        return Value::empty(yes.element, &dims);
    }
    if [condition, yes, no].iter().all(|operand| operand.folded().is_some()) {
        let all = [condition.broadcast(&dims)?, yes.broadcast(&dims)?, no.broadcast(&dims)?];
        let (holds, a, b) = (all[0].ints()?, all[1].ints()?, all[2].ints()?);
        return Value::integers(yes.element, &dims, |i| {
            Ok(if holds[i] == 0 { b[i] } else { a[i] }.into())
        });
    }
    let otherwise = match (condition.origin.as_deref(), &no.origin) {
        // PyTorch's attention replaces the NaNs of fully masked rows. The gradient would still
        // pass through them, so the softmax is one that has none.
        (Some(Origin::MaskedRows(of)), Some(own)) if Rc::ptr_eq(of, own) => match **own {
            Origin::Softmax(scores, axis) => masked_softmax(scores, axis),
            _ => no.var()?,
        },
        _ => no.var()?,
    };
    yes.like(condition.var()?.select(yes.var()?, otherwise))
}
