//! Names the fault where a span first says nothing.

use super::Span;
use super::backend::Backend;
use super::stored::Held;
use crate::backends::profile::Profile;
use crate::bounds::{Cause, Fault};
use crate::execution::Run;
use crate::graph::{Composite, NodeId, Op, Role};

/// Why element `index` of `id` is unbounded, given that no operand is.
pub(super) fn cause(
    run: &Run,
    profile: &Profile,
    held: impl Fn(NodeId) -> Held,
    id: NodeId,
    index: usize,
) -> Cause {
    let node = &run.graph[id];
    let elements = run.operand_elements(id, index);
    let mut held: Vec<(NodeId, Held)> =
        run.graph.operands(id).map(|arg| (arg, held(arg))).collect();
    held.dedup_by_key(|own| own.0);
    let span = |&(arg, i): &(NodeId, usize)| Some(held.iter().find(|own| own.0 == arg)?.1.spans[i]);
    let operands: Vec<Span> = elements.iter().filter_map(span).collect();
    let last = operands.last().copied().unwrap_or_default();
    let fits = |x: f64| !Backend::of(profile, node).own.overflows(x.abs());
    let fault = match node.op {
        _ if operands.iter().any(|x| !x.is_finite()) => Fault::InfiniteOperand,
        Op::Map(op) if last.low < op.least() => Fault::NaN,
        Op::Map(op) if op.pole().is_some_and(|pole| last.low <= pole && pole <= last.high) => {
            Fault::DivisionByZero
        }
        Op::Source(..) | Op::Literal(_) if !run.source(id).stored.data.is_finite() => Fault::NaN,
        Op::Composite(Composite { role: Role::OwnFormula, .. }) | Op::StandIn(_) => {
            Fault::Uncovered
        }
        Op::Composite(Composite {
            role: Role::RunningSum { .. } | Role::Product | Role::LogSoftmax | Role::CrossEntropy,
            ..
        }) => Fault::Overflow,
        Op::Composite(_) => Fault::MaybeUndefined,
        // The constant itself fits, so one of its steps is at fault.
        Op::Constant(index) if fits(run.constant(index).to_f64()) => Fault::Uncovered,
        _ => Fault::Overflow,
    };
    // A result that does not fit the storage format belongs to the operation that made it.
    let is_alias = matches!(node.op, Op::Reshape) && fault == Fault::Overflow;
    Cause::at(if is_alias { &run.graph[run.graph.holder(id)] } else { node }, fault)
}
