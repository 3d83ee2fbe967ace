//! Decides which nodes are evaluated, which share a loop, and when each value is freed.

use crate::graph::{Few, Graph, Kind, NodeId, Op};

/// How a node reads an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Its element `i` needs only the operand's element `i`.
    Aligned,
    /// In any order, so the operand must be finished first.
    Whole,
    /// It converts what it needs of a stored tensor, which is then never held in the domain.
    Stored,
}

/// Nodes that are evaluated together.
pub(super) enum Step {
    Alone(NodeId),
    /// Nodes of one length, evaluated a tile at a time so that intermediates stay in the cache.
    Fused(Vec<NodeId>),
}

impl Step {
    pub fn members(&self) -> &[NodeId] {
        match self {
            Self::Alone(id) => std::slice::from_ref(id),
            Self::Fused(members) => members,
        }
    }
}

pub(super) struct Plan {
    /// The node that holds each node's elements: reshapes and composites hold none.
    pub holder: Vec<NodeId>,
    /// The holders that each evaluated node reads.
    pub reads: Vec<Few<(NodeId, Access)>>,
    pub is_watched: Vec<bool>,
    pub steps: Vec<Step>,
    pub step_of: Vec<Option<usize>>,
    /// The last step that reads each node; past the end for those that are kept.
    pub last_read: Vec<usize>,
}

impl Plan {
    /// Plans the `kept` and the `watched` nodes, given those that are `ready` from the start, and
    /// those that a matrix product reads `in_place`. A stand-in's exact expression is left out,
    /// unless the domain `reads_exact`.
    pub fn new(
        graph: &Graph,
        kept: &[NodeId],
        watched: &[NodeId],
        ready: &dyn Fn(NodeId) -> bool,
        in_place: &dyn Fn(NodeId) -> bool,
        reads_exact: bool,
    ) -> Self {
        let count = graph.nodes.len();
        let mut plan = Self {
            holder: (0..count).map(|id| graph.holder(id)).collect(),
            reads: vec![Few::new(); count],
            is_watched: vec![false; count],
            steps: Vec::new(),
            step_of: vec![None; count],
            last_read: vec![0; count],
        };
        let wanted: Vec<NodeId> = kept.iter().chain(watched).map(|&id| plan.holder[id]).collect();
        wanted[kept.len()..].iter().for_each(|&id| plan.is_watched[id] = true);
        let mut is_used = vec![false; count];
        wanted.iter().for_each(|&id| is_used[id] = true);
        for id in (0..count).rev() {
            if is_used[id] && !ready(id) {
                plan.reads[id] = plan.reads_of(graph, id, ready, in_place);
                if !reads_exact && matches!(graph[id].op, Op::StandIn(_)) {
                    plan.reads[id][0] = plan.reads[id][1];
                }
                for &(operand, access) in &plan.reads[id] {
                    is_used[operand] |= access != Access::Stored;
                }
            }
        }

        // A stored tensor is converted just before its first reader.
        let is_computed = |&id: &NodeId| is_used[id] && !graph[id].is_stored();
        let roots = (0..count).filter(is_computed).chain(wanted.iter().copied());
        let order: Vec<NodeId> = roots.flat_map(|id| plan.held_operands(id).chain([id])).collect();
        for id in order {
            if plan.step_of[id].is_none() && !ready(id) {
                plan.schedule(graph, id);
            }
        }
        wanted[..kept.len()].iter().for_each(|&id| plan.last_read[id] = usize::MAX);
        plan
    }

    /// The operands of `id` that must exist in the domain.
    pub fn held_operands(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.reads[id].iter().filter(|read| read.1 != Access::Stored).map(|read| read.0)
    }

    /// The nodes that no step reads after this one.
    pub fn last_read_by(&self, step: usize) -> impl Iterator<Item = NodeId> {
        let operands = self.steps[step].members().iter().flat_map(|&id| self.held_operands(id));
        operands.filter(move |&operand| self.last_read[operand] == step)
    }

    /// The most elements that are held at once.
    pub fn peak(&self, graph: &Graph) -> u64 {
        let mut freed = vec![0; self.steps.len()];
        let (mut held, mut peak) = (0, 0);
        for (index, step) in self.steps.iter().enumerate() {
            let outlives =
                |id: NodeId| self.last_read[id] > index || matches!(step, Step::Alone(_));
            for &id in step.members().iter().filter(|&&id| outlives(id)) {
                held += graph[id].len() as u64;
                if let Some(freed) = freed.get_mut(self.last_read[id].max(index)) {
                    *freed += graph[id].len() as u64;
                }
            }
            peak = peak.max(held);
            held -= freed[index];
        }
        peak
    }

    fn reads_of(
        &self,
        graph: &Graph,
        id: NodeId,
        ready: &dyn Fn(NodeId) -> bool,
        in_place: &dyn Fn(NodeId) -> bool,
    ) -> Few<(NodeId, Access)> {
        let node = &graph[id];
        let read = |&arg: &NodeId| {
            let holder = self.holder[arg];
            let converts = graph[holder].is_stored() && !ready(holder);
            match node.op {
                Op::Map(_) | Op::Gather if converts => (holder, Access::Stored),
                Op::MatMul(_) if in_place(holder) => (holder, Access::Stored),
                Op::Map(_) => (holder, Access::Aligned),
                _ => (holder, Access::Whole),
            }
        };
        // Integers are read where they are stored.
        let mut reads: Few<_> =
            node.args.iter().filter(|&&arg| graph[arg].kind != Kind::Int).map(read).collect();
        // A last operand that repeats one number is read as that number.
        if let [_, .., last @ (_, Access::Aligned)] = reads.as_mut_slice()
            && let (Op::Broadcast, &[from]) = (&graph[last.0].op, graph[last.0].args.as_slice())
            && graph[from].len() == 1
        {
            *last = (self.holder[from], Access::Whole);
        }
        reads
    }

    /// Adds `id` to the last step if it fits there, or to a new one.
    fn schedule(&mut self, graph: &Graph, id: NodeId) {
        let last = self.steps.len().checked_sub(1);
        let must_wait = self.reads[id]
            .iter()
            .any(|&(operand, access)| access == Access::Whole && self.step_of[operand] == last);
        let streams = graph[id].is_stored()
            || matches!(graph[id].op, Op::Map(_) | Op::Broadcast | Op::Permute(_));
        match self.steps.last_mut() {
            Some(Step::Fused(members))
                if streams && !must_wait && graph[members[0]].len() == graph[id].len() =>
            {
                members.push(id);
            }
            _ => self.steps.push(if streams { Step::Fused(vec![id]) } else { Step::Alone(id) }),
        }
        let step = self.steps.len() - 1;
        for &(operand, _) in self.reads[id].iter().filter(|read| read.1 != Access::Stored) {
            self.last_read[operand] = step;
        }
        self.step_of[id] = Some(step);
    }
}
