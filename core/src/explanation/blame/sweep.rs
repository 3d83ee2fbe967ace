//! The walk from one element back through the whole step.

use super::exposure::Exposure;
use super::ledger::Ledger;
use super::reference::{LocalErrors, Reference};
use super::tape::{self, Home, Tape};
use super::{Origin, slope};
use crate::execution::Run;
use crate::graph::primitive::{IndexMap, with_rule};
use crate::graph::{Elementwise, Graph, NodeId, Op, Reduction};
use crate::numbers::data::{Buffer, Data, sum_in_lanes, update_with};
use crate::numbers::real::Real;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::limits::check_memory;

pub(super) struct Sweep<'a> {
    pub run: &'a Run<'a>,
    pub graph: &'a Graph,
    pub reference: &'a dyn LocalErrors,
    pub computed: Tape<'a>,
    /// Only the operands of the nodes that [need them](needs_exact).
    pub exact: Tape<'a>,
    /// Whether each node may have an error. The others need no influence.
    pub inexact: Vec<bool>,
    /// Of each element on the chosen one, from the readers that have been visited.
    influence: Vec<Option<Buffer<f64>>>,
    pub exposure: Vec<Exposure>,
    pub ledger: Ledger,
}

impl<'a> Sweep<'a> {
    /// Accounts for the error of one `element` of the node `result`.
    pub fn account<R: Reference>(
        run: &'a Run<'a>,
        engine: Engine,
        reference: &'a R,
        result: NodeId,
        element: usize,
    ) -> Result<Ledger> {
        let graph = run.graph;
        let nodes = graph.ancestors([result]);
        let inexact = inexact(run, engine, &nodes);
        let curved = nodes.iter().filter(|&&id| needs_exact(graph, id, &inexact));
        let operands = curved.flat_map(|&id| graph.operands(id));
        let homes = [Tape::homes(graph, nodes.iter().copied()), Tape::homes(graph, operands)];
        let elements =
            |homes: &[NodeId]| homes.iter().map(|&id| graph[id].len() as u64).sum::<u64>();
        let narrow = if matches!(engine, Engine::F64 | Engine::Real) { 8 } else { 4 };
        // A node's influence is held beside that of its operand.
        let largest = nodes.iter().filter(|&&id| inexact[id]).map(|&id| graph[id].len()).max();
        check_memory(
            2 * (largest.unwrap_or(0) * size_of::<f64>()) as u64
                + elements(&homes[0]) * narrow
                + elements(&homes[1]) * size_of::<R::Element>() as u64
                + run.stored_bytes(),
        )?;

        let computed = Tape::new(graph, &homes[0], tape::computed(run, engine, &homes[0])?);
        let exact = tape::evaluate(run, reference, &[&homes[1][..], &[result]].concat())?;
        let error = R::error(computed.reader(result).at(element), &exact[homes[1].len()][element]);
        let mut sweep = Self {
            run,
            graph,
            reference,
            computed,
            exact: Tape::exact::<R>(graph, &homes[1], exact),
            inexact,
            influence: graph.nodes.iter().map(|_| None).collect(),
            exposure: vec![Exposure::default(); graph.nodes.len()],
            ledger: Ledger::new(error),
        };
        if error.is_finite() {
            sweep.add_influence(&Home::of(graph, result), element, &[1.0]);
        }
        for &id in nodes.iter().rev() {
            if let Some(influence) = sweep.influence[id].take().filter(|_| sweep.inexact[id]) {
                sweep.visit(id, &influence)?;
            }
            sweep.computed.release(id);
            sweep.exact.release(id);
        }
        Ok(sweep.ledger)
    }

    fn visit(&mut self, id: NodeId, influence: &[f64]) -> Result<()> {
        match self.graph[id].op {
            Op::Source(..) | Op::Literal(_) | Op::Constant(_) => self.visit_stored(id, influence),
            Op::Map(op) => self.visit_elementwise(id, op, influence),
            _ => self.visit_linear(id, influence),
        }
    }

