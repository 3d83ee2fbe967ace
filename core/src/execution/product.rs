//! Hands a matrix product to its domain, less the rows and the terms that are all zeros.
//!
//! An expert that most rows are not routed to is given zeros in their place, and so costs little.

use std::ops::Range;

use super::AnyDomain;
use super::domain::AnyFactor;
use crate::kernel::{Matrix, Moves, Slice, SliceMut, spread};
use crate::numbers::data::{AnyBuffer, Buffer};
use crate::numbers::float::BinaryFormat;

/// The rows that are looked at before all are.
const SAMPLES: usize = 24;
/// 2^32 over the golden ratio.
const GOLDEN_STEP: u32 = 0x9E37_79B9;

pub(super) struct Product<'a> {
    pub domain: &'a dyn AnyDomain,
    pub format: Option<BinaryFormat>,
    /// Whether that is known without reading the right factor.
    pub right_is_finite: bool,
}

impl Product<'_> {
    /// All rows of zeros have the same result, so one of them is multiplied. That result is NaN or
    /// unbounded wherever the right factor is.
    pub fn fill(&self, [left, right]: [AnyFactor; 2], mut out: SliceMut) {
        let (Matrix { rows, .. }, Matrix { rows: terms, cols, .. }) =
            (left.layout(), right.layout());
        let zeros = self.zeros_worth_seeking(&[left], [terms, cols]);
        if zeros.len() == rows && self.right_is_finite {
            return out.fill(self.domain.constant(None, None).all());
        }
        let Some((&kept, dropped)) = worth_dropping(&zeros, rows) else {
            return self.without_zero_terms([left, right], out);
        };
        let live = runs_between(dropped, rows);
        let mut packed = self.domain.scratch((rows - dropped.len()) * cols);
        let left = Rows::of(self.domain, left, &live);
        self.without_zero_terms([left.factor(), right], packed.all_mut());
        for (from, to) in live.into_iter().flatten().enumerate() {
            out.write(to * cols, packed.all().chunk(from, cols));
        }
        let of_zeros = packed.all().chunk(kept - dropped.len(), cols);
        dropped.iter().for_each(|row| out.write(row * cols, of_zeros));
    }

    /// A term 0 · 0 changes no sum. It may turn a computed −0 into +0, which the last such term
    /// does as well as all of them, so the computed values keep their bits.
    fn without_zero_terms(&self, [left, right]: [AnyFactor; 2], out: SliceMut) {
        let (sides, terms) = ([right, left.transposed()], right.layout().rows);
        let zeros = self.zeros_worth_seeking(&sides, sides.map(|side| side.layout().cols));
        let Some((_, dropped)) = worth_dropping(&zeros, terms) else {
            return self.domain.matmul(self.format, [left, right], out);
        };
        let live = runs_between(dropped, terms);
        let [right, left] = sides.map(|side| Rows::of(self.domain, side, &live));
        self.domain.matmul(self.format, [left.factor().transposed(), right.factor()], out);
    }

    /// The rows that are zeros in all the `sides`, or none if they would not repay the search.
    /// Each saves `m` × `n` multiplications, and takes a look at `m` + `n` elements or a copy of them.
    fn zeros_worth_seeking(&self, sides: &[AnyFactor], [m, n]: [usize; 2]) -> Vec<usize> {
        let rows = sides[0].layout().rows;
        let (saved_cycles, spent_cycles) =
            (m * n * self.domain.traits().cost / 32, 2 * (m + n) + 128);
        let zeros_among = |among: Vec<usize>| {
            sides.iter().fold(among, |among, &side| self.domain.zero_rows(side, among))
        };
        let sample = || (0..SAMPLES).map(|index| spread(index, GOLDEN_STEP, rows)).collect();
        let are_rare = || rows > SAMPLES && zeros_among(sample()).len() < SAMPLES / 8;
        if saved_cycles < spent_cycles || are_rare() {
            return Vec::new();
        }
        zeros_among((0..rows).collect())
    }
}

/// The last of the `zeros` and the others, if those are enough of `all` to repay a copy of the rest.
fn worth_dropping(zeros: &[usize], all: usize) -> Option<(&usize, &[usize])> {
    zeros.split_last().filter(|(_, others)| others.len() >= all.div_ceil(4))
}

/// The numbers below `end` that are not among the rising `gaps`.
fn runs_between(gaps: &[usize], end: usize) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(gaps.iter().map(|gap| gap + 1));
    let runs = starts.zip(gaps.iter().copied().chain([end])).map(|(start, end)| start..end);
    runs.filter(|run| !run.is_empty()).collect()
}

/// A copy of some rows of a factor.
pub(super) struct Rows<'a> {
    whole: AnyFactor<'a>,
    count: usize,
    elements: AnyBuffer,
}

impl<'a> Rows<'a> {
    pub fn of(domain: &dyn AnyDomain, whole: AnyFactor<'a>, runs: &[Range<usize>]) -> Self {
        let Matrix { cols, row_stride, col_stride, .. } = whole.layout();
        let count = runs.iter().map(Range::len).sum();
        let len = count * cols;
        let (all, mut elements) = match whole {
            AnyFactor::Elements(_, all) => (all, domain.scratch(len)),
            AnyFactor::F32(x) => (Slice::new(x.data), AnyBuffer::of(Buffer::<f32>::scratch(len))),
            AnyFactor::F64(x) => (Slice::new(x.data), AnyBuffer::of(Buffer::<f64>::scratch(len))),
        };
        let mut rest = elements.all_mut();
        for run in runs {
            let moves = Moves::grid([run.len(), cols], [row_stride, col_stride], [cols, 1]);
            rest.take(run.len() * cols).copy(0, all.skip(run.start * row_stride), moves);
        }
        Self { whole, count, elements }
    }

    pub fn factor(&self) -> AnyFactor<'_> {
        let (cols, all) = (self.whole.layout().cols, self.elements.all());
        let layout = Matrix { data: &[], rows: self.count, cols, row_stride: cols, col_stride: 1 };
        match self.whole {
            AnyFactor::Elements(..) => AnyFactor::Elements(layout, all),
            AnyFactor::F32(_) => AnyFactor::F32(layout.over(all.typed())),
            AnyFactor::F64(_) => AnyFactor::F64(layout.over(all.typed())),
        }
    }
}
