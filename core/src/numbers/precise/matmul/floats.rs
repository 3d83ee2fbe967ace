//! Cuts a line of stored f32s into slices.
//!
//! Every step is exact: f32s scaled by one another stay far inside the range of f64.

use super::block::{Block, Entry, Format, Line, Rows};
use super::sparse::Sparse;
use super::unrounded;
use crate::kernel::vectorized;
use crate::numbers::ball::power_of_two;
use crate::numbers::precise::magnitude::Magnitude;

impl Block {
    /// Slices lines with a long first slice. Only the columns of a tile may have that.
    pub fn of_weights(entries: &[f32], format: Format) -> Self {
        let mut block = Self::surveyed(entries, format, survey_long);
        let count = block.slice_count();
        let from = |first| Some((first, Sparse::new(block.slices(first..count))?));
        block.sparse = (1..count).find_map(from);
        block
    }
}

impl Entry for f32 {
    fn survey(line: &[f32], format: Format) -> Option<Line> {
        // Encodings order as sizes do, and integer maxima vectorise.
        let largest = vectorized(
            #[inline(always)]
            || line.iter().fold(0, |largest, x| x.abs().to_bits().max(largest)),
        );
        survey_from(f32::from_bits(largest).into(), exponent_of, line, format)
    }

    fn cut(entries: &[f32], format: Format, line: &mut Line, rows: Rows) {
        let (scale, base) =
            (power_of_two(-line.exponent as i32), power_of_two(format.width as i32));
        line.size_unit = line.exponent;
        line.radius_unit = line.exponent - format.width * line.slices as i64;
        // What is left after each slice is kept where the radii go.
        let Rows { digits, sizes, radii: rests } = rows;
        vectorized(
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
            },
        );
    }
}

/// Surveys a line that is to have a long first slice.
///
/// If its sizes add up to less than 2^t, the exponent t + 2w − 53 gives that slice the unit
/// 2^(t + w − 53). Cut toward 0, its digits' sizes add up to less than 2^(53 − w). So with digits
/// below 2^w, every partial sum of a dot product is below 2^53.
fn survey_long(line: &[f32], format: Format) -> Option<Line> {
    let (chunks, rest) = line.as_chunks::<16>();
    let lanes = vectorized(
        #[inline(always)]
        || {
            let mut lanes = [0.0; 16];
            for chunk in chunks {
                lanes.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += f64::from(x.abs()));
            }
            lanes
        },
    );
    let total = rest.iter().map(|x| f64::from(x.abs())).chain(lanes).sum();
    let room = i64::from(f64::MANTISSA_DIGITS) - 2 * format.width;
    survey_from(total, |total| unrounded(total, 0).exponent() - room, line, format)
}

/// Surveys a line whose exponent follows from `size`, which is 0 or not finite if the line is.
fn survey_from(
    size: f64,
    exponent: impl Fn(f64) -> i64,
    line: &[f32],
    format: Format,
) -> Option<Line> {
    let zeros = Line { is_finite: true, is_exact: true, ..Line::default() };
    if size == 0.0 || !size.is_finite() {
        return size.is_finite().then_some(zeros);
    }
    let exponent = exponent(size);
    // Weights of few bits may end above the exponent of a long slice.
    let bits = (exponent - exponent_of(lowest_bit(line).into()) + 1).max(1);
    let slices = format.slices_for(bits);
    let is_exact = bits <= format.width * slices as i64;
    Some(Line { exponent, slices, depth: format.max_slices, is_exact, ..zeros })
}

/// The least e with `size` < 2^e.
fn exponent_of(size: f64) -> i64 {
    Magnitude::below_f64(size).exponent()
}

/// The value of the lowest bit that is set in any entry.
fn lowest_bit(line: &[f32]) -> f32 {
    vectorized(
        #[inline(always)]
        || {
            // Subtracting 1 from the encodings puts 0 last.
            let mut lowest = u32::MAX;
            for x in line {
                let bits = x.abs().to_bits();
                let others = if bits << 9 == 0 { 0 } else { bits & (bits - 1) };
                let last_bit = x.abs() - f32::from_bits(others);
                lowest = lowest.min(last_bit.to_bits().wrapping_sub(1));
            }
            f32::from_bits(lowest.wrapping_add(1))
        },
    )
}
