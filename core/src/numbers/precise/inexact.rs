//! Sums and products of short balls that have a radius, which nearly all do.
//!
//! Such a result need not find out whether it was rounded, and is always charged its last place. Its
//! radius is found in f64, relative to the operands' exponents. That takes a third of the work of
//! the general rules, to which `None` leaves everything else.

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::number::UNROLLED;
use super::{Precise, natural};
use crate::numbers::ball::power_of_two;
use crate::numbers::upward::{Up, spread};

/// A spread that is this many bits below the last place is not to be swamped by it.
const FINEST_SPREAD: i32 = 8;

impl<const N: usize> Precise<N> {
    /// Whether the midpoint is not 0, and so far within the range that no result leaves it.
    #[inline(always)]
    fn is_ordinary(&self) -> bool {
        (N <= UNROLLED) & !self.is_centred() & (self.exponent().abs() < EXPONENT_LIMIT / 4)
    }

    /// The radius for a result that moves by `spread` and is cut at 2^−(64N + `shift`), both in
    /// units of 2^`exponent`.
    #[inline(always)]
    fn radius(spread: Up, shift: i32, exponent: i64) -> Option<Magnitude> {
        let last_place = |shift: i32| power_of_two(-64 * N as i32 - shift);
        (spread.0 >= last_place(FINEST_SPREAD))
            .then(|| Magnitude::in_units(spread + Up(last_place(shift)), exponent))
    }

    /// The whole product of the midpoints is exact, and lies between 1/4 and 1 in its units.
    #[inline(always)]
    pub(super) fn inexact_product(&self, other: &Self) -> Option<Self> {
        if !(self.is_ordinary() & other.is_ordinary()) {
            return None;
        }
        let [(x, _), (y, _)] = [self, other].map(|own| own.top_limbs(N));
        let size = |limbs: &[u64]| Up(((limbs[N - 1] >> 11) + 1) as i64 as f64 * power_of_two(-53));
        let (ra, rb) = (self.rad.over(self.exponent())?, other.rad.over(other.exponent())?);
        let spread = spread::product([size(x), ra], [size(y) + rb, rb]);

        let product = &mut [0; 2 * UNROLLED][..2 * N];
        natural::multiply(x, y, product);
        let (shift, exponent) = (!product[2 * N - 1] >> 63, self.exponent() + other.exponent());
        let rad = Self::radius(spread, shift as i32, exponent)?;
        let limbs = natural::shifted_up(&product[N - 1..], shift as u32);
        Some(Self::normal(self.negative != other.negative, exponent - shift as i64, limbs, rad))
    }

    /// The sum has a spare bit above and a spare limb below, so it holds all of the larger operand.
    /// The smaller one loses less than the last place of that limb, and the result a whole number of
    /// those places. Together that is less than the result's own last place.
    #[inline(always)]
    pub(super) fn inexact_sum(&self, other: &Self, subtract: bool) -> Option<Self> {
        if !(self.is_ordinary() & other.is_ordinary()) {
            return None;
        }
        let other_negative = other.negative != subtract;
        let (large, small, negative) = std::hint::select_unpredictable(
            self.exponent() >= other.exponent(),
            (self, other, self.negative),
            (other, self, other_negative),
        );
        let exponent = large.exponent() + 1;
        let spread = self.rad.over(exponent)? + other.rad.over(exponent)?;

        let [total, addend] = &mut [[0; UNROLLED + 1]; 2];
        let (total, addend) = (&mut total[..=N], &mut addend[..=N]);
        natural::shift_down(large.top_limbs(N).0, 1 - 64, total);
        natural::shift_down(small.top_limbs(N).0, exponent - small.exponent() - 64, addend);
        let flipped = natural::add_signed(total, addend, self.negative != other_negative);
        let shift = total[N].checked_ilog2().map(|top| 63 - top)?;
        let rad = Self::radius(spread, shift as i32, exponent)?;
        let limbs = natural::shifted_up(total, shift);
        Some(Self::normal(negative != flipped, exponent - i64::from(shift), limbs, rad))
    }
}
