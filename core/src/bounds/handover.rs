//! Lets an optimizer's update be enclosed in f64, from gradients that needed more bits.
//!
//! A deep network loses hundreds of bits, and an update loses a few. But it has fifteen operations
//! for each weight. A ball that is widened to f64 still holds its value, so the bounds stay sound.

use super::survey::Watch;
use crate::execution::Given;
use crate::graph::{Graph, NodeId, Pass};
use crate::numbers::data::{AnyBuffer, Buffer};

/// The nodes that are enclosed in f64, and the watches that wait for that.
pub(super) struct Handover {
    /// By node. The gradients that are handed over count too, since they are measured in f64.
    is_late: Vec<bool>,
    gradients: Vec<NodeId>,
    /// For each watch that there was, whether it is among `late`.
    was_taken: Vec<bool>,
    pub late: Vec<(NodeId, Watch)>,
}

impl Handover {
    /// `None` if the `needed` nodes have no update.
    pub fn of(graph: &Graph, needed: &[NodeId]) -> Option<Self> {
        let (mut is_late, mut gradients) = (vec![false; graph.nodes.len()], Vec::new());
        for (id, node) in graph.nodes.iter().enumerate().filter(|own| !own.1.args.is_empty()) {
            is_late[id] = node.place.pass == Pass::Update || node.args.iter().any(|&a| is_late[a]);
        }
        for &id in needed.iter().filter(|&&id| is_late[id]) {
            let holders = graph.operands(id).map(|arg| graph.holder(arg));
            gradients.extend(holders.filter(|&own| !is_late[own] && !graph[own].args.is_empty()));
        }
        gradients.retain(|&id| !std::mem::replace(&mut is_late[id], true));
        let (was_taken, late) = Default::default();
        (!gradients.is_empty()).then_some(Self { is_late, gradients, was_taken, late })
    }

    /// The elements that are handed over.
    pub fn elements(&self, graph: &Graph) -> usize {
        self.gradients.iter().map(|&id| graph[id].len()).sum()
    }

    pub fn is_late(&self, graph: &Graph, id: NodeId) -> bool {
        self.is_late[id] || self.is_late[graph.holder(id)]
    }

    /// Takes the late ones out of `watches`, and adds one that keeps each gradient.
    pub fn prepare(&mut self, graph: &Graph, watches: &mut Vec<(NodeId, Watch)>) {
        self.was_taken = watches.iter().map(|watch| self.is_late(graph, watch.0)).collect();
        self.late = watches.extract_if(.., |watch| self.is_late(graph, watch.0)).collect();
        let keeping = |&id: &NodeId| (id, Watch::Kept(Buffer::scratch(graph[id].len())));
        watches.extend(self.gradients.iter().map(keeping));
    }

    /// Takes the gradients out of `watches`, once those are filled.
    pub fn given(watches: &mut Vec<(NodeId, Watch)>) -> Given {
        let kept = watches.extract_if(.., |watch| matches!(watch.1, Watch::Kept(_)));
        let given = |(id, watch)| match watch {
            Watch::Kept(balls) => (id, AnyBuffer::of(balls)),
            _ => unreachable!("only those were taken"),
        };
        kept.map(given).collect()
    }

    /// All watches, in the order that they had.
    pub fn joined(self, early: Vec<(NodeId, Watch)>) -> Vec<(NodeId, Watch)> {
        let mut sides = [early.into_iter(), self.late.into_iter()];
        let in_order =
            self.was_taken.into_iter().filter_map(|late| sides[usize::from(late)].next());
        let mut all: Vec<_> = in_order.collect();
        all.extend(&mut sides[0]);
        all
    }
}