    fn visit_stored(&mut self, id: NodeId, influence: &[f64]) -> Result<()> {
        let computed = self.computed.reader(id).whole();
        let errors = self.reference.of_node(self.run, id, &[], &computed)?;
        let source = self.graph[id].is_stored().then(|| self.run.source(id));
        let carried = source.and_then(|source| source.carried);
        let origin = if carried.is_some() { Origin::EarlierSteps } else { Origin::Rounding };
        let by = self.exposure[id].by;
        self.ledger.charge(id, origin, slope::dot(influence, &errors), by);

        let reach =
            |errors: &[f64]| sum_in_lanes(influence, errors, |a, b| slope::product(a.abs(), b));
        // A running bound hands on a ball about the computed value, which is a declared error.
        let unknown = match (carried, source.and_then(|source| source.stored.error.as_ref())) {
            (Some(carried), _) => reach(&Buffer::mapped(&carried.balls, |ball| ball.rad)),
            (None, declared) => declared.map_or(0.0, |errors| reach(errors)),
        };
        self.ledger.charge(id, Origin::Declared, unknown, by);
        Ok(())
    }

    /// Adds `part` to the influence of the elements, from `start` on, that are held at `home`.
    pub fn add_influence(&mut self, home: &Home, start: usize, part: &[f64]) {
        let zeros = || Buffer::collect(self.graph[home.node].len(), std::iter::repeat(0.0));
        let all = self.influence[home.node].get_or_insert_with(zeros);
        match &home.view {
            Some(view) => (view as &dyn IndexMap).add_back(part, start, 0, all),
            None => update_with(&mut all[start..], part, |sum, term| sum + term),
        }
    }

    /// Adds to the influence of all of the node `id`, by a way with this `exposure`.
    pub fn hand_back(&mut self, id: NodeId, influence: Buffer<f64>, exposure: Exposure) {
        let home = Home::of(self.graph, id);
        self.exposure[home.node].keep_heavier(exposure);
        match (&home.view, &mut self.influence[home.node]) {
            (None, first @ None) => *first = Some(influence),
            _ => self.add_influence(&home, 0, &influence),
        }
    }
}

/// Whether the node can make an error of its own, from its operands.
pub(super) fn rounds(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    match node.op {
        Op::Map(Elementwise::Greater) => false,
        // A choice rounds only on its way into a narrower format.
        Op::Map(op) => !op.kernel().is_exact() || node.rounds_to().is_some(),
        Op::Reduce(Reduction::Peak, _) => node.rounds_to().is_some(),
        _ => node.adds() || matches!(node.op, Op::StandIn(_)),
    }
}

/// Whether the node's slopes, or the side that it takes, depend on its exact operands.
pub(super) fn needs_exact(graph: &Graph, id: NodeId, inexact: &[bool]) -> bool {
    match graph[id].op {
        Op::Map(Elementwise::Select) => inexact[graph[id].args[0]],
        Op::Map(op) => !with_rule!(op, R => R::IS_LINEAR),
        Op::MatMul(_) | Op::Reduce(Reduction::Peak, _) => true,
        _ => false,
    }
}

fn inexact(run: &Run, engine: Engine, nodes: &[NodeId]) -> Vec<bool> {
    let graph = run.graph;
    let mut inexact = vec![false; graph.nodes.len()];
    for &id in nodes {
        let is_narrow = graph[id].rounds_to().is_some();
        inexact[id] = match graph[id].op {
            Op::Source(..) | Op::Literal(_) => {
                let source = run.source(id);
                let fits = match source.stored.data {
                    Data::F32(_) => !is_narrow,
                    Data::F64(_) => engine == Engine::F64,
                    _ => false,
                };
                !fits || source.carried.is_some() || source.stored.error.is_some()
            }
            Op::Constant(index) => {
                let value = run.constant(index);
                let narrow = graph[id]
                    .rounds_to()
                    .map_or(value.to_f64() as f32, |format| format.round(value.to_f64()) as f32);
                let order = value.compare(&Real::from_f64(narrow.into()));
                order.is_none_or(|order| order.is_ne())
            }
            _ => rounds(graph, id) || graph.operands(id).any(|arg| inexact[arg]),
        };
    }
    inexact
}
