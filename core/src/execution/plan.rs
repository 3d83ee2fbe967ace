//! Decides which nodes are evaluated, which share a loop, and when each value is freed.

use super::deferral::Cut;
use crate::graph::primitive::layout::Strided;
use crate::graph::{Few, Graph, Kind, NodeId, Op, Pass};
use crate::kernel::worth_splitting;
use crate::support::order::stable_order;

/// A tensor with this many elements does not stay in the cache.
const UNCACHED: usize = 1 << 20;

/// How a node reads an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Its element `i` needs only the operand's element `i`.
    Aligned,
    /// In any order, so the operand must be finished first.
    Whole,
    /// It converts what it needs of a stored tensor, which is then never held in the domain.
    Stored,
    /// It makes the operand itself, a part at a time.
    Deferred,
}

/// What a run can do without.
#[derive(Clone, Copy)]
pub(super) struct Shortcuts<'a> {
    /// Whether a matrix product reads this stored tensor without converting it.
    pub in_place: &'a dyn Fn(NodeId) -> bool,
    /// Whether an operand may be missing: a view of a stored tensor, which a product reads where
    /// it lies, or a deferred tensor.
    pub skips_operands: bool,
    /// Whether a stand-in's exact expression is left out.
    pub skips_exact: bool,
}

impl Shortcuts<'_> {
    /// Every operand of a product is held in the domain.
    pub fn without_products(reads_exact: bool) -> Self {
        Self { in_place: &|_| false, skips_operands: false, skips_exact: !reads_exact }
    }
}

/// Nodes that are evaluated together.
pub(super) enum Step {
    Alone(NodeId),
    /// Nodes of one length, evaluated a tile at a time so that intermediates stay in the cache.
    Fused(Vec<NodeId>),
    /// Left to its readers.
    Deferred(NodeId),
}

