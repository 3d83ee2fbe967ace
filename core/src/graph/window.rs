//! The geometry of slices, padding and sliding windows along one axis.

use std::ops::Range;

/// Position `o` of tap `k` is position `offset + o·stride + k·dilation` of the axis, if the axis
/// has such a position.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Window {
    pub taps: usize,
    pub dilation: usize,
    /// The number of positions of each tap.
    pub count: usize,
    pub stride: usize,
    pub offset: isize,
}

impl Window {
    /// `count` consecutive positions from `offset` on.
    pub fn span(offset: isize, count: usize) -> Self {
        Self { taps: 1, dilation: 1, count, stride: 1, offset }
    }

    /// The positions of `tap` that fall on an axis of `length`, and where the first of them falls.
    pub fn overlap(self, tap: usize, length: usize) -> (Range<usize>, usize) {
        let first = self.offset + (tap * self.dilation) as isize;
        let reach =
            |position: isize| (position - first).max(0).unsigned_abs().div_ceil(self.stride);
        let inside = reach(0).min(self.count)..reach(length as isize).min(self.count);
        let start = first + (inside.start * self.stride) as isize;
        (inside, start.clamp(0, length as isize).unsigned_abs())
    }
}
