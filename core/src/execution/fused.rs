//! Runs a chain of elementwise nodes a tile at a time. Each node still rounds by itself.

use std::ops::Range;

use super::chain::{Action, Chain, Operand, Task};
use super::run::{Run, Slots};
use super::{Domain, Watcher};
use crate::graph::NodeId;
use crate::kernel::{share_out, worth_splitting};
use crate::numbers::data::{Buffer, Element};

/// The tiles that one operation reads stay in the first-level cache.
const TILE_BYTES: usize = 16 << 10;

/// One thread's part of a chain.
pub(crate) struct Share<'a, E: Element> {
    pub(super) chain: &'a Chain,
    pub(super) run: &'a Run<'a>,
    pub(super) slots: &'a Slots<E>,
    pub(super) watcher: &'a Watcher<'a, E>,
    pub(super) range: Range<usize>,
    /// The kept tensors' elements in that range.
    pub(super) kept: Vec<&'a mut [E]>,
}

impl Chain {
    /// Evaluates the chain, and returns the nodes that outlive it.
    pub fn evaluate<D: Domain>(
        &self,
        domain: &D,
        run: &Run,
        slots: &Slots<D::Element>,
        watcher: &Watcher<D::Element>,
    ) -> Vec<(NodeId, Buffer<D::Element>)> {
        let mut results = Vec::with_capacity(self.kept.len());
        for &id in &self.kept {
            results.push((id, Buffer::scratch(self.len)));
        }
        // A formula alone hands no tile on, and takes some time to start.
        let is_formula = matches!(self.tasks[..], [Task { action: Action::Formula(_), .. }]);
        let bytes = if is_formula { 2 * TILE_BYTES } else { TILE_BYTES };
        let tile = (bytes / size_of::<D::Element>()).max(32).min(self.len);
        let parts = worth_splitting(self.len * self.operations * D::COST / 8);
        let share = self.len.div_ceil(parts).next_multiple_of(tile);
        let mut shares = Vec::with_capacity(parts);
        for start in (0..self.len).step_by(share) {
            let (range, kept) =
                (start..self.len.min(start + share), Vec::with_capacity(results.len()));
            shares.push(Share { chain: self, run, slots, watcher, range, kept });
        }
        for (_, buffer) in &mut results {
            for (index, part) in buffer.chunks_mut(share).enumerate() {
                shares[index].kept.push(part);
            }
        }
        share_out(shares, |share| match D::PLANAR {
            Some(in_planes) => in_planes(domain, share),
            None if const { D::PLANAR.is_none() } => share.evaluate(domain, tile),
            None => unreachable!("the guard keeps a planar domain from compiling that arm"),
        });
        results
    }
}

impl<E: Element> Share<'_, E> {
    fn evaluate<D: Domain<Element = E>>(self, domain: &D, tile: usize) {
        let Self { chain, run, slots, watcher, range, kept } = self;
        let mut scratch = Buffer::<E>::scratch((chain.places - kept.len()) * tile);
        let mut kept: Vec<_> = kept.into_iter().map(|part| part.chunks_mut(tile)).collect();
        let mut places: Vec<&mut [E]> =
            kept.iter().map(|_| Default::default()).chain(scratch.chunks_mut(tile)).collect();
        for start in range.clone().step_by(tile) {
            let len = tile.min(range.end - start);
            for (place, tiles) in places.iter_mut().zip(&mut kept) {
                *place = tiles.next().unwrap_or_default();
            }
            for task in &chain.tasks {
                let place = task.place;
                match &task.action {
                    Action::Load => {
                        let (format, source) =
                            (run.graph[task.id].rounds_to(), run.source(task.id));
                        domain.load(format, source, start, &mut places[place][..len]);
                    }
                    Action::Copy(view, from) => {
                        view.copy(slots.get(*from), start, &mut places[place][..len]);
                    }
                    Action::Map(op, site, operands) => {
                        let target = std::mem::take(&mut places[place]);
                        let mut args: [&[E]; 3] = [&[]; 3];
                        for (arg, operand) in args.iter_mut().zip(operands) {
                            *arg = match *operand {
                                Operand::Place(place) => &places[place][..len],
                                Operand::Finished(id) => &slots.get(id)[start..][..len],
                                Operand::Number(id) => &slots.get(id)[..],
                            };
                        }
                        let (args, out) = (&args[..operands.len()], &mut target[..len]);
                        if !watcher.computes(task.id, start, args, out) {
                            domain.map(*op, site, args, out);
                        }
                        places[place] = target;
                    }
                    // The constant keeps the other domains from compiling this.
                    Action::Formula(formula) if const { D::FORMULA.is_some() } => {
                        formula.run::<D>(slots, watcher, &mut places, start..start + len);
                    }
                    Action::Formula(_) | Action::Split => unreachable!("this domain plans none"),
                }
                if task.is_shown {
                    watcher.show(task.id, start, &places[place][..len]);
                }
            }
        }
    }
}
