//! The gradient of attention, as fused kernels compute it.
//!
//! The gradient of a softmax y has the sum Σ g·y. If y goes into a product o = y·v, then g = ḡ·vᵀ,
//! and that sum equals Σ ḡ·o. A kernel that keeps no y takes it so, from the o that it has stored.
//! Where g is a sum that cancels, the roundings of o then weigh far more than those of g would.

use super::{Disturbance, Disturber, ONE_ROUNDING, Question};
use crate::graph::{Elementwise, Graph, Node, NodeId, Op, Pass, Place, Reduction, Role};

impl Disturber<'_> {
    /// Whether `id` shows a sum that gets this error, which then stands for all stored results.
    pub(super) fn is_from_stored_output(&self, id: NodeId) -> bool {
        output_and_cotangent(self.graph, self.graph.origin(id))
            .is_some_and(|[output, _]| self.formats.of(&self.graph[output]).is_some())
    }

    /// The new node `value`, which was `id`, with that error if it is such a sum.
    pub(super) fn by_stored_output(
        &mut self,
        to: &mut Question,
        id: NodeId,
        value: NodeId,
    ) -> NodeId {
        let Some([output, cotangent]) = output_and_cotangent(self.graph, id) else { return value };
        let (sum, like) = (&self.graph[id], &self.graph[cotangent]);
        let Some(format) = self.formats.of(&self.graph[output]) else { return value };
        let jitter = self.jitter(ONE_ROUNDING * self.formats.unit(Some(format)), id);
        let [output, cotangent] = [output, cotangent].map(|own| self.moved[own]);
        let stored = self.after(to, output, Disturbance::Jitter(jitter));

        let like = Node { dims: like.dims.clone(), ..sum.clone() };
        let errors = to.push_like(&like, Op::Map(Elementwise::Sub), &[stored, output]);
        let terms = to.push_like(&like, Op::Map(Elementwise::Mul), &[errors, cotangent]);
        let (last, mut rows) = (like.dims.len() - 1, like);
        rows.dims[last] = 1;
        let by_row = to.push_like(&rows, Op::Reduce(Reduction::Sum, last..last + 1), &[terms]);
        let by_row = to.push_like(sum, Op::Reshape, &[by_row]);
        to.push_like(sum, Op::Map(Elementwise::Add), &[value, by_row])
    }
}

/// The nodes o and ḡ, if `id` is Σ g·y and has one element for each of their rows, in order.
fn output_and_cotangent(graph: &Graph, id: NodeId) -> Option<[NodeId; 2]> {
    let sum = &graph[id];
    let Op::Reduce(Reduction::Sum, axes) = &sum.op else { return None };
    let terms = &graph[sum.args[0]];
    let (Op::Map(Elementwise::Mul), &[g, y]) = (&terms.op, &terms.args[..]) else { return None };
    if sum.place.pass != Pass::Backward || axes.end != sum.dims.len() {
        return None;
    }
    in_order_behind(graph, y).find(|&own| graph.is_marked(own, Role::Softmax))?;
    let product = &graph[in_order_behind(graph, g).last()?];
    let Op::MatMul([false, _]) = product.op else { return None };
    let (cotangent, place) =
        (product.args[0], Place { pass: Pass::Forward, ..product.place.clone() });
    let is_output = |node: &Node| {
        matches!(node.op, Op::MatMul(_)) && node.place == place && node.args[1] == product.args[1]
    };
    let output = graph.nodes[..id].iter().rposition(is_output)?;
    let has_its_rows = product.len() == sum.len() * product.dims.last()?;
    (has_its_rows && graph[output].dims == graph[cotangent].dims).then_some([output, cotangent])
}

/// `id`, and each node that it comes from by a cast, a mask, a dropout or a view that keeps the order.
fn in_order_behind(graph: &Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(Some(id), |&id| {
        let node = &graph[id];
        match &node.op {
            Op::Reshape | Op::Composite(_) => Some(node.args[0]),
            Op::Map(Elementwise::Cast(_) | Elementwise::Mul) => Some(node.args[0]),
            Op::Map(Elementwise::Select) => Some(node.args[1]),
            Op::Permute(order) => {
                let moved = order.iter().zip(&node.dims).filter(|(_, length)| **length > 1);
                moved.map(|(axis, _)| axis).is_sorted().then_some(node.args[0])
            }
            _ => None,
        }
    })
}
