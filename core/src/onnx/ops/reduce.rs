//! Reductions along axes, and running sums.

use super::Takes::{Int, Ints};
use super::arithmetic::add;
use super::shape::{distinct_axes, extend};
use super::{Operator, Takes, op};
use crate::graph::Elementwise::{Abs, Exp, Ln, Sqrt, Square};
use crate::graph::{Composite, Reduction, Role, Var, Window};
use crate::onnx::arrange::with_length;
use crate::onnx::call::Call;
use crate::onnx::value::Value;
use crate::onnx::{ElementType, Outcome, allowance};
use crate::primitive::operands;
use crate::tensor::largest_along;

pub(super) const OPERATORS: &[Operator] = &[
    op("ReduceSum", 2, |c| reduce(c, 0.0, Some(|sum, x| sum + x), sum)).with(AXES),
    op("ReduceL1", 2, |c| {
        reduce(c, 0.0, Some(|sum, x| sum + x.abs()), |x, axes| sum(x.apply(Abs), axes))
    })
    .with(AXES),
    op("ReduceSumSquare", 2, |c| reduce(c, 0.0, None, |x, axes| sum(x.apply(Square), axes)))
        .with(AXES),
    op("ReduceL2", 2, |c| reduce(c, 0.0, None, length)).with(AXES),
    op("ReduceMean", 2, |c| reduce(c, f64::NAN, None, mean)).with(AXES),
    op("ReduceProd", 2, |c| reduce(c, 1.0, Some(i128::wrapping_mul), product)).with(AXES),
    op("ReduceMax", 2, |c| reduce(c, f64::NEG_INFINITY, Some(i128::max), largest)).with(AXES),
    op("ReduceMin", 2, |c| reduce(c, f64::INFINITY, Some(i128::min), |x, axes| -largest(-x, axes)))
        .with(AXES),
    op("ReduceLogSum", 2, |c| reduce(c, f64::NEG_INFINITY, None, |x, axes| sum(x, axes).apply(Ln)))
        .with(AXES),
    op("ReduceLogSumExp", 2, |c| reduce(c, f64::NEG_INFINITY, None, log_sum_exp)).with(AXES),
    op("ArgMax", 1, |c| position_of_extreme(c, 1)).with(AXIS),
    op("ArgMin", 1, |c| position_of_extreme(c, -1)).with(AXIS),
    op("CumSum", 2, running_sum).with(&[Int("exclusive"), Int("reverse")]),
];

const AXES: &[Takes] = &[Ints("axes"), Int("keepdims"), Int("noop_with_empty_axes")];
const AXIS: &[Takes] = &[Int("axis"), Int("keepdims"), Int("select_last_index")];

/// Positions are held as floats, and f32 holds every integer up to this one.
const MAX_POSITION: usize = 1 << 24;

/// `of_nothing` is the result for no elements, and `floats` leaves each axis with length 1.
fn reduce(
    call: &Call,
    of_nothing: f64,
    integers: Option<fn(i128, i128) -> i128>,
    floats: fn(Var, &[usize]) -> Var,
) -> Outcome<Value> {
    let x = call.input(0)?;
    let mut axes = distinct_axes(call.list("axes", 1)?.unwrap_or(&[]), x.rank())?;
    if axes.is_empty() && !call.flag("noop_with_empty_axes") {
        axes.extend(0..x.rank());
    }
    axes.sort_unstable();
    let dims = reduced_shape(call, x, &axes);
    match (x.folded(), integers) {
        (Some(_), Some(step)) => {
            let range = x.element.range();
            let start = (of_nothing as i128).clamp(*range.start(), *range.end());
            let (rows, length) =
                (last(x, &axes)?, axes.iter().map(|&axis| x.dims[axis]).product::<usize>());
            let rows = rows.ints()?;
            let row = |at: usize| rows[at * length..][..length].iter().map(|&x| x.into());
            Value::integers(x.element, &dims, |at| Ok(row(at).fold(start, step)))
        }
        _ if x.is_empty() && x.element.is_float() => {
            Value::number(x.element, of_nothing)?.broadcast(&dims)
        }
        // Whether any or all hold.
        _ if x.element == ElementType::Bool && of_nothing.is_infinite() => {
            x.like(floats(x.var()?, &axes))?.reshape(&dims)
        }
        _ => x.like(floats(x.float()?, &axes))?.reshape(&dims),
    }
}

fn reduced_shape(call: &Call, x: &Value, axes: &[usize]) -> Vec<usize> {
    let kept = (call.int("keepdims") != Some(0)).then_some(1);
    (0..x.rank())
        .filter_map(|axis| if axes.contains(&axis) { kept } else { Some(x.dims[axis]) })
        .collect()
}

/// Integers `x` with `axes` moved to the end. Reading them all counts as folding.
fn last(x: &Value, axes: &[usize]) -> Outcome<Value> {
    allowance::spend(&x.dims)?;
    let others = (0..x.rank()).filter(|axis| !axes.contains(axis));
    x.permute(&others.chain(axes.iter().copied()).collect::<Vec<_>>())
}

/// Folds each run of adjacent `axes`, which are in order, from the last run to the first.
fn by_runs(x: Var, reduction: Reduction, axes: &[usize]) -> Var {
    let runs = axes.chunk_by(|a, b| a + 1 == *b).rev();
    runs.fold(x, |x, run| x.reduce(reduction, run[0]..run[0] + run.len()))
}

