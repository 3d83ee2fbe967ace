//! Reverse-mode differentiation, which appends the backward pass to the graph being recorded.

use crate::graph::primitive::{layout, matmul, operands, window, with_rule};
use crate::graph::trace::{self, Scope};
use crate::graph::{Composite, Derivative, Effects, Kind, Node, NodeId, Op, Reduction, Role, Var};

/// The cotangent of every node recorded so far; `None` where no seed depends on the node.
///
/// A node's seed comes first, then the contributions of its users from the last to the first,
/// each joined by a rounded addition. Cotangents that nothing asks for are never evaluated.
pub(crate) fn differentiate(seeds: &[(NodeId, Var)]) -> Vec<Option<Var>> {
    let nodes = trace::with(|trace| trace.graph.nodes.clone()).unwrap_or_default();
    sweep(&nodes, &varies(&nodes), 0, seeds)
}

/// The gradient of the number `y` at the node `x`, recorded so that it can be differentiated too.
pub(crate) fn gradient(y: NodeId, x: NodeId) -> Option<Var> {
    let nodes = trace::with(|trace| trace.graph.nodes.clone())?;
    let mut varies = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter().enumerate() {
        let depends = id == x || node.args.iter().any(|&arg| varies[arg]);
        varies.push(depends && !matches!(node.kind, Kind::Bool | Kind::Int));
    }
    let nest = |is_nested| trace::with(|trace| trace.graph.effects.is_nested = is_nested);
    nest(true);
    let cotangents = sweep(&nodes, &varies, x + 1, &[(y, Var::constant(1.0))]);
    nest(false);
    cotangents[x]
}

impl Var {
    /// A part of a derivative that is smooth in `x`, but is written with a kink, such as |x|. Its own
    /// derivative would be wrong there, so in a nested gradient it gets `derivative` instead.
    pub(crate) fn smooth_in(self, x: Self, derivative: Derivative) -> Self {
        let own = Composite::PLAIN.derived_by(derivative);
        if Effects::is_nested() { self.composite(&own, &[x]) } else { self }
    }
}

/// Takes the derivatives of the nodes from `first` on.
fn sweep(
    nodes: &[Node],
    varies: &[bool],
    first: NodeId,
    seeds: &[(NodeId, Var)],
) -> Vec<Option<Var>> {
    let mut cotangents: Vec<Option<Var>> = vec![None; nodes.len()];
    let add = |cotangents: &mut [Option<Var>], id: NodeId, term: Var| {
        if let Some(sum) = cotangents.get_mut(id) {
            *sum = Some(sum.map_or(term, |sum| sum + term));
        }
    };
    for &(id, seed) in seeds {
        add(&mut cotangents, id, seed);
    }
    for (id, node) in nodes.iter().enumerate().skip(first).rev() {
        let Some(g) = cotangents[id] else { continue };
        let _scope = Scope::backward(node.place.clone());
        for (&arg, term) in node.args.iter().zip(derivative(nodes, id, g)) {
            if let Some(term) = term.filter(|_| varies[arg]) {
                add(&mut cotangents, arg, term);
            }
        }
    }
    cotangents
}

/// Whether each node is a number that depends on a stored float.
fn varies(nodes: &[Node]) -> Vec<bool> {
    let mut varies = Vec::with_capacity(nodes.len());
    for node in nodes {
        let depends = matches!(node.op, Op::Source(..)) || node.args.iter().any(|&arg| varies[arg]);
        varies.push(matches!(node.kind, Kind::Float | Kind::Whole) && depends);
    }
    varies
}

fn derivative(nodes: &[Node], id: NodeId, g: Var) -> Vec<Option<Var>> {
    let node = &nodes[id];
    let dims = |arg: usize| &nodes[node.args[arg]].dims[..];
    let x: Vec<Var> = node.args.iter().map(|&arg| Var::of(arg)).collect();
    match &node.op {
        Op::Source(..) | Op::Literal(_) | Op::Given | Op::Constant(_) => vec![],
        Op::OneHot(_) | Op::Equals(_) | Op::Reduce(Reduction::Peak, _) => vec![],
        Op::Window(own) => vec![Some(g.fold(*own, dims(0)[3]))],
        Op::Fold(own) => vec![Some(g.window(*own, 0.0))],
        Op::Concat(axis) => {
            window::concat_derivative(*axis, (0..x.len()).map(|i| dims(i)[*axis]), g)
        }
        Op::Gather => vec![Some(g.scatter(x[1], dims(0)[1]))],
        Op::Scatter => vec![Some(g.gather(1, x[1]).reshape(dims(0)))],
        Op::StandIn(_) => vec![Some(g)],
        Op::Map(op) => with_rule!(*op, R => R::derivative(operands(&x), Var::of(id), g).into()),
        Op::MatMul(transpose) => matmul::derivative(operands(&x), *transpose, g).into(),
        Op::Reduce(Reduction::Sum, _) => vec![Some(g.broadcast(dims(0)))],
        Op::Broadcast => vec![Some(layout::broadcast_derivative(dims(0), g))],
        Op::Permute(order) => vec![Some(layout::permute_derivative(order, g))],
        Op::Reshape => vec![Some(g.reshape(dims(0)))],
        Op::Composite(composite) => match composite.derivative {
            Some(own) => [vec![None], own(&x[1..], g)].concat(),
            // A backend with a formula of its own has one for the gradient too.
            None if composite.role == Role::OwnFormula => {
                vec![Some(g.playing(composite.role, &[]))]
            }
            None => vec![Some(g)],
        },
    }
}
