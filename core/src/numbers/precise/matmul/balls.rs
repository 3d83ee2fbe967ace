//! Cuts a line of balls into slices.
//!
//! One scalar pass takes the balls apart, and the rest works on arrays of one field, in vectors.

use super::block::{Entry, Format, GUARD_BITS, Line, Rows};
use crate::kernel::{vectorized, with_buffers};
use crate::numbers::ball::power_of_two;
use crate::numbers::precise::magnitude::Magnitude;
use crate::numbers::precise::{LongBall, Precise, natural};

/// The bits of a digit that keeps a fraction.
const FRACTIONAL_WIDTH: i64 = 52;

impl<const N: usize> Entry for Precise<N> {
    fn survey(line: &[Self], format: Format) -> Option<Line> {
        let (mut exponent, mut lowest, mut finest) = (i64::MIN, i64::MAX, Magnitude::INFINITY);
        let (mut lowest_exact, mut widest) = (i64::MAX, Magnitude::ZERO);
        for x in line {
            widest = widest.max(x.rad);
            if let Some(low) = lowest_bit(x) {
                (exponent, lowest) = (exponent.max(x.exponent()), lowest.min(low));
                lowest_exact = lowest_exact.min(if x.is_exact() { low } else { i64::MAX });
                finest = finest.min(x.rad);
            }
        }
        let may_overflow = (Magnitude::power_of_two(exponent.max(0)) + widest).is_infinite();
        if may_overflow && line.iter().any(|x| !x.is_finite() || x.greatest_size().is_infinite()) {
            return None;
        }
        Some(plan(format, exponent, [lowest, lowest_exact], finest))
    }

    fn cut(entries: &[Self], format: Format, line: &mut Line, rows: Rows) {
        let (terms, top) = (entries.len(), line.exponent);
        cut(format, line, rows, &|(safe, loss), [planes, signs], [mids, radii, cuts]| {
            let count = planes.len() / terms;
            for (term, x) in entries.iter().enumerate() {
                let (limbs, limbs_unit) = x.top_limbs(N);
                let mut next_window = natural::windows_below(limbs, top - limbs_unit);
                for plane in 0..count {
                    planes[plane * terms + term] = next_window();
                }
                signs[term] = u64::from(x.negative) << 63;
                (mids[term], radii[term]) = (x.mid_above(), x.rad);
                let is_cut = lowest_bit(x).is_some_and(|low| low < safe);
                cuts[term] = if is_cut { loss } else { Magnitude::ZERO };
            }
        });
    }
}

/// The slices of a line below 2^`exponent`, given the lowest bit of any midpoint and of any exact
/// entry, and the `finest` radius.
fn plan(
    format: Format,
    exponent: i64,
    [lowest, lowest_exact]: [i64; 2],
    finest: Magnitude,
) -> Line {
    if exponent == i64::MIN {
        return Line { is_finite: true, ..Line::default() };
    }
    let meaningful = if finest.is_zero() { i64::MAX } else { exponent - finest.exponent() };
    let needed = meaningful.clamp(0, format.bits) + GUARD_BITS;
    let depth = format.slices_for(needed);
    // The slices that whole digits take, and those that do as well if the last has a fraction.
    let whole = format.slices_for(exponent - lowest).min(depth);
    let fewer = format.slices_for(needed + fraction_loss(format, format.width).exponent()).max(1);
    // Exact entries that whole digits would hold must stay exact, so they may not reach into
    // the slice that is rounded.
    let holds_exact = |slices| lowest_exact >= exponent - format.width * slices as i64;
    let would_spoil = holds_exact(whole) && !holds_exact(fewer - 1);
    let has_fraction = format.has_fractions && fewer < whole && !would_spoil;
    let slices = if has_fraction { fewer } else { whole };
    Line { is_finite: true, exponent, slices, has_fraction, depth, ..Line::default() }
}

/// Given a place, and what an entry with a bit below it loses, fills the planes and the signs, and
/// the bounds on the midpoints, the radii and the losses.
type TakeApart<'a> = &'a dyn Fn((i64, Magnitude), [&mut [u64]; 2], [&mut [Magnitude]; 3]);