impl Step {
    pub fn members(&self) -> &[NodeId] {
        match self {
            Self::Alone(id) => std::slice::from_ref(id),
            Self::Fused(members) => members,
            Self::Deferred(_) => &[],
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
    /// By step, unless nothing is deferred.
    pub cuts: Vec<Option<Cut>>,
}

impl Plan {
    /// Plans the `kept` and the `watched` nodes, given those that are `ready` from the start.
    pub fn new(
        graph: &Graph,
        kept: &[NodeId],
        watched: &[NodeId],
        ready: &dyn Fn(NodeId) -> bool,
        shortcuts: Shortcuts,
    ) -> Self {
        let count = graph.nodes.len();
        let mut plan = Self {
            holder: (0..count).map(|id| graph.holder(id)).collect(),
            reads: vec![Few::new(); count],
            is_watched: vec![false; count],
            steps: Vec::new(),
            step_of: vec![None; count],
            last_read: vec![0; count],
            cuts: Vec::new(),
        };
        let wanted: Vec<NodeId> = kept.iter().chain(watched).map(|&id| plan.holder[id]).collect();
        wanted[kept.len()..].iter().for_each(|&id| plan.is_watched[id] = true);
        let mut is_used = vec![false; count];
        wanted.iter().for_each(|&id| is_used[id] = true);
        for id in (0..count).rev() {
            if is_used[id] && !ready(id) {
                plan.reads[id] = plan.reads_of(graph, id, ready, shortcuts);
                if shortcuts.skips_exact && matches!(graph[id].op, Op::StandIn(_)) {
                    plan.reads[id][0] = plan.reads[id][1];
                }
                for &(operand, access) in &plan.reads[id] {
                    is_used[operand] |= access != Access::Stored;
                }
            }
        }

        // A stored tensor is converted just before its first reader.
        let is_computed = |&id: &NodeId| is_used[id] && !graph[id].is_stored();
        let computed = plan.with_updates_early(graph, (0..count).filter(is_computed).collect());
        let roots = computed.into_iter().chain(wanted.iter().copied());
        let order: Vec<NodeId> = roots.flat_map(|id| plan.held_operands(id).chain([id])).collect();
        for id in order {
            if plan.step_of[id].is_none() && !ready(id) {
                plan.schedule(graph, id);
            }
        }
        wanted[..kept.len()].iter().for_each(|&id| plan.last_read[id] = usize::MAX);
        if shortcuts.skips_operands {
            plan.defer(graph);
        }
        plan
    }

    pub fn cut(&self, step: usize) -> Option<&Cut> {
        self.cuts.get(step)?.as_ref()
    }

    /// Moves each parameter's update up to its gradient, which can then be freed.
    fn with_updates_early(&self, graph: &Graph, nodes: Vec<NodeId>) -> Vec<NodeId> {
        let is_update = |id: NodeId| graph[id].place.pass == Pass::Update;
        if !nodes.iter().any(|&id| is_update(id)) {
            return nodes;
        }
        // The last node before the updates that each node waits for.
        let mut awaits: Vec<Option<NodeId>> = vec![None; graph.nodes.len()];
        for &id in &nodes {
            let operands = self.held_operands(id).map(|operand| awaits[operand]);
            awaits[id] = if is_update(id) { operands.max().flatten() } else { Some(id) };
        }
        // One that waits for none goes just before its first reader.
        let mut turn: Vec<NodeId> = (0..).zip(&awaits).map(|(id, own)| own.unwrap_or(id)).collect();
        for &id in nodes.iter().rev() {
            for operand in self.held_operands(id) {
                turn[operand] = turn[operand].min(turn[id]);
            }
        }
        let order = stable_order(nodes.len(), &|index| turn[nodes[index]] as i64);
        order.into_iter().map(|index| nodes[index]).collect()
    }

    /// The operands of `id` that must exist in the domain.
    pub fn held_operands(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let is_held = |read: &&(NodeId, Access)| matches!(read.1, Access::Aligned | Access::Whole);
        self.reads[id].iter().filter(is_held).map(|read| read.0)
    }

    /// The nodes that no step reads after this one.
    pub fn last_read_by(&self, step: usize) -> impl Iterator<Item = NodeId> {
        let operands = self.steps[step].members().iter().flat_map(|&id| self.held_operands(id));
        let behind = self.cut(step).into_iter().flat_map(|cut| cut.held.iter().copied());
        operands.chain(behind).filter(move |&operand| self.last_read[operand] == step)
    }

    /// The most elements that are held at once. A product that `encloses` takes each of its
    /// matrices apart, which needs about as much again.
    pub fn peak(&self, graph: &Graph, encloses: bool) -> u64 {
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
            let room = match *step {
                Step::Alone(id) if encloses => self.matrices_of(graph, id),
                _ => 0,
            };
            let part = self.cut(index).map(|cut| cut.elements(graph) * worth_splitting(usize::MAX));
            peak = peak.max(held + room + 2 * part.unwrap_or(0) as u64);
            held -= freed[index];
        }
        peak
    }

    /// If `id` is a product, the elements in one matrix of it and of each factor that is held.
    fn matrices_of(&self, graph: &Graph, id: NodeId) -> u64 {
        let Op::MatMul(_) = graph[id].op else { return 0 };
        let factors = graph[id].args.iter().zip(&self.reads[id]);
        let held = factors.filter(|(_, read)| read.1 != Access::Stored).map(|(&arg, _)| arg);
        let matrix = |id: NodeId| graph[id].dims.iter().rev().take(2).product::<usize>() as u64;
        held.chain([id]).map(matrix).sum()
    }

    fn reads_of(
        &self,
        graph: &Graph,
        id: NodeId,
        ready: &dyn Fn(NodeId) -> bool,
        Shortcuts { in_place, skips_operands, .. }: Shortcuts,
    ) -> Few<(NodeId, Access)> {
        let node = &graph[id];
        let read = |&arg: &NodeId| {
            let mut holder = self.holder[arg];
            if skips_operands && matches!(node.op, Op::MatMul(_)) && !ready(holder) {
                holder = stored_behind(graph, arg).unwrap_or(holder);
            }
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
        let streams = match graph[id].op {
            // A tile of transposed weights would read one element of each cache line.
            Op::Permute(_) => !graph[self.reads[id][0].0].is_stored() || graph[id].len() < UNCACHED,
            _ => graph[id].is_stored() || matches!(graph[id].op, Op::Map(_) | Op::Broadcast),
        };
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

/// The stored tensor that `factor` is a view of, if a product can read each matrix there.
fn stored_behind(graph: &Graph, factor: NodeId) -> Option<NodeId> {
    let view = &graph[graph.holder(factor)];
    Strided::of(view, graph)?.lies_by_columns(*graph[factor].dims.last_chunk()?)?;
    Some(graph.holder(view.args[0])).filter(|&source| graph[source].is_stored())
}
