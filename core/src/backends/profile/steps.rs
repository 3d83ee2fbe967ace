//! What a built-in may store on its way, under [`Algorithms::stored_steps`](super::Algorithms).

use super::Profile;
use crate::graph::Property::{
    BatchNorm, ForwardInSteps, GradientInOtherSteps, GradientInSteps, GradientRecomputes, Power,
};
use crate::graph::{Elementwise, Graph, Kind, Node, NodeId, Op, Pass, Reduction, Role};

/// How a built-in's backward pass may get a value of its forward pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Saved {
    /// Normalised again, by a stored mean and a stored reciprocal of the deviation.
    Normalised,
    /// From its stored reciprocal.
    Reciprocal,
    /// From the stored result of a log-sum-exp.
    Logarithm,
    /// As the base of a power whose exponent is stored after 1 is taken from it.
    Base,
    /// By the same operation, on stored operands.
    Recomputed(Elementwise),
    /// As it gets this operand, whose elements it has.
    Like(NodeId),
}

impl Profile {
    pub(crate) fn stores_steps(&self) -> bool {
        self.algorithms.stored_steps && self.storage != self.accumulator
    }

    /// Whether `reader` is a step within a built-in that may find `origin` rounded to the storage
    /// format. That may happen at another scale, so it may move even a number of that format.
    pub(crate) fn is_stored_step(&self, graph: &Graph, origin: &Node, reader: &Node) -> bool {
        let is_inside = origin.place.is_in_same_built_in(&reader.place);
        self.stores_steps()
            && (is_inside
                && (reader.place.is_gradient_with(GradientInSteps)
                    || is_forward_step(origin, reader))
                || reader.place.is_gradient_with(GradientInOtherSteps)
                || reader.place.is_gradient_with(GradientRecomputes)
                || self.is_in_narrow_batch_norm(reader)
                    && is_batch_norm_step(graph, origin, reader))
    }

    /// Whether `node` is part of a batch norm whose parameters are in the storage format. Its variance
    /// may then be taken about the stored mean.
    pub(crate) fn is_in_narrow_batch_norm(&self, node: &Node) -> bool {
        self.stores_steps() && self.master == self.storage && node.place.has(BatchNorm)
    }

    /// Whether the forward pass may compute `node` as [`Saved::Normalised`] says.
    pub(crate) fn normalises_by_stored(&self, node: &Node) -> bool {
        self.stores_steps() && is_centred(node) && node.place.has(BatchNorm)
    }

    /// For each node that a backward pass may get in another way than the forward pass did, how.
    pub(crate) fn saved(&self, graph: &Graph) -> Vec<Option<Saved>> {
        let mut saved = vec![None; graph.nodes.len()];
        if !self.stores_steps() {
            return saved;
        }
        for node in graph.nodes.iter().filter(|node| is_centred(node)) {
            saved[node.args[2]] = Some(Saved::Reciprocal);
        }
        for node in graph.nodes.iter().filter(|node| node.place.has(Power)) {
            if matches!(node.op, Op::Map(Elementwise::Ln)) {
                saved[node.args[0]] = Some(Saved::Base);
            }
        }
        for (id, node) in graph.nodes.iter().enumerate() {
            let is_forward = node.place.pass == Pass::Forward && node.kind == Kind::Float;
            let like = |arg: NodeId| {
                let is_inside = graph[arg].place.is_in_same_built_in(&node.place);
                saved[arg].filter(|_| is_inside).map(|_| Saved::Like(arg))
            };
            saved[id] = saved[id].or(match node.op {
                _ if is_centred(node) && !node.place.has(BatchNorm) => Some(Saved::Normalised),
                Op::Composite(own) if own.role == Role::SumOfPowers => Some(Saved::Logarithm),
                _ if node.is_view() => like(node.args[0]),
                // A mean is one kernel, and does not store its sum.
                Op::Map(Elementwise::Div) => None,
                Op::Map(op) if is_forward && node.place.has(GradientRecomputes) => {
                    Some(Saved::Recomputed(op))
                }
                // A group norm chooses between two formulas for one value.
                Op::Map(Elementwise::Select) if is_forward => like(node.args[2]),
                _ => None,
            });
        }
        let mut is_read = vec![false; graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            saved[id].take_if(|_| !is_read[id]);
            if saved[id].is_some() || node.place.pass == Pass::Backward {
                let own = |&&arg: &&NodeId| graph[arg].place.is_in_same_built_in(&node.place);
                node.args.iter().filter(own).for_each(|&arg| is_read[arg] = true);
            }
        }
        saved
    }
}

/// Whether `reader` takes what was [`Saved`] of `arg`, if anything was.
pub(crate) fn reads_saved(graph: &Graph, reader: NodeId, arg: NodeId) -> bool {
    let place = &graph[reader].place;
    place.pass == Pass::Backward && place.is_in_same_built_in(&graph[arg].place)
}

/// Whether `origin` computes a new number, which `reader` does more than test.
fn is_forward_step(origin: &Node, reader: &Node) -> bool {
    use Elementwise::{Div, Exp, Greater, Ln, Mul, RoundEven, Sqrt, Square, Sub};
    let computes = matches!(
        origin.op,
        Op::Map(Sub | Mul | Div | Square | Sqrt | Exp | Ln) | Op::Reduce(Reduction::Sum, _)
    );
    computes
        && !matches!(reader.op, Op::Map(Greater | RoundEven))
        && reader.place.has(ForwardInSteps)
}

/// With 16-bit parameters, PyTorch takes a strided batch norm on a CPU as ((x − mean)·s)·weight + bias,
/// and rounds each step of that, of an s from running statistics, and of the gradients. A rounding of
/// each operand of Ulpine's multiplications, and one of their result, are as many.
fn is_batch_norm_step(graph: &Graph, origin: &Node, reader: &Node) -> bool {
    use Elementwise::{Add, Div, Mul, Sqrt};
    // Only a scale from running statistics starts from an operand, and not from the batch's own sums.
    let has_operand = |node: &Node| {
        let is_inside =
            |&arg: &NodeId| graph[graph.origin(arg)].place.is_in_same_built_in(&node.place);
        !node.args.iter().all(is_inside)
    };
    match (reader.place.pass, &reader.op) {
        (Pass::Backward, _) | (Pass::Forward, Op::Map(Mul)) => true,
        (Pass::Forward, Op::Map(Sqrt)) => has_operand(origin),
        (Pass::Forward, Op::Map(Div)) => has_operand(reader),
        (Pass::Forward, Op::Map(Add)) => matches!(origin.op, Op::Map(Mul)),
        _ => false,
    }
}

/// Whether `node` is the result of a normalisation about a mean.
pub(crate) fn is_centred(node: &Node) -> bool {
    matches!(node.op, Op::Composite(own) if own.role == Role::Normalised) && node.args.len() > 4
}
