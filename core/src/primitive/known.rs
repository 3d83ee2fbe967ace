//! What the structure of a graph says about its exact values, whatever the inputs are.

use super::{Rule, WithRule, dispatch, operands};
use crate::ball::{Ball, Known};
use crate::data::Data;
use crate::graph::{Graph, Op, Reduction};
use crate::real::Real;

/// An interval for each node. `constants` are the values of the graph's constants.
pub(crate) fn known_of_nodes(graph: &Graph, constants: &[Real]) -> Vec<Known> {
    let ends = |constant| match Ball::around(constant) {
        ball if ball.is_bounded() => {
            Known { low: ball.low(Known::NOTHING), high: ball.high(Known::NOTHING) }
        }
        _ => Known::NOTHING,
    };
    let constants: Vec<Known> = constants.iter().map(ends).collect();
    let mut known: Vec<Known> = Vec::with_capacity(graph.nodes.len());
    let mut args = Vec::new();
    for node in &graph.nodes {
        args.clear();
        args.extend(node.args.iter().map(|&arg| known[arg]));
        known.push(match &node.op {
            Op::Source(_, declared) => *declared,
            Op::Constant(index) => constants[*index],
            Op::Map(op) => dispatch(*op, Propagate(&args)),
            Op::MatMul(_) => Known::nonnegative_if(args.iter().all(|arg| arg.is_nonnegative())),
            Op::Reduce(Reduction::Sum, _) if args[0].is_nonnegative() => {
                Known::at_least(args[0].low)
            }
            Op::Reduce(Reduction::Sum, _) => Known::NOTHING,
            Op::Reduce(Reduction::Peak, _) | Op::Broadcast | Op::Permute(_) | Op::Reshape => {
                args[0]
            }
            Op::OneHot(_) | Op::Equals(_) => Known::NONNEGATIVE,
            Op::Gather | Op::StandIn(_) => args[0],
            Op::Window(_) | Op::Concat(_) => {
                Known::at_least(args.iter().fold(f64::INFINITY, |low, arg| low.min(arg.low)))
            }
            Op::Fold(_) | Op::Scatter => Known::nonnegative_if(args[0].is_nonnegative()),
            // One number, such as an imported ε, is as well known as a constant.
            Op::Literal(stored) if stored.dims.is_empty() && stored.error.is_none() => {
                match stored.data {
                    Data::F32(ref x) if x[0].is_finite() => {
                        Known { low: x[0].into(), high: x[0].into() }
                    }
                    _ => Known::NOTHING,
                }
            }
            Op::Literal(_) | Op::Given => Known::NOTHING,
            Op::Composite(composite) => args[0].intersection(composite.range),
        });
    }
    known
}

struct Propagate<'a>(&'a [Known]);

impl WithRule for Propagate<'_> {
    type Output = Known;

    fn run<const N: usize, R: Rule<N>>(self) -> Known {
        R::known(operands(self.0))
    }
}
