//! Findings, exemptions from budgets, and the HTML report.

mod cases;
mod exemptions;
mod faults;
mod healthy;
mod names;
mod page;
mod precision;
mod random_graphs;
mod updates;

use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine::{Finding, FindingKind, Findings, Report, Result, Scalar};
use ulpine_tests::formula::{Any, Formula, Trainable, only, vector};

type Function = fn(Any, Any) -> Any;

/// The report on a function of two vectors.
fn forward<S: Scalar>(function: Function, a: &[f64], b: &[f64]) -> Result<Report> {
    let formula = Formula::new(function);
    Ok(formula.context(&(vector(a), vector(b)))?.bounds::<S>(Bound::Tight)?.report().clone())
}

/// The same with the gradients of its sum.
fn backward<S: Scalar>(function: Function, a: &[f64], b: &[f64]) -> Report {
    let input = (vector(a), vector(b));
    Formula::new(function).bound_gradients::<S>(Bound::Tight, &input).report().clone()
}

/// Takes `steps` steps from `start`, with the constant `gradient`.
fn descend<S: Scalar, const N: usize>(
    start: [f32; N],
    (gradient, steps): (&[f64], usize),
    rule: impl Contract,
) -> Result<Report> {
    let (batches, loss) = (vec![only(gradient); steps], |y: Any, _: Any| y.sum());
    let mut model = Trainable::new(start, |p, gradient| p * gradient);
    let run = model.bound_steps::<S>(Bound::Tight, &batches, loss, &mut Optimizer::new(rule)?)?;
    Ok(run.report().clone())
}

/// The one finding of this kind.
#[track_caller]
fn the(findings: &Findings, kind: FindingKind) -> &Finding {
    match findings.of_kind(kind).collect::<Vec<_>>()[..] {
        [only] => only,
        _ => panic!("expected one {kind}:\n{findings}"),
    }
}

/// The kinds of the alarming findings.
fn alarms(findings: &Findings) -> Vec<FindingKind> {
    findings.alarming().iter().map(|finding| finding.kind).collect()
}
