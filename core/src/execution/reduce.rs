//! Sums and maxima, as trees of the elementwise primitives.
//!
//! The tree depends only on the length n. While n > 1, with h = ⌈n/2⌉, element i becomes
//! x\[i\] ∘ x\[i + h\] for each i < n − h, and n becomes h. A term meets ⌈log₂ n⌉ roundings at most,
//! and each level is one vector loop.

use super::{AnyDomain, Site};
use crate::graph::Elementwise;
use crate::kernel::{Moves, Slice, SliceMut};
use crate::numbers::data::AnyBuffer;

/// A level shorter than this costs more to start than to run, so several rows share one loop.
const SHORT: usize = 16;
const ROWS_AT_ONCE: usize = 64;
/// A level longer than this many bytes is never stored: each tile of it is made when needed.
const TILE_BYTES: usize = 4096;

pub(super) struct Tree<'a> {
    pub domain: &'a dyn AnyDomain,
    pub op: Elementwise,
    pub site: Site,
}

/// Memory that is kept between calls, and grows as they need.
#[derive(Default)]
pub(super) struct Room(Option<AnyBuffer>);

impl Room {
    pub fn of(&mut self, domain: &dyn AnyDomain, len: usize) -> SliceMut<'_> {
        self.0.take_if(|held| held.all().len() < len);
        self.0.get_or_insert_with(|| domain.scratch(len)).all_mut().take(len)
    }
}

impl Tree<'_> {
    /// How many results one call of [`Tree::fold`] should give.
    pub fn outputs_at_once(inner: usize) -> usize {
        if inner == 1 { ROWS_AT_ONCE } else { inner }
    }

    /// Folds `input`, of shape \[`length`, `inner`\], or \[rows, `length`\] if `inner` is 1.
    pub fn fold(
        &self,
        input: Slice,
        length: usize,
        inner: usize,
        room: &mut Room,
        mut out: SliceMut,
    ) {
        let tile = TILE_BYTES.div_ceil(self.domain.traits().element_size);
        if length == 1 || length * inner <= 4 * tile {
            // A few rows at a time, whose levels stay in the first-level cache.
            let size = (8 * tile / length).max(1) * inner;
            for index in 0..out.len().div_ceil(size) {
                self.fold_short(
                    input.chunk(index, size * length),
                    length,
                    inner,
                    room,
                    out.take(size),
                );
            }
            return;
        }
        let lens = level_lengths(length, inner, tile);
        let short = lens[lens.len() - 1];
        let mut level = self.domain.scratch(short);
        let mut tiles = self.domain.scratch(2 * lens.len() * tile);
        for row in 0..out.len() / inner {
            let (input, mut parts, mut tiles) =
                (input.chunk(row, lens[0]), level.all_mut(), tiles.all_mut());
            for index in 0..short.div_ceil(tile) {
                self.tile(input, &lens, index * tile, tiles.all(), parts.take(tile));
            }
            self.fold_short(level.all(), short / inner, inner, room, out.take(inner));
        }
    }

    /// Fills `out` with the last of the levels whose lengths are `lens`, from `start` on.
    fn tile(&self, input: Slice, lens: &[usize], start: usize, mut tiles: SliceMut, out: SliceMut) {
        let (below, half) = (&lens[..lens.len() - 1], lens[lens.len() - 1]);
        let paired = (below[below.len() - 1] - half).saturating_sub(start).min(out.len());
        if below.len() == 1 {
            let right = input.skip(input.len().min(start + half)).part(0..paired);
            return self.join(input.part(start..start + out.len()), right, out);
        }
        let (mut left, mut right) = (tiles.take(out.len()), tiles.take(paired));
        self.tile(input, below, start, tiles.all(), left.all());
        if paired > 0 {
            self.tile(input, below, start + half, tiles, right.all());
        }
        self.join(left.view(), right.view(), out);
    }

    /// Combines each of `right` with its partner in `left`, and copies those that have none.
    fn join(&self, left: Slice, right: Slice, mut out: SliceMut) {
        let paired = right.len();
        if paired > 0 {
            self.domain.map(self.op, &self.site, &[left.part(0..paired), right], out.take(paired));
        }
        if paired < left.len() {
            out.write(0, left.skip(paired));
        }
    }

    fn fold_short(
        &self,
        input: Slice,
        length: usize,
        inner: usize,
        room: &mut Room,
        mut out: SliceMut,
    ) {
        if length == 1 {
            return out.write(0, input);
        }
        let rows = out.len() / inner;
        let half = (length.div_ceil(2) * inner).max(SHORT) * rows;
        let mut columns = room.of(self.domain, 2 * half + SHORT * rows);
        let (mut level, mut next) = (columns.take(half), columns.take(half));
        if rows == 1 {
            return self.shrink(input, [level, next], out);
        }
        let mut left = length;
        while left > SHORT {
            let from = if left == length { input } else { level.view().part(0..rows * left) };
            self.halve_rows(from, left, next.part(0..rows * left.div_ceil(2)));
            (level, next, left) = (next, level, left.div_ceil(2));
        }
        let terms = if left == length { input } else { level.view() };
        columns.copy(0, terms, Moves::grid([left, rows], [1, left], [rows, 1]));
        self.shrink(columns.view().part(0..left * rows), [level, next], out);
    }

    /// Makes the next level of each row of `length` elements.
    fn halve_rows(&self, from: Slice, length: usize, mut to: SliceMut) {
        if let (Some(halve), None) = (self.domain.traits().halve_rows, self.site.format) {
            return halve(self.op, from, length, to);
        }
        for row in 0..from.len() / length {
            self.halve(from.chunk(row, length), 1, to.take(length.div_ceil(2)));
        }
    }

    /// Halves `input`, whose terms are each as long as `out`, until one term is left.
    fn shrink(&self, input: Slice, [mut level, mut next]: [SliceMut; 2], mut out: SliceMut) {
        let inner = out.len();
        let mut len = self.halve(input, inner, level.all());
        while len > inner {
            len = self.halve(level.view().part(0..len), inner, next.all());
            std::mem::swap(&mut level, &mut next);
        }
        out.write(0, level.view().part(0..len));
    }

    fn halve(&self, from: Slice, inner: usize, to: SliceMut) -> usize {
        let kept = (from.len() / inner).div_ceil(2) * inner;
        self.join(from.part(0..kept), from.skip(kept), to);
        kept
    }
}

/// The elements in each level, down to the first that fits in a `tile`.
fn level_lengths(length: usize, inner: usize, tile: usize) -> Vec<usize> {
    let mut lens = vec![length * inner];
    while let Some(&len) = lens.last().filter(|&&len| len > tile.max(inner)) {
        lens.push((len / inner).div_ceil(2) * inner);
    }
    lens
}
