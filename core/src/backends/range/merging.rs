//! Which sums a backend that may use any order can merge into the node that reads them.
//!
//! A sum that two nodes of its own pass read has to be finished and stored, as a residual stream is.

use super::shift::Shift;
use crate::backends::operations::is_sum;
use crate::backends::profile::{Order, Profile};
use crate::graph::{Elementwise, Graph, NodeId, Op};
use crate::support::key::Role;

/// For each node, whether it depends on more than parameters, so that it is no scale to fold.
pub(crate) fn varying(graph: &Graph) -> Vec<bool> {
    let mut varies = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        varies.push(match &node.op {
            Op::Source(key, _) => !matches!(key.role(), Role::Param | Role::SteadyGiven),
            _ => node.args.iter().any(|&arg| varies[arg]),
        });
    }
    varies
}

/// For each node, the reader that takes its terms rather than its finished value, if one does. Where
/// they are [routed](is_routed), it is one of the readers that share them.
pub(super) fn mergers(
    graph: &Graph,
    nodes: &[NodeId],
    profile: &Profile,
    shifts: &[Option<Shift>],
) -> Vec<Option<NodeId>> {
    let mut merger = vec![None; graph.nodes.len()];
    if profile.order != Order::Any {
        return merger;
    }
    let mut readers = vec![0; graph.nodes.len()];
    let varies = varying(graph);
    for &id in nodes {
        let same_pass = |&arg: &NodeId| graph[arg].place.pass == graph[id].place.pass;
        graph.operands(id).filter(same_pass).for_each(|arg| readers[arg] += 1);
    }
    for &id in nodes.iter().rev() {
        let node = &graph[id];
        let is_scale = |arg: usize| profile.algorithms.folded_scales && !varies[node.args[arg]];
        let merged = match node.op {
            _ if is_sum(&node.op) => &node.args[..],
            Op::Map(Elementwise::Mul) if is_scale(0) && is_scale(1) => &node.args[..],
            _ if matches!(shifts[id], Some(Shift::Weighs | Shift::Scales)) => &node.args[..1],
            Op::Map(Elementwise::Mul | Elementwise::Div) if is_scale(1) => &node.args[..1],
            Op::Map(Elementwise::Mul) if is_scale(0) => &node.args[1..],
            Op::Reshape | Op::Permute(_) | Op::Map(Elementwise::Neg | Elementwise::Cast(_))
                if merger[id].is_some() =>
            {
                &node.args[..]
            }
            _ => match shifts[id] {
                Some(Shift::Passes(at)) if merger[id].is_some() => &node.args[at..=at],
                _ => &[],
            },
        };
        for &arg in merged {
            if readers[arg] == 1 && graph[arg].place.pass == node.place.pass {
                merger[arg] = Some(id);
            }
        }
        for &arg in node.args.iter().filter(|&&arg| is_routed(graph, profile, arg, id)) {
            merger[arg] = Some(id);
        }
    }
    merger
}

/// Whether `reader` passes on the terms of `arg`, a sum along an earlier axis of the same gradient.
/// In a max pool two selections read it, and only one of them passes each element. In a resize each
/// neighbour's weight does, and makes a term of its own from each term.
pub(super) fn is_routed(graph: &Graph, profile: &Profile, arg: NodeId, reader: NodeId) -> bool {
    let (own, reader) = (&graph[arg].place, &graph[reader]);
    let is_condition = matches!(reader.op, Op::Map(Elementwise::Select)) && arg == reader.args[0];
    profile.routes_terms(reader) && !is_condition && own.is_in_same_kernel(&reader.place)
}
