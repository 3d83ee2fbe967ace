//! Settles comparisons between elements that are equal by construction.

use crate::execution::{Classes, Run};
use crate::graph::{Elementwise, Few, Graph, Node, NodeId, Op};
use crate::numbers::data::Approx;
use crate::support::error::Result;

/// A graph with the same exact values, in which each tie is an exact 0, and its node for each old one.
pub(super) struct Untied {
    pub graph: Graph,
    pub nodes: Vec<NodeId>,
}

/// Looks for ties in `comparisons`, and in the differences that mark kinks.
pub(super) fn untie(run: &Run, comparisons: &[NodeId]) -> Result<Option<Untied>> {
    let graph = run.graph;
    let is_difference = |&id: &NodeId| matches!(graph[id].op, Op::Map(Elementwise::Sub));
    let near_kinks =
        graph.kinks.iter().flat_map(|kink| graph[kink.0].args.iter().copied().chain([kink.0]));
    let differences = near_kinks.filter(is_difference);
    let suspects: Vec<NodeId> = comparisons.iter().copied().chain(differences).collect();
    let operands: Vec<NodeId> = suspects.iter().flat_map(|&id| graph[id].args.clone()).collect();
    let classed = run.watch(&Classes::default(), &operands, &[], &|_, _, _| {})?;

    let mut masks = vec![None; graph.nodes.len()];
    for (&id, [a, b]) in suspects.iter().zip(classed.as_chunks().0) {
        let mut tied = a.iter().zip(b.iter()).map(|(a, &b)| a.ties_with(b));
        if tied.clone().any(|tied| tied) {
            let keep = || if tied.next() == Some(true) { 0.0 } else { 1.0 };
            masks[id] = Some(Approx::from_f32(graph[id].dims.to_vec(), keep));
        }
    }
    Ok(masks.iter().any(Option::is_some).then(|| masked(graph, masks)))
}

/// x > x and x − x are 0 if x is defined, and so is anything defined times an exact 0.
fn masked(old: &Graph, mut masks: Vec<Option<Approx>>) -> Untied {
    let mut graph = Graph { constants: old.constants.clone(), ..Graph::default() };
    let mut nodes: Vec<NodeId> = Vec::with_capacity(old.nodes.len());
    for (id, node) in old.nodes.iter().enumerate() {
        let own = graph.nodes.len();
        graph
            .nodes
            .push(Node { args: node.args.iter().map(|&arg| nodes[arg]).collect(), ..node.clone() });
        if let Some(mask) = masks[id].take() {
            graph.nodes.push(Node { op: Op::Literal(mask), args: Few::new(), ..node.clone() });
            graph.nodes.push(Node {
                op: Op::Map(Elementwise::Mul),
                args: [own, own + 1][..].into(),
                ..node.clone()
            });
        }
        nodes.push(graph.nodes.len() - 1);
    }
    Untied { graph, nodes }
}
