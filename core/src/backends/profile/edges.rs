//! What a profile adds to the [roundings between nodes](crate::graph::formats).

use super::Profile;
use crate::graph::Property::RepeatsOperands;
use crate::graph::formats::Storing;
use crate::graph::{Elementwise, Graph, Node, NodeId, Op, Pass};

/// An addition of what a built-in sends back to a tensor, to what other readers sent.
///
/// A backend stores each kernel's gradient before it adds them up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Join {
    First,
    /// The built-in reads the tensor again. A backend may add its shares, and store their sum.
    Later,
}

/// The ways between the nodes of a graph, under a profile.
pub(crate) struct Edges<'a> {
    pub graph: &'a Graph,
    pub profile: &'a Profile,
    origins: Vec<NodeId>,
    pub joins: Vec<Option<Join>>,
}

impl<'a> Edges<'a> {
    pub fn new(graph: &'a Graph, profile: &'a Profile) -> Self {
        Self { graph, profile, origins: graph.origins(), joins: joins(graph, profile) }
    }

    /// The node whose elements `id` is a view of.
    pub fn origin(&self, id: NodeId) -> &'a Node {
        &self.graph[self.origins[id]]
    }

    /// Whether `id` is stored before `reader` has it.
    pub fn storing(&self, id: NodeId, reader: NodeId) -> Storing {
        let (origin, user) = (self.origin(id), &self.graph[reader]);
        let least = match self.joins[reader] {
            Some(_) => Storing::Always,
            None if self.profile.is_stored_step(self.graph, origin, user) => Storing::Maybe,
            None => Storing::Never,
        };
        Storing::between(origin, user).max(least)
    }
}

/// For each node, the join that it is, if storing a gradient rounds it.
fn joins(graph: &Graph, profile: &Profile) -> Vec<Option<Join>> {
    let mut joins: Vec<Option<Join>> = vec![None; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let is_candidate = matches!(node.op, Op::Map(Elementwise::Add))
            && node.place.pass == Pass::Backward
            && node.place.within.is_some();
        if is_candidate && profile.storage != profile.accumulator {
            // The sum so far is on the left, but `Var::map` swaps single numbers.
            let so_far = graph.origin(node.args[usize::from(node.dims.is_empty())]);
            joins[id] = if graph[so_far].place.is_in_same_built_in(&node.place) {
                let first = node.place.has(RepeatsOperands).then_some(Join::First);
                joins[so_far].map(|_| Join::Later).or(first)
            } else {
                Some(Join::First)
            };
        }
    }
    joins
}
