//! Every intermediate of a step, as it was computed and as it is exactly.

use super::digits::{Digits, grid};
use crate::bounds::{enclose, enclosure_size};
use crate::execution::{Position, Run, with_machine};
use crate::graph::{Graph, Node, NodeId};
use crate::numbers::ball::{Ball, power_of_two};
use crate::numbers::data::{Data, Shared};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::limits::check_memory;

pub(super) struct Replay<'a> {
    pub run: &'a Run<'a>,
    pub graph: &'a Graph,
    engine: Engine,
    /// The results and what they depend on, in order.
    pub nodes: Vec<NodeId>,
    pub digits: Vec<Digits>,
    /// The bytes that it holds.
    pub memory: u64,
    tensors: Vec<Option<Pair>>,
}

/// One node's elements.
#[derive(Clone)]
pub(super) struct Pair {
    /// F32 or F64.
    computed: Data,
    pub balls: Shared<Ball>,
}

impl<'a> Replay<'a> {
    pub fn new(
        run: &'a Run<'a>,
        engine: Engine,
        bits: u32,
        results: impl Iterator<Item = NodeId>,
        digits: Vec<Digits>,
    ) -> Result<Self> {
        let graph = run.graph;
        let nodes = graph.ancestors(results);
        let held: Vec<NodeId> =
            nodes.iter().copied().filter(|&id| graph.holder(id) == id).collect();
        let elements: u64 = held.iter().map(|&id| graph[id].len() as u64).sum();
        let each = with_machine!(engine, S => size_of::<S>()) + enclosure_size(bits);
        let memory = elements * each as u64 + run.stored_bytes();
        check_memory(memory)?;

        let computed = run.values(engine, &held)?;
        let mut tensors = vec![None; graph.nodes.len()];
        for ((&id, computed), balls) in held.iter().zip(computed).zip(enclose(run, bits, &held)?) {
            tensors[id] = Some(Pair { computed: computed.into_native(), balls });
        }
        nodes.iter().for_each(|&id| tensors[id] = tensors[graph.holder(id)].clone());
        Ok(Self { run, graph, engine, nodes, digits, memory, tensors })
    }

    pub fn of(&self, id: NodeId) -> &Pair {
        self.tensors[id].as_ref().expect("the operands of a replayed node are replayed")
    }

    pub fn at(&self, (id, index): Position) -> Value {
        self.of(id).at(index)
    }

    /// The least number that the format of `id` holds with all its digits.
    pub fn min_normal(&self, id: NodeId) -> f64 {
        match (self.graph[id].format, self.engine) {
            (Some(format), _) => format.min_normal(),
            (None, Engine::F64 | Engine::Real) => f64::MIN_POSITIVE,
            (None, engine) => {
                let grid = grid(&self.graph[id], engine);
                grid.underflow * power_of_two(grid.precision)
            }
        }
    }
}

impl Pair {
    pub fn at(&self, index: usize) -> Value {
        Value { computed: self.computed.at(index), exact: self.balls[index].mid }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.balls.len()).map(|index| self.at(index))
    }

    pub fn is_finite(&self) -> bool {
        self.computed.is_finite()
    }

    /// The largest finite exact value, in absolute terms.
    pub fn scale(&self) -> f64 {
        self.balls.iter().map(|ball| ball.mid.abs()).filter(|x| x.is_finite()).fold(0.0, f64::max)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub computed: f64,
    /// An estimate: the midpoint of an enclosure.
    pub exact: f64,
}

impl Value {
    /// 0 where there is no exact value to compare with.
    pub fn error(self) -> f64 {
        if self.exact.is_nan() { 0.0 } else { gap(self.computed, self.exact) }
    }

    /// The error as a share of the exact value, up to 1.
    pub fn relative_error(self) -> f64 {
        share(self.error(), self.exact.abs())
    }

    /// Whether the saturating format of `node` has put its largest number for one beyond it.
    pub fn is_clipped_by(self, node: &Node) -> bool {
        node.format.is_some_and(|format| {
            format.saturates()
                && self.computed.abs() == format.max_finite()
                && self.exact.is_finite()
                && !format.saturating(false).round(self.exact).is_finite()
        })
    }
}

/// |a − b|, which is 0 for equal infinities and for two NaNs, and infinite for one NaN.
pub(super) fn gap(a: f64, b: f64) -> f64 {
    if a == b || (a.is_nan() && b.is_nan()) { 0.0 } else { (a - b).abs().min(f64::INFINITY) }
}

/// `error` over `scale`, up to 1.
pub(super) fn share(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { (error / scale).min(1.0) }
}
