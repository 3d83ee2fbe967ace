//! Settles comparisons, differences and quotients of elements that are equal by construction.

use std::sync::{Mutex, PoisonError};

use crate::execution::{Classed, Classes, Run, result_of_tie};
use crate::graph::{Elementwise, Graph, Node, NodeId, Op};
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::limits::reserving;

/// A graph with the same exact values, in which the result of each tie is exact, and its node for
/// each old one.
pub(super) struct Untied {
    pub graph: Graph,
    pub nodes: Vec<NodeId>,
    /// The elements that tie.
    pub count: usize,
}

/// Looks for ties in all that `roots` depend on, and in the differences that mark kinks there.
/// It finds none if the search would not fit in memory.
pub(super) fn untie(run: &Run, roots: &[NodeId]) -> Result<Option<Untied>> {
    let graph = run.graph;
    let mut suspects = graph.ancestors(roots.iter().copied());
    let table: u64 = suspects.iter().map(|&id| Classes::table_bytes(&graph[id])).sum();
    let is_at_hand = |arg| {
        let origin = graph.origin(arg);
        graph[origin].args.is_empty() || suspects.binary_search(&origin).is_ok()
    };
    let near_kinks =
        graph.kinks.iter().flat_map(|kink| graph[kink.0].args.iter().copied().chain([kink.0]));
    let near_kinks: Vec<_> = near_kinks.filter(|&id| graph.operands(id).all(is_at_hand)).collect();
    suspects.extend(near_kinks);
    suspects.retain(|&id| settled(&graph[id]).is_some());

    let ties = Mutex::new(vec![Vec::new(); graph.nodes.len()]);
    let see = |index: usize, start, elements: &[Classed]| {
        let (id, mut ties) = (suspects[index], ties.lock().unwrap_or_else(PoisonError::into_inner));
        for (at, _) in (start..).zip(elements).filter(|(_, element)| element.is_tie) {
            ties[id].resize(graph[id].len(), false);
            ties[id][at] = true;
        }
    };
    match reserving(table, || run.watch(&Classes::default(), &[], &suspects, &see)) {
        Err(Error::Memory { .. }) => return Ok(None),
        searched => searched?,
    };
    let ties = ties.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(ties.iter().any(|ties| !ties.is_empty()).then(|| settle(graph, &ties)))
}

fn settled(node: &Node) -> Option<f32> {
    if let Op::Map(op) = node.op { result_of_tie(op) } else { None }
}

/// Where a node y ties, it becomes 0y plus the result of a tie. That is undefined wherever y is.
fn settle(old: &Graph, ties: &[Vec<bool>]) -> Untied {
    let mut graph = Graph { constants: old.constants.clone(), ..Graph::default() };
    let mut nodes: Vec<NodeId> = Vec::with_capacity(old.nodes.len());
    for (node, ties) in old.nodes.iter().zip(ties) {
        let mut push = |op, args: &[NodeId], dims: &[usize]| {
            graph.nodes.push(Node { op, args: args.into(), dims: dims.into(), ..node.clone() });
            graph.nodes.len() - 1
        };
        let args: Vec<NodeId> = node.args.iter().map(|&arg| nodes[arg]).collect();
        let (mut own, dims) = (push(node.op.clone(), &args, &node.dims), &node.dims[..]);
        if let Some(result) = settled(node).filter(|_| !ties.is_empty()) {
            let mut exact = own;
            for (op, number) in [(Elementwise::Mul, 0.0), (Elementwise::Add, result)] {
                let number = push(Op::Literal(Approx::from_f32(Vec::new(), || number)), &[], &[]);
                let repeated = push(Op::Broadcast, &[number], dims);
                exact = push(Op::Map(op), &[exact, repeated], dims);
            }
            let mut ties = ties.iter();
            let mask = Approx::from_f32(dims.to_vec(), || (ties.next() == Some(&true)).into());
            let mask = push(Op::Literal(mask), &[], dims);
            own = push(Op::Map(Elementwise::Select), &[mask, exact, own], dims);
        }
        nodes.push(own);
    }
    Untied { graph, nodes, count: ties.iter().flatten().filter(|&&is_tie| is_tie).count() }
}
