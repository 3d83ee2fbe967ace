//! Runs a chain of elementwise nodes a tile at a time. Each node still rounds by itself.

use std::ops::Range;

use super::chain::{Action, Chain, Operand, Task};
use super::deferral::Cut;
use super::parts::Workshop;
use super::run::{Run, Slots};
use super::{AnyDomain, Watcher, planar};
use crate::graph::NodeId;
use crate::kernel::{Slice, SliceMut, share_out, worth_splitting};
use crate::numbers::data::AnyBuffer;

/// The tiles that one operation reads stay in the first-level cache.
const TILE_BYTES: usize = 16 << 10;

/// One thread's part of a chain.
pub(super) struct Share<'a> {
    pub chain: &'a Chain,
    pub run: &'a Run<'a>,
    pub slots: &'a Slots,
    pub watcher: &'a Watcher<'a>,
    pub range: Range<usize>,
    /// The deferred tensors' and the kept tensors' elements in that range.
    pub made: &'a [AnyBuffer],
    pub kept: Vec<SliceMut<'a>>,
}

impl Chain {
    /// Evaluates the chain, and returns the elements of [`Chain::kept`].
    pub fn evaluate(&self, workshop: Workshop, cut: Option<&Cut>) -> Vec<AnyBuffer> {
        let Workshop { domain, run, slots, watcher, .. } = workshop;
        let mut results: Vec<_> = self.kept.iter().map(|_| domain.scratch(self.len)).collect();
        if self.len == 0 {
            return results;
        }
        // A formula alone hands no tile on, and takes some time to start.
        let is_formula = matches!(self.tasks[..], [Task { action: Action::Formula(_), .. }]);
        let bytes = if is_formula { 2 * TILE_BYTES } else { TILE_BYTES };
        let tile = (bytes / domain.traits().element_size).max(32).min(self.len);
        let parts = worth_splitting(self.len * self.operations * domain.traits().cost / 8);
        let block = cut.map_or(1, |cut| self.len / cut.blocks);
        let made_at_once = cut.map(|cut| block * cut.at_once(run.graph));
        let size = self.len.div_ceil(parts).next_multiple_of(made_at_once.unwrap_or(tile));
        let evaluate = |(part, mut rest): (usize, Vec<SliceMut>)| {
            let (end, step) = (self.len.min((part + 1) * size), made_at_once.unwrap_or(size));
            for range in (part * size..end).step_by(step).map(|at| at..end.min(at + step)) {
                let make = |&(id, transposed): &(NodeId, bool)| {
                    let blocks = range.start / block..range.end / block;
                    workshop.make(id, (cut.expect("its step is cut"), blocks), transposed)
                };
                let made: &Vec<_> = &self.deferred.iter().map(make).collect();
                let kept = rest.iter_mut().map(|rest| rest.take(range.len())).collect();
                let share = Share { chain: self, run, slots, watcher, range, made, kept };
                match domain.planar() {
                    Some(domain) => planar::evaluate(domain, share),
                    None => share.evaluate(domain, tile),
                }
            }
        };
        share_out(in_parts(&mut results, self.len.div_ceil(size), &|_| size), evaluate);
        results
    }
}

/// The number of each part, with its piece of each of `buffers`. A piece's `size` follows from its
/// buffer's length.
pub(super) fn in_parts<'a>(
    buffers: &'a mut [AnyBuffer],
    parts: usize,
    size: &dyn Fn(usize) -> usize,
) -> Vec<(usize, Vec<SliceMut<'a>>)> {
    let mut parts: Vec<_> = (0..parts).map(|part| (part, Vec::new())).collect();
    for buffer in buffers {
        let mut rest = buffer.all_mut();
        let size = size(rest.len());
        for (_, pieces) in &mut parts {
            pieces.push(rest.take(size));
        }
    }
    parts
}

impl Share<'_> {
    fn evaluate(self, domain: &dyn AnyDomain, tile: usize) {
        let Self { chain, run, slots, watcher, range, made, mut kept } = self;
        let mut scratch = domain.scratch((chain.places - kept.len()) * tile);
        let mut rest = scratch.all_mut();
        let mut places: Vec<SliceMut> = (0..chain.places)
            .map(|place| rest.take(if place < kept.len() { 0 } else { tile }))
            .collect();
        for start in range.clone().step_by(tile) {
            let len = tile.min(range.end - start);
            for (place, rest) in kept.iter_mut().enumerate() {
                places[place] = rest.take(tile);
            }
            for task in &chain.tasks {
                let place = task.place;
                match &task.action {
                    Action::Load => {
                        let (format, source) =
                            (run.graph[task.id].rounds_to(), run.source(task.id));
                        domain.load(format, source, start, places[place].part(0..len));
                    }
                    Action::Copy(view, from) => {
                        view.copy(slots.get(*from), start, places[place].part(0..len));
                    }
                    Action::Take(k) => {
                        let own = made[*k].all().skip(start - range.start);
                        places[place].write(0, own.part(0..len));
                    }
                    Action::Map(op, site, operands) => {
                        let mut target = std::mem::take(&mut places[place]);
                        let mut args = [Slice::default(); 3];
                        for (k, operand) in operands.iter().enumerate() {
                            args[k] = match *operand {
                                Operand::Place(place) => places[place].view().part(0..len),
                                Operand::Finished(id) => slots.get(id).part(start..start + len),
                                Operand::Number(id) => slots.get(id),
                            };
                        }
                        let (args, mut out) = (&args[..operands.len()], target.part(0..len));
                        if !watcher.computes(task.id, start, args, out.all()) {
                            domain.map(*op, site, args, out);
                        }
                        places[place] = target;
                    }
                    Action::Formula(formula) => {
                        domain.formula(formula, slots, watcher, &mut places, start..start + len);
                    }
                    Action::Split => unreachable!("only planar domains split"),
                }
                if task.is_shown {
                    watcher.show(task.id, start, places[place].view().part(0..len));
                }
            }
        }
    }
}
