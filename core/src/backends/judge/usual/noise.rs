//! The errors that a simulated run gives a tensor. Each is a function of the value, so that equal
//! elements stay equal, as they do in a real run.

use std::f64::consts::SQRT_2;

use super::carrier::Carrier;
use super::habits::Habits;
use crate::numbers::ball::larger;
use crate::numbers::data::{map_into, zip_into};
use crate::numbers::elementary::enclose::ln;
use crate::numbers::float::{BinaryFormat, power_of_two};

/// Uniform errors up to this many unit roundoffs have the root mean square of one rounding. In the
/// carrier they move one number in nine by an ulp, which comes to the same.
pub(super) const ONE_ROUNDING: f64 = 0.8;

/// `size` rounded to the spacing that the carrier has at `shifter`.
#[inline(always)]
fn to_spacing_of<S: Carrier>(shifter: S, size: S) -> S {
    (size + shifter) - shifter
}

/// A rounding to a format that is narrower than the carrier.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    pub precision: u32,
    /// Below this, the spacing stays the same.
    pub min_normal: f64,
    pub max_finite: f64,
    pub may_truncate: bool,
    pub may_flush: bool,
}

impl Rounding {
    pub fn to(format: BinaryFormat, may_flush: bool) -> Self {
        Self {
            precision: format.precision(),
            min_normal: format.min_normal(),
            max_finite: format.max_finite(),
            may_truncate: false,
            may_flush,
        }
    }

    pub fn apply<S: Carrier>(self, habits: &Habits, from: &[S], out: &mut [S]) {
        let is_literal = !habits.jitters && habits.scale == 1.0;
        let cut = if self.may_truncate && habits.truncates { 1.0 } else { 0.0 };
        let [zero, infinity, min_normal, max_finite, flushed, scale, unscale, shift, cut] = [
            0.0,
            f64::INFINITY,
            self.min_normal,
            if is_literal { self.max_finite } else { f64::INFINITY },
            if self.may_flush && habits.flushes { self.min_normal } else { 0.0 },
            habits.scale,
            1.0 / habits.scale,
            power_of_two((S::DIGITS - self.precision) as i32),
            cut * power_of_two(-(self.precision as i32)),
        ]
        .map(S::from_f64);
        map_into(
            from,
            out,
            #[inline(always)]
            move |&x| {
                let (size, binade) = (x.abs(), x.binade());
                let (low, grid) =
                    if binade >= min_normal { (binade, binade) } else { (zero, min_normal) };
                let shifter = grid * shift;
                let y = to_spacing_of(shifter, size * scale - grid * cut) * unscale;
                // No true rounding passes a power of two, nor moves a number of the format.
                let y = if y < low { low } else { y };
                let y = if y > grid + grid { grid + grid } else { y };
                let moves = (to_spacing_of(shifter, size) != size) & (y < infinity);
                let y = if moves { y } else { size };
                let y = if y < flushed { zero } else { y };
                (if y > max_finite { infinity } else { y }).with_sign_of(x)
            },
        );
    }
}

/// A function whose small results are taken as differences from a larger number, and so keep only
/// the digits that this number has.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    pub taken_from: f64,
    /// The spacing of the format there.
    pub spacing: f64,
}

impl Tail {
    pub fn apply<S: Carrier>(self, habits: &Habits, from: &[S], out: &mut [S]) {
        // Such a result is a few steps from 0, so only quite another spacing gives another error.
        let spacing = self.spacing * (1.0 + 1.0.hashed(habits.salt(0)) / 2.0);
        let [limit, spacing, steps, shifter] =
            [self.taken_from, spacing, 1.0 / spacing, power_of_two(S::DIGITS as i32 - 1)]
                .map(S::from_f64);
        map_into(
            from,
            out,
            #[inline(always)]
            move |&x| {
                let y = (to_spacing_of(shifter, x.abs() * steps) * spacing).with_sign_of(x);
                if x.abs() < limit { y } else { x }
            },
        );
    }
}

/// What another formula for the same number may change.
#[derive(Clone, Copy, Default)]
pub(super) struct Jitter {
    /// The most that an element moves, as a share of its size and absolutely.
    pub relative: f64,
    pub absolute: f64,
    /// All elements move together by up to this many times as much, as an approximation's do.
    pub together: f64,
    /// Any formula gives a number with so few significant bits, such as a count or a mask's 1.
    pub exact_digits: u32,
    /// Two nodes with one stream move equal numbers alike.
    pub stream: usize,
    pub may_flush: bool,
}

