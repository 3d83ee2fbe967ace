//! Evaluates one node from operands that the caller holds.

use super::{Domain, Run, whole};
use crate::graph::primitive::layout::Strided;
use crate::graph::{NodeId, Op};
use crate::numbers::data::Buffer;
use crate::support::error::Result;

impl Run<'_> {
    /// The elements of `id`, given those of each of its [float operands](crate::graph::Graph::operands).
    pub fn apply<D: Domain>(
        &self,
        domain: &D,
        id: NodeId,
        args: &[&[D::Element]],
    ) -> Result<Buffer<D::Element>> {
        let node = &self.graph[id];
        let mut out = Buffer::scratch(node.len());
        match (&node.op, Strided::of(node, self.graph)) {
            (_, Some(view)) => view.copy(args[0], 0, &mut out),
            (Op::Source(..) | Op::Literal(_), _) => {
                match domain.share(node.rounds_to(), self.source(id)) {
                    Some(shared) => out.clone_from_slice(&shared),
                    None => domain.load(node.rounds_to(), self.source(id), 0, &mut out),
                }
            }
            (Op::Constant(index), _) => {
                out[0] = domain.constant(node.rounds_to(), self.constant(*index))
            }
            (Op::Reshape | Op::Composite(_), _) => out.clone_from_slice(args[0]),
            (Op::Map(op), _) => {
                domain.map(*op, &self.site(node, &node.args, D::ENCLOSES), args, &mut out)
            }
            _ => whole::evaluate(domain, self, node, args, &mut out)?,
        }
        Ok(out)
    }
}
