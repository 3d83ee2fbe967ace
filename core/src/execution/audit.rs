//! Encloses a graph in the plainest way: node by node, and one element at a time.
//!
//! It applies only the rules of the elementwise primitives. A sum is a chain of additions, and a
//! matrix product a chain of multiplications and additions. Nothing is planned, fused or sliced.

use super::run::Slots;
use super::watcher::SeeAny;
use super::{AnyDomain, Position, Run, See, whole};
use crate::graph::primitive::Structure;
use crate::graph::{Elementwise, Few, NodeId, Op, Reduction};
use crate::kernel::{Slice, SliceMut};
use crate::numbers::data::{AnyBuffer, Shared};
use crate::support::error::Result;
use crate::support::limits::check_memory;
use crate::support::progress::Progress;

impl Run<'_> {
    /// What [`Run::watch`] gives, for a domain of enclosures. `see` is shown single elements.
    pub fn audit<D: super::Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let see = |index, start, elements: Slice| see(index, start, elements.typed());
        let slots = self.node_by_node(domain, kept, watched, &see)?;
        Ok(kept.iter().map(|&id| slots.buffer(id).clone().typed()).collect())
    }

    /// [`Run::memory`] for an audit.
    pub fn audit_memory(&self, watched: &[NodeId], element_size: usize) -> u64 {
        self.most_bytes(&self.audit_steps(&[], watched), element_size)
    }

    fn node_by_node(
        &self,
        domain: &dyn AnyDomain,
        kept: &[NodeId],
        watched: &[NodeId],
        see: SeeAny,
    ) -> Result<Slots> {
        let steps = self.audit_steps(kept, watched);
        check_memory(self.most_bytes(&steps, domain.traits().element_size))?;
        let mut watches = vec![Vec::new(); self.graph.nodes.len()];
        watched.iter().enumerate().for_each(|(watch, &id)| watches[id].push(watch));

        let (mut slots, mut progress) =
            (Slots(vec![None; watches.len()]), Progress::new(steps.len()));
        for (done, (id, unneeded)) in (1..).zip(steps) {
            let all = self.by_elements(domain, id, &slots)?;
            for &watch in &watches[id] {
                (0..all.all().len()).for_each(|i| see(watch, i, all.all().chunk(i, 1)));
            }
            slots.0[id] = Some(all);
            unneeded.into_iter().for_each(|id| slots.0[id] = None);
            match &self.monitor {
                Some(monitor) => monitor.count_step()?,
                None => progress.reach(done, || "auditing".into()),
            }
        }
        Ok(slots)
    }

    /// The nodes to evaluate, each with those that are not needed after it.
    fn audit_steps(&self, kept: &[NodeId], watched: &[NodeId]) -> Vec<(NodeId, Vec<NodeId>)> {
        let [mut is_wanted, mut is_read_later] =
            [(); 2].map(|()| vec![false; self.graph.nodes.len()]);
        kept.iter().for_each(|&id| is_read_later[id] = true);
        watched.iter().for_each(|&id| is_wanted[id] = true);
        let mut steps = Vec::new();
        for id in (0..is_wanted.len()).rev() {
            if is_wanted[id] || is_read_later[id] {
                let is_last = |&own: &NodeId| !std::mem::replace(&mut is_read_later[own], true);
                steps.push((id, self.graph.operands(id).chain([id]).filter(is_last).collect()));
            }
        }
        steps.reverse();
        steps
    }

    fn most_bytes(&self, steps: &[(NodeId, Vec<NodeId>)], element_size: usize) -> u64 {
        let (len, mut held, mut most) = (|&id: &NodeId| self.graph[id].len() as u64, 0, 0);
        for (id, unneeded) in steps {
            held += len(id);
            most = held.max(most);
            held -= unneeded.iter().map(len).sum::<u64>();
        }
        most * element_size as u64 + self.stored_bytes()
    }

    fn by_elements(&self, domain: &dyn AnyDomain, id: NodeId, slots: &Slots) -> Result<AnyBuffer> {
        whole::check_indices(self, id)?;
        let node = &self.graph[id];
        let (structure, mut all) = (self.structure(node), domain.scratch(node.len()));
        if let Structure::Leaf = structure {
            self.fill(domain, id, &[], all.all_mut())?;
            return Ok(all);
        }
        let element = |&(arg, index): &Position| slots.get(arg).chunk(index, 1);
        let site =
            self.site(node, if matches!(node.op, Op::Map(_)) { &node.args } else { &[] }, true);
        let joins = match node.op {
            Op::Reduce(Reduction::Peak, _) => Elementwise::Max,
            _ => Elementwise::Add,
        };
        let (zero, mut room) = (domain.constant(None, None), domain.scratch(2));
        let (mut rest, mut room) = (all.all_mut(), room.all_mut());
        let (mut term, mut next) = (room.take(1), room.take(1));
        let make_term = |operands: &[Position], term: &mut SliceMut| {
            let args: Few<Slice> = operands.iter().map(element).collect();
            match node.op {
                Op::Map(op) => domain.map(op, &site, &args, term.all()),
                Op::MatMul(_) => domain.map(Elementwise::Mul, &site, &args, term.all()),
                _ => term.write(0, args[0]),
            }
        };
        let operands_per_term = match node.op {
            Op::Map(_) | Op::MatMul(_) => node.args.len(),
            _ => 1,
        };
        for index in 0..node.len() {
            let (operands, mut out) = (self.operands_by(&structure, (id, index)), rest.take(1));
            let mut terms = operands.chunks(operands_per_term);
            match terms.next() {
                Some(first) => make_term(first, &mut out),
                None => out.write(0, zero.all()),
            }
            for operands in terms {
                make_term(operands, &mut term);
                domain.map(joins, &site, &[out.view(), term.view()], next.all());
                out.write(0, next.view());
            }
        }
        Ok(all)
    }
}
