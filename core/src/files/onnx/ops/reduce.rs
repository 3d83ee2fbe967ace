//! Reductions along axes.

use super::Takes::{Int, Ints};
use super::arithmetic::div;
use super::{Call, Operator, Outcome, Takes, Value, allowance, op};
use crate::files::onnx::arrange::with_length;
use crate::files::onnx::value::distinct_axes;
use crate::graph::Elementwise::{Abs, Exp, Ln, Sqrt, Square};
use crate::graph::Property::{
    ForwardInSteps, GradientInOtherSteps, GradientInSteps, GradientRecomputes,
};
use crate::graph::primitive::operands;
use crate::graph::{Assertion, Composite, Reduction, Role, Var};
use crate::models::tensor::{largest_along, tournament};

pub(super) const OPERATORS: &[Operator] = &[
    op("ReduceSum", 2, |c| reduce(c, &SUM)).with(AXES),
    op("ReduceL1", 2, |c| {
        reduce(c, &fold(0.0, Some(|sum, x| sum + x.abs()), |x, axes| sum(x.apply(Abs), axes)))
    })
    .with(AXES),
    op("ReduceSumSquare", 2, |c| {
        let step: Step = |sum, x| sum.wrapping_add(x * x);
        reduce(c, &fold(0.0, Some(step), |x, axes| sum(x.apply(Square), axes)))
    })
    .with(AXES),
    op("ReduceL2", 2, |c| reduce(c, &fold(0.0, None, length)))
        .having(&[GradientInSteps])
        .with(AXES),
    op("ReduceMean", 2, reduce_mean).with(AXES),
    op("ReduceProd", 2, |c| reduce(c, &PRODUCT))
        .having(&[ForwardInSteps, GradientInOtherSteps])
        .with(AXES),
    op("ReduceMax", 2, |c| reduce(c, &MAX)).with(AXES),
    op("ReduceMin", 2, |c| reduce(c, &MIN)).with(AXES),
    op("ReduceLogSum", 2, |c| {
        reduce(c, &fold(f64::NEG_INFINITY, None, |x, axes| sum(x, axes).apply(Ln)))
    })
    .with(AXES),
    op("ReduceLogSumExp", 2, |c| reduce(c, &fold(f64::NEG_INFINITY, None, log_sum_exp)))
        .having(&[ForwardInSteps, GradientRecomputes])
        .with(AXES),
];

const AXES: &[Takes] = &[Ints("axes"), Int("keepdims"), Int("noop_with_empty_axes")];

type Step = fn(i128, i128) -> i128;

/// A way to make one element of many.
pub(super) struct Fold {
    /// The result for no elements.
    pub of_nothing: f64,
    /// Takes in one more integer, if it is defined for those.
    integers: Option<Step>,
    /// It leaves each axis with length 1.
    in_graph: fn(Var, &[usize]) -> Var,
}

const fn fold(of_nothing: f64, integers: Option<Step>, in_graph: fn(Var, &[usize]) -> Var) -> Fold {
    Fold { of_nothing, integers, in_graph }
}

pub(super) const SUM: Fold = fold(0.0, Some(|sum, x| sum + x), sum);
pub(super) const PRODUCT: Fold = fold(1.0, Some(i128::wrapping_mul), product);
pub(super) const MAX: Fold = fold(f64::NEG_INFINITY, Some(i128::max), largest);
pub(super) const MIN: Fold = fold(f64::INFINITY, Some(i128::min), |x, axes| -largest(-x, axes));

impl Fold {
    /// Folds the `axes` of `x`, which are in order, and leaves each with length 1.
    pub fn over(&self, x: &Value, axes: &[usize]) -> Outcome<Value> {
        let dims = axes.iter().fold(x.dims.clone(), |dims, &axis| with_length(&dims, axis, 1));
        match (x.folded(), self.integers) {
            (Some(_), Some(step)) => {
                let range = x.element.range();
                let start = (self.of_nothing as i128).clamp(*range.start(), *range.end());
                let (rows, length) = (last(x, axes)?, count(x, axes));
                let rows = rows.ints()?;
                let row = |at: usize| rows[at * length..][..length].iter().map(|&x| x.into());
                Value::integers(x.element, &dims, |at| Ok(row(at).fold(start, step)))
            }
            _ if x.is_empty() && x.element.is_float() => {
                Value::number(x.element, self.of_nothing)?.broadcast(&dims)
            }
            // The result is one of the elements, so their type holds it.
            (_, Some(_)) if self.of_nothing.is_infinite() => {
                x.like((self.in_graph)(x.var()?, axes))
            }
            (_, Some(_)) => Value::computed(x.element, (self.in_graph)(x.var()?, axes)),
            (_, None) => x.like((self.in_graph)(x.float()?, axes)),
        }
    }
}

fn count(x: &Value, axes: &[usize]) -> usize {
    axes.iter().map(|&axis| x.dims[axis]).product()
}

/// The axes that the operator folds, in order.
fn axes(call: &Call) -> Outcome<Vec<usize>> {
    let rank = call.input(0)?.rank();
    let mut axes = distinct_axes(call.list("axes", 1)?.unwrap_or(&[]), rank)?;
    if axes.is_empty() && !call.flag("noop_with_empty_axes") {
        axes.extend(0..rank);
    }
    axes.sort_unstable();
    Ok(axes)
}

fn reduce(call: &Call, fold: &Fold) -> Outcome<Value> {
    let (x, axes) = (call.input(0)?, axes(call)?);
    fold.over(x, &axes)?.reshape(&reduced_shape(call, x, &axes))
}

fn reduce_mean(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if x.element.is_float() {
        return reduce(call, &fold(f64::NAN, None, mean));
    }
    let terms = count(x, &axes(call)?) as f64;
    if terms > *x.element.range().end() as f64 {
        return Err(format!("a mean of {terms} elements is not supported for {}", x.element));
    }
    div(&reduce(call, &SUM)?, &Value::number(x.element, terms)?)
}

pub(super) fn reduced_shape(call: &Call, x: &Value, axes: &[usize]) -> Vec<usize> {
    let kept = (call.int("keepdims") != Some(0)).then_some(1);
    (0..x.rank())
        .filter_map(|axis| if axes.contains(&axis) { kept } else { Some(x.dims[axis]) })
        .collect()
}

/// Integers `x` with `axes` moved to the end. Reading them all counts as folding.
pub(super) fn last(x: &Value, axes: &[usize]) -> Outcome<Value> {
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

fn product(factors: Var, axes: &[usize]) -> Var {
    let x = axes.iter().rev().fold(factors, |x, &axis| tournament(x, axis, 1.0, |a, b| a * b));
    x.playing(Role::Product, &[factors])
}

fn log_sum_exp(x: Var, axes: &[usize]) -> Var {
    let peak = by_runs(x, Reduction::Peak, axes);
    let powers = (x - peak).asserting(Assertion::BelowPeak).apply(Exp);
    let total = sum(powers, axes).asserting(Assertion::TotalOfPowers);
    total.playing(Role::SumOfPowers, &[peak]).apply(Ln) + peak
}
