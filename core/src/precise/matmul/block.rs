//! Cuts lines into slices.
//!
//! With w bits to a slice, a midpoint in a line with exponent e is cut toward 0 to
//! 2^e Σ dₛ 2^(−w(s + 1)), where the digits dₛ have its sign and are below 2^w. What is cut off
//! joins its radius.

use std::cmp::Reverse;

use crate::ball::power_of_two;
use crate::data::Buffer;
use crate::kernel::{Matrix, vectorized};
use crate::precise::magnitude::Magnitude;
use crate::precise::{Precise, natural};

/// Slices reach this far below the precision or the radii, so that cutting adds little to them.
const GUARD_BITS: i64 = 12;

/// What the two factors' slices have in common.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub terms: usize,
    /// The bits in a digit: `terms` products of two add up to less than 2^53.
    pub width: i64,
    pub max_slices: usize,
}

impl Format {
    pub fn new(terms: usize, bits: u32) -> Self {
        let width = i64::from(f64::MANTISSA_DIGITS - terms.next_power_of_two().ilog2()) / 2;
        let unlimited = Self { terms, width, max_slices: usize::MAX };
        Self { max_slices: unlimited.slices_for(i64::from(bits) + GUARD_BITS), ..unlimited }
    }

    fn slices_for(self, bits: i64) -> usize {
        (bits.max(0) as usize).div_ceil(self.width as usize).min(self.max_slices)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// Its position in the block's part of the matrix.
    pub index: usize,
    pub is_finite: bool,
    /// Every midpoint is below 2^`exponent`.
    pub exponent: i64,
    pub slices: usize,
    /// How many slices deep its radii leave a product meaningful.
    depth: usize,
    /// The powers of two that its rows of [`Block::sizes`] and [`Block::radii`] are in units of.
    pub size_unit: i64,
    pub radius_unit: i64,
    /// Whether the slices hold its exact values.
    is_exact: bool,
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
    /// Upper bounds on the elements' sizes, and on their distances from what the slices hold.
    /// Each is 0 if that is, and in [2^-500, 1] if not, so that no product of two underflows.
    sizes: Buffer<f64>,
    radii: Buffer<f64>,
}

/// The rows that one line fills.
pub(super) struct Rows<'a> {
    digits: Vec<&'a mut [f64]>,
    sizes: &'a mut [f64],
    radii: &'a mut [f64],
}

/// An element of a factor.
pub(super) trait Entry: Sized {
    /// Finds the exponent, the slices and the depth of a line, unless it is not finite.
    fn survey(line: &[Self], format: Format) -> Option<Line>;

    /// Fills `rows`, and the rest of `line`. An exact line need not fill its radii.
    fn cut(entries: &[Self], format: Format, line: &mut Line, rows: Rows);
}

// Within generic code, the sort would be compiled again for each kind of entry.
fn longest_first(lines: &mut [Line]) {
    lines.sort_by_key(|line| Reverse(line.slices));
}

impl Block {
    /// Slices the lines that are the rows of `entries`.
    pub fn new<T: Entry>(entries: &[T], format: Format) -> Self {
        let terms = format.terms;
        let unbounded = Line { is_exact: true, ..Line::default() };
        let survey = |(index, line)| Line { index, ..T::survey(line, format).unwrap_or(unbounded) };
        let mut lines: Vec<Line> = entries.chunks_exact(terms).enumerate().map(survey).collect();
        longest_first(&mut lines);
        let mut starts = vec![0];
        for slice in 0..lines[0].slices {
            starts.push(starts[slice] + lines.partition_point(|line| line.slices > slice));
        }

        // Whole slices, so that the pool sees few sizes.
        let mut digits = Buffer::scratch(lines[0].slices * entries.len());
        let (mut sizes, mut radii) =
            (Buffer::scratch(entries.len()), Buffer::scratch(entries.len()));
        let mut rest = &mut digits[..];
        let mut slices: Vec<_> = (starts.windows(2))
            .filter_map(|ends| rest.split_off_mut(..(ends[1] - ends[0]) * terms))
            .map(|slice| slice.chunks_exact_mut(terms))
            .collect();
        let bounds = sizes.chunks_exact_mut(terms).zip(radii.chunks_exact_mut(terms));
        for (line, (sizes, radii)) in lines.iter_mut().zip(bounds) {
            if line.is_finite {
                let digits = slices.iter_mut().filter_map(Iterator::next).collect();
                let entries = &entries[line.index * terms..][..terms];
                T::cut(entries, format, line, Rows { digits, sizes, radii });
            } else {
                sizes.fill(0.0);
            }
        }
        if lines.iter().any(|line| !line.is_exact) {
            let rows = lines.iter().zip(radii.chunks_exact_mut(terms));
            rows.filter(|(line, _)| line.is_exact).for_each(|(_, radii)| radii.fill(0.0));
        }
        let depth = lines.iter().map(|line| line.depth).max().unwrap_or(0);
        Self { format, lines, starts, depth, digits, sizes, radii }
    }

    pub fn slice_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The slices from `first` up to `end`, one below the other.
    pub fn slices(&self, first: usize, end: usize) -> Matrix<'_, f64> {
        let terms = self.format.terms;
        self.rows(&self.digits[self.starts[first] * terms..self.starts[end] * terms])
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

impl<const N: usize> Entry for Precise<N> {
    fn survey(line: &[Self], format: Format) -> Option<Line> {
        let (mut exponent, mut lowest, mut finest) = (i64::MIN, i64::MAX, Magnitude::INFINITY);
        for x in line {
            if !x.is_finite() || x.greatest_size().is_infinite() {
                return None;
            }
            if let Some(low) = lowest_bit(x) {
                (exponent, lowest) = (exponent.max(x.exponent()), lowest.min(low));
                finest = finest.min(x.rad);
            }
        }
        if exponent == i64::MIN {
            return Some(Line { is_finite: true, ..Line::default() });
        }
        let meaningful = if finest.is_zero() { i64::MAX } else { exponent - finest.exponent() };
        let depth = format.slices_for(meaningful.max(0).saturating_add(GUARD_BITS));
        let slices = format.slices_for(exponent - lowest).min(depth);
        Some(Line { is_finite: true, exponent, slices, depth, ..Line::default() })
    }

