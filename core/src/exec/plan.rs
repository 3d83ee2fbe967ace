//! Decides which nodes are evaluated, which share a loop, and when each value is freed.

use crate::graph::{Graph, Kind, NodeId, Op};

/// How a node reads an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Its element `i` needs only the operand's element `i`.
    Aligned,
    /// In any order, so the operand must be finished first.
    Whole,
}

/// Nodes that are evaluated together.
pub(super) enum Step {
    Alone(NodeId),
    /// Nodes of one length, evaluated a tile at a time so that intermediates stay in the cache.
    Fused(Vec<NodeId>),
}

pub(super) struct Plan {
    /// The node that holds each node's elements: reshapes and composites hold none.
    pub holder: Vec<NodeId>,
    /// The holders that each evaluated node reads.
    pub reads: Vec<Vec<(NodeId, Access)>>,
    pub steps: Vec<Step>,
    /// The last step that reads each node; past the end for the wanted ones.
    pub last_read: Vec<usize>,
}

impl Plan {
    /// Plans `wanted`, given the nodes that are `ready` from the start.
    pub fn new(graph: &Graph, wanted: &[NodeId], ready: impl Fn(NodeId) -> bool) -> Self {
        let count = graph.nodes.len();
        let mut plan = Self {
            holder: holders(graph),
            reads: vec![Vec::new(); count],
            steps: Vec::new(),
            last_read: vec![0; count],
        };
        let wanted: Vec<NodeId> = wanted.iter().map(|&id| plan.holder[id]).collect();
        let mut needed = vec![false; count];
        wanted.iter().for_each(|&id| needed[id] = true);
        for id in (0..count).rev() {
            if needed[id] {
                plan.reads[id] = plan.reads_of(graph, id);
                plan.reads[id].iter().for_each(|&(operand, _)| needed[operand] = true);
            }
        }

        // A source waits for its first reader, so that it can be converted in that reader's loop.
        let computed = (0..count)
            .filter(|&id| needed[id] && !matches!(graph[id].op, Op::Source(..) | Op::Literal(_)));
        let mut step_of: Vec<Option<usize>> = vec![None; count];
        for id in computed.chain(wanted.iter().copied()) {
            let operands: Vec<NodeId> = plan.reads[id].iter().map(|read| read.0).collect();
            for id in operands.into_iter().chain([id]) {
                if step_of[id].is_none() && !ready(id) {
                    step_of[id] = Some(plan.schedule(graph, id, &step_of));
                }
            }
        }
        wanted.iter().for_each(|&id| plan.last_read[id] = usize::MAX);
        plan
    }

    fn reads_of(&self, graph: &Graph, id: NodeId) -> Vec<(NodeId, Access)> {
        let node = &graph[id];
        let access = if matches!(node.op, Op::Map(_)) { Access::Aligned } else { Access::Whole };
        // Integers are read where they are stored.
        let args = node.args.iter().filter(|&&arg| graph[arg].kind != Kind::Int);
        let mut reads: Vec<_> = args.map(|&arg| (self.holder[arg], access)).collect();
        // A last operand that repeats one number is read as that number.
        if let (Access::Aligned, [_, .., last]) = (access, reads.as_mut_slice())
            && let (Op::Broadcast, &[from]) = (&graph[last.0].op, graph[last.0].args.as_slice())
            && graph[from].len() == 1
        {
            *last = (self.holder[from], Access::Whole);
        }
        reads
    }

    /// Adds `id` to the last step if it fits there, or to a new one. Returns that step.
    fn schedule(&mut self, graph: &Graph, id: NodeId, step_of: &[Option<usize>]) -> usize {
        let last = self.steps.len().checked_sub(1);
        let must_wait = self.reads[id]
            .iter()
            .any(|&(operand, access)| access == Access::Whole && step_of[operand] == last);
        let streams = matches!(
            graph[id].op,
            Op::Map(_) | Op::Broadcast | Op::Permute(_) | Op::Source(..) | Op::Literal(_)
        );
        match self.steps.last_mut() {
            Some(Step::Fused(members))
                if streams && !must_wait && graph[members[0]].len() == graph[id].len() =>
            {
                members.push(id);
            }
            _ => self.steps.push(if streams { Step::Fused(vec![id]) } else { Step::Alone(id) }),
        }
        let step = self.steps.len() - 1;
        self.reads[id].iter().for_each(|&(operand, _)| self.last_read[operand] = step);
        step
    }
}

fn holders(graph: &Graph) -> Vec<NodeId> {
    let mut holder = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        let is_alias = matches!(node.op, Op::Reshape | Op::Composite(_));
        holder.push(if is_alias { holder[node.args[0]] } else { id });
    }
    holder
}