fn cut(format: Format, line: &mut Line, rows: Rows, take_apart: TakeApart) {
    let Format { terms, width, .. } = format;
    let unit = line.exponent - width * line.slices as i64;
    let (last_width, loss) = if line.has_fraction {
        (FRACTIONAL_WIDTH, (unit + width, fraction_loss(format, unit + width)))
    } else {
        (width, (unit, Magnitude::power_of_two(unit)))
    };
    let count = ((line.exponent - unit - width + last_width) as usize).div_ceil(64);
    let mut bounds = vec![Magnitude::ZERO; 3 * terms];
    let (mids, rest) = bounds.split_at_mut(terms);
    let (radii, cuts) = rest.split_at_mut(terms);
    with_buffers([count * terms, terms], |[planes, signs]| {
        take_apart(loss, [&mut planes[..count * terms], signs], [mids, radii, cuts]);
        take_digits(planes, &signs[..terms], [width, last_width], rows.digits);
    });
    let (sizes, radii) = with_cuts(mids, radii, cuts);
    let radius_unit = scale_into(rows.radii, radii);
    (line.radius_unit, line.is_exact) = (radius_unit.unwrap_or(0), radius_unit.is_none());
    match scale_into(rows.sizes, sizes) {
        Some(unit) => line.size_unit = unit,
        None => rows.sizes.fill(0.0),
    }
}

/// What keeping a fraction costs an entry, if its last slice is below 2^`top`.
///
/// With u = 2^-53, cutting that slice to 52 bits loses less than 2u · 2^`top`. A term of a dot
/// product then passes through at most n = `terms` roundings, in any order. That is as if the
/// digit had moved by a share of (1 + u)^n − 1 < (n + 1)u. The share is below 1, so the two
/// together are no more than the midpoint either.
fn fraction_loss(format: Format, top: i64) -> Magnitude {
    Magnitude::above(format.terms as u64 + 3, top - 53)
}

/// The place of the midpoint's lowest set bit.
#[inline(always)]
fn lowest_bit(x: &LongBall) -> Option<i64> {
    let (digits, unit) = x.digits();
    digits.first().map(|last| unit + i64::from(last.trailing_zeros()))
}

/// Fills `slices` from `planes`, which hold the first 64 bits of each entry, then the next 64, ….
///
/// The bits go into the fraction field of 2^`width`, which is then taken away again.
fn take_digits(planes: &[u64], signs: &[u64], widths: [i64; 2], slices: Vec<&mut [f64]>) {
    let ([width, last_width], count) = (widths.map(|bits| bits as usize), slices.len());
    let base = power_of_two(width as i32);
    let plane_of = |bit: usize| &planes[bit / 64 * signs.len()..][..signs.len()];
    vectorized(
        #[inline(always)]
        || {
            for (index, slice) in slices.into_iter().enumerate() {
                let (start, len) =
                    (index * width, if index + 1 < count { width } else { last_width });
                // If the digit lies in one plane, what the second copy adds is masked out.
                let pairs = plane_of(start).iter().zip(plane_of(start + len - 1));
                let (shift, mask) = (start % 64, !(u64::MAX >> len));
                for ((digit, (high, low)), sign) in slice.iter_mut().zip(pairs).zip(signs) {
                    let bits = (high << shift | low >> 1 >> (63 - shift)) & mask;
                    let size = f64::from_bits(base.to_bits() | bits >> 12) - base;
                    *digit = f64::from_bits(size.to_bits() | sign);
                }
            }
        },
    );
}

/// Turns bounds on the midpoints into sizes, and adds to the radii what the slices leave out. That
/// is at most the midpoint, and at most the entry of `cuts`.
fn with_cuts<'a>(
    mids: &'a mut [Magnitude],
    radii: &'a mut [Magnitude],
    cuts: &[Magnitude],
) -> (&'a [Magnitude], &'a [Magnitude]) {
    vectorized(
        #[inline(always)]
        || {
            for ((mid, rad), &cut) in mids.iter_mut().zip(&mut *radii).zip(cuts) {
                (*mid, *rad) = (mid.plus(*rad), rad.plus(cut.min(*mid)));
            }
        },
    );
    (mids, radii)
}

/// Writes upper bounds on `values`, and returns their unit; or does nothing if they are all 0.
fn scale_into(out: &mut [f64], values: &[Magnitude]) -> Option<i64> {
    vectorized(
        #[inline(always)]
        || {
            let largest = values.iter().fold(Magnitude::ZERO, |largest, &x| largest.max(x));
            if largest.is_zero() {
                return None;
            }
            let unit = largest.exponent();
            for (out, x) in out.iter_mut().zip(values) {
                let scale = power_of_two((x.exponent() - 1 - unit).max(-500) as i32);
                *out = if x.is_zero() { 0.0 } else { x.leading() * scale };
            }
            Some(unit)
        },
    )
}
