//! Sliding windows, their inverse, concatenation and gathering. None of them rounds.

use crate::graph::{Var, Window};

/// The sizes that a window and its spread share: a shape of five axes is [outer, taps, lines,
/// positions, inner].
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    window: Window,
    lines: usize,
    /// The length of the axis that the window slides along.
    length: usize,
    inner: usize,
    /// Whether each tap slides along a copy of its own.
    copies: bool,
}

impl Lines {
    /// `whole` is the shape with the full axis: a window's operand, or a spread's result.
    pub fn new(window: Window, whole: &[usize]) -> Self {
        Self { window, lines: whole[2], length: whole[3], inner: whole[4], copies: whole[1] > 1 }
    }

    /// The elements in one tap of the windowed tensor, and of the whole one.
    pub fn block_sizes(self) -> (usize, usize) {
        (self.lines * self.window.count * self.inner, self.lines * self.length * self.inner)
    }

    fn whole_block(self, block: usize) -> usize {
        if self.copies { block } else { block / self.window.taps }
    }

    /// Fills `out`, which is tap number `block` of the windowed tensor, counting over all outers.
    pub fn window<T: Clone>(self, whole: &[T], fill: &T, block: usize, out: &mut [T]) {
        let (inside, start) = self.window.overlap(block % self.window.taps, self.length);
        let whole = &whole[self.whole_block(block) * self.block_sizes().1..];
        if inside.len() < self.window.count {
            out.fill(fill.clone());
        }
        let lines = out.chunks_exact_mut(self.window.count * self.inner);
        for (out, line) in lines.zip(whole.chunks_exact(self.length * self.inner)) {
            let out = &mut out[inside.start * self.inner..inside.end * self.inner];
            copy_runs(
                &line[start * self.inner..],
                out,
                [self.window.stride, 1],
                self.inner,
                inside.len(),
            );
        }
    }

    /// Fills `out`, which is tap number `block` of the spread.
    pub fn spread<T: Clone + Default>(self, windowed: &[T], block: usize, out: &mut [T]) {
        let (inside, start) = self.window.overlap(block % self.window.taps, self.length);
        let windowed = &windowed[block * self.block_sizes().0..];
        out.fill(T::default());
        let lines = out.chunks_exact_mut(self.length * self.inner);
        for (out, line) in lines.zip(windowed.chunks_exact(self.window.count * self.inner)) {
            let (from, to) = (&line[inside.start * self.inner..], &mut out[start * self.inner..]);
            copy_runs(from, to, [1, self.window.stride], self.inner, inside.len());
        }
    }

    /// The element of the whole tensor that element `index` of the windowed one shows.
    pub fn window_source(self, index: usize) -> Option<usize> {
        let (line, position) =
            (index / self.inner / self.window.count, index / self.inner % self.window.count);
        let block = line / self.lines;
        let (inside, start) = self.window.overlap(block % self.window.taps, self.length);
        let along = inside
            .contains(&position)
            .then(|| start + (position - inside.start) * self.window.stride)?;
        let line = self.whole_block(block) * self.lines + line % self.lines;
        Some((line * self.length + along) * self.inner + index % self.inner)
    }

    /// The element of the windowed tensor that element `index` of the spread shows.
    pub fn spread_source(self, index: usize) -> Option<usize> {
        let (line, along) = (index / self.inner / self.length, index / self.inner % self.length);
        let (inside, start) =
            self.window.overlap(line / self.lines % self.window.taps, self.length);
        let distance = along.checked_sub(start).filter(|d| d % self.window.stride == 0)?;
        let position =
            Some(inside.start + distance / self.window.stride).filter(|p| inside.contains(p))?;
        Some((line * self.window.count + position) * self.inner + index % self.inner)
    }
}

/// Copies `count` runs of `run` elements. `steps` are the distances between them, in runs.
#[inline]
fn copy_runs<T: Clone>(from: &[T], to: &mut [T], steps: [usize; 2], run: usize, count: usize) {
    match (steps, run) {
        ([1, 1], _) => to[..count * run].clone_from_slice(&from[..count * run]),
        (_, 1) => (0..count).for_each(|i| to[i * steps[1]] = from[i * steps[0]].clone()),
        _ => {
            for i in 0..count {
                to[i * steps[1] * run..][..run]
                    .clone_from_slice(&from[i * steps[0] * run..][..run]);
            }
        }
    }
}

/// Each tap's cotangent goes back where it came from, and the taps are summed in the usual tree.
pub(crate) fn window_derivative(window: Window, whole: &[usize], g: Var) -> Var {
    let spread = g.spread(window, whole[3]);
    if whole[1] == window.taps { spread } else { spread.sum(1..2) }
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