    fn cut(entries: &[Self], format: Format, line: &mut Line, mut rows: Rows) {
        let (mut unit, width) = (line.exponent, format.width);
        let mut windows = vec![0; entries.len()];
        let signs: Vec<u64> = entries.iter().map(|x| u64::from(x.negative) << 63).collect();
        // One scalar pass fetches 64 bits of each entry, and vector passes take digits from those.
        for group in rows.digits.chunks_mut(64 / width as usize) {
            unit -= width * group.len() as i64;
            for (window, x) in windows.iter_mut().zip(entries) {
                let (limbs, limbs_unit) = x.top_limbs(N);
                *window = natural::window(limbs, unit - limbs_unit);
            }
            for (row, shift) in group.iter_mut().rev().zip((0..64).step_by(width as usize)) {
                for ((digit, window), sign) in row.iter_mut().zip(&windows).zip(&signs) {
                    let size = (window >> shift & ((1 << width) - 1)) as i32;
                    *digit = f64::from_bits(f64::from(size).to_bits() | sign);
                }
            }
        }
        let radius = |x: &Self| match lowest_bit(x) {
            Some(low) if low < unit => x.rad + x.mid_above().min(Magnitude::power_of_two(unit)),
            _ => x.rad,
        };
        let radius_unit = scale_into(rows.radii, entries.iter().map(radius));
        (line.radius_unit, line.is_exact) = (radius_unit.unwrap_or(0), radius_unit.is_none());
        match scale_into(rows.sizes, entries.iter().map(Self::greatest_size)) {
            Some(unit) => line.size_unit = unit,
            None => rows.sizes.fill(0.0),
        }
    }
}

/// The place of the midpoint's lowest set bit.
#[inline(always)]
fn lowest_bit<const N: usize>(x: &Precise<N>) -> Option<i64> {
    let (digits, unit) = x.digits();
    natural::lowest_bit(digits).map(|position| unit + position)
}

/// Writes upper bounds on `values`, and returns their unit; or does nothing if they are all 0.
fn scale_into(out: &mut [f64], values: impl Iterator<Item = Magnitude>) -> Option<i64> {
    let values: Vec<Magnitude> = values.collect();
    let unit = values.iter().max().filter(|largest| !largest.is_zero())?.exponent();
    for (out, x) in out.iter_mut().zip(values) {
        let scale = power_of_two((x.exponent() - 1 - unit).max(-500) as i32);
        *out = if x.is_zero() { 0.0 } else { x.leading() * scale };
    }
    Some(unit)
}

/// Every step is exact: f32s scaled by one another stay far inside the range of f64.
impl Entry for f32 {
    fn survey(line: &[f32], format: Format) -> Option<Line> {
        // Encodings order as sizes do, and integer maxima vectorise. Subtracting 1 puts 0 last.
        let (largest, lowest) = vectorized(
            #[inline(always)]
            || {
                let (mut largest, mut lowest) = (0, u32::MAX);
                for x in line {
                    let bits = x.abs().to_bits();
                    let others = if bits << 9 == 0 { 0 } else { bits & (bits - 1) };
                    let last_bit = x.abs() - f32::from_bits(others);
                    largest = largest.max(bits);
                    lowest = lowest.min(last_bit.to_bits().wrapping_sub(1));
                }
                (f32::from_bits(largest), f32::from_bits(lowest.wrapping_add(1)))
            },
        );
        if largest == 0.0 || !largest.is_finite() {
            return largest.is_finite().then_some(Line { is_finite: true, ..Line::default() });
        }
        let [exponent, above_lowest] =
            [largest, lowest].map(|x| Magnitude::below_f64(x.into()).exponent());
        let slices = format.slices_for(exponent - above_lowest + 1);
        Some(Line {
            is_finite: true,
            exponent,
            slices,
            depth: format.max_slices,
            ..Line::default()
        })
    }

    fn cut(entries: &[f32], format: Format, line: &mut Line, rows: Rows) {
        let (scale, base) =
            (power_of_two(-line.exponent as i32), power_of_two(format.width as i32));
        line.size_unit = line.exponent;
        line.radius_unit = line.exponent - format.width * line.slices as i64;
        // What is left after each slice is kept where the radii go.
        let Rows { digits, sizes, radii: rests } = rows;
        line.is_exact = vectorized(
            #[inline(always)]
            || {
                for ((size, rest), &x) in sizes.iter_mut().zip(&mut *rests).zip(entries) {
                    *size = f64::from(x.abs()) * scale;
                    *rest = *size;
                }
                for row in digits {
                    for ((digit, rest), &x) in row.iter_mut().zip(&mut *rests).zip(entries) {
                        let shifted = *rest * base;
                        let nearest = (shifted + power_of_two(52)) - power_of_two(52);
                        let whole = if nearest > shifted { nearest - 1.0 } else { nearest };
                        (*digit, *rest) = (whole.copysign(x.into()), shifted - whole);
                    }
                }
                rests.iter().fold(true, |all, &rest| all & (rest == 0.0))
            },
        );
    }
}
