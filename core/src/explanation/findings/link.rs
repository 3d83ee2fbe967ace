//! One step back along the largest part of an error.

use super::replay::{Replay, Value, gap};
use crate::execution::Position;
use crate::graph::{Elementwise, Kind, Op, Reduction};

/// Where most of an element's error comes from.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    /// `None` if it is the operation's own rounding.
    pub from: Option<Position>,
    /// For a sum, the sum of its terms' sizes.
    pub mass: f64,
}

pub(super) fn link(replay: &Replay, here: Position) -> Link {
    let (node, value) = (&replay.graph[here.0], replay.at(here));
    let behind = replay.run.operand_elements(here.0, here.1);
    let operands: Vec<Value> = behind.iter().map(|&element| replay.at(element)).collect();
    let reads_index = node.args.iter().any(|&arg| replay.graph[arg].kind == Kind::Whole);
    // What the operation gives without rounding, and how far each operand's error moves that.
    let (unrounded, effects, mass): (f64, Vec<f64>, f64) = match node.op {
        Op::Source(..)
        | Op::Literal(_)
        | Op::Given
        | Op::Constant(_)
        | Op::OneHot(_)
        | Op::Equals(_)
        | Op::StandIn(_) => return Link::default(),
        // An index that differs was chosen further back.
        Op::Map(Elementwise::Greater) if !value.computed.is_nan() && !reads_index => {
            return Link::default();
        }
        Op::Map(op) => {
            let with = |is_computed: &dyn Fn(usize) -> bool| {
                let pick =
                    |(k, x): (usize, &Value)| if is_computed(k) { x.computed } else { x.exact };
                op.value(&operands.iter().enumerate().map(pick).collect::<Vec<_>>())
            };
            let exact = with(&|_| false);
            let effects = (0..operands.len()).map(|only| gap(with(&|k| k == only), exact));
            let mass = match op {
                Elementwise::Add | Elementwise::Sub => operands.iter().map(|x| x.exact.abs()).sum(),
                // Near 1, ln x is x − 1.
                Elementwise::Ln => 1.0,
                _ => 0.0,
            };
            (with(&|_| true), effects.collect(), mass)
        }
        Op::MatMul(_) => {
            let pairs = operands.as_chunks().0.iter();
            let effects = pairs.clone().flat_map(|[a, b]| {
                [a.computed * b.exact, a.exact * b.computed].map(|x| gap(x, a.exact * b.exact))
            });
            let mass = pairs.clone().map(|[a, b]| (a.exact * b.exact).abs()).sum();
            (pairs.map(|[a, b]| a.computed * b.computed).sum(), effects.collect(), mass)
        }
        Op::Reduce(Reduction::Sum, _) | Op::Fold(_) | Op::Scatter => (
            operands.iter().map(|x| x.computed).sum(),
            operands.iter().map(|x| x.error()).collect(),
            operands.iter().map(|x| x.exact.abs()).sum(),
        ),
        // A copy, or the largest of some.
        Op::Reduce(Reduction::Peak, _)
        | Op::Broadcast
        | Op::Permute(_)
        | Op::Reshape
        | Op::Composite(_)
        | Op::Window(_)
        | Op::Concat(_)
        | Op::Gather => {
            let same = operands.iter().position(|x| gap(x.computed, value.computed) == 0.0);
            return Link { from: same.map(|k| behind[k]), mass: 0.0 };
        }
    };
    let is_inherited = gap(unrounded, value.exact) > gap(value.computed, unrounded);
    let largest = (0..behind.len())
        .filter(|&k| operands[k].error() > 0.0)
        .max_by(|&a, &b| effects[a].total_cmp(&effects[b]));
    Link { from: largest.filter(|_| is_inherited).map(|k| behind[k]), mass }
}
