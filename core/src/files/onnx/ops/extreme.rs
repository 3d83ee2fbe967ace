//! Where along an axis the largest or the smallest element is.

use super::Takes::Int;
use super::reduce::{last, reduced_shape};
use super::softmax::along_rows;
use super::{Call, ElementType, Operator, Outcome, Takes, Value, op};
use crate::files::onnx::arrange::with_length;
use crate::graph::{Elementwise, Var, Window};
use crate::models::tensor::{equal, not};

pub(super) const OPERATORS: &[Operator] = &[
    op("ArgMax", 1, |c| position_of_extreme(c, 1)).with(AXIS),
    op("ArgMin", 1, |c| position_of_extreme(c, -1)).with(AXIS),
    op("Hardmax", 1, |c| along_rows(c, hardmax)).with(&[Int("axis")]),
];

const AXIS: &[Takes] = &[Int("axis"), Int("keepdims"), Int("select_last_index")];

/// Positions are held as floats, and f32 holds every integer up to this one.
const MAX_POSITION: usize = 1 << 24;

/// 0, 1, 2 … along `axis`, ready to broadcast against `x`.
fn positions(x: &Value, axis: usize) -> Outcome<Var> {
    if x.dims[axis] > MAX_POSITION {
        return Err(format!("an axis of {} is over the limit of {MAX_POSITION}", x.dims[axis]));
    }
    let dims = with_length(&vec![1; x.rank()], axis, x.dims[axis]);
    Value::numbers(ElementType::F32, &dims, |at| at as f64)?.inner_var()
}

/// The position along `axis` of the first of the largest `scores`, or of the last.
fn best_position(mut scores: Var, mut positions: Var, axis: usize, prefer_last: bool) -> Var {
    positions = positions.broadcast(&scores.dims());
    while let Some(&length @ 2..) = scores.dims().get(axis) {
        // The odd one out meets no other, so nothing is compared with itself or with padding.
        let every_other = |offset| Window { stride: 2, ..Window::span(offset, length / 2) };
        let pairs = |x: Var| [0, 1].map(|offset| x.pick(axis, every_other(offset), 0.0));
        let with_odd_one = |winners: Var, all: Var| match length % 2 {
            0 => winners,
            _ => Var::concat(&[winners, all.slice(axis, length - 1..length)], axis),
        };
        let [left, right] = pairs(scores);
        let right_wins = if prefer_last { not(left.greater(right)) } else { right.greater(left) };
        let [first, second] = pairs(positions);
        let winners = [Var::map(Elementwise::Max, [left, right]), right_wins.select(second, first)];
        scores = with_odd_one(winners[0], scores);
        positions = with_odd_one(winners[1], positions);
    }
    positions
}

fn hardmax(x: &Value, axis: usize) -> Outcome<Value> {
    let positions = positions(x, axis)?;
    x.like(equal(positions, best_position(x.float()?, positions, axis, false)).select(1.0, 0.0))
}

/// The position of the largest element, after multiplying each by `sign`.
fn position_of_extreme(call: &Call, sign: i128) -> Outcome<Value> {
    let (x, prefer_last) = (call.input(0)?, call.flag("select_last_index"));
    let axis = call.axis(0)?;
    let (dims, length) = (reduced_shape(call, x, &[axis]), x.dims[axis]);
    if x.folded().is_some() {
        let rows = last(x, &[axis])?;
        let rows = rows.ints()?;
        return Value::integers(ElementType::I64, &dims, |row| {
            let tie_break = |at| if prefer_last { at } else { length - at };
            let rank = |&at: &usize| (sign * i128::from(rows[row * length + at]), tie_break(at));
            Ok((0..length).max_by_key(rank).ok_or("its axis is empty")? as i128)
        });
    }
    let scores = if sign < 0 { -x.var()? } else { x.var()? };
    Value::graph(ElementType::I64, best_position(scores, positions(x, axis)?, axis, prefer_last))?
        .reshape(&dims)
}
