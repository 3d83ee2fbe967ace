//! Finds the operation that made an element unbounded.

use std::collections::HashMap;
use std::fmt;

use crate::ball::Ball;
use crate::data::Shared;
use crate::error::Result;
use crate::exec::Run;
use crate::graph::{Elementwise, Graph, NodeId, Op, Place, Reduction};
use crate::primitive::{self, layout::Strided, window::Lines};

/// What went wrong in an operation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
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
}

/// Why an element has no finite bound.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Cause {
    /// What went wrong.
    pub fault: Fault,
    /// The primitive, or the key of the stored tensor.
    pub operation: String,
    /// Where the primitive is; `None` for a stored tensor.
    pub place: Option<Place>,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.fault {
            Fault::Overflow => "overflow",
            Fault::DivisionByZero => "division by zero",
            Fault::NaN => "NaN",
            Fault::InfiniteOperand => "an infinite operand",
            Fault::MaybeUndefined => "an exact value that may be undefined or out of range",
        };
        match &self.place {
            Some(place) => write!(f, "{fault} in {} at {place}", self.operation),
            None => write!(f, "{fault} in `{}`", self.operation),
        }
    }
}

/// The balls of every node that some unbounded results depend on.
pub(super) struct Search<'a> {
    run: &'a Run<'a>,
    graph: &'a Graph,
    balls: HashMap<NodeId, Shared<Ball>>,
}

impl<'a> Search<'a> {
    pub fn new(
        run: &'a Run<'a>,
        results: impl Iterator<Item = NodeId>,
        evaluate: impl FnOnce(&[NodeId]) -> Result<Vec<Shared<Ball>>>,
    ) -> Result<Self> {
        let graph = run.graph;
        let nodes = graph.ancestors(results);
        let balls = evaluate(&nodes)?;
        Ok(Self { run, graph, balls: nodes.into_iter().zip(balls).collect() })
    }

    /// Walks back through unbounded operands, to an operation that had none.
    pub fn cause_of(&self, mut id: NodeId, mut index: usize) -> Cause {
        loop {
            let here = self.balls[&id][index];
            let operands = self.operands(id, index);
            let ball = |&(id, index): &(NodeId, usize)| self.balls[&id][index];
            // A value that is not finite is explained only by another.
            let explains =
                |x: Ball| !x.is_bounded() && (here.mid.is_finite() || !x.mid.is_finite());
            match operands.iter().find(|operand| explains(ball(operand))) {
                Some(&earlier) => (id, index) = earlier,
                None => return self.describe(id, here, operands.iter().map(ball).collect()),
            }
        }
    }

    /// The elements that element `index` of node `id` is computed from.
    fn operands(&self, id: NodeId, index: usize) -> Vec<(NodeId, usize)> {
        let node = &self.graph[id];
        let args = &node.args;
        match &node.op {
            Op::Source(..)
            | Op::Literal(_)
            | Op::Given
            | Op::Constant(_)
            | Op::OneHot(_)
            | Op::Equals(_) => {
                vec![]
            }
            Op::Window(window) => {
                let lines = Lines::new(*window, &self.graph[args[0]].dims);
                vec![lines.window_source(index).map_or((args[1], 0), |from| (args[0], from))]
            }
            Op::Fold(window) => {
                Lines::new(*window, &node.dims).showing(index).map(|from| (args[0], from)).collect()
            }
            Op::Concat(axis) => {
                let outer: usize = node.dims[..*axis].iter().product();
                let (row, mut position) =
                    (index / (node.len() / outer), index % (node.len() / outer));
                let part = args.iter().find_map(|&arg| {
                    let run = self.graph[arg].len() / outer;
                    let found = (position < run).then_some((arg, row * run + position));
                    position = position.saturating_sub(run);
                    found
                });
                part.into_iter().collect()
            }
            Op::Gather | Op::Scatter => {
                let (indices, inner) = (self.run.integers(args[1]).1, node.dims[2]);
                let (outer, own) = (index / inner / node.dims[1], index / inner % node.dims[1]);
                let row = |row| {
                    (args[0], (outer * self.graph[args[0]].dims[1] + row) * inner + index % inner)
                };
                match node.op {
                    Op::Gather => vec![row(indices[own] as usize)],
                    _ => (0..indices.len())
                        .filter(|&i| indices[i] as usize == own)
                        .map(row)
                        .collect(),
                }
            }
            Op::Reshape | Op::Composite(_) | Op::StandIn(_) => vec![(args[0], index)],
            Op::Broadcast | Op::Permute(_) => Strided::of(node, self.graph)
                .map(|view| (args[0], view.source(index)))
                .into_iter()
                .collect(),
            Op::Map(Elementwise::Select) if self.balls[&args[0]][index].rad == 0.0 => {
                vec![(args[if self.balls[&args[0]][index].mid > 0.5 { 1 } else { 2 }], index)]
            }
            Op::Map(_) => args.iter().map(|&arg| (arg, index)).collect(),
            Op::Reduce(_, axes) => {
                let dims = &self.graph[args[0]].dims;
                let length: usize = dims[axes.clone()].iter().product();
                let inner: usize = dims[axes.end..].iter().product();
                let first = index / inner * length * inner + index % inner;
                (0..length).map(|i| (args[0], first + i * inner)).collect()
            }
            Op::MatMul([ta, tb]) => {
                let (m, n) = (node.dims[node.dims.len() - 2], node.dims[node.dims.len() - 1]);
                let k = self.graph[args[0]].len() / (node.len() / n);
                let (batch, row, col) = (index / (m * n), index / n % m, index % n);
                let a = |i| batch * m * k + if *ta { i * m + row } else { row * k + i };
                let b = |i| batch * k * n + if *tb { col * k + i } else { i * n + col };
                (0..k).flat_map(|i| [(args[0], a(i)), (args[1], b(i))]).collect()
            }
        }
    }

    /// Whether a NaN from `id`, whose `operands` are finite, was stored or is outside a domain.
    fn is_invalid(&self, id: NodeId, operands: &[Ball]) -> bool {
        match &self.graph[id].op {
            Op::Map(Elementwise::Sqrt | Elementwise::Ln | Elementwise::Ln1p) => {
                operands[0].mid < 0.0
            }
            Op::Source(..) | Op::Literal(_) => !self.run.source(id).stored.data.is_finite(),
            Op::Constant(_) => self.graph[id].format.is_none_or(|format| format.has_infinity()),
            _ => false,
        }
    }

    fn describe(&self, id: NodeId, result: Ball, operands: Vec<Ball>) -> Cause {
        let node = &self.graph[id];
        let pole = match node.op {
            Op::Map(Elementwise::Div | Elementwise::Ln) => Some(0.0),
            Op::Map(Elementwise::Ln1p) => Some(-1.0),
            _ => None,
        };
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
        let operation = match &node.op {
            Op::Source(key, _) => return Cause { fault, operation: key.clone(), place: None },
            Op::Map(op) => primitive::name(*op),
            Op::MatMul(_) => "a matrix product",
            Op::Reduce(Reduction::Sum, _) | Op::Scatter | Op::Fold(_) => "a sum",
            Op::StandIn(kernel) => kernel.name(),
            Op::Reduce(Reduction::Peak, _) => "a maximum",
            _ => "a constant",
        };
        Cause { fault, operation: operation.into(), place: Some(node.place.clone()) }
    }
}
