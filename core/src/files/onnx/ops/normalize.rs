//! Normalisations.

use super::Takes::{Float, Int, Ints, Only};
use super::function::reciprocal;
use super::reduce::{length, mean, sum};
use super::{Call, ElementType, Operator, Outcome, Takes, Value, op, ops};
use crate::files::onnx::arrange::with_length;
use crate::files::onnx::value::{distinct_axes, stored_number};
use crate::graph::Elementwise::{Abs, Exp, Ln, Sqrt, Square};
use crate::graph::Property::{BatchNorm, StoresBatchSums};
use crate::graph::{Assertion, Composite, Role, Var, Window};
use crate::models::nn::normalise::{by_running_statistics, rescale, standardize};

pub(super) const OPERATORS: &[Operator] = &[
    ops("LayerNormalization", [3, 3], layer)
        .having(&[StoresBatchSums])
        .with(&[Int("axis"), EPSILON, STASH])
        .partly_f32(),
    op("RMSNormalization", 2, rms).with(&[Int("axis"), EPSILON, STASH]).partly_f32(),
    ops("BatchNormalization", [5, 3], batch).having(&[BatchNorm]).with(&[
        EPSILON,
        Float("momentum"),
        Int("training_mode"),
        Only("spatial", 1),
    ]),
    op("InstanceNormalization", 3, instance).having(&[BatchNorm, StoresBatchSums]).with(&[EPSILON]),
    op("GroupNormalization", 3, group).with(&[EPSILON, Int("num_groups"), STASH]).partly_f32(),
    op("LpNormalization", 1, lp).with(&[Int("axis"), Int("p")]),
    op("LRN", 1, local_response).with(&[Float("alpha"), Float("beta"), Float("bias"), Int("size")]),
    op("MeanVarianceNormalization", 1, mean_variance).with(&[Ints("axes")]),
];

const EPSILON: Takes = Float("epsilon");
const STASH: Takes = Only("stash_type", 1);

fn epsilon(call: &Call) -> Outcome<Var> {
    match call.float("epsilon").unwrap_or(1e-5_f32.into()) {
        epsilon @ 0.0..f64::INFINITY => Ok(stored_number(epsilon)),
        epsilon => {
            Err(format!("`epsilon` is {:?}, but it must be finite and at least 0", epsilon as f32))
        }
    }
}

/// Input `index`, which must broadcast to the first.
fn against_first(call: &Call, index: usize) -> Outcome<Var> {
    call.input(index)?.broadcast(&call.input(0)?.dims)?.float()
}

/// Input `index`, which has one number for each position of axis 1 of `x`.
fn per_channel(call: &Call, index: usize, x: &Value) -> Outcome<Var> {
    let channels = x.dims[x.axis(1)?];
    call.input(index)?.reshape(&with_length(&vec![1; x.rank() - 1], 0, channels))?.float()
}

/// The mean and the variance over `axes`, for outputs that report them.
fn statistics(x: Var, axes: &[usize]) -> [Var; 2] {
    let centre = mean(x, axes);
    [centre, mean((x - centre).apply(Square), axes)]
}

fn layer(call: &Call) -> Outcome<Vec<Value>> {
    let (x, epsilon) = (call.input(0)?, epsilon(call)?);
    let axes = call.axis(-1)?..x.rank();
    let mut y = standardize(x.float()?, axes.clone(), epsilon) * against_first(call, 1)?;
    if call.optional(2).is_some() {
        y = y + against_first(call, 2)?;
    }
    let mut results = vec![x.like(y)?];
    if call.wants(1) || call.wants(2) {
        let [centre, variance] = statistics(x.float()?, &axes.collect::<Vec<_>>());
        for statistic in [centre, reciprocal((variance + epsilon).apply(Sqrt))] {
            results.push(Value::graph(ElementType::F32, statistic)?);
        }
    }
    Ok(results)
}

fn rms(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let axes = call.axis(-1)?..x.rank();
    call.input(1)?.like(rescale(x.float()?, axes, epsilon(call)?) * against_first(call, 1)?)
}