pub(super) fn sum(x: Var, axes: &[usize]) -> Var {
    by_runs(x, Reduction::Sum, axes)
}

pub(super) fn mean(x: Var, axes: &[usize]) -> Var {
    let dims = x.dims();
    sum(x, axes) / axes.iter().filter_map(|&axis| dims.get(axis)).product::<usize>() as f64
}

/// √Σx². As in PyTorch, its slope at the origin is 0.
pub(super) fn length(x: Var, axes: &[usize]) -> Var {
    static LENGTH: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [x, length] = operands(saved);
        length.mark_kink();
        vec![Some(x * (g / length.greater(0.0).select(length, 1.0)))]
    });
    let length = sum(x.apply(Square), axes).apply(Sqrt);
    length.composite(&LENGTH, &[x, length])
}

/// The first maximum, row by row, gets the gradient.
pub(super) fn largest(x: Var, axes: &[usize]) -> Var {
    axes.iter().rev().fold(x, |x, &axis| largest_along(x, axis))
}

fn product(mut x: Var, axes: &[usize]) -> Var {
    for &axis in axes.iter().rev() {
        while let Some(&length @ 2..) = x.dims().get(axis) {
            let every_other =
                |offset| Window { stride: 2, ..Window::span(offset, length.div_ceil(2)) };
            x = x.pick(axis, every_other(0), 1.0) * x.pick(axis, every_other(1), 1.0);
        }
    }
    x
}

fn log_sum_exp(x: Var, axes: &[usize]) -> Var {
    static HOLDS_THE_PEAK: Composite = Composite::confined(1.0, f64::INFINITY);
    let peak = by_runs(x, Reduction::Peak, axes);
    let total = sum((x - peak).not_positive().apply(Exp), axes).composite(&HOLDS_THE_PEAK, &[]);
    total.apply(Ln) + peak
}

/// 0, 1, 2 … along `axis`, ready to broadcast against `x`.
fn positions(x: &Value, axis: usize) -> Outcome<Var> {
    if x.dims[axis] > MAX_POSITION {
        return Err(format!("an axis of {} is over the limit of {MAX_POSITION}", x.dims[axis]));
    }
    let dims = with_length(&vec![1; x.rank()], axis, x.dims[axis]);
    Value::numbers(ElementType::F32, &dims, |at| at as f64)?.var()
}

/// The position along `axis` of the first of the largest `scores`, or of the last.
fn best_position(mut scores: Var, mut positions: Var, axis: usize, prefer_last: bool) -> Var {
    positions = positions.broadcast(&scores.dims());
    while let Some(&length @ 2..) = scores.dims().get(axis) {
        // The odd one out meets no other, so nothing is compared with itself or with padding.
        let pairs = |x: Var| {
            [0, 1].map(|offset| {
                x.pick(axis, Window { stride: 2, ..Window::span(offset, length / 2) }, 0.0)
            })
        };
        let [left, right] = pairs(scores);
        let right_wins =
            if prefer_last { super::logic::not(left.greater(right)) } else { right.greater(left) };
        let [first, second] = pairs(positions);
        let winners = [
            Var::map(crate::graph::Elementwise::Max, [left, right]),
            right_wins.select(second, first),
        ];
        [scores, positions] =
            [(winners[0], scores), (winners[1], positions)].map(|(winners, all)| {
                if length % 2 == 0 {
                    winners
                } else {
                    Var::concat(&[winners, all.slice(axis, length - 1..length)], axis)
                }
            });
    }
    positions
}

pub(super) fn is_first_maximum(x: &Value, axis: usize) -> Outcome<Var> {
    let positions = positions(x, axis)?;
    Ok(super::logic::equal(positions, best_position(x.float()?, positions, axis, false)))
}

/// The position of the largest element, after multiplying each by `sign`.
fn position_of_extreme(call: &Call, sign: i128) -> Outcome<Value> {
    let (x, prefer_last) = (call.input(0)?, call.flag("select_last_index"));
    let axis = x.axis(call.int("axis").unwrap_or(0))?;
    let (dims, length) = (reduced_shape(call, x, &[axis]), x.dims[axis]);
    if x.folded().is_some() {
        let rows = last(x, &[axis])?;
        let rows = rows.ints()?;
        return Value::integers(ElementType::I64, &dims, |row| {
            let rank = |&at: &usize| {
                (
                    sign * i128::from(rows[row * length + at]),
                    if prefer_last { at } else { length - at },
                )
            };
            Ok((0..length).max_by_key(rank).ok_or("its axis is empty")? as i128)
        });
    }
    let scores = if sign < 0 { -x.var()? } else { x.var()? };
    Value::graph(ElementType::I64, best_position(scores, positions(x, axis)?, axis, prefer_last))?
        .reshape(&dims)
}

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
fn running_sums(x: Var, reverse: bool) -> Var {
    static ROLES: [Composite; 2] = [
        Composite::playing(Role::RunningSum { reverse: false })
            .derived_by(|_, g| vec![Some(running_sums(g, true))]),
        Composite::playing(Role::RunningSum { reverse: true })
            .derived_by(|_, g| vec![Some(running_sums(g, false))]),
    ];
    let (axis, length) = (x.last_axis().start, x.dims().pop().unwrap_or(1));
    let sums = (0..length.next_power_of_two().ilog2()).fold(x, |x, level| {
        let offset = if reverse { 1 << level } else { -1 << level };
        x + x.pick(axis, Window::span(offset, length), 0.0)
    });
    sums.composite(&ROLES[usize::from(reverse)], &[x])
}
