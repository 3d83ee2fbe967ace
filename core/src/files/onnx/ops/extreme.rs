//! The largest or the smallest elements along an axis, and where they are.

use super::Takes::Int;
use super::arithmetic::sub;
use super::reduce::{last, reduced_shape};
use super::softmax::along_rows;
use super::{Call, ElementType, Operator, Outcome, Takes, Value, allowance, op, ops};
use crate::files::onnx::arrange::with_length;
use crate::graph::{Var, indices_of_ranking};

pub(super) const OPERATORS: &[Operator] = &[
    op("ArgMax", 1, |c| position_of_extreme(c, true)).with(AXIS),
    op("ArgMin", 1, |c| position_of_extreme(c, false)).with(AXIS),
    op("Hardmax", 1, |c| along_rows(c, hardmax)).with(&[Int("axis")]),
    ops("TopK", [2, 2], top).with(TOP),
    op("ulpine.ArgTopK", 2, |c| Ok(top(c)?.remove(1))).with(TOP),
];

const TOP: &[Takes] = &[Int("axis"), Int("k"), Int("largest"), Int("sorted")];
const AXIS: &[Takes] = &[Int("axis"), Int("keepdims"), Int("select_last_index")];

const UNSORTED: &str = "A TopK has `sorted=0`, so a runtime may give its results in any order. \
    Ulpine sorts them, and so can judge only what does not depend on their order.";

/// The first `count` along `axis` in falling or in rising order, and their positions. Of equal
/// elements the earlier comes first.
fn ranked(x: &Value, axis: usize, count: usize, is_falling: bool) -> Outcome<[Value; 2]> {
    let (length, dims) = (x.dims[axis], with_length(&x.dims, axis, count));
    if count > length {
        return Err(format!("axis {axis} of shape {:?} has fewer than {count} elements", x.dims));
    }
    if dims.contains(&0) {
        return Ok([Value::empty(x.element, &dims)?, Value::empty(ElementType::I64, &dims)?]);
    }
    if x.folded().is_none() {
        allowance::spend(&[length, indices_of_ranking(count)])?;
        let turned = |x: Var| if is_falling { x } else { -x };
        let [values, positions] = turned(x.var()?).ranked(axis, count);
        return Ok([x.like(turned(values))?, Value::graph(ElementType::I64, positions)?]);
    }
    let (rows, sign) = (last(x, &[axis])?, if is_falling { -1 } else { 1 });
    let mut entries = Vec::new();
    for row in rows.ints()?.chunks(length) {
        let mut own = Vec::from_iter(row.iter().map(|&x| sign * i128::from(x)).zip(0_i128..));
        own.sort_unstable();
        entries.extend(own[..count].iter().map(|&(x, at)| [sign * x, at]));
    }
    let (end, inner) = (x.rank() - 1, with_length(&rows.dims, x.rank() - 1, count));
    let back = Vec::from_iter((0..axis).chain([end]).chain(axis..end));
    let part = |k: usize, element| {
        Value::integers(element, &inner, |at| Ok(entries[at][k]))?.permute(&back)
    };
    Ok([part(0, x.element)?, part(1, ElementType::I64)?])
}

fn top(call: &Call) -> Outcome<Vec<Value>> {
    let count = call.int("k").map_or_else(|| call.input(1)?.int(), Ok)?;
    let count = usize::try_from(count).map_err(|_| "its count is negative")?;
    if call.int("sorted") == Some(0) {
        call.note(UNSORTED);
    }
    Ok(ranked(call.input(0)?, call.axis(-1)?, count, call.int("largest") != Some(0))?.into())
}

fn hardmax(x: &Value, axis: usize) -> Outcome<Value> {
    let [_, best] = ranked(&x.like(x.float()?)?, axis, 1, true)?;
    x.like(best.var()?.hits(axis, x.dims[axis]).select(1.0, 0.0))
}

fn position_of_extreme(call: &Call, is_largest: bool) -> Outcome<Value> {
    let (x, axis) = (call.input(0)?, call.axis(0)?);
    let (dims, length) = (reduced_shape(call, x, &[axis]), x.dims[axis]);
    if !call.flag("select_last_index") {
        return ranked(x, axis, 1, is_largest)?[1].reshape(&dims);
    }
    let reversed = x.take(axis, length, |at| Ok(length - 1 - at))?;
    let [_, from_end] = ranked(&reversed, axis, 1, is_largest)?;
    let end = Value::number(ElementType::I64, length as f64 - 1.0)?;
    sub(&end, &from_end)?.reshape(&dims)
}
