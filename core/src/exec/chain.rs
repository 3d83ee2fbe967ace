//! Lays out a chain of elementwise nodes: what to do with each tile, and where to put it.

use super::plan::{Access, Plan};
use super::{Domain, Run, Site};
use crate::graph::{Elementwise, NodeId, Op};
use crate::primitive::layout::Strided;

/// One fused step of a plan.
pub(super) struct Chain {
    pub len: usize,
    /// The members that a later step reads.
    pub kept: Vec<NodeId>,
    pub tasks: Vec<Task>,
    /// How many tiles are alive at once. Unless the domain is planar, the first ones lie in the
    /// kept tensors.
    pub places: usize,
}

pub(super) struct Task {
    pub id: NodeId,
    pub action: Action,
    pub place: usize,
    /// Its position in [`Chain::kept`].
    pub kept: Option<usize>,
    /// False for an operand that is only brought into a place.
    pub is_member: bool,
}

pub(super) enum Action {
    Load,
    /// Splits a finished tensor's balls into planes.
    Split,
    Copy(Strided, NodeId),
    Map(Elementwise, Site, Vec<Operand>),
    /// An addition, and for each operand the number that it is first multiplied by.
    ScaledSum(Vec<Operand>, [Option<NodeId>; 2]),
}

#[derive(Clone, Copy)]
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
    scaled_sums: bool,
    /// By node, within the current chain.
    place_of: Vec<Option<usize>>,
    last_reader: Vec<NodeId>,
    /// The products that are computed within their one reader.
    absorbed: Vec<bool>,
    free: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub fn new<D: Domain>(run: &'a Run<'a>, plan: &'a Plan) -> Self {
        let count = run.graph.nodes.len();
        Self {
            run,
            plan,
            encloses: D::ENCLOSES,
            planar: D::PLANAR.is_some(),
            scaled_sums: D::SCALED_SUM.is_some(),
            place_of: vec![None; count],
            last_reader: vec![0; count],
            absorbed: vec![false; count],
            free: Vec::new(),
        }
    }

    pub fn chain(&mut self, step: usize) -> Chain {
        let (graph, plan) = (self.run.graph, self.plan);
        let members = plan.steps[step].members();
        for &id in members {
            self.absorb_products(id, step);
            self.last_reader[id] = id;
            for k in 0..plan.reads[id].len() {
                let operand = self.read(id, k).0;
                self.last_reader[operand] = id;
            }
        }
        let outlives = |id: NodeId| plan.last_read[id] > step;
        let in_kept =
            if self.planar { 0 } else { members.iter().filter(|&&id| outlives(id)).count() };
        let mut chain = Chain {
            len: graph[members[0]].len(),
            kept: Vec::new(),
            tasks: Vec::with_capacity(members.len()),
            places: in_kept,
        };
        self.free.clear();
        for &id in members {
            if self.absorbed[id] {
                continue;
            }
            let action = self.action(id, &mut chain);
            let kept = outlives(id).then_some(chain.kept.len());
            chain.kept.extend(kept.map(|_| id));
            let place = kept.filter(|_| !self.planar).unwrap_or_else(|| self.vacancy(&mut chain));
            self.place_of[id] = Some(place);
            chain.tasks.push(Task { id, action, place, kept, is_member: true });
            for k in 0..=plan.reads[id].len() {
                let node = if k < plan.reads[id].len() { self.read(id, k).0 } else { id };
                if self.last_reader[node] == id {
                    self.free.extend(self.place_of[node].take().filter(|&place| place >= in_kept));
                }
            }
        }
        chain
    }

    /// If `id` is a sum, marks its terms that are products with one number and serve nothing else.
    fn absorb_products(&mut self, id: NodeId, step: usize) {
        let is_plain = |id: NodeId, wanted| {
            let node = &self.run.graph[id];
            matches!(node.op, Op::Map(op) if op == wanted) && node.rounds_to().is_none()
        };
        if self.scaled_sums && is_plain(id, Elementwise::Add) {
            for &(term, access) in &self.plan.reads[id] {
                self.absorbed[term] = access == Access::Aligned
                    && self.plan.step_of[term] == Some(step)
                    && self.plan.uses[term] == 1
                    && is_plain(term, Elementwise::Mul)
                    && self.plan.reads[term][1].1 == Access::Whole;
            }
        }
    }

    /// Operand `k` of `id`, seen through an absorbed product.
    fn read(&self, id: NodeId, k: usize) -> (NodeId, Access) {
        let read = self.plan.reads[id][k];
        if self.absorbed[read.0] { self.plan.reads[read.0][0] } else { read }
    }

    fn action(&mut self, id: NodeId, chain: &mut Chain) -> Action {
        let (node, reads) = (&self.run.graph[id], &self.plan.reads[id]);
        let Op::Map(op) = node.op else {
            let view = Strided::of(node, self.run.graph);
            return view.map_or(Action::Load, |view| Action::Copy(view, reads[0].0));
        };
        let operands = (0..reads.len()).map(|k| self.operand(self.read(id, k), chain)).collect();
        let scale = |k: usize| {
            let &(term, _) = reads.get(k).filter(|read| self.absorbed[read.0])?;
            Some(self.plan.reads[term][1].0)
        };
        match [0, 1].map(scale) {
            [None, None] => {
                Action::Map(op, self.run.site(node, &node.args, self.encloses), operands)
            }
            scales => Action::ScaledSum(operands, scales),
        }
    }

    /// Where an operand is, after any task that must bring it there.
    fn operand(&mut self, (id, access): (NodeId, Access), chain: &mut Chain) -> Operand {
        let action = match (access, self.place_of[id]) {
            (Access::Whole, _) => return Operand::Number(id),
            (_, Some(place)) => return Operand::Place(place),
            (Access::Aligned, None) if !self.planar => return Operand::Finished(id),
            (Access::Aligned, None) => Action::Split,
            (Access::Stored, None) => Action::Load,
        };
        let place = self.vacancy(chain);
        self.place_of[id] = Some(place);
        chain.tasks.push(Task { id, action, place, kept: None, is_member: false });
        Operand::Place(place)
    }

    fn vacancy(&mut self, chain: &mut Chain) -> usize {
        self.free.pop().unwrap_or_else(|| {
            chain.places += 1;
            chain.places - 1
        })
    }
}
