//! The kinds of operation that every backend treats alike.
//!
//! They are patterns, so that a match on them is exhaustive. A new operation must be put in one of
//! them, or get an arm of its own wherever a range or a simulated value is decided.

use crate::graph::{Constant, Elementwise, Expression, Graph, NodeId, Op};

/// They give stored or constant values.
macro_rules! loading {
    () => {
        Op::Source(..) | Op::Literal(_) | Op::Constant(_) | Op::Given
    };
}

/// They only move, choose or test elements, and round nothing.
#[rustfmt::skip]
macro_rules! copying {
    () => {
        Op::Broadcast | Op::Permute(_) | Op::Reshape | Op::Window(_) | Op::Concat(_) | Op::Gather
            | Op::OneHot(_) | Op::Equals(_) | Op::Reduce($crate::graph::Reduction::Peak, _)
    };
}

/// They add up elements of one operand.
macro_rules! summing {
    () => {
        Op::Reduce($crate::graph::Reduction::Sum, _) | Op::Fold(_) | Op::Scatter
    };
}

pub(super) use {copying, loading, summing};

/// Whether each of its elements is a sum of its operands' own.
pub(super) fn is_sum(op: &Op) -> bool {
    match op {
        Op::Map(op) => matches!(op, Elementwise::Add | Elementwise::Sub),
        summing!() => true,
        loading!() | copying!() | Op::MatMul(_) | Op::Composite(_) | Op::StandIn(_) => false,
    }
}

/// The primitive that ends `constant`, and its operands. A power is as accurate as an exponential.
pub(super) fn last_operation(constant: &Constant) -> Option<(Elementwise, Vec<&Constant>)> {
    Some(match constant.expression() {
        Expression::Decimal(_) | Expression::Pi => return None,
        Expression::Add(a, b) => (Elementwise::Add, vec![a, b]),
        Expression::Sub(a, b) => (Elementwise::Sub, vec![a, b]),
        Expression::Mul(a, b) => (Elementwise::Mul, vec![a, b]),
        Expression::Div(a, b) => (Elementwise::Div, vec![a, b]),
        Expression::Sqrt(a) => (Elementwise::Sqrt, vec![a]),
        Expression::Exp(a) | Expression::Power(a, _) => (Elementwise::Exp, vec![a]),
        Expression::Ln(a) => (Elementwise::Ln, vec![a]),
        Expression::Cos(a) => (Elementwise::Cos, vec![a]),
    })
}

/// The number of terms in each sum of `id`, if it is a matrix product.
pub(super) fn terms_of(graph: &Graph, id: NodeId) -> Option<usize> {
    let node = &graph[id];
    let rows = || node.len() / node.dims[node.dims.len() - 1];
    matches!(node.op, Op::MatMul(_)).then(|| graph[node.args[0]].len() / rows())
}

/// The element of a tensor of shape `reduced` that broadcasts to `index` in one of shape `dims`.
pub(super) fn row_of(mut index: usize, dims: &[usize], reduced: &[usize]) -> usize {
    let (mut row, mut stride) = (0, 1);
    for (&length, &kept) in dims.iter().rev().zip(reduced.iter().rev()) {
        row += index % length % kept * stride;
        (index, stride) = (index / length, stride * kept);
    }
    row
}
