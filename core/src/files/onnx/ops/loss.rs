//! The losses of class labels.

use super::Takes::{Int, Word};
use super::logic::choose;
use super::{Call, Operator, Outcome, Takes, Value, op, ops};
use crate::graph::Property::StoresLossSums;
use crate::models::nn::softmax::log_softmax;

pub(super) const OPERATORS: &[Operator] = &[
    op("NegativeLogLikelihoodLoss", 3, |c| likelihood_loss(c, c.input(0)?))
        .having(&[StoresLossSums])
        .with(OPTIONS),
    ops("SoftmaxCrossEntropyLoss", [3, 2], cross_entropy).having(&[StoresLossSums]).with(OPTIONS),
];

const OPTIONS: &[Takes] = &[Int("ignore_index"), Word("reduction", &["none", "sum", "mean"])];

fn cross_entropy(call: &Call) -> Outcome<Vec<Value>> {
    let scores = call.input(0)?;
    let logs = scores.like(log_softmax(scores.float()?, 1..2))?.kept();
    Ok(vec![likelihood_loss(call, &logs)?, logs])
}

/// From the `logs` of the probabilities, which have the classes along axis 1.
fn likelihood_loss(call: &Call, logs: &Value) -> Outcome<Value> {
    let (dims, labels) = (&call.input(1)?.dims, call.input(1)?.ints()?);
    let (classes, inner) = match &logs.dims[..] {
        [rows, classes, rest @ ..] if [&[*rows], rest].concat() == *dims => {
            (*classes, rest.iter().product::<usize>())
        }
        _ => return Err(format!("labels of shape {dims:?} do not fit shape {:?}", logs.dims)),
    };
    let counts = |at: usize| Some(labels[at]) != call.int("ignore_index");
    let class = |at: usize| {
        let class = usize::try_from(if counts(at) { labels[at] } else { 0 })
            .ok()
            .filter(|&class| class < classes);
        class.ok_or_else(|| format!("the label {} is not one of {classes} classes", labels[at]))
    };
    let own = logs.pick(dims, |at| Ok((at / inner * classes + class(at)?) * inner + at % inner))?;
    let (counted, zero) = (Value::truths(dims, counts)?, Value::number(logs.element, 0.0)?);
    let weights = match call.optional(2) {
        Some(weights) => weights.reshape(&[classes])?.pick(dims, class)?,
        None => Value::number(logs.element, 1.0)?,
    };
    let weights = choose(&counted, &weights, &zero)?.float()?;
    let losses = logs.like(-choose(&counted, &own, &zero)?.float()? * weights)?.kept().float()?;
    let total = |x: crate::graph::Var| x.sum(x.all_axes()).reshape(&[]);
    logs.like(match call.text("reduction") {
        Some("none") => losses,
        Some("sum") => total(losses),
        _ => total(losses) / total(weights),
    })
}
