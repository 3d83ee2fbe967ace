//! Lines, cut into slices.
//!
//! With w bits to a slice, a midpoint in a line with exponent e is cut toward 0 to
//! 2^e Σ dₛ 2^(−w(s + 1)), where the digits dₛ have its sign and are below 2^w. What is cut off
//! joins its radius.
//!
//! Stored weights in the columns have a *long* first slice instead: e is lowered until the sizes of
//! its digits add up to almost 2^(53 − w). Only the smallest weights reach the later slices.
//! The last slice of the balls that meet them may then keep a *fraction*. Its products are rounded,
//! but by so little that it saves one or two slices.

use std::ops::Range;

use super::sparse::Sparse;
use crate::kernel::Matrix;
use crate::numbers::data::Buffer;
use crate::support::order::stable_order;

/// Slices reach this far below the precision or the radii, so that cutting adds little to them.
pub(super) const GUARD_BITS: i64 = 12;
/// A long slice has room for weights down to about this many bits below their mean size. A few in
/// a hundred are smaller. Each bit more would halve those, but narrow all the other slices.
const SPREAD_BITS: u32 = 3;

/// What the two factors' slices have in common.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub terms: usize,
    /// The precision.
    pub bits: i64,
    /// The bits in a digit: `terms` products of two add up to less than 2^53.
    pub width: i64,
    pub max_slices: usize,
    /// Whether the last slice of balls may keep a fraction.
    pub has_fractions: bool,
}

impl Format {
    /// Leaves room for a long slice of weights with `weight_bits` significant bits, which may be 0.
    pub fn new(terms: usize, bits: u32, weight_bits: u32) -> Self {
        let both = f64::MANTISSA_DIGITS - terms.next_power_of_two().ilog2();
        let width = i64::from((both / 2).min(both - weight_bits - SPREAD_BITS));
        let bits = i64::from(bits);
        let max_slices = ((bits + GUARD_BITS) as usize).div_ceil(width as usize);
        Self { terms, bits, width, max_slices, has_fractions: weight_bits > 0 }
    }

    pub fn slices_for(self, bits: i64) -> usize {
        (bits.max(0) as usize).div_ceil(self.width as usize).min(self.max_slices)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// Its position in the block's part of the matrix.
    pub index: usize,
    pub is_finite: bool,
    /// Every midpoint is below 2^`exponent`, unless the first slice is long.
    pub exponent: i64,
    pub slices: usize,
    /// Whether its last slice keeps a fraction.
    pub has_fraction: bool,
    /// How many slices deep its radii leave a product meaningful.
    pub depth: usize,
    /// The powers of two that its rows of [`Block::sizes`] and [`Block::radii`] are in units of.
    pub size_unit: i64,
    pub radius_unit: i64,
    /// Whether the slices hold its exact values.
    pub is_exact: bool,
}

/// Some lines of a factor, sliced.
pub(super) struct Block {
    pub format: Format,
    /// Those with the most slices come first, so that a slice needs no rows for the others.
    pub lines: Vec<Line>,
    /// The row of `digits` at which each slice starts, and the row at which the last one ends.
    pub starts: Vec<usize>,
    pub depth: usize,
    digits: Buffer<f64>,
    /// The first of the slices that are nearly all zeros, and their rows again.
    pub sparse: Option<(usize, Sparse)>,
    /// Upper bounds on the elements' sizes, and on their distances from what the slices hold.
    /// Each is 0 if that is, and in [2^-500, 2^53] if not, so that no product of two underflows.
    sizes: Buffer<f64>,
    radii: Buffer<f64>,
}

/// The rows that one line fills.
pub(super) struct Rows<'a> {
    pub digits: Vec<&'a mut [f64]>,
    pub sizes: &'a mut [f64],
    pub radii: &'a mut [f64],
}

/// An element of a factor.
pub(super) trait Entry: Sized {
    /// Finds the exponent, the slices and the depth of a line, unless it is not finite.
    fn survey(line: &[Self], format: Format) -> Option<Line>;