fn batch(call: &Call) -> Outcome<Vec<Value>> {
    let given = call.input(0)?;
    // A vector is a batch of one channel.
    let x = &if given.rank() == 1 { given.reshape(&[given.len(), 1])? } else { given.clone() };
    let [scale, bias, centre, variance] = [1, 2, 3, 4].map(|index| per_channel(call, index, x));
    let (scale, bias, running) = (scale?, bias?, [centre?, variance?]);
    if !call.flag("training_mode") {
        let y = by_running_statistics(x.float()?, running, scale, epsilon(call)?);
        return Ok(vec![x.like(y + bias)?.reshape(&given.dims)?]);
    }
    let swapped: Vec<usize> = [1, 0].into_iter().chain(2..x.rank()).collect();
    let y =
        standardize(x.permute(&swapped)?.float()?, 1..x.rank(), epsilon(call)?).permute(&swapped);
    let mut results = vec![x.like(y * scale + bias)?.reshape(&given.dims)?];
    let (own, momentum) = (statistics(x.float()?, &swapped[1..]), call.number("momentum", 0.9));
    for (index, (running, own)) in (3..).zip(running.into_iter().zip(own)) {
        let moved = running * momentum + own * (Var::constant(1.0) - momentum);
        results.push(call.input(index)?.like(moved)?.reshape(&[x.dims[1]])?);
    }
    Ok(results)
}

fn instance(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let y = standardize(x.float()?, x.axis(2)?..x.rank(), epsilon(call)?);
    x.like(y * per_channel(call, 1, x)? + per_channel(call, 2, x)?)
}

fn group(call: &Call) -> Outcome<Value> {
    let (x, groups) = (call.input(0)?, call.positive("num_groups")?);
    if x.dims[x.axis(1)?] % groups != 0 || x.is_empty() {
        return Err(format!("shape {:?} does not have {groups} groups of channels", x.dims));
    }
    let grouped = x.reshape(&[x.dims[0], groups, x.len() / x.dims[0] / groups])?;
    let y = x.like(standardize_groups(grouped.float()?, epsilon(call)?))?;
    // Before opset 21, each group has one scale and one bias.
    let y = if call.opset < 21 { y } else { y.reshape(&x.dims)? };
    x.like(y.float()? * per_channel(call, 1, &y)? + per_channel(call, 2, &y)?)?.reshape(&x.dims)
}

/// Along axis 2. ONNX's function for it, which ONNX Runtime runs, takes the variance as the mean of
/// the squares less the square of the mean.
fn standardize_groups(x: Var, epsilon: Var) -> Var {
    let [centre, variance] = statistics(x, &[2]);
    let in_one_pass = mean(x.apply(Square), &[2]) - centre.apply(Square);
    let in_one_pass = in_one_pass.asserting(Assertion::VarianceInOnePass);
    // Choosing twice keeps a negative variance out of the root where the function is not used.
    let deviation = (or_elsewhere(variance, in_one_pass) + epsilon).apply(Sqrt);
    or_elsewhere(standardize(x, 2..3, epsilon), (x - centre) / deviation)
}

/// `own`, which other backends may compute as `other`. Both have the same exact value.
fn or_elsewhere(own: Var, other: Var) -> Var {
    static AS_OWN: Composite = Composite::PLAIN.derived_by(|_, g| vec![Some(g)]);
    let is_other = Var::constant(0.0).playing(Role::OtherFormula, &[]);
    is_other.select(other, own).composite(&AS_OWN, &[own])
}

/// A vector of zeros stays as it is.
fn lp(call: &Call) -> Outcome<Value> {
    let (x, axis) = (call.input(0)?, [call.axis(-1)?]);
    let norm = match call.int("p").unwrap_or(2) {
        1 => sum(x.float()?.apply(Abs), &axis),
        2 => length(x.float()?, &axis),
        p => return Err(format!("`p` is {p}, but it must be 1 or 2")),
    };
    let is_nonzero = norm.greater(0.0);
    x.like(is_nonzero.select(x.float()? / is_nonzero.select(norm, 1.0), 0.0))
}

fn local_response(call: &Call) -> Outcome<Value> {
    let (x, taps) = (call.input(0)?, call.positive("size")?);
    let channels = Window::span(-((taps as isize - 1) / 2), x.dims[x.axis(1)?]);
    let squares = x.float()?.apply(Square).unfold(1, 0, Window { taps, ..channels }, 0.0);
    let mean = squares.sum(0..1).squeeze(0) / taps as f64;
    let base = mean * call.number("alpha", 1e-4) + call.number("bias", 1.0);
    x.by_own_formula(x.float()? / (base.apply(Ln) * call.number("beta", 0.75)).apply(Exp))
}

fn mean_variance(call: &Call) -> Outcome<Value> {
    /// What the operator's definition adds to the deviation.
    const EPSILON: f32 = 1e-9;
    let x = call.input(0)?;
    let mut axes = distinct_axes(call.ints("axes").unwrap_or(&[0, 2, 3]), x.rank())?;
    axes.sort_unstable();
    let [centre, variance] = statistics(x.float()?, &axes);
    let y = (x.float()? - centre) / (variance.apply(Sqrt) + stored_number(EPSILON));
    // Its function takes the variance in one pass, and ONNX Runtime adds nothing to the deviation.
    x.by_own_formula(y)
}
