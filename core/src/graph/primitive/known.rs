//! What the structure of a graph and its single numbers say about its exact values, whatever
//! the inputs are.

use super::{operands, with_rule};
use crate::graph::{Graph, NodeId, Op, Reduction};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::Data;
use crate::numbers::real::Real;
use crate::support::key::Role;

/// An interval for each node. `constants` are the values of the graph's constants, and `exact`
/// gives the floats that a stored node is exactly equal to, if any.
pub(crate) fn known_of_nodes<'a>(
    graph: &Graph,
    constants: &[Real],
    exact: impl Fn(NodeId) -> Option<&'a Data>,
) -> Vec<Known> {
    // One stored number, such as an imported ε, is as well known as a constant.
    let only_number = |id| match exact(id).filter(|data| data.len() == 1).map(Data::rounded::<f64>)
    {
        Some(x) if x[0].is_finite() => Known { low: x[0], high: x[0] },
        _ => Known::NOTHING,
    };
    let ends = |constant| match Ball::around(constant) {
        ball if ball.is_bounded() => {
            Known { low: ball.low(Known::NOTHING), high: ball.high(Known::NOTHING) }
        }
        _ => Known::NOTHING,
    };
    let constants: Vec<Known> = constants.iter().map(ends).collect();
    let mut known: Vec<Known> = Vec::with_capacity(graph.nodes.len());
    let mut args = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        args.clear();
        args.extend(node.args.iter().map(|&arg| known[arg]));
        known.push(match &node.op {
            Op::Source(key, declared) if key.role() == Role::Param => {
                declared.intersection(only_number(id))
            }
            Op::Source(_, declared) => *declared,
            Op::Constant(index) => constants[*index],
            Op::Map(op) => with_rule!(*op, R => R::known(operands(&args))),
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
            Op::Literal(_) => only_number(id),
            Op::Given => Known::NOTHING,
            Op::Composite(composite) => args[0].intersection(composite.range()),
        });
    }
    known
}
