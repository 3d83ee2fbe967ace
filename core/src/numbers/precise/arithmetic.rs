//! Sums, products, quotients and roots. [`spread`] has their inequalities.

use std::ops::{Add, Div, Mul};

use super::magnitude::Magnitude;
use super::number::{UNROLLED, Unrounded, meaningful_limbs};
use super::{Arithmetic, Known, LongBall, Precise, natural};
use crate::numbers::upward::spread;

/// Zeros for 2N + 2 limbs, a length that a type cannot state.
macro_rules! room {
    () => {
        [[0; N]; 3].as_flattened_mut()
    };
}

type Room<'a> = (&'a mut [u64], &'a mut [u64]);

impl LongBall {
    /// The midpoint's digits and their unit, in the form that is fastest to loop over.
    #[inline(always)]
    fn operand(&self) -> (&[u64], i64) {
        self.top_limbs(self.looped_limbs(self.digits().0.len()))
    }

    /// A lower bound on a value that is above 0, or 0 if it may not be.
    pub(super) fn least_positive(&self, known: Known) -> Magnitude {
        let own = if self.negative { Magnitude::ZERO } else { self.least_size() };
        own.max(Magnitude::below_f64(known.low))
    }
}

/// a ± b, for midpoints that are not 0.
///
/// The sum has a spare limb at each end. If the two can cancel, and are no longer than the
/// precision, the lower one holds all of the smaller. Whatever falls off it is charged as lost.
#[allow(clippy::manual_memcpy)]
#[inline(always)]
fn sum<'a>([a, b]: [&LongBall; 2], subtract: bool, limbs: usize, room: Room<'a>) -> Unrounded<'a> {
    let b_negative = b.negative != subtract;
    // Which is larger is as unpredictable as the signs.
    let (large, small, negative) = std::hint::select_unpredictable(
        a.exponent() >= b.exponent(),
        (a, b, a.negative),
        (b, a, b_negative),
    );
    let rad = a.rad.plus(b.rad);
    let meaningful = meaningful_limbs(large.exponent(), rad, limbs);
    let width = a.looped_limbs(meaningful.max(large.digits().0.len()));
    let (total, addend) = (&mut room.0[..width + 2], &mut room.1[..width + 2]);
    let unit = large.exponent() - 64 * (width as i64 + 1);
    let larger = large.top_limbs(width).0;
    for i in 0..width {
        total[i + 1] = larger[i];
    }
    let (digits, digits_unit) = small.operand();
    natural::shift_down(digits, unit - digits_unit, &mut addend[..width + 1]);

    let flipped = natural::add_signed(total, addend, a.negative != b_negative);
    let rad = rad.plus(Magnitude::lost(natural::has_bits_below(digits, unit - digits_unit), unit));
    Unrounded { negative: negative != flipped, digits: (total, unit), rad }
}

/// a · b.
#[inline(always)]
fn product<'a>(a: &LongBall, b: &LongBall, room: &'a mut [u64]) -> Unrounded<'a> {
    let rad = spread::product([a.mid_above(), a.rad], [b.mid_above().plus(b.rad), b.rad]);
    let ((x, x_unit), (y, y_unit)) = (a.operand(), b.operand());
    let product = &mut room[..x.len() + y.len()];
    let (short, long) = if x.len() <= y.len() { (x, y) } else { (y, x) };
    natural::multiply(short, long, product);
    Unrounded { negative: a.negative != b.negative, digits: (product, x_unit + y_unit), rad }
}

/// a / b.
fn quotient<'a>(
    [a, b]: [&LongBall; 2],
    known: Known,
    limbs: usize,
    room: Room<'a>,
) -> Unrounded<'a> {
    let least_b = b.least_size().max(Magnitude::below_f64(known.low));
    let spread = spread::quotient([a.rad, b.rad], a.mid_above() / b.mid_below(), least_b);
    if a.is_centred() || spread.is_infinite() {
        return Unrounded::around_zero(spread);
    }
    let ((x, x_unit), (y, y_unit)) = (a.digits(), b.digits());
    let wanted = meaningful_limbs(a.exponent() - b.exponent() + 1, spread, limbs);
    let padding = (wanted + y.len()).saturating_sub(x.len());
    let rest = &mut room.0[..=padding + x.len()];
    let quotient = &mut room.1[..rest.len() - y.len()];
    rest[padding..][..x.len()].copy_from_slice(x);
    natural::divide(rest, y, quotient);
    let unit = x_unit - 64 * padding as i64 - y_unit;
    let rad = spread.plus(unit_if_inexact(rest, unit));
    Unrounded { negative: a.negative != b.negative, digits: (quotient, unit), rad }
}

/// √a, for a ball that is not exactly 0.
fn root<'a>(a: &LongBall, known: Known, limbs: usize, room: Room<'a>) -> Unrounded<'a> {
    let mid = a.mid_below();
    if a.negative || (mid < a.rad && !known.is_nonnegative()) {
        return Unrounded::around_zero(Magnitude::INFINITY);
    }
    let spread = spread::root(mid, a.rad, a.least_positive(known).min(mid));
    if a.is_centred() {
        return Unrounded::around_zero(spread);
    }
    let ((x, x_unit), exponent) = (a.digits(), (a.exponent() + 1) >> 1);
    // Twice as many limbs must hold all of x, even shifted by a bit.
    let len = meaningful_limbs(exponent, spread, limbs).max(x.len() / 2 + 1);
    let unit = exponent - 64 * len as i64;
    let (rest, twice) = (&mut room.0[..2 * len], &mut room.1[..=len]);
    natural::shift_down(x, 2 * unit - x_unit, rest);
    natural::square_root(rest, twice);
    let rad = spread.plus(unit_if_inexact(rest, unit));
    Unrounded { negative: false, digits: (twice, unit - 1), rad }
}