    /// Fills `rows`, and the rest of `line`. An exact line need not fill its radii.
    fn cut(entries: &[Self], format: Format, line: &mut Line, rows: Rows);
}

impl Block {
    /// Slices the lines that are the rows of `entries`.
    pub fn new<T: Entry>(entries: &[T], format: Format) -> Self {
        Self::surveyed(entries, format, T::survey)
    }

    /// The same, with the exponents that `survey` chooses.
    pub fn surveyed<T: Entry>(
        entries: &[T],
        format: Format,
        survey: fn(&[T], Format) -> Option<Line>,
    ) -> Self {
        let line = |index: usize| &entries[index * format.terms..][..format.terms];
        let cut = |own: &mut Line, rows: Rows| T::cut(line(own.index), format, own, rows);
        Self::of_lines(entries.len(), format, &|index| survey(line(index), format), &cut)
    }

    /// The lines have `len` entries in all.
    fn of_lines(
        len: usize,
        format: Format,
        survey: &dyn Fn(usize) -> Option<Line>,
        cut: &dyn Fn(&mut Line, Rows),
    ) -> Self {
        let terms = format.terms;
        let unbounded = Line { is_exact: true, ..Line::default() };
        let survey = |index| Line { index, ..survey(index).unwrap_or(unbounded) };
        let surveyed: Vec<Line> = (0..len / terms).map(survey).collect();
        let lines = stable_order(surveyed.len(), &|index| -(surveyed[index].slices as i64));
        let mut lines: Vec<Line> = lines.into_iter().map(|index| surveyed[index]).collect();
        let mut starts = vec![0];
        for slice in 0..lines[0].slices {
            starts.push(starts[slice] + lines.partition_point(|line| line.slices > slice));
        }

        // Whole slices, so that the pool sees few sizes.
        let mut digits = Buffer::scratch(lines[0].slices * len);
        let (mut sizes, mut radii) = (Buffer::scratch(len), Buffer::scratch(len));
        let mut rest = &mut digits[..];
        let mut slices: Vec<_> = (starts.windows(2))
            .filter_map(|ends| rest.split_off_mut(..(ends[1] - ends[0]) * terms))
            .map(|slice| slice.chunks_exact_mut(terms))
            .collect();
        let bounds = sizes.chunks_exact_mut(terms).zip(radii.chunks_exact_mut(terms));
        for (line, (sizes, radii)) in lines.iter_mut().zip(bounds) {
            if line.is_finite {
                let digits = slices.iter_mut().filter_map(Iterator::next).collect();
                cut(line, Rows { digits, sizes, radii });
            } else {
                sizes.fill(0.0);
            }
        }
        if lines.iter().any(|line| !line.is_exact) {
            let rows = lines.iter().zip(radii.chunks_exact_mut(terms));
            rows.filter(|(line, _)| line.is_exact).for_each(|(_, radii)| radii.fill(0.0));
        }
        let depth = lines.iter().map(|line| line.depth).max().unwrap_or(0);
        Self { format, lines, starts, depth, digits, sparse: None, sizes, radii }
    }

    pub fn slice_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Some slices, one below the other.
    pub fn slices(&self, slices: Range<usize>) -> Matrix<'_, f64> {
        let [start, end] = [slices.start, slices.end].map(|s| self.starts[s] * self.format.terms);
        self.rows(&self.digits[start..end])
    }

    pub fn sizes(&self) -> Matrix<'_, f64> {
        self.rows(&self.sizes)
    }

    /// `None` if they are all 0.
    pub fn radii(&self) -> Option<Matrix<'_, f64>> {
        self.lines.iter().any(|line| !line.is_exact).then(|| self.rows(&self.radii))
    }

    fn rows<'a>(&self, data: &'a [f64]) -> Matrix<'a, f64> {
        Matrix::row_major(data, data.len() / self.format.terms, self.format.terms)
    }
}
