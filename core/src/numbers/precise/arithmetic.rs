//! Sums, products, quotients and roots. `primitive/arithmetic.rs` derives their spreads.

use super::magnitude::Magnitude;
use super::number::{looped_limbs, meaningful_limbs};
use super::{Arithmetic, Known, Precise, natural};

/// Room for 2N + 2 limbs, a length that a type cannot state.
type Scratch<const N: usize> = [[u64; N]; 3];

fn scratch<const N: usize>() -> Scratch<N> {
    [[0; N]; 3]
}

impl<const N: usize> Precise<N> {
    /// The midpoint's digits and their unit, in the form that is fastest to loop over.
    #[inline(always)]
    fn operand(&self) -> (&[u64], i64) {
        self.top_limbs(looped_limbs::<N>(self.digits().0.len()))
    }

    /// `self` ± `other`, in at most `limbs` limbs.
    ///
    /// The sum has a spare limb at each end. The lower one holds all of the smaller operand
    /// whenever the two can cancel, so the rounding is relative to the result.
    pub(super) fn sum(&self, other: &Self, subtract: bool, limbs: usize) -> Self {
        if !(self.is_finite() && other.is_finite()) {
            return Self::at_infinity(
                self,
                other,
                if subtract { |a, b| a - b } else { |a, b| a + b },
            );
        }
        if other.is_centred() {
            return self.widened(other.rad);
        }
        if self.is_centred() {
            return if subtract { -*other } else { *other }.widened(self.rad);
        }
        let other_negative = other.negative != subtract;
        // Which is larger is as unpredictable as the signs.
        let (large, small, negative) = std::hint::select_unpredictable(
            self.exponent() >= other.exponent(),
            (self, other, self.negative),
            (other, self, other_negative),
        );
        let rad = self.rad + other.rad;
        let meaningful = meaningful_limbs(large.exponent(), rad, limbs);
        let width = looped_limbs::<N>(meaningful.max(large.digits().0.len()));
        let (mut total, mut addend) = (scratch::<N>(), scratch::<N>());
        let total = &mut total.as_flattened_mut()[..width + 2];
        let addend = &mut addend.as_flattened_mut()[..width + 2];
        let unit = large.exponent() - 64 * (width as i64 + 1);
        total[1..=width].copy_from_slice(large.top_limbs(width).0);
        let (digits, digits_unit) = small.operand();
        natural::shift_down(digits, unit - digits_unit, &mut addend[..=width]);

        let opposed = self.negative != other_negative;
        let flipped = !natural::add_or_subtract(total, addend, opposed) & opposed;
        natural::negate_if(flipped, total);
        let rad = rad + Magnitude::lost(natural::has_bits_below(digits, unit - digits_unit), unit);
        Self::rounded(negative != flipped, (total, unit), rad, limbs)
    }

    /// A lower bound on a value that is above 0, or 0 if it may not be.
    pub(super) fn least_positive(&self, known: Known) -> Magnitude {
        let own = if self.negative { Magnitude::ZERO } else { self.least_size() };
        own.max(Magnitude::below_f64(known.low))
    }

