//! The nodes that a profile treats apart, because backends have kernels of their own for them.

use super::{Composite, Graph, Node, NodeId, Op, Pass, Reduction, Role};
use crate::profile::{Direction, Format, OperandScope, Profile};

// Each list has the names of built-ins, and then those of ONNX operators.
const CONVOLUTIONS: &[&str] = &["conv1d", "conv2d", "Conv", "ConvTranspose"];
const ATTENTION: &[&str] = &["attention", "Attention"];
const LAYER_NORMS: &[&str] = &["layer_norm", "LayerNormalization"];
const CROSS_ENTROPIES: &[&str] =
    &["cross_entropy", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"];

impl Node {
    fn is_within(&self, names: &[&str]) -> bool {
        self.place.within.is_some_and(|name| names.contains(&name))
    }

    /// Whether it is the product in a convolution, or in one of its gradients.
    pub fn is_convolution(&self) -> bool {
        matches!(self.op, Op::MatMul(_)) && self.is_within(CONVOLUTIONS)
    }

    /// What this matrix product rounds its operands to, and how.
    pub fn operand_format(&self, profile: &Profile) -> (Format, Direction) {
        let is_special = self.is_within(CONVOLUTIONS) || self.is_within(ATTENTION);
        match profile.operand_scope {
            OperandScope::ConvolutionsAndAttention if !is_special => {
                (profile.storage, Direction::Nearest)
            }
            _ => (profile.operands, profile.operand_rounding),
        }
    }
}

impl Graph {
    /// If the sums of `id` may be stored before they are finished: there is at most one part for
    /// this many terms. See [`Profile::stored_parts`].
    pub fn stored_part(&self, id: NodeId, profile: &Profile) -> Option<usize> {
        let (node, pass) = (&self[id], self[id].place.pass);
        let is_narrow = profile.storage != profile.accumulator && pass != Pass::Update;
        let shortest = profile.stored_parts.filter(|_| is_narrow)?.get() as usize;
        let adds_in_place = match &node.op {
            Op::MatMul(_) => return Some(shortest.min(self.image_size(node).unwrap_or(shortest))),
            Op::Scatter | Op::Fold(_) => true,
            Op::Composite(Composite { role: Role::RunningSum { .. }, .. }) => true,
            // Only the sums over a batch, and not those within a row.
            Op::Reduce(Reduction::Sum, axes) if axes.start == 0 => {
                let rank = self[node.args[0]].dims.len();
                if pass == Pass::Forward {
                    node.is_within(CROSS_ENTROPIES) && (rank > 1 || node.place.is_imported())
                } else {
                    (node.is_within(CONVOLUTIONS) || node.is_within(LAYER_NORMS)) && axes.end < rank
                }
            }
            _ => false,
        };
        adds_in_place.then_some(1)
    }

    /// The terms that each image adds, if `node` is a convolution's weight gradient as one product
    /// over the whole batch. Its columns are then [groups, terms, batch, positions].
    pub fn image_size(&self, node: &Node) -> Option<usize> {
        let columns = &self[self.holder(node.args[1])];
        match (&node.op, &columns.op, &columns.dims[..]) {
            (Op::MatMul([false, true]), Op::Permute(_), &[_, _, _, positions]) => {
                node.is_convolution().then_some(positions)
            }
            _ => None,
        }
    }
}
