//! Runs a chain of elementwise nodes a tile at a time. Each node still rounds by itself.

use std::collections::HashMap;

use rayon::prelude::*;

use super::plan::{Access, Plan};
use super::run::{Run, Slots};
use super::{Domain, Site, Source};
use crate::data::{Buffer, Element};
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, NodeId, Op};
use crate::kernel::worth_splitting;
use crate::primitive::layout::Strided;

/// A few tiles of this size fit in the first-level cache.
const TILE_BYTES: usize = 4096;

/// Where a member's tile is.
#[derive(Clone, Copy)]
enum Home {
    /// In a whole tensor, which a later step reads.
    Kept(usize),
    /// In a scratch tile, which other members reuse.
    Scratch(usize),
}

enum Operand<'a, E> {
    Member(Home),
    Finished(&'a [E], Access),
}

enum Action<'a, E> {
    Load(Option<BinaryFormat>, Source<'a>),
    Copy(Strided, &'a [E]),
    Map(Elementwise, Site, Vec<Operand<'a, E>>),
}

struct Chain<'a, E> {
    actions: Vec<(Action<'a, E>, Home)>,
    scratch_tiles: usize,
}

/// Evaluates `members`, which are step `step` of `plan`, and returns those that outlive it.
pub(super) fn evaluate<D: Domain>(
    domain: &D,
    run: &Run,
    (plan, step): (&Plan, usize),
    members: &[NodeId],
    slots: &Slots<D::Element>,
) -> Vec<(NodeId, Buffer<D::Element>)> {
    let len = run.graph[members[0]].len();
    let kept: Vec<NodeId> =
        members.iter().copied().filter(|&id| plan.last_read[id] > step).collect();
    let chain = compile::<D>(run, plan, members, &kept, slots);
    let mut buffers: Vec<_> = kept.iter().map(|_| Buffer::scratch(len)).collect();

    let tile = (TILE_BYTES / size_of::<D::Element>()).min(len);
    let parts = worth_splitting(len * members.len() * D::COST / 8);
    let share = len.div_ceil(parts).next_multiple_of(tile);
    let mut pieces: Vec<_> = buffers.iter_mut().map(|buffer| buffer.chunks_mut(share)).collect();
    let mut jobs: Vec<(usize, Vec<&mut [D::Element]>)> = (0..len)
        .step_by(share)
        .map(|start| (start, pieces.iter_mut().filter_map(Iterator::next).collect()))
        .collect();
    let work = |(start, outputs): &mut (usize, Vec<&mut [D::Element]>)| {
        chain.run(domain, *start..len.min(*start + share), tile, outputs);
    };
    if parts > 1 {
        jobs.par_iter_mut().for_each(work);
    } else {
        jobs.iter_mut().for_each(work);
    }
    kept.into_iter().zip(buffers).collect()
}

fn compile<'a, D: Domain>(
    run: &'a Run,
    plan: &Plan,
    members: &[NodeId],
    kept: &[NodeId],
    slots: &'a Slots<D::Element>,
) -> Chain<'a, D::Element> {
    let last_reader: HashMap<NodeId, NodeId> = members
        .iter()
        .flat_map(|&id| plan.reads[id].iter().map(move |read| (read.0, id)))
        .collect();
    let mut homes: HashMap<NodeId, Home> =
        kept.iter().enumerate().map(|(index, &id)| (id, Home::Kept(index))).collect();
    let mut chain = Chain { actions: Vec::new(), scratch_tiles: 0 };
    let mut free: Vec<usize> = Vec::new();
    for &id in members {
        let (node, reads) = (&run.graph[id], &plan.reads[id]);
        let action = match (&node.op, Strided::of(node, run.graph)) {
            (_, Some(view)) => Action::Copy(view, slots.get(reads[0].0)),
            (Op::Map(op), _) => {
                let operand = |&(operand, access): &(NodeId, Access)| match homes.get(&operand) {
                    Some(&home) => Operand::Member(home),
                    None => Operand::Finished(slots.get(operand), access),
                };
                Action::Map(
                    *op,
                    run.site::<D>(node, &node.args),
                    reads.iter().map(operand).collect(),
                )
            }
            _ => Action::Load(node.rounds_to(), run.source(id)),
        };
        let home = *homes.entry(id).or_insert_with(|| {
            Home::Scratch(free.pop().unwrap_or_else(|| {
                chain.scratch_tiles += 1;
                chain.scratch_tiles - 1
            }))
        });
        chain.actions.push((action, home));
        for (operand, _) in reads.iter().filter(|read| last_reader[&read.0] == id) {
            if let Some(&Home::Scratch(tile)) = homes.get(operand)
                && !free.contains(&tile)
            {
                free.push(tile);
            }
        }
    }
    chain
}

impl<E: Element> Chain<'_, E> {
    /// Evaluates the elements in `range`. `kept` are the kept tensors' parts for that range.
    fn run<D: Domain<Element = E>>(
        &self,
        domain: &D,
        range: std::ops::Range<usize>,
        tile: usize,
        kept: &mut [&mut [E]],
    ) {
        let mut scratch = Buffer::<E>::scratch(self.scratch_tiles * tile);
        let first_scratch = kept.len();
        let mut places: Vec<&mut [E]> =
            kept.iter_mut().map(|part| &mut **part).chain(scratch.chunks_mut(tile)).collect();
        for start in range.clone().step_by(tile) {
            let len = tile.min(range.end - start);
            let locate = |home| match home {
                Home::Kept(index) => (index, start - range.start),
                Home::Scratch(index) => (first_scratch + index, 0),
            };
            for (action, home) in &self.actions {
                let (place, offset) = locate(*home);
                let target = std::mem::take(&mut places[place]);
                let out = &mut target[offset..][..len];
                match action {
                    Action::Load(format, source) => domain.load(*format, *source, start, out),
                    Action::Copy(view, from) => view.copy(from, start, out),
                    Action::Map(op, site, operands) => {
                        let mut args: [&[E]; 3] = [&[]; 3];
                        for (arg, operand) in args.iter_mut().zip(operands) {
                            *arg = match *operand {
                                Operand::Finished(all, Access::Whole) => all,
                                Operand::Finished(all, Access::Aligned) => &all[start..][..len],
                                Operand::Member(home) => {
                                    let (place, offset) = locate(home);
                                    &places[place][offset..][..len]
                                }
                            };
                        }
                        domain.map(*op, site, &args, out);
                    }
                }
                places[place] = target;
            }
        }
    }
}
