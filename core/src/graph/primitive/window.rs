//! Sliding windows, their reverse, and concatenation. Only the reverse rounds, as a sum of taps.

use std::ops::Range;

use super::index_map::{IndexMap, Reversible, Stretch};
use crate::graph::{Var, Window};
use crate::kernel::{Moves, Slice, SliceMut};

/// About this many elements are moved at a time, so that filling and copying meet in the cache.
const GROUP: usize = 2048;

/// How a window lies on a tensor of shape [outer, 1, lines, length, inner], the *whole*.
///
/// The whole is handled a block of lines at a time, and each block gives one for each tap.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    window: Window,
    /// In each block; the last may have fewer.
    lines: usize,
    length: usize,
    inner: usize,
}

impl Lines {
    pub fn new(window: Window, whole: &[usize]) -> Self {
        let (length, inner) = (whole[3], whole[4]);
        // With one tap, lines follow one another in both tensors, and can be grouped at will.
        let lines = if window.taps == 1 { GROUP.div_ceil(length * inner) } else { whole[2] };
        Self { window, lines, length, inner }
    }

    /// The elements in a block of one tap.
    pub fn tap_size(self) -> usize {
        self.lines * self.window.count * self.inner
    }

    /// The elements in a block of the whole.
    pub fn whole_size(self) -> usize {
        self.lines * self.length * self.inner
    }

    /// Fills `out` with what `tap` sees of the lines that `whole` starts with.
    pub fn window(self, whole: Slice, tap: usize, fill: Slice, mut out: SliceMut) {
        let Window { count, stride, .. } = self.window;
        let lines = out.len() / (count * self.inner);
        self.for_each_move(tap, lines, count * stride == self.length, &mut |from, to, moves| {
            out.copy(to, whole.skip(from), moves);
        });
        self.fill_outside(out, count, self.window.overlap(tap, self.length).0, fill);
    }

    /// Puts what `tap` saw, which `seen` starts with, back on the lines of `out`, and `zero` elsewhere.
    pub fn spread(self, seen: Slice, tap: usize, zero: Slice, mut out: SliceMut) {
        let Window { count, stride, .. } = self.window;
        let (inside, start) = self.window.overlap(tap, self.length);
        let lines = out.len() / (self.length * self.inner);
        let joined = count * stride == self.length && (stride == 1 || inside.len() == count);
        if (stride, self.inner, joined) == (2, 1, true) {
            // The taps start at 0 or 1. Pairs cover all but the ends, in one pass.
            let last = lines * count - 1;
            let pairs = Moves::grid([1, last + 1 - start], [0, 1], [0, 2]);
            out.write(0, zero);
            out.copy(start, seen, Moves { between: Some(zero), ..pairs });
            return out.write(2 * last + start, seen.part(last..last + 1));
        }
        if stride > 1 {
            out.fill(zero);
        }
        self.for_each_move(tap, lines, joined, &mut |to, from, moves| {
            out.copy(to, seen.skip(from), Moves::grid(moves.shape, moves.to, moves.from));
        });
        if stride == 1 {
            self.fill_outside(out, self.length, start..start + inside.len(), zero);
        }
    }

    /// The moves from `lines` of the whole to what `tap` sees, each with its start in both. Lines
    /// that keep in step on both sides are `joined` into one long copy, whose strays at the line
    /// ends are overwritten after.
    fn for_each_move(
        self,
        tap: usize,
        lines: usize,
        joined: bool,
        make: &mut dyn FnMut(usize, usize, Moves),
    ) {
        let (Window { count, stride, .. }, inner) = (self.window, self.inner);
        let (inside, start) = self.window.overlap(tap, self.length);
        let (lines, between) = if joined { (1, (lines - 1) * count) } else { (lines, 0) };
        let (runs, from, to) = (between + inside.len(), start * inner, inside.start * inner);
        let (from_line, to_line) = (self.length * inner, count * inner);
        if inside.is_empty() {
            return;
        }
        if stride == 1 || inner == 1 {
            return make(
                from,
                to,
                Moves::grid([lines, runs * inner], [from_line, stride], [to_line, 1]),
            );
        }
        for line in 0..lines {
            let moves = Moves::grid([runs, inner], [stride * inner, 1], [inner, 1]);
            make(from + line * from_line, to + line * to_line, moves);
        }
    }

    fn fill_outside(self, mut out: SliceMut, length: usize, inside: Range<usize>, fill: Slice) {
        let line = length * self.inner;
        for outside in [0..inside.start, inside.end.max(inside.start)..length] {
            let shape = [out.len() / line, outside.len() * self.inner];
            out.copy(outside.start * self.inner, fill, Moves::grid(shape, [0, 0], [line, 1]));
        }
    }

    /// The block, the line in it, and the position on that line, for lines of `length`.
    fn locate(self, index: usize, length: usize) -> (usize, usize, usize) {
        let line = index / self.inner / length;
        (line / self.lines, line % self.lines, index / self.inner % length)
    }
}

impl IndexMap for Lines {
    fn stretch(&self, index: usize) -> Stretch {
        let (Window { taps, count, stride, .. }, within) = (self.window, index % self.inner);
        let (block, line, position) = self.locate(index, count);
        let (inside, first) = self.window.overlap(block % taps, self.length);
        if !inside.contains(&position) {
            return Stretch { operand: 1, start: 0, stride: 0, len: self.inner - within };
        }
        let along = line * self.length + first + (position - inside.start) * stride;
        let start = block / taps * self.whole_size() + along * self.inner + within;
        let (stride, positions) = match (stride, self.inner) {
            (1, _) | (_, 1) => (stride, inside.end - position),
            _ => (1, 1),
        };
        Stretch { operand: 0, start, stride, len: positions * self.inner - within }
    }
}

impl Reversible for Lines {
    fn showing(&self, index: usize) -> Vec<usize> {
        let Window { taps, count, stride, .. } = self.window;
        let (block, line, along) = self.locate(index, self.length);
        let seen_by = |tap| {
            let (inside, start) = self.window.overlap(tap, self.length);
            let position =
                inside.start + along.checked_sub(start).filter(|d| d % stride == 0)? / stride;
            let within = (line * count + position) * self.inner + index % self.inner;
            inside.contains(&position).then(|| (block * taps + tap) * self.tap_size() + within)
        };
        (0..taps).filter_map(seen_by).collect()
    }
}

pub(crate) fn concat_derivative(
    axis: usize,
    lengths: impl Iterator<Item = usize>,
    g: Var,
) -> Vec<Option<Var>> {
    let mut end = 0;
    let part = |length| {
        end += length;
        Some(g.slice(axis, end - length..end))
    };
    lengths.map(part).collect()
}
