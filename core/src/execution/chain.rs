//! Lays out a chain of elementwise nodes: what to do with each tile, and where to put it.

use super::formula::{Formula, merge};
use super::plan::{Access, Plan, Step};
use super::{AnyDomain, Run, Site};
use crate::graph::primitive::layout::Strided;
use crate::graph::{Elementwise, Few, NodeId, Op};

/// Over fewer elements, a [`Formula`] does not repay its making.
const SHORTEST_FORMULA: usize = 2048;

/// One fused step of a plan.
pub(super) struct Chain {
    pub len: usize,
    /// The members that a later step reads.
    pub kept: Vec<NodeId>,
    /// The deferred tensors that it reads, and whether it reads each transposed.
    pub deferred: Vec<(NodeId, bool)>,
    pub tasks: Vec<Task>,
    /// How many tiles are alive at once. Unless the domain is planar, the first ones lie in the
    /// kept tensors.
    pub places: usize,
    /// The operations on each element.
    pub operations: usize,
}

impl Chain {
    fn take(&mut self, id: NodeId, transposed: bool) -> Action {
        self.deferred.push((id, transposed));
        Action::Take(self.deferred.len() - 1)
    }
}

pub(super) struct Task {
    pub id: NodeId,
    pub action: Action,
    pub place: usize,
    /// Its position in [`Chain::kept`].
    pub kept: Option<usize>,
    /// Whether this is where the watcher sees the node.
    pub is_shown: bool,
}

pub(super) enum Action {
    Load,
    /// Splits a finished tensor's balls into planes.
    Split,
    Copy(Strided, NodeId),
    /// From the part that was made of this entry of [`Chain::deferred`].
    Take(usize),
    Map(Elementwise, Site, Few<Operand>),
    /// Several tasks in one, which says itself what the watcher sees.
    Formula(Box<Formula>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Place(usize),
    /// The same part of a finished tensor.
    Finished(NodeId),
    /// A finished tensor of one element, which stands for all.
    Number(NodeId),
}

/// Lays out the chains of one plan.
pub(super) struct Layout<'a> {
    run: &'a Run<'a>,
    plan: &'a Plan,
    encloses: bool,
    planar: bool,
    has_formulas: bool,
    /// By node, within the current chain.
    place_of: Vec<Option<usize>>,
    last_reader: Vec<NodeId>,
    free: Vec<usize>,
    /// The nodes that the chains so far show to the watcher.
    pub shown: Vec<bool>,
}

impl<'a> Layout<'a> {
    pub fn new(domain: &dyn AnyDomain, run: &'a Run<'a>, plan: &'a Plan) -> Self {
        let count = run.graph.nodes.len();
        Self {
            run,
            plan,
            encloses: domain.traits().encloses,
            planar: domain.planar().is_some(),
            has_formulas: domain.traits().has_formulas,
            place_of: vec![None; count],
            last_reader: vec![0; count],
            free: Vec::new(),
            shown: vec![false; count],
        }
    }

    /// For each step of the plan, its chain if it is fused.
    pub fn chains(&mut self) -> Vec<Option<Chain>> {
        let steps = self.plan.steps.iter().enumerate();
        steps
            .map(|(index, step)| matches!(step, Step::Fused(_)).then(|| self.chain(index)))
            .collect()
    }

    fn chain(&mut self, step: usize) -> Chain {
        let (graph, plan) = (self.run.graph, self.plan);
        let members = plan.steps[step].members();
        for &id in members {
            self.last_reader[id] = id;
            plan.reads[id].iter().for_each(|read| self.last_reader[read.0] = id);
        }
        let outlives = |id: NodeId| plan.last_read[id] > step;
        let in_kept =
            if self.planar { 0 } else { members.iter().filter(|&&id| outlives(id)).count() };
        let mut chain = Chain {
            len: graph[members[0]].len(),
            kept: Vec::new(),
            deferred: Vec::new(),
            tasks: Vec::with_capacity(members.len()),
            places: in_kept,
            operations: members.len(),
        };
        self.free.clear();
        for &id in members {
            let action = self.action(id, &mut chain);
            let kept = outlives(id).then_some(chain.kept.len());
            chain.kept.extend(kept.map(|_| id));
            let place = kept.filter(|_| !self.planar).unwrap_or_else(|| self.vacancy(&mut chain));
            self.place_of[id] = Some(place);
            let is_shown = self.first_showing(id);
            chain.tasks.push(Task { id, action, place, kept, is_shown });
            for node in plan.reads[id].iter().map(|read| read.0).chain([id]) {
                if self.last_reader[node] == id {
                    self.free.extend(self.place_of[node].take().filter(|&place| place >= in_kept));
                }
            }
        }
        if self.has_formulas && chain.len >= SHORTEST_FORMULA {
            chain.tasks = merge(chain.tasks, chain.places);
        }
        chain
    }

    fn action(&mut self, id: NodeId, chain: &mut Chain) -> Action {
        let (run, plan) = (self.run, self.plan);
        let (node, reads) = (&run.graph[id], &plan.reads[id]);
        let Op::Map(op) = node.op else {
            if let [(product, Access::Deferred)] = reads[..] {
                return chain.take(product, true);
            }
            let view = Strided::of(node, self.run.graph);
            return view.map_or(Action::Load, |view| Action::Copy(view, reads[0].0));
        };
        let operands = reads.iter().map(|&read| self.operand(read, chain)).collect();
        Action::Map(op, self.run.site(node, &node.args, self.encloses), operands)
    }

    /// Where an operand is, after any task that must bring it there.
    fn operand(&mut self, (id, access): (NodeId, Access), chain: &mut Chain) -> Operand {
        let action = match (access, self.place_of[id]) {
            (Access::Whole, _) => return Operand::Number(id),
            (_, Some(place)) => return Operand::Place(place),
            (Access::Aligned, None) if !self.planar => return Operand::Finished(id),
            (Access::Aligned, None) => Action::Split,
            (Access::Stored, None) => Action::Load,
            (Access::Deferred, None) => chain.take(id, false),
        };
        let place = self.vacancy(chain);
        self.place_of[id] = Some(place);
        // The watcher wants planes too, so a tensor that was made whole is split once for both.
        let is_new = matches!(action, Action::Split) && self.plan.step_of[id].is_some();
        let is_shown = is_new && self.first_showing(id);
        chain.tasks.push(Task { id, action, place, kept: None, is_shown });
        Operand::Place(place)
    }

    fn first_showing(&mut self, id: NodeId) -> bool {
        self.plan.is_watched[id] && !std::mem::replace(&mut self.shown[id], true)
    }

    fn vacancy(&mut self, chain: &mut Chain) -> usize {
        self.free.pop().unwrap_or_else(|| {
            chain.places += 1;
            chain.places - 1
        })
    }
}
