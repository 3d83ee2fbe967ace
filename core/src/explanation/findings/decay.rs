//! Recognises weight decay in the graph of any optimizer.

use super::digits::grid;
use crate::graph::{Elementwise, Graph, Node, NodeId, Op, Pass};
use crate::numbers::real::Real;
use crate::numbers::scalar::Engine;
use crate::support::key::Role;
use crate::support::order::Map;

/// How an update multiplies its parameter by a constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decay {
    Present,
    /// It is written p · (1 − c), and that factor is 1 in its format.
    RoundsToOne,
}

/// By parameter.
pub(super) fn decays(graph: &Graph, engine: Engine) -> Map<&str, Decay> {
    const BITS: u32 = 128;
    let mut factors: Map<usize, Real> = Map::default();
    let origin = |mut id: NodeId| {
        while matches!(graph[id].op, Op::Reshape | Op::Broadcast | Op::Map(Elementwise::Cast(_))) {
            id = graph[id].args[0];
        }
        &graph[id].op
    };
    let products = graph.nodes.iter().filter(|node| {
        node.place.pass == Pass::Update && matches!(node.op, Op::Map(Elementwise::Mul))
    });
    let decay = |node: &Node| {
        let (key, index) = match (origin(node.args[0]), origin(node.args[1])) {
            (Op::Source(key, _), Op::Constant(index)) => (key, *index),
            (Op::Constant(index), Op::Source(key, _)) => (key, *index),
            _ => return None,
        };
        let name = key.name_as(Role::Param)?;
        let factor = factors.entry(index, || graph.constants[index].enclosed(BITS));
        let below_one = (Real::from(1) - factor.clone()).to_f64();
        let rounds_to_one = below_one > 0.0 && below_one <= grid(node, engine).unit() / 2.0;
        let decay = if rounds_to_one { Decay::RoundsToOne } else { Decay::Present };
        (factor.to_f64() != 0.0 && below_one != 0.0).then_some((name, decay))
    };
    products.filter_map(decay).collect()
}