impl<const N: usize> Precise<N> {
    /// `self` ± `other`, to `limbs` limbs or more.
    #[inline(never)]
    pub(super) fn sum(&self, other: &Self, subtract: bool, limbs: usize) -> Self {
        self.inexact_sum(other, subtract).unwrap_or_else(|| self.any_sum(other, subtract, limbs))
    }

    #[inline(never)]
    fn any_sum(&self, other: &Self, subtract: bool, limbs: usize) -> Self {
        if !(self.is_finite() && other.is_finite()) {
            let other = &if subtract { -*other } else { *other };
            Self::vast_sum(self, other)
                .unwrap_or_else(|| LongBall::at_infinity(self, other, f64::add).into())
        } else if other.is_centred() {
            self.widened(other.rad)
        } else if self.is_centred() {
            if subtract { -*other } else { *other }.widened(self.rad)
        } else if const { N <= UNROLLED } {
            sum([self, other], subtract, limbs, (&mut [0; UNROLLED + 2], &mut [0; UNROLLED + 2]))
                .rounded_inline(limbs)
        } else {
            sum([self, other], subtract, limbs, (room!(), room!())).rounded_inline(limbs)
        }
    }

    /// The same ball, moved up to a known lower end that is not negative if its midpoint is not
    /// positive. That only brings the midpoint nearer to the exact value.
    fn raised_to(&self, known: Known) -> Self {
        if known.is_nonnegative() && self.is_finite() && (self.negative || self.is_centred()) {
            return Self::from(known.low).widened(self.rad);
        }
        *self
    }
}

impl<const N: usize> Arithmetic<N> {
    /// a + b.
    #[inline]
    pub fn add(&self, a: &Precise<N>, b: &Precise<N>) -> Precise<N> {
        a.sum(b, false, self.limbs)
    }

    /// a − b.
    #[inline]
    pub fn sub(&self, a: &Precise<N>, b: &Precise<N>) -> Precise<N> {
        a.sum(b, true, self.limbs)
    }

    /// a · b.
    #[inline(never)]
    pub fn mul(&self, a: &Precise<N>, b: &Precise<N>) -> Precise<N> {
        a.inexact_product(b).unwrap_or_else(|| self.any_product(a, b))
    }

    #[inline(never)]
    fn any_product(&self, a: &Precise<N>, b: &Precise<N>) -> Precise<N> {
        if !(a.is_finite() && b.is_finite()) {
            LongBall::at_infinity(a, b, f64::mul).into()
        } else if a.is_zero() || b.is_zero() {
            Precise::ZERO
        } else if const { N <= UNROLLED } {
            product(a, b, &mut [0; 2 * UNROLLED]).rounded_inline(self.limbs)
        } else {
            product(a, b, room!()).rounded_inline(self.limbs)
        }
    }

    /// a / b. `known` is about b.
    #[inline(never)]
    pub fn div(&self, a: &Precise<N>, b: &Precise<N>, known: Known) -> Precise<N> {
        let b = &b.raised_to(known);
        if !(a.is_finite() && b.is_finite()) {
            return Precise::vast_quotient(a, b)
                .unwrap_or_else(|| LongBall::at_infinity(a, b, f64::div).into());
        }
        quotient([a, b], known, self.limbs, (room!(), room!())).rounded(self.limbs)
    }

    /// [`Arithmetic::div`] for each of `a`, and the same `b`. Where a quotient cannot be exact
    /// anyway, it is a product with 1 / b, which takes a fifth of the time.
    pub(crate) fn div_each(
        &self,
        a: &[Precise<N>],
        (b, known): (&Precise<N>, Known),
        out: &mut [Precise<N>],
    ) {
        let inverse = (a.len() > 2).then(|| self.div(&Precise::ONE, b, known));
        let inverse = inverse.filter(|inverse| inverse.is_finite() && !inverse.is_centred());
        for (a, out) in a.iter().zip(out) {
            *out = match &inverse {
                Some(inverse) if !a.is_exact() => self.mul(a, inverse),
                _ => self.div(a, b, known),
            };
        }
    }

    /// √a.
    pub fn sqrt(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        let a = &a.raised_to(known);
        if !a.is_finite() || a.is_zero() {
            return a.sign_or(0.0).sqrt().into();
        }
        root(a, known, self.limbs, (room!(), room!())).rounded(self.limbs)
    }

    /// a / `divisor`, for a small positive integer.
    pub(super) fn div_integer(&self, a: &Precise<N>, divisor: usize) -> Precise<N> {
        self.div(a, &(divisor as f64).into(), Known::NOTHING)
    }

    /// The size below which a term is lost in rounding a sum of size `size`.
    pub(super) fn negligible_beside(&self, size: Magnitude) -> Magnitude {
        size.scaled(-i64::from(self.bits()))
    }
}

/// What an integer quotient or root that left this `remainder` can be short by.
fn unit_if_inexact(remainder: &[u64], unit: i64) -> Magnitude {
    Magnitude::lost(remainder.iter().any(|&limb| limb != 0), unit)
}
