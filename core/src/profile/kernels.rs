//! The nodes that a profile treats apart, because backends have kernels of their own for them.

use super::{Direction, Format, OperandScope, Profile};
use crate::graph::{Composite, Graph, Node, NodeId, Op, Pass, Reduction, Role};

// Each list has the names of built-ins, and then those of ONNX operators.
const CONVOLUTIONS: &[&str] = &["conv1d", "conv2d", "Conv", "ConvTranspose"];
const ATTENTION: &[&str] = &["attention", "Attention"];
const LAYER_NORMS: &[&str] = &["layer_norm", "LayerNormalization"];
const CROSS_ENTROPIES: &[&str] =
    &["cross_entropy", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"];

impl Profile {
    /// What the matrix product `node` rounds its operands to, and how.
    pub(crate) fn operand_format(&self, node: &Node) -> (Format, Direction) {
        let is_special = is_within(node, CONVOLUTIONS) || is_within(node, ATTENTION);
        match self.operand_scope {
            OperandScope::ConvolutionsAndAttention if !is_special => {
                (self.storage, Direction::Nearest)
            }
            _ => (self.operands, self.operand_rounding),
        }
    }

    /// If the sums of `id` may be stored before they are finished: there is at most one part for
    /// this many terms. See [`Profile::stored_parts`].
    pub(crate) fn stored_part(&self, graph: &Graph, id: NodeId) -> Option<usize> {
        let (node, pass) = (&graph[id], graph[id].place.pass);
        let is_narrow = self.storage != self.accumulator && pass != Pass::Update;
        let shortest = self.stored_parts.filter(|_| is_narrow)?.get() as usize;
        let adds_in_place = match &node.op {
            Op::MatMul(_) => return Some(shortest.min(image_size(graph, id).unwrap_or(shortest))),
            Op::Scatter | Op::Fold(_) => true,
            Op::Composite(Composite { role: Role::RunningSum { .. }, .. }) => true,
            // Only the sums over a batch, and not those within a row.
            Op::Reduce(Reduction::Sum, axes) if axes.start == 0 => {
                let rank = graph[node.args[0]].dims.len();
                if pass == Pass::Forward {
                    is_within(node, CROSS_ENTROPIES) && (rank > 1 || node.place.is_imported())
                } else {
                    axes.end < rank
                        && (is_within(node, CONVOLUTIONS) || is_within(node, LAYER_NORMS))
                }
            }
            _ => false,
        };
        adds_in_place.then_some(1)
    }
}

fn is_within(node: &Node, names: &[&str]) -> bool {
    node.place.within.is_some_and(|name| names.contains(&name))
}

/// Whether `node` is the product in a convolution, or in one of its gradients.
pub(crate) fn is_convolution(node: &Node) -> bool {
    matches!(node.op, Op::MatMul(_)) && is_within(node, CONVOLUTIONS)
}

/// The terms that each image adds, if the product `id` is a convolution's weight gradient over the
/// whole batch. Its columns are then [groups, terms, batch, positions].
pub(crate) fn image_size(graph: &Graph, id: NodeId) -> Option<usize> {
    let (node, columns) = (&graph[id], &graph[graph.holder(graph[id].args[1])]);
    match (&node.op, &columns.op, &columns.dims[..]) {
        (Op::MatMul([false, true]), Op::Permute(_), &[_, _, _, positions]) => {
            is_convolution(node).then_some(positions)
        }
        _ => None,
    }
}
