//! The grid of an affine map.

use super::Takes::Int;
use super::sequence::stack;
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::with_length;

pub(super) const OPERATORS: &[Operator] =
    &[op("AffineGrid", 2, affine_grid).with(&[Int("align_corners")])];

fn affine_grid(call: &Call) -> Outcome<Value> {
    let (theta, size) = (call.input(0)?, allowance::shape(call.input(1)?.ints()?)?);
    let (batch, lengths) = match &size[..] {
        &[batch, _, ref own @ ..] if theta.dims == [batch, own.len(), own.len() + 1] => {
            (batch, own)
        }
        _ => {
            return Err(format!("matrices of shape {:?} do not fit the size {size:?}", theta.dims));
        }
    };
    let (axes, count) = (lengths.len(), lengths.iter().product());
    let mut coordinates = Vec::new();
    for (axis, &length) in lengths.iter().enumerate().rev() {
        let dims = with_length(&vec![1; axes], axis, length);
        let steps = Value::numbers(theta.element, &dims, |at| (2 * at + 1) as f64 - length as f64)?;
        let width = length.saturating_sub(call.flag("align_corners").into()).max(1);
        coordinates.push(theta.like(steps.inner_var()? / width as f64)?.broadcast(lengths)?);
    }
    coordinates.push(Value::number(theta.element, 1.0)?.broadcast(lengths)?);
    let points = stack(&coordinates, -1)?.reshape(&[count, axes + 1])?;
    let grid =
        points.broadcast(&[batch, count, axes + 1])?.float()?.matmul(theta.float()?, [false, true]);
    theta.by_own_formula(grid)?.reshape(&[&[batch], lengths, &[axes]].concat())
}
