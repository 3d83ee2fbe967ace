//! Evaluates one node from operands that the caller holds.

use super::{AnyDomain, Run, whole};
use crate::graph::primitive::layout::Strided;
use crate::graph::{NodeId, Op};
use crate::kernel::{Slice, SliceMut};
use crate::numbers::data::Buffer;
use crate::support::error::Result;

impl Run<'_> {
    /// The elements of `id`, given those of each of its [float operands](crate::graph::Graph::operands).
    pub fn apply<D: super::Domain>(
        &self,
        domain: &D,
        id: NodeId,
        args: &[&[D::Element]],
    ) -> Result<Buffer<D::Element>> {
        let (mut out, mut slices) = (Buffer::scratch(self.graph[id].len()), Vec::new());
        for arg in args {
            slices.push(Slice::new(arg));
        }
        self.fill(domain, id, &slices, SliceMut::new(&mut out))?;
        Ok(out)
    }

    pub(super) fn fill(
        &self,
        domain: &dyn AnyDomain,
        id: NodeId,
        args: &[Slice],
        mut out: SliceMut,
    ) -> Result<()> {
        let (node, format) = (&self.graph[id], self.graph[id].rounds_to());
        match (&node.op, Strided::of(node, self.graph)) {
            (_, Some(view)) => view.copy(args[0], 0, out),
            (Op::Source(..) | Op::Literal(_), _) => match domain.share(format, self.source(id)) {
                Some(shared) => out.write(0, shared.all()),
                None => domain.load(format, self.source(id), 0, out),
            },
            (Op::Constant(index), _) => {
                out.write(0, domain.constant(format, Some(self.constant(*index))).all());
            }
            (Op::Reshape | Op::Composite(_), _) => out.write(0, args[0]),
            (Op::Map(op), _) => {
                domain.map(*op, &self.site(node, &node.args, domain.traits().encloses), args, out);
            }
            _ => {
                whole::check_indices(self, id)?;
                whole::fill(domain, self, id, (args, &[]), None, out);
            }
        }
        Ok(())
    }
}
