//! Pools.

use super::Takes::{self, Int};
use super::function::{integer_power, keeping_zero};
use super::reduce::{largest, length, mean, sum};
use super::sliding::{Geometry, window_and, windows};
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::graph::Elementwise::{Abs, Exp, Ln};
use crate::graph::Property::MaxPool;
use crate::graph::{Var, Window};
use crate::models::nn::sliding::unfold;

pub(super) const OPERATORS: &[Operator] = &[
    // `storage_order` concerns only the output of indices, which is refused.
    op("MaxPool", 1, max_pool)
        .having(&[MaxPool])
        .with(window_and!(Int("ceil_mode"), Int("storage_order"))),
    op("AveragePool", 1, average_pool)
        .with(window_and!(Int("ceil_mode"), Int("count_include_pad"))),
    op("LpPool", 1, lp_pool).with(window_and!(Int("ceil_mode"), Int("p"))),
    op("GlobalAveragePool", 1, |c| global(c, mean)),
    op("GlobalMaxPool", 1, |c| global(c, largest)),
];

/// Folds all taps of each window at once, since a runtime may add them in any order.
fn pool(x: Var, windows: &[Window], fold: fn(Var, &[usize]) -> Var) -> Var {
    let folded = fold(unfold(x, windows), &Vec::from_iter(2..2 + windows.len()));
    windows.iter().fold(folded, |folded, _| folded.squeeze(2))
}

fn max_pool(call: &Call) -> Outcome<Value> {
    let (x, (_, windows)) = (call.input(0)?, windows(call, None)?);
    // Within each row, and then among the rows.
    let along = |x: Var, (axis, &window): (usize, &Window)| {
        largest(x.unfold(2 + axis, 0, window, f64::NEG_INFINITY), &[0]).squeeze(0)
    };
    x.like(windows.iter().enumerate().rev().fold(x.var()?, along))
}

fn average_pool(call: &Call) -> Outcome<Value> {
    let (x, (axes, windows)) = (call.input(0)?, windows(call, None)?);
    let sums = x.like(pool(x.float()?, &windows, sum))?;
    // What hangs over the end of the padding never counts.
    let counted = |along: &Geometry, at: usize| {
        let [before, after] = if call.flag("count_include_pad") { along.pads } else { [0; 2] };
        let first = at as i64 * along.stride - along.pads[0];
        let taps_before = |position: i64| {
            (position - first + along.dilation - 1).div_euclid(along.dilation).clamp(0, along.taps)
        };
        (taps_before(along.length + after) - taps_before(-before)) as f64
    };
    let counts = Value::numbers(ElementType::F64, &sums.dims[2..], |mut at| {
        axes.iter().zip(&windows).rev().fold(1.0, |count, (along, window)| {
            let own = at % window.count;
            at /= window.count;
            count * counted(along, own)
        })
    })?;
    x.like(sums.float()? / counts.inner_var()?)
}

fn lp_pool(call: &Call) -> Outcome<Value> {
    let (x, (_, windows)) = (call.input(0)?, windows(call, None)?);
    let sizes = x.float()?.apply(Abs);
    x.like(match call.int("p").unwrap_or(2) {
        1 => pool(sizes, &windows, sum),
        2 => pool(x.float()?, &windows, length),
        p @ 3..=1024 => {
            let sums = pool(integer_power(sizes, p as i32), &windows, sum);
            keeping_zero(sums, |sums| (sums.apply(Ln) / p as f64).apply(Exp))
        }
        p => return Err(format!("a `p` of {p} is not supported")),
    })
}

fn global(call: &Call, fold: fn(Var, &[usize]) -> Var) -> Outcome<Value> {
    let x = call.input(0)?;
    x.like(fold(x.float()?, &(2..x.rank()).collect::<Vec<_>>()))
}
