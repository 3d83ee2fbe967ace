//! Runs a graph as one of the executions that a profile allows.
//!
//! It shares nothing with the range rules, so each checks the other. Every value is carried in
//! f64. Welford's method, online softmax and folded scales are allowed but never drawn.

mod constant;
mod execution;
mod functions;
mod product;
mod rounding;
mod style;
mod sums;

use std::sync::Arc;

pub(crate) use self::constant::constant_in_steps;
use self::execution::{Execution, reads};
use self::style::Style;
use crate::backends::profile::Profile;
use crate::execution::Run;
use crate::graph::{Elementwise, Graph, NodeId, Op};
use crate::numbers::data::Shared;
use crate::support::error::Result;
use crate::support::limits::check_memory;

/// The elements of each of `wanted` in the execution that `seed` selects. The graph is not lowered.
pub(crate) fn simulate(
    run: &Run,
    profile: &Profile,
    seed: u64,
    wanted: &[NodeId],
) -> Result<Vec<Shared<f64>>> {
    profile.validate()?;
    let style = Style::new(profile, seed);
    // An operation also holds rounded and reordered copies of its operands.
    check_memory(run.memory(wanted, size_of::<f64>()).saturating_mul(3))?;
    let graph = run.graph;
    let needed = graph.ancestors(wanted.iter().copied());
    let mut readers = vec![0_usize; graph.nodes.len()];
    let operands = needed.iter().flat_map(|&id| reads(graph, id));
    operands.chain(wanted.iter().copied()).for_each(|id| readers[id] += 1);

    // A product that starts from its bias is computed when the bias is there.
    let mut merged = vec![None; graph.nodes.len()];
    let mut is_skipped = vec![false; graph.nodes.len()];
    for &id in needed.iter().filter(|_| style.starts_from_bias) {
        if let Some(path) = product_under_sum(graph, id, &readers) {
            path.iter().for_each(|&on_path| is_skipped[on_path] = true);
            merged[id] = path.last().copied();
        }
    }
    let mut execution = Execution::new(run, style);
    for id in needed.into_iter().filter(|&id| !is_skipped[id] && !graph[id].is_stored()) {
        let (values, read): (_, Vec<NodeId>) = match merged[id] {
            Some(product) => {
                let bias = execution.read(id, graph[id].args[1])?;
                let read = graph.operands(product).chain([graph[id].args[1]]);
                (Arc::new(execution.multiply(product, Some(&bias))?), read.collect())
            }
            None => (execution.evaluate(id)?, reads(graph, id).collect()),
        };
        execution.save(id, &values)?;
        execution.values[id] = Some(values);
        for operand in read {
            readers[operand] -= 1;
            if readers[operand] == 0 {
                execution.forget(operand);
            }
        }
    }
    wanted.iter().map(|&id| execution.result(id)).collect()
}

/// If `id` adds something to a product of the same built-in that nothing else reads: the reshapes
/// between them, and then the product.
fn product_under_sum(graph: &Graph, id: NodeId, readers: &[usize]) -> Option<Vec<NodeId>> {
    let Op::Map(Elementwise::Add) = graph[id].op else { return None };
    let below = |&at: &NodeId| matches!(graph[at].op, Op::Reshape).then(|| graph[at].args[0]);
    let path: Vec<NodeId> = std::iter::successors(Some(graph[id].args[0]), below).collect();
    let product = &graph[*path.last()?];
    let is_private = path.iter().all(|&on_path| readers[on_path] == 1);
    let is_inside = product.place.is_in_same_kernel(&graph[id].place);
    (matches!(product.op, Op::MatMul(_)) && is_private && is_inside).then_some(path)
}
