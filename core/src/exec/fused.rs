//! Runs a chain of elementwise nodes a tile at a time. Each node still rounds by itself.

use std::collections::BTreeMap;
use std::ops::Range;

use super::plan::{Access, Plan};
use super::run::{Run, Slots};
use super::{Domain, Site, Watcher};
use crate::data::{Buffer, Element};
use crate::graph::{Elementwise, NodeId, Op};
use crate::kernel::{share_out, worth_splitting};
use crate::primitive::layout::Strided;

/// A few tiles of this size fit in the first-level cache.
const TILE_BYTES: usize = 8192;

/// Where a node's tile is.
#[derive(Clone, Copy)]
enum Home {
    /// In a whole tensor, which a later step reads.
    Kept(usize),
    /// In a scratch tile, which other nodes reuse.
    Scratch(usize),
}

enum Action {
    Load,
    /// Loads a stored operand that is not itself a member.
    Borrow,
    Copy(Strided, NodeId),
    Map(Elementwise, Site, Vec<Operand>),
}

#[derive(Clone, Copy)]
enum Operand {
    Here(Home),
    Finished(NodeId, Access),
}

/// One step of a plan, with a home for each tile.
pub(super) struct Chain {
    len: usize,
    kept: Vec<NodeId>,
    actions: Vec<(NodeId, Action, Home)>,
    scratch_tiles: usize,
}

impl Chain {
    pub fn new(run: &Run, plan: &Plan, step: usize, encloses: bool) -> Self {
        let members = plan.steps[step].members();
        let kept: Vec<NodeId> =
            members.iter().copied().filter(|&id| plan.last_read[id] > step).collect();
        let readers =
            members.iter().flat_map(|&id| plan.reads[id].iter().map(move |read| (read.0, id)));
        let last_reader: BTreeMap<NodeId, NodeId> = readers.collect();
        let mut chain =
            Self { len: run.graph[members[0]].len(), kept, actions: Vec::new(), scratch_tiles: 0 };
        let mut homes = BTreeMap::new();
        let mut free = Vec::new();
        for &id in members {
            let (node, reads) = (&run.graph[id], &plan.reads[id]);
            let mut operands = Vec::new();
            for &(operand, access) in reads {
                if access == Access::Stored && !homes.contains_key(&operand) {
                    homes.insert(operand, chain.push(operand, Action::Borrow, None, &mut free));
                }
                operands.push(match homes.get(&operand).filter(|_| access != Access::Whole) {
                    Some(&home) => Operand::Here(home),
                    None => Operand::Finished(operand, access),
                });
            }
            let action = match (&node.op, Strided::of(node, run.graph)) {
                (_, Some(view)) => Action::Copy(view, reads[0].0),
                (Op::Map(op), _) => {
                    Action::Map(*op, run.site(node, &node.args, encloses), operands)
                }
                _ => Action::Load,
            };
            let kept = chain.kept.iter().position(|&kept| kept == id);
            homes.insert(id, chain.push(id, action, kept, &mut free));
            for node in reads.iter().map(|read| read.0).chain([id]) {
                if last_reader.get(&node).is_none_or(|&last| last == id)
                    && let Some(Home::Scratch(tile)) = homes.remove(&node)
                {
                    free.push(tile);
                }
            }
        }
        chain
    }

    fn push(
        &mut self,
        id: NodeId,
        action: Action,
        kept: Option<usize>,
        free: &mut Vec<usize>,
    ) -> Home {
        let home =
            kept.map(Home::Kept).or_else(|| free.pop().map(Home::Scratch)).unwrap_or_else(|| {
                self.scratch_tiles += 1;
                Home::Scratch(self.scratch_tiles - 1)
            });
        self.actions.push((id, action, home));
        home
    }

    /// Evaluates the chain, and returns the nodes that outlive it.
    pub fn evaluate<D: Domain>(
        &self,
        domain: &D,
        run: &Run,
        slots: &Slots<D::Element>,
        watcher: &Watcher<D::Element>,
    ) -> Vec<(NodeId, Buffer<D::Element>)> {
        let mut buffers: Vec<_> = self.kept.iter().map(|_| Buffer::scratch(self.len)).collect();
        let tile = (TILE_BYTES / size_of::<D::Element>()).max(32).min(self.len);
        let parts = worth_splitting(self.len * self.actions.len() * D::COST / 8);
        let share = self.len.div_ceil(parts).next_multiple_of(tile);
        let mut pieces: Vec<_> =
            buffers.iter_mut().map(|buffer| buffer.chunks_mut(share)).collect();
        let jobs = (0..self.len).step_by(share).map(|start| {
            let kept: Vec<_> = pieces.iter_mut().filter_map(Iterator::next).collect();
            (start..self.len.min(start + share), kept)
        });
        share_out(jobs.collect(), |(range, kept)| {
            Worker { chain: self, domain, run, slots, watcher }.run(range, tile, kept);
        });
        self.kept.iter().copied().zip(buffers).collect()
    }
}

struct Worker<'a, D: Domain> {
    chain: &'a Chain,
    domain: &'a D,
    run: &'a Run<'a>,
    slots: &'a Slots<D::Element>,
    watcher: &'a Watcher<'a, D::Element>,
}

impl<E: Element, D: Domain<Element = E>> Worker<'_, D> {
    /// Evaluates the elements in `range`. `kept` are the kept tensors' parts for that range.
    fn run(&self, range: Range<usize>, tile: usize, kept: Vec<&mut [E]>) {
        let mut scratch = Buffer::<E>::scratch(self.chain.scratch_tiles * tile);
        let first_scratch = kept.len();
        let mut places: Vec<&mut [E]> = kept.into_iter().map(|part| &mut *part).collect();
        places.extend(scratch.chunks_mut(tile));
        for start in range.clone().step_by(tile) {
            let len = tile.min(range.end - start);
            let locate = |home| match home {
                Home::Kept(index) => (index, start - range.start),
                Home::Scratch(index) => (first_scratch + index, 0),
            };
            for (id, action, home) in &self.chain.actions {
                let (place, offset) = locate(*home);
                let target = std::mem::take(&mut places[place]);
                let out = &mut target[offset..][..len];
                match action {
                    Action::Load | Action::Borrow => {
                        let format = self.run.graph[*id].rounds_to();
                        self.domain.load(format, self.run.source(*id), start, out);
                    }
                    Action::Copy(view, from) => view.copy(self.slots.get(*from), start, out),
                    Action::Map(op, site, operands) => {
                        let mut args: [&[E]; 3] = [&[]; 3];
                        for (arg, operand) in args.iter_mut().zip(operands) {
                            *arg = match *operand {
                                Operand::Finished(id, Access::Whole) => self.slots.get(id),
                                Operand::Finished(id, _) => &self.slots.get(id)[start..][..len],
                                Operand::Here(home) => {
                                    let (place, offset) = locate(home);
                                    &places[place][offset..][..len]
                                }
                            };
                        }
                        self.domain.map(*op, site, &args[..operands.len()], out);
                    }
                }
                if !matches!(action, Action::Borrow) {
                    self.watcher.show(*id, start, out);
                }
                places[place] = target;
            }
        }
    }
}
