//! Sums and maxima, as trees of the elementwise primitives.
//!
//! The tree depends only on the length n. While n > 1, with h = ⌈n/2⌉, element i becomes
//! x\[i\] ∘ x\[i + h\] for each i < n − h, and n becomes h. A term meets ⌈log₂ n⌉ roundings at most,
//! and each level is one vector loop.

use super::{Domain, Site};
use crate::graph::Elementwise;
use crate::numbers::data::Buffer;

/// A level shorter than this costs more to start than to run, so several rows share one loop.
const SHORT: usize = 16;
const ROWS_AT_ONCE: usize = 64;
/// A level longer than this many bytes is never stored: each tile of it is made when needed.
const TILE_BYTES: usize = 4096;

pub(super) struct Tree<'a, D> {
    pub domain: &'a D,
    pub op: Elementwise,
    pub site: Site,
}

impl<D: Domain> Tree<'_, D> {
    /// How many results one call of [`Tree::fold`] should give.
    pub fn outputs_at_once(inner: usize) -> usize {
        if inner == 1 { ROWS_AT_ONCE } else { inner }
    }

    /// Folds `input`, of shape \[`length`, `inner`\], or \[rows, `length`\] if `inner` is 1.
    pub fn fold(
        &self,
        input: &[D::Element],
        length: usize,
        inner: usize,
        scratch: &mut Vec<D::Element>,
        out: &mut [D::Element],
    ) {
        let tile = TILE_BYTES.div_ceil(size_of::<D::Element>());
        if length == 1 || length * inner <= 4 * tile {
            // A few rows at a time, whose levels stay in the first-level cache.
            let rows = (8 * tile / length).max(1);
            for (input, out) in
                input.chunks(rows * length * inner).zip(out.chunks_mut(rows * inner))
            {
                self.fold_short(input, length, inner, scratch, out);
            }
            return;
        }
        let lens = level_lengths(length, inner, tile);
        let short = lens[lens.len() - 1];
        let mut level = Buffer::scratch(short);
        let mut tiles = Buffer::scratch(2 * lens.len() * tile);
        for (input, out) in input.chunks(lens[0]).zip(out.chunks_mut(inner)) {
            for (index, part) in level.chunks_mut(tile).enumerate() {
                self.tile(input, &lens, index * tile, &mut tiles, part);
            }
            self.fold_short(&level, short / inner, inner, scratch, out);
        }
    }

    /// Fills `out` with the last of the levels whose lengths are `lens`, from `start` on.
    fn tile(
        &self,
        input: &[D::Element],
        lens: &[usize],
        start: usize,
        tiles: &mut [D::Element],
        out: &mut [D::Element],
    ) {
        let (below, half) = (&lens[..lens.len() - 1], lens[lens.len() - 1]);
        let paired = (below[below.len() - 1] - half).saturating_sub(start).min(out.len());
        let (left, right): (&[_], &[_]) = if below.len() == 1 {
            (
                &input[start..][..out.len()],
                input.get(start + half..start + half + paired).unwrap_or(&[]),
            )
        } else {
            let (own, tiles) = tiles.split_at_mut(out.len() + paired);
            let (left, right) = own.split_at_mut(out.len());
            self.tile(input, below, start, tiles, left);
            if paired > 0 {
                self.tile(input, below, start + half, tiles, right);
            }
            (left, right)
        };
        self.join(left, right, out);
    }

    /// Combines each of `right` with its partner in `left`, and copies those that have none.
    fn join(&self, left: &[D::Element], right: &[D::Element], out: &mut [D::Element]) {
        let (paired, odd) = left.split_at(right.len());
        let (sums, rest) = out[..left.len()].split_at_mut(right.len());
        if !right.is_empty() {
            self.domain.map(self.op, &self.site, &[paired, right], sums);
        }
        if !odd.is_empty() {
            rest.clone_from_slice(odd);
        }
    }

    fn fold_short(
        &self,
        input: &[D::Element],
        length: usize,
        inner: usize,
        scratch: &mut Vec<D::Element>,
        out: &mut [D::Element],
    ) {
        if length == 1 {
            return out.clone_from_slice(input);
        }
        let rows = out.len() / inner;
        let half = (length.div_ceil(2) * inner).max(SHORT) * rows;
        scratch.resize(scratch.len().max(2 * half + SHORT * rows), D::Element::default());
        let (levels, columns) = scratch.split_at_mut(2 * half);
        if rows == 1 {
            return out.clone_from_slice(self.shrink(input, inner, levels));
        }
        let (mut level, mut next) = levels.split_at_mut(half);
        let mut left = length;
        while left > SHORT {
            let from = if left == length { input } else { &level[..rows * left] };
            self.halve_rows(from, left, &mut next[..rows * left.div_ceil(2)]);
            (level, next, left) = (next, level, left.div_ceil(2));
        }
        let terms = if left == length { input } else { &level[..rows * left] };
        transpose(terms, left, &mut columns[..left * rows]);
        out.clone_from_slice(self.shrink(&columns[..left * rows], rows, levels));
    }

    /// Makes the next level of each row of `length` elements.
    fn halve_rows(&self, from: &[D::Element], length: usize, to: &mut [D::Element]) {
        if let (Some(halve), None) = (D::HALVE_ROWS, self.site.format) {
            return halve(self.op, from, length, to);
        }
        for (row, to) in from.chunks(length).zip(to.chunks_mut(length.div_ceil(2))) {
            self.halve(row, 1, to);
        }
    }

    /// Halves `input`, whose terms are runs of `inner` elements, until one term is left.
    fn shrink<'a>(
        &self,
        input: &'a [D::Element],
        inner: usize,
        levels: &'a mut [D::Element],
    ) -> &'a [D::Element] {
        if input.len() <= inner {
            return input;
        }
        let (mut level, mut next) = levels.split_at_mut(levels.len() / 2);
        let mut len = self.halve(input, inner, level);
        while len > inner {
            len = self.halve(&level[..len], inner, next);
            std::mem::swap(&mut level, &mut next);
        }
        &level[..len]
    }

    fn halve(&self, from: &[D::Element], inner: usize, to: &mut [D::Element]) -> usize {
        let (kept, folded) = from.split_at((from.len() / inner).div_ceil(2) * inner);
        self.join(kept, folded, to);
        kept.len()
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

/// Fills `columns` from the same number of elements in rows of `length`.
fn transpose<T: Clone>(rows: &[T], length: usize, columns: &mut [T]) {
    for (i, column) in columns.chunks_mut(columns.len() / length).enumerate() {
        for (to, row) in column.iter_mut().zip(rows.chunks_exact(length)) {
            to.clone_from(&row[i]);
        }
    }
}
