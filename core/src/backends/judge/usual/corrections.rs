//! Sums in a backward pass that are 0 in the reals, and are taken from other values.
//!
//! They take out an error that those values share: the rounding of a mean, or of a softmax's total.
//! A formula that was derived by hand leaves them out, and keeps that error. One that has them spreads
//! their own error. Runs take them twice or not at all, which gives both errors.

use std::collections::HashMap;

use crate::backends::judge::question::Question;
use crate::graph::{Elementwise, Node, NodeId, Op, Pass, Reduction};
use crate::support::error::Result;

/// What f64 leaves of a sum that cancels is far below this share of its terms.
const NOISE: f64 = 1e-10;

#[derive(Clone, Copy)]
pub(super) enum Correction {
    /// The first sum of its built-in, which other implementations may have too.
    Common,
    /// A later one, which takes out the error of the first. Only Ulpine's formulas have it.
    Refining,
}

pub(super) fn corrections(question: &Question) -> Result<HashMap<NodeId, Correction>> {
    let (graph, needed) = (&question.graph, question.needed());
    let mut is_spread = vec![false; graph.nodes.len()];
    for &id in needed.iter().rev() {
        let is_small_step = graph[id].is_view() || matches!(graph[id].op, Op::Map(_));
        if matches!(graph[id].op, Op::Broadcast) || is_spread[id] && is_small_step {
            graph.operands(id).for_each(|arg| is_spread[arg] = true);
        }
    }
    let is_sum = |node: &Node| matches!(node.op, Op::Reduce(Reduction::Sum, _));
    let is_wanted = |&id: &NodeId| {
        is_spread[id] && is_sum(&graph[id]) && graph[id].place.pass == Pass::Backward
    };
    let sums = Vec::from_iter(needed.into_iter().filter(is_wanted));
    if sums.is_empty() {
        return Ok(HashMap::new());
    }
    let mut exact = question.without_casts();
    let mut largest = |id: NodeId| {
        let node = &graph[id];
        let sizes = exact.push_like(node, Op::Map(Elementwise::Abs), &[id]);
        let one = Node { dims: vec![1; node.dims.len()].into(), ..node.clone() };
        exact.push_like(&one, Op::Reduce(Reduction::Peak, 0..node.dims.len()), &[sizes])
    };
    exact.results = sums.iter().flat_map(|&id| [id, graph[id].args[0]].map(&mut largest)).collect();
    let sizes = exact.values::<f64>()?;
    let (mut found, mut first_terms) = (HashMap::new(), HashMap::new());
    for (&id, pair) in sums.iter().zip(sizes.chunks(2)) {
        let (sum, terms, place) = (pair[0][0], pair[1][0], &graph[id].place);
        let &mut (first, earlier) = first_terms.entry(place.call).or_insert((id, terms));
        let (kind, terms) = match first != id && graph[first].place.is_in_same_built_in(place) {
            true => (Correction::Refining, terms.max(earlier)),
            false => (Correction::Common, terms),
        };
        found.extend((sum < NOISE * terms).then_some((id, kind)));
    }
    Ok(found)
}
