//! Running sums.

use super::Takes::Int;
use super::arithmetic::add;
use super::pad::extend;
use super::{Call, Operator, Outcome, Value, op};
use crate::graph::{Composite, Derivative, Role, Var, Window};

pub(super) const OPERATORS: &[Operator] =
    &[op("CumSum", 2, running_sum).with(&[Int("exclusive"), Int("reverse")])];

fn running_sum(call: &Call) -> Outcome<Value> {
    let mut x = call.input(0)?.clone();
    let (axis, zero) = (x.axis(call.input(1)?.int()?)?, Value::number(x.element, 0.0)?);
    let length = x.dims[axis];
    let shifted = |x: &Value, by: usize| {
        let (start, sides) = if call.flag("reverse") { (by, [0, by]) } else { (0, [by, 0]) };
        extend(&x.span(axis, start, length - by, 1)?, axis, sides, "constant", &zero)
    };
    if call.flag("exclusive") && length > 0 {
        x = shifted(&x, 1)?;
    }
    if x.element.is_float() && !x.is_empty() {
        let last = x.rank() - 1;
        let sums = running_sums(x.float()?.swap_axes(axis, last), call.flag("reverse"));
        return x.like(sums.swap_axes(axis, last));
    }
    (0..length.next_power_of_two().ilog2())
        .try_fold(x, |x, level| add(&x, &shifted(&x, 1 << level)?))
}

/// Along the last axis, each element adds the one 1, then 2, then 4 … places before it.
pub(super) fn running_sums(x: Var, reverse: bool) -> Var {
    let (axis, length) = (x.last_axis().start, x.dims().pop().unwrap_or(1));
    let sums = (0..length.next_power_of_two().ilog2()).fold(x, |x, level| {
        let offset = if reverse { 1 << level } else { -1 << level };
        x + x.pick(axis, Window::span(offset, length), 0.0)
    });
    let gradients: [Derivative; 2] =
        [|_, g| vec![Some(running_sums(g, true))], |_, g| vec![Some(running_sums(g, false))]];
    let own = Composite::playing(Role::RunningSum { reverse });
    sums.composite(&own.derived_by(gradients[usize::from(reverse)]), &[x])
}
