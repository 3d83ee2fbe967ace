//! Runs the domains of f64 balls, whose kernels work on [`Planes`].

use super::chain::{Action, Operand, Task};
use super::fused::Share;
use super::{Site, Source, of_three};
use crate::graph::Elementwise;
use crate::kernel::{Prefetch, SliceMut, vectorized, with_buffers};
use crate::numbers::ball::{Ball, Planes, PlanesMut};
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;

/// [`Domain::load`](super::Domain::load) and [`Domain::map`](super::Domain::map) on planes.
pub(crate) trait Planar {
    fn load_planes(
        &self,
        format: Option<BinaryFormat>,
        source: Source,
        start: usize,
        out: PlanesMut,
    );
    fn map_planes(&self, op: Elementwise, site: &Site, args: &[Planes], out: PlanesMut);
}

/// Evaluates a part of a chain. Balls are split where they enter it, and joined where they leave.
pub(super) fn evaluate(domain: &dyn Planar, share: Share) {
    let tile = Planes::TILE.min(share.range.len());
    let prefetch = prefetch(&share, tile);
    let Share { chain, run, slots, watcher, range, made, kept } = share;
    let mut kept: Vec<&mut [Ball]> = kept.into_iter().map(SliceMut::typed).collect();
    let source = |task: &Task| matches!(task.action, Action::Load).then(|| run.source(task.id));
    let sources: Vec<Option<Source>> = chain.tasks.iter().map(source).collect();
    let mut staging = Buffer::scratch(tile);
    let mut scratch = Buffer::scratch(chain.places * 2 * tile);
    let halves = scratch.chunks_mut(2 * tile).map(|place| place.split_at_mut(tile));
    let mut places: Vec<_> = halves.map(|(mid, rad)| PlanesMut { mid, rad }).collect();
    for (next, start) in (1..).zip(range.clone().step_by(tile)) {
        let len = tile.min(range.end - start);
        let mut look_ahead = prefetch.in_parts(next, chain.tasks.len());
        for (task, source) in chain.tasks.iter().zip(&sources) {
            let (id, mut target) = (task.id, std::mem::take(&mut places[task.place]));
            let mut kept = task.kept.map(|index| &mut kept[index][start - range.start..][..len]);
            let out = target.first(len);
            match &task.action {
                Action::Load => {
                    let source = source.expect("each load has its source");
                    domain.load_planes(run.graph[id].rounds_to(), source, start, out);
                }
                Action::Split => out.split(&slots.get(id).typed()[start..]),
                Action::Take(k) => out.split(&made[*k].all().typed()[start - range.start..]),
                Action::Copy(view, from) => {
                    let balls = kept.take().unwrap_or(&mut staging[..len]);
                    view.copy(slots.get(*from), start, SliceMut::new(balls));
                    out.split(balls);
                }
                Action::Map(op, site, operands) => {
                    let mut args = [Planes::default(); 3];
                    for (arg, operand) in args.iter_mut().zip(operands) {
                        *arg = match *operand {
                            Operand::Place(place) => places[place].view(len),
                            Operand::Number(id) => Planes::of(&slots.get(id).typed()[0]),
                            Operand::Finished(_) => unreachable!("a finished tensor is split"),
                        };
                    }
                    domain.map_planes(*op, site, &args[..operands.len()], out);
                }
                Action::Formula(_) => unreachable!("a planar domain has no formulas"),
            }
            if let Some(kept) = kept {
                target.view(len).join(kept);
            }
            if task.is_shown {
                watcher.show_planes(id, start, target.view(len), &mut staging[..len]);
            }
            places[task.place] = target;
            look_ahead();
        }
    }
}

/// For the tensors that `share` reads and writes in order, unless it is too short to repay that.
fn prefetch(share: &Share, tile: usize) -> Prefetch {
    let (mut prefetch, start) = (Prefetch::new(tile), share.range.start);
    if share.range.len() < 8 * Planes::TILE {
        return prefetch;
    }
    for task in &share.chain.tasks {
        match task.action {
            Action::Load => share.run.source(task.id).stored.data.announce(start, &mut prefetch),
            Action::Split => prefetch.follow(&share.slots.get(task.id).typed::<Ball>()[start..]),
            _ => {}
        }
        if task.is_shown {
            share.watcher.announce(task.id, start, &mut prefetch);
        }
    }
    share.kept.iter().for_each(|part| prefetch.follow(part.view().typed::<Ball>()));
    prefetch
}

pub(super) fn load(
    domain: &dyn Planar,
    format: Option<BinaryFormat>,
    source: Source,
    start: usize,
    out: &mut [Ball],
) {
    with_buffers([Planes::TILE; 2], |[mid, rad]| {
        let mut room = PlanesMut { mid, rad };
        for (start, out) in (start..).step_by(Planes::TILE).zip(out.chunks_mut(Planes::TILE)) {
            domain.load_planes(format, source, start, room.first(out.len()));
            room.view(out.len()).join(out);
        }
    });
}

pub(super) fn map(
    domain: &dyn Planar,
    op: Elementwise,
    site: &Site,
    args: &[&[Ball]],
    out: &mut [Ball],
) {
    let whole = out.len();
    with_buffers([2 * Planes::TILE; 4], |buffers| {
        let halves = buffers.map(|buffer| buffer.split_at_mut(Planes::TILE));
        let [mut result, mut rooms @ ..] = halves.map(|(mid, rad)| PlanesMut { mid, rad });
        for (start, out) in (0..).step_by(Planes::TILE).zip(out.chunks_mut(Planes::TILE)) {
            let (len, mut planes) = (out.len(), [Planes::default(); 3]);
            for ((planes, room), arg) in planes.iter_mut().zip(&mut rooms).zip(args) {
                *planes = if arg.len() < whole {
                    Planes::of(&arg[0])
                } else {
                    room.first(len).split(&arg[start..]);
                    room.view(len)
                };
            }
            domain.map_planes(op, site, &planes[..args.len()], result.first(len));
            result.view(len).join(out);
        }
    });
}

/// [`zip_loop`], compiled for each instruction set.
#[inline(always)]
pub(super) fn zip<const N: usize>(
    args: [Planes; N],
    out: PlanesMut,
    f: impl Fn([Ball; N]) -> Ball,
) {
    vectorized(
        #[inline(always)]
        move || zip_loop(args, out, f),
    );
}

/// The loop of [`Planar::map_planes`].
// It is as plain as the loop over values, for the same reasons.
#[inline(always)]
pub(super) fn zip_loop<const N: usize>(
    args: [Planes; N],
    out: PlanesMut,
    f: impl Fn([Ball; N]) -> Ball,
) {
    let (len, mut i) = (out.mid.len(), 0);
    let (mid, rad) = (out.mid, &mut out.rad[..len]);
    let (a, b, c) = (args[0].part(0..len), args[(N - 1) / 2].part(0..len), args[N - 1]);
    if const { N > 1 } && c.len() < len {
        let same = c.get(0);
        while i < len {
            Ball { mid: mid[i], rad: rad[i] } = f(of_three([a.get(i), b.get(i), same]));
            i += 1;
        }
    } else {
        let c = c.part(0..len);
        while i < len {
            Ball { mid: mid[i], rad: rad[i] } = f(of_three([a.get(i), b.get(i), c.get(i)]));
            i += 1;
        }
    }
}
