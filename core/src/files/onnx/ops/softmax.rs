//! Softmax and its logarithm.

use super::Takes::Int;
use super::{Call, Operator, Outcome, Value, op};
use crate::files::onnx::value::Origin;
use crate::graph::{Reduction, Var};
use crate::models::nn::softmax::{log_softmax, softmax};

pub(super) const OPERATORS: &[Operator] = &[
    op("Softmax", 1, |c| {
        along_rows(c, |x, axis| {
            let scores = x.float()?;
            Ok(x.like(softmax(scores, axis..axis + 1))?.with_origin(Origin::Softmax(scores, axis)))
        })
    })
    .with(&[Int("axis")]),
    op("LogSoftmax", 1, |c| {
        along_rows(c, |x, axis| x.like(log_softmax(x.float()?, axis..axis + 1)))
    })
    .with(&[Int("axis")]),
];

/// Before opset 13, a row is all the axes from `axis` on.
pub(super) fn along_rows(
    call: &Call,
    function: fn(&Value, usize) -> Outcome<Value>,
) -> Outcome<Value> {
    let (x, axis) = (call.input(0)?, call.axis(if call.opset < 13 { 1 } else { -1 })?);
    if x.is_empty() {
        return Ok(x.clone());
    }
    if call.opset >= 13 {
        return function(x, axis);
    }
    let rows = x.reshape(&[&x.dims[..axis], &[x.dims[axis..].iter().product()]].concat())?;
    function(&rows, axis)?.reshape(&x.dims)
}

/// Softmax along `axis`. A row of −∞ gives zeros, and passes no gradient back.
pub(super) fn masked_softmax(scores: Var, axis: usize) -> Var {
    let is_defined = scores.reduce(Reduction::Peak, axis..axis + 1).greater(f64::NEG_INFINITY);
    is_defined.select(softmax(is_defined.select(scores, 0.0), axis..axis + 1), 0.0)
}
