//! Finds the operation that made an element unbounded.

use std::fmt;

use super::survey::{Balls, survey};
use crate::execution::{Position, Run, Source};
use crate::graph::{Elementwise, Graph, Node, NodeId, Op, Place};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Data, Shared};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::order::Map;
use crate::support::text::printable;

/// What went wrong in an operation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Fault {
    /// The result was too large for its format.
    Overflow,
    /// A division by 0, or the logarithm of 0.
    DivisionByZero,
    /// A NaN was stored or made, as by √−1 or ∞ − ∞.
    NaN,
    /// An operand was infinite, and the result has no bound.
    InfiniteOperand,
    /// The computed value is finite, but the exact operands may lie where the operation is
    /// undefined, or their enclosure is too wide to give a finite one.
    MaybeUndefined,
    /// The profile does not say how a backend computes this operation.
    Uncovered,
}

/// Why an element has no finite bound.
#[derive(Clone, PartialEq, Eq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
pub struct Cause {
    /// What went wrong.
    pub fault: Fault,
    /// The primitive, or the key of the stored tensor.
    pub operation: String,
    /// Where the primitive is; `None` for a stored tensor.
    pub place: Option<Place>,
}

impl Cause {
    pub(crate) fn at(node: &Node, fault: Fault) -> Self {
        let (operation, place) = node.name_and_place();
        Self { fault, operation: operation.into(), place: place.cloned() }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.fault {
            Fault::Overflow => "overflow",
            Fault::DivisionByZero => "division by zero",
            Fault::NaN => "NaN",
            Fault::InfiniteOperand => "an infinite operand",
            Fault::MaybeUndefined => "an exact value that may be undefined or out of range",
            Fault::Uncovered => "an error that the profile does not cover",
        };
        match &self.place {
            Some(place) => write!(f, "{fault} in {} at {place}", self.operation),
            None => write!(f, "{fault} in `{}`", printable(&self.operation)),
        }
    }
}

/// The balls of every node that some unbounded results depend on, apart from plain weights.
pub(super) struct Search<'a> {
    run: &'a Run<'a>,
    graph: &'a Graph,
    balls: Map<NodeId, Shared<Ball>>,
}

impl<'a> Search<'a> {
    /// The balls are centred on what `engine` computes.
    pub fn new(
        run: &'a Run<'a>,
        engine: Engine,
        results: impl Iterator<Item = NodeId>,
    ) -> Result<Self> {
        let graph = run.graph;
        let mut nodes = graph.ancestors(results);
        nodes.retain(|&id| !is_plain(run, graph.origin(id)));
        let kept = survey(run, Balls::Running(engine), (&mut [], None), &nodes)?;
        let balls = kept.into_iter().map(|kept| kept.balls);
        Ok(Self { run, graph, balls: nodes.into_iter().zip(balls).collect() })
    }

    fn ball(&self, (id, index): Position) -> Ball {
        let stored = || {
            let (id, index) = self.run.walk_back((id, index), &|_, shown| shown.first().copied());
            Ball::exact(self.run.source(id).stored.data.at(index))
        };
        self.balls.get(&id).map_or_else(stored, |balls| balls[index])
    }

    /// Walks back through unbounded operands, to an operation that had none.
    pub fn cause_of(&self, id: NodeId, index: usize) -> Cause {
        let ball = |position| self.ball(position);
        let first = self.run.walk_back((id, index), &|here, operands| {
            // A selection that is decided reads one side.
            let read = match self.graph[here.0].op {
                Op::Map(Elementwise::Select) if ball(operands[0]).rad == 0.0 => {
                    &operands[if ball(operands[0]).mid > 0.5 { 1..2 } else { 2..3 }]
                }
                _ => operands,
            };
            // A value that is not finite is explained only by another.
            let explains =
                |x: Ball| !x.is_bounded() && (ball(here).mid.is_finite() || !x.mid.is_finite());
            read.iter().copied().find(|&operand| explains(ball(operand)))
        });
        let operands = self.run.operand_elements(first.0, first.1);
        self.describe(first.0, ball(first), operands.into_iter().map(ball).collect())
    }

    /// Whether a NaN from `id`, whose `operands` are finite, was stored or is outside a domain.
    fn is_invalid(&self, id: NodeId, operands: &[Ball]) -> bool {
        match &self.graph[id].op {
            Op::Map(op) => operands.last().is_some_and(|x| x.mid < op.least()),
            Op::Source(..) | Op::Literal(_) => !self.run.source(id).stored.data.is_finite(),
            Op::Constant(_) => self.graph[id].format.is_none_or(|format| format.has_infinity()),
            _ => false,
        }
    }

    fn describe(&self, id: NodeId, result: Ball, operands: Vec<Ball>) -> Cause {
        let node = &self.graph[id];
        let pole = node.pole();
        let fault = if result.mid.is_finite() {
            Fault::MaybeUndefined
        } else if operands.last().is_some_and(|x| Some(x.mid) == pole) {
            Fault::DivisionByZero
        } else if operands.iter().any(|x| x.mid.is_infinite()) {
            Fault::InfiniteOperand
        } else if result.mid.is_nan() && self.is_invalid(id, &operands) {
            Fault::NaN
        } else {
            // A sum overflows both ways to NaN, and a format with no infinity does so at once.
            Fault::Overflow
        };
        Cause::at(node, fault)
    }
}

/// Whether `id` is stored as finite f32s that every scalar takes as they are.
fn is_plain(run: &Run, id: NodeId) -> bool {
    let node = &run.graph[id];
    node.is_stored() && node.rounds_to().is_none() && {
        let Source { stored, carried } = run.source(id);
        let is_exact = carried.is_none() && stored.error.is_none();
        is_exact && matches!(stored.data, Data::F32(_)) && stored.data.is_finite()
    }
}