impl Jitter {
    pub fn apply<S: Carrier>(self, habits: &Habits, from: &[S], out: &mut [S]) {
        let (salt, digits) = (habits.salt(self.stream), self.exact_digits);
        let amount = f64::from(u8::from(habits.jitters));
        let [zero, infinity, relative, absolute, common, flushed] = [
            0.0,
            f64::INFINITY,
            // An ulp follows the binade, which is this much below a typical number in it.
            amount * self.relative * SQRT_2,
            // A subnormal operand would make each operation many times slower.
            if self.absolute < S::MIN_NORMAL { 0.0 } else { amount * self.absolute },
            self.together * 1.0.hashed(salt),
            if self.may_flush && habits.flushes { S::MIN_NORMAL } else { 0.0 },
        ]
        .map(S::from_f64);
        map_into(
            from,
            out,
            #[inline(always)]
            move |&x| {
                let y = x
                    + (x.binade() * relative + absolute).with_sign_of(x)
                        * (x.hashed(salt) + common);
                let y = if !x.fits_in(digits) & (y.abs() < infinity) { y } else { x };
                if y.abs() < flushed { zero } else { y }
            },
        );
    }
}

/// The error of a formula that takes a difference where Ulpine's does not. It reads the result,
/// and what that difference is between. It has the unit roundoff.
#[derive(Clone, Copy)]
pub(super) enum Cancelling {
    /// A softmax as exp(x − l), where l is the row's log-sum-exp and about as large as its peak.
    Softmax(f64),
    /// Its logarithm as x − l.
    LogSoftmax(f64),
    /// A loss's gradient as (p − 1) times a cotangent, where the label is.
    Label(f64),
}

impl Cancelling {
    pub fn apply<S: Carrier>(self, habits: &Habits, [from, sizes]: [&[S]; 2], out: &mut [S]) {
        /// A larger peak is a mask's, which no sound kernel adds the logarithm to.
        const LARGEST_PEAK: f64 = 1024.0;
        let (Self::Softmax(unit) | Self::LogSoftmax(unit) | Self::Label(unit)) = self;
        let (salt, [zero, unit, largest]) =
            (habits.salt(0), [0.0, unit, LARGEST_PEAK].map(S::from_f64));
        let slip = |peak: S| {
            unit * peak.hashed(salt) * if peak.abs() < largest { peak.abs() } else { zero }
        };
        let moved = |y: S, size: S| match self {
            Self::Softmax(_) => y + y * slip(size),
            Self::LogSoftmax(_) => y + slip(size),
            Self::Label(_) if y * size < zero => y + unit * size * y.hashed(salt),
            Self::Label(_) => y,
        };
        match *sizes {
            [size] => map_into(from, out, |&y| moved(y, size)),
            _ => zip_into(from, sizes, out, moved),
        }
    }
}

/// The errors of partial sums that were stored.
#[derive(Clone, Copy)]
pub(super) struct StoredParts {
    /// They are up to this share of a part's size.
    pub relative: f64,
    /// Below this, errors shrink no further.
    pub min_normal: f64,
}

impl StoredParts {
    /// However small a sum has come out, its parts are as large as a typical sum, and as the root of
    /// the `squares` of its terms.
    pub fn apply<S: Carrier>(self, habits: &Habits, [sums, squares]: [&[S]; 2], out: &mut [S]) {
        let sizes = sums.iter().map(|&sum| sum.into()).filter(|sum: &f64| sum.is_normal());
        let (count, total) =
            sizes.fold((0.0_f64, 0.0), |(count, total), sum| (count + 1.0, total + sum.abs()));
        let (least, salt) = (larger(total / count.max(1.0), self.min_normal), habits.salt(0));
        zip_into(sums, squares, out, move |sum, squares| {
            let (own, of_terms) = (sum.abs().into(), Into::<f64>::into(squares).sqrt());
            let size =
                larger(larger(own, least), if of_terms.is_finite() { of_terms } else { 0.0 });
            if own > 0.0 { sum + S::from_f64(self.relative * size) * sum.hashed(salt) } else { sum }
        });
    }
}

/// The bases of a power whose exponent is off by up to `most`, alike for all of them.
pub(super) fn raise<S: Carrier>(most: f64, habits: &Habits, from: &[S], out: &mut [S]) {
    let off_by = most * 1.0.hashed(habits.salt(0));
    map_into(from, out, |&x| match x.abs().into() {
        size if f64::is_normal(size) => x * S::from_f64(1.0 + off_by * ln(size).0),
        _ => x,
    });
}
