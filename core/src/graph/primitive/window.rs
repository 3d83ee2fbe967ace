//! Sliding windows, their reverse, and concatenation. Only the reverse rounds, as a sum of taps.

use std::ops::Range;

use super::index_map::{IndexMap, Reversible, Stretch};
use crate::graph::{Var, Window};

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
    pub fn window<T: Clone>(self, whole: &[T], tap: usize, fill: &T, out: &mut [T]) {
        let Window { count, stride, .. } = self.window;
        let (inside, start) = self.window.overlap(tap, self.length);
        let lines = out.len() / (count * self.inner);
        for (line, runs) in self.passes(lines, &inside, count * stride == self.length) {
            let from = &whole[(line * self.length + start) * self.inner..];
            let to = &mut out[(line * count + inside.start) * self.inner..][..runs * self.inner];
            match (stride, self.inner) {
                (1, _) => to.clone_from_slice(&from[..to.len()]),
                (2, 1) => {
                    to.iter_mut()
                        .zip(from.as_chunks::<2>().0)
                        .for_each(|(to, [x, _])| to.clone_from(x));
                    to[runs - 1] = from[2 * (runs - 1)].clone();
                }
                (_, 1) => to
                    .iter_mut()
                    .zip(from.iter().step_by(stride))
                    .for_each(|(to, x)| to.clone_from(x)),
                (_, run) => {
                    let pairs = to.chunks_exact_mut(run).zip(from.chunks(stride * run));
                    pairs.for_each(|(to, from)| to.clone_from_slice(&from[..run]));
                }
            }
        }
        self.fill_outside(out, count, inside, fill);
    }

    /// Puts what `tap` saw, which `seen` starts with, back on the lines of `out`, with 0 elsewhere.
    pub fn spread<T: Clone + Default>(self, seen: &[T], tap: usize, out: &mut [T]) {
        let Window { count, stride, .. } = self.window;
        let (inside, start) = self.window.overlap(tap, self.length);
        let lines = out.len() / (self.length * self.inner);
        let joined = count * stride == self.length && (stride == 1 || inside.len() == count);
        if (stride, self.inner, joined) == (2, 1, true) {
            // The taps start at 0 or 1, and the pairs below cover the rest.
            out[0] = T::default();
        } else if stride > 1 {
            out.fill(T::default());
        }
        for (line, runs) in self.passes(lines, &inside, joined) {
            let from = &seen[(line * count + inside.start) * self.inner..][..runs * self.inner];
            let to = &mut out[(line * self.length + start) * self.inner..];
            match (stride, self.inner) {
                (1, _) => to[..from.len()].clone_from_slice(from),
                (2, 1) => {
                    let pairs = to.as_chunks_mut::<2>().0.iter_mut().zip(from);
                    pairs.for_each(|(to, x)| *to = [x.clone(), T::default()]);
                    to[2 * (runs - 1)] = from[runs - 1].clone();
                }
                (_, 1) => {
                    to.iter_mut().step_by(stride).zip(from).for_each(|(to, x)| to.clone_from(x))
                }
                (_, run) => {
                    let pairs = to.chunks_mut(stride * run).zip(from.chunks_exact(run));
                    pairs.for_each(|(to, from)| to[..run].clone_from_slice(from));
                }
            }
        }
        if stride == 1 {
            self.fill_outside(out, self.length, start..start + inside.len(), &T::default());
        }
    }

    /// The first line and the number of positions of each copy. Lines that keep in step on both
    /// sides are `joined` into one long copy, whose strays at the line ends are overwritten after.
    fn passes(
        self,
        lines: usize,
        inside: &Range<usize>,
        joined: bool,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (passes, between) =
            if joined { (1, (lines - 1) * self.window.count) } else { (lines, 0) };
        let runs = between + inside.len();
        (0..if inside.is_empty() { 0 } else { passes }).map(move |line| (line, runs))
    }

    fn fill_outside<T: Clone>(self, out: &mut [T], length: usize, inside: Range<usize>, fill: &T) {
        let line = length * self.inner;
        for outside in [0..inside.start, inside.end.max(inside.start)..length] {
            let (start, end) = (outside.start * self.inner, outside.end * self.inner);
            match end - start {
                0 => {}
                1 => out[start..].iter_mut().step_by(line).for_each(|x| x.clone_from(fill)),
                _ => {
                    out.chunks_exact_mut(line).for_each(|line| line[start..end].fill(fill.clone()))
                }
            }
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
