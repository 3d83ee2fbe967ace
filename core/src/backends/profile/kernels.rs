//! The nodes that a profile treats apart, because backends have kernels of their own for them.

use super::{Direction, Format, OperandScope, Profile};
use crate::backends::operations::{copying, loading};
use crate::graph::Property::{
    Attention, Convolution, MaxPool, Resize, StoresBatchSums, StoresLossSums,
};
use crate::graph::{Composite, Elementwise, Graph, Node, NodeId, Op, Pass, Reduction, Role};

impl Profile {
    /// What the matrix product `node` rounds its operands to, and how.
    pub(crate) fn operand_format(&self, node: &Node) -> (Format, Direction) {
        let is_special = node.place.has(Convolution) || node.place.has(Attention);
        match self.operand_scope {
            OperandScope::ConvolutionsAndAttention if !is_special => {
                (self.storage, Direction::Nearest)
            }
            _ => (self.operands, self.operand_rounding),
        }
    }

    /// Whether `node` passes a cotangent on as terms of a sum that need not be finished yet: towards
    /// the maximum of a window, or weighted for a neighbour in a linear resize.
    pub(crate) fn routes_terms(&self, node: &Node) -> bool {
        let routes = match node.op {
            Op::Map(Elementwise::Select) => node.place.is_gradient_with(MaxPool),
            Op::Map(Elementwise::Mul) => node.place.is_gradient_with(Resize),
            _ => false,
        };
        routes && (self.algorithms.whole_windows || self.stored_parts.is_some())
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
            // Their taps or neighbours are sent back one at a time, and meet here.
            Op::Map(Elementwise::Add) => {
                node.place.is_gradient_with(MaxPool) || node.place.is_gradient_with(Resize)
            }
            // Only the sums over a batch or over heads, and not those within a row.
            Op::Reduce(Reduction::Sum, axes) => {
                let rank = graph[node.args[0]].dims.len();
                if pass == Pass::Forward {
                    // The built-in keeps an axis for the classes, so its vectors are single rows.
                    // ONNX's operators drop that axis, so their vectors are the losses of a batch.
                    let has_batch = rank > 1 || node.place.is_imported();
                    node.place.has(StoresLossSums) && axes.start == 0 && has_batch
                } else {
                    // A sum within a row or an image takes in the last axis.
                    axes.end < rank && node.place.has(StoresBatchSums)
                }
            }
            loading!() | copying!() | Op::Map(_) | Op::Composite(_) | Op::StandIn(_) => false,
        };
        adds_in_place.then_some(1)
    }
}

/// Whether `node` is the product in a convolution, or in one of its gradients.
pub(crate) fn is_convolution(node: &Node) -> bool {
    matches!(node.op, Op::MatMul(_)) && node.place.has(Convolution)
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
