//! Evaluates one node of a plan: whole, or in parts if it or an operand is deferred.

use std::ops::Range;

use super::deferral::{Cut, blocks_of_operand};
use super::plan::{Access, Plan};
use super::run::Slots;
use super::whole::{self, Portion, for_blocks};
use super::{AnyDomain, Run, Watcher};
use crate::graph::{Few, NodeId, Op};
use crate::kernel::SliceMut;
use crate::numbers::data::AnyBuffer;
use crate::support::error::Result;

/// All that one step of a plan works with.
#[derive(Clone, Copy)]
pub(super) struct Workshop<'a> {
    pub domain: &'a dyn AnyDomain,
    pub run: &'a Run<'a>,
    pub plan: &'a Plan,
    pub slots: &'a Slots,
    pub watcher: &'a Watcher<'a>,
}

impl Workshop<'_> {
    /// All of `id`, which is a step by itself.
    pub fn alone(self, id: NodeId, cut: Option<&Cut>) -> Result<AnyBuffer> {
        let Self { domain, run, plan, slots, watcher } = self;
        whole::check_indices(run, id)?;
        let mut out = domain.scratch(run.graph[id].len());
        if let Some(cut) = cut {
            let (block, at_once) = (run.graph[id].len() / cut.blocks, cut.at_once(run.graph));
            for_blocks(out.all_mut(), at_once * block, usize::MAX, &|_, part, out| {
                let first = part * at_once;
                self.fill(id, (cut, first..first + out.len() / block), false, out);
            });
        } else {
            let args: Few<_> = plan.held_operands(id).map(|arg| slots.get(arg)).collect();
            if !watcher.computes(id, 0, &args, out.all_mut()) {
                whole::fill(domain, run, id, (&args, &plan.reads[id]), None, out.all_mut());
            }
        }
        Ok(out)
    }

    /// Some blocks of the deferred `id`, or of its transposition.
    pub fn make(self, id: NodeId, part: (&Cut, Range<usize>), transposed: bool) -> AnyBuffer {
        let own = self.elements(id, &part);
        let mut made = self.domain.scratch(own.len());
        self.fill(id, part, transposed, made.all_mut());
        self.watcher.show_finished(id, own.start, made.all());
        made
    }

    fn fill(self, id: NodeId, part: (&Cut, Range<usize>), transposed: bool, out: SliceMut) {
        let (graph, reads) = (self.run.graph, &self.plan.reads[id]);
        if let (Op::Permute(_), [(product, Access::Deferred)]) = (&graph[id].op, &reads[..]) {
            return self.fill(*product, part, true, out);
        }
        let operand = |&(arg, access): &(NodeId, Access)| match access {
            Access::Deferred => Some((self.make(arg, part.clone(), false), true)),
            Access::Stored => None,
            _ => Some((self.slots.buffer(arg).clone(), false)),
        };
        let operands: Few<_> = reads.iter().filter_map(operand).collect();
        let mut args: Few<_> = operands.iter().map(|own| own.0.all()).collect();
        // A product finds its own place in the factors that are held.
        if !matches!(graph[id].op, Op::MatMul(_))
            && blocks_of_operand(graph, id, 0).is_some()
            && !operands[0].1
        {
            args[0] = args[0].part(self.elements(reads[0].0, &part));
        }
        let portion = Portion { start: self.elements(id, &part).start, transposed };
        whole::fill(self.domain, self.run, id, (&args, reads), Some(portion), out);
    }

    fn elements(self, id: NodeId, (cut, blocks): &(&Cut, Range<usize>)) -> Range<usize> {
        let block = self.run.graph[id].len() / cut.blocks;
        blocks.start * block..blocks.end * block
    }
}