    /// The same ball, moved up to a known lower end that is not negative if its midpoint is not
    /// positive. That only brings the midpoint nearer to the exact value.
    pub(super) fn raised_to(&self, known: Known) -> Self {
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

    /// a · b, with the spread |â| rb + ra (|b̂| + rb).
    pub fn mul(&self, a: &Precise<N>, b: &Precise<N>) -> Precise<N> {
        if !(a.is_finite() && b.is_finite()) {
            return Precise::at_infinity(a, b, |a, b| a * b);
        }
        if a.is_zero() || b.is_zero() {
            return Precise::ZERO;
        }
        let spread = a.mid_above() * b.rad + a.rad * b.greatest_size();
        let ((x, x_unit), (y, y_unit)) = (a.operand(), b.operand());
        let mut product = scratch::<N>();
        let product = &mut product.as_flattened_mut()[..x.len() + y.len()];
        if x.len() <= y.len() {
            natural::multiply(x, y, product);
        } else {
            natural::multiply(y, x, product);
        }
        Precise::rounded(a.negative != b.negative, (product, x_unit + y_unit), spread, self.limbs)
    }

    /// a / b, with the spread (ra + |â/b̂| rb) / |b|. `known` is about b.
    pub fn div(&self, a: &Precise<N>, b: &Precise<N>, known: Known) -> Precise<N> {
        let b = &b.raised_to(known);
        if !(a.is_finite() && b.is_finite()) {
            return Precise::at_infinity(a, b, |a, b| a / b);
        }
        let least_b = b.least_size().max(Magnitude::below_f64(known.low));
        let spread = (a.rad + a.mid_above() / b.mid_below() * b.rad) / least_b;
        if a.is_centred() || spread.is_infinite() {
            return Precise::around_zero(spread);
        }
        let ((x, x_unit), (y, y_unit)) = (a.digits(), b.digits());
        let wanted = meaningful_limbs(a.exponent() - b.exponent() + 1, spread, self.limbs);
        let padding = (wanted + y.len()).saturating_sub(x.len());
        let (mut rest, mut quotient) = (scratch::<N>(), scratch::<N>());
        let rest = &mut rest.as_flattened_mut()[..=padding + x.len()];
        let quotient = &mut quotient.as_flattened_mut()[..rest.len() - y.len()];
        rest[padding..][..x.len()].copy_from_slice(x);
        natural::divide(rest, y, quotient);
        let unit = x_unit - 64 * padding as i64 - y_unit;
        let rad = spread + unit_if_inexact(rest, unit);
        Precise::rounded(a.negative != b.negative, (quotient, unit), rad, self.limbs)
    }

    /// √a, with the spread ra / (√max(â, ra) + √l), where 0 ≤ l ≤ min(a, â).
    pub fn sqrt(&self, a: &Precise<N>, known: Known) -> Precise<N> {
        let a = &a.raised_to(known);
        if !a.is_finite() || a.is_zero() {
            return a.sign_or(0.0).sqrt().into();
        }
        let mid = a.mid_below();
        if a.negative || (mid < a.rad && !known.is_nonnegative()) {
            return Precise::UNBOUNDED;
        }
        let low = a.least_positive(known).min(mid);
        let spread = a.rad / mid.max(a.rad).root_below().sum_below(low.root_below());
        if a.is_centred() {
            return Precise::around_zero(spread);
        }
        let ((x, x_unit), exponent) = (a.digits(), (a.exponent() + 1) >> 1);
        // Twice as many limbs must hold all of x, even shifted by a bit.
        let len = meaningful_limbs(exponent, spread, self.limbs).max(x.len() / 2 + 1);
        let unit = exponent - 64 * len as i64;
        let (mut rest, mut twice) = (scratch::<N>(), scratch::<N>());
        let rest = &mut rest.as_flattened_mut()[..2 * len];
        let twice = &mut twice.as_flattened_mut()[..=len];
        natural::shift_down(x, 2 * unit - x_unit, rest);
        natural::square_root(rest, twice);
        Precise::rounded(false, (twice, unit - 1), spread + unit_if_inexact(rest, unit), self.limbs)
    }

    /// a / `divisor`, for a small positive integer.
    pub(super) fn div_integer(&self, a: &Precise<N>, divisor: usize) -> Precise<N> {
        self.div(a, &(divisor as f64).into(), Known::NOTHING)
    }

    /// Σ cₖ xᵏ + t xⁿ, for the n `coefficients` and every t with |t| ≤ `tail`.
    ///
    /// The partial results of Horner's rule start wide, so the early ones carry few limbs.
    pub(super) fn polynomial(
        &self,
        coefficients: &[Precise<N>],
        tail: Magnitude,
        x: &Precise<N>,
    ) -> Precise<N> {
        let step = |sum, coefficient| self.add(&self.mul(&sum, x), coefficient);
        coefficients.iter().rev().fold(Precise::around_zero(tail), step)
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
