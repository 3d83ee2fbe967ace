//! How long each node's spans are needed, and how much memory that takes.

use super::Span;
use super::terms::Terms;
use crate::backends::operations::summing;
use crate::graph::{Graph, NodeId, Op, Role};

/// A node's operands, and for a composite those that its role reads.
pub(super) fn reads(graph: &Graph, id: NodeId) -> Vec<NodeId> {
    match graph[id].op {
        Op::Composite(composite) if composite.role != Role::Plain => graph[id].args.to_vec(),
        _ => graph.operands(id).collect(),
    }
}

/// For each node, the last of `nodes` that reads it, or else itself.
pub(super) fn last_readers(graph: &Graph, nodes: &[NodeId]) -> Vec<NodeId> {
    let mut last_reader: Vec<NodeId> = (0..graph.nodes.len()).collect();
    nodes.iter().for_each(|&id| reads(graph, id).into_iter().for_each(|arg| last_reader[arg] = id));
    last_reader
}

/// The most memory that the spans and terms of `nodes` take at once.
pub(super) fn peak_bytes(
    graph: &Graph,
    nodes: &[NodeId],
    last_reader: &[NodeId],
    wanted: &[NodeId],
) -> u64 {
    let bytes = |id: NodeId, each: usize| graph[id].len() as u64 * each as u64;
    let (mut freed, mut loaded) = (vec![0; graph.nodes.len()], vec![false; graph.nodes.len()]);
    let mut held: u64 = wanted.iter().map(|&id| bytes(id, size_of::<Span>())).sum();
    let mut peak = 0;
    for &id in nodes {
        let own = bytes(id, size_of::<Span>());
        let operands: u64 = graph.operands(id).map(|arg| bytes(arg, size_of::<Span>())).sum();
        let sums = if graph[id].is_stored() { 0 } else { bytes(id, 2 * size_of::<Terms>()) };
        // A sum first makes a term of each element of its operand, and holds no copy of the spans.
        let working = match graph[id].op {
            summing!() => operands + bytes(graph[id].args[0], size_of::<Terms>()),
            _ => 2 * operands,
        };
        peak = peak.max(held + own + working + sums);
        let is_loaded =
            |&arg: &NodeId| graph[arg].is_stored() && !std::mem::replace(&mut loaded[arg], true);
        for kept in
            graph.operands(id).filter(is_loaded).chain((!graph[id].is_stored()).then_some(id))
        {
            held += bytes(kept, size_of::<Span>());
            freed[last_reader[kept]] += bytes(kept, size_of::<Span>());
        }
        held -= freed[id];
    }
    peak
}
