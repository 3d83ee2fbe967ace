//! Power series in fixed point, with one error term for the whole sum.
//!
//! Horner's rule takes sₖ = cₖ + x sₖ₊₁, from sₙ = t down to s₀. Here |x| ≤ H < 1, and t stands for
//! the tail. The computed ŝₖ has wₖ limbs below one power of two 2^e, so its last place is
//! uₖ = 2^(e − 64wₖ). Every cut is toward 0, so |ŝₖ| ≤ |cₖ| + H|ŝₖ₊₁|, from which e is chosen.
//!
//! A step loses less than (wₖ + 1)uₖ in its [product](natural::multiply_high), and less than uₖ in
//! cutting the midpoint of cₖ. So at the midpoint of x the error Eₖ of ŝₖ is at most
//!
//! ```text
//! Eₖ = rad cₖ + (wₖ + 2)uₖ + H Eₖ₊₁,   Eₙ = |t|
//! ```
//!
//! None of that depends on x. An error in ŝₖ is multiplied by Hᵏ, so early steps take few limbs.

use super::magnitude::Magnitude;
use super::number::Unrounded;
use super::{Arithmetic, LongBall, Precise, natural};

/// Σ cₖ xᵏ + t xⁿ, for every t and x up to a size.
pub(super) struct Series {
    /// For each number of limbs from 1 on, the coefficients that take so many, from the last
    /// coefficient to the first. Each is its limbs, and then 1 if it is negative.
    terms: Vec<Vec<u64>>,
    exponent: i64,
    reach: Magnitude,
    error: Magnitude,
    /// At least the size of the slope of Σ cₖ xᵏ.
    slope: Magnitude,
}

impl Series {
    /// For |t| ≤ `tail` and |x| ≤ `reach` < 1. It takes enough limbs, up to `most`, for its own
    /// cuts to be `negligible`.
    pub fn new(
        coefficients: &[&LongBall],
        [tail, reach, negligible]: [Magnitude; 3],
        most: usize,
    ) -> Self {
        assert!(reach < Magnitude::ONE, "x is a fraction");
        let [mut size, mut largest, mut slope] = [Magnitude::ZERO; 3];
        for coefficient in coefficients.iter().rev() {
            slope = size + reach * slope;
            size = coefficient.greatest_size() + reach * size;
            largest = largest.max(size);
        }
        let exponent = largest.exponent();
        let unit = |width: usize| exponent - 64 * width as i64;
        let loss = |width: usize| Magnitude::above(width as u64 + 2, unit(width));

        let (mut widths, mut weight) = (Vec::new(), Magnitude::above(coefficients.len() as u64, 0));
        for _ in coefficients {
            widths
                .push((1..most).find(|&width| loss(width) * weight <= negligible).unwrap_or(most));
            weight = weight * reach;
        }
        let (mut terms, mut error) = (vec![Vec::new(); widths[0]], tail);
        for (coefficient, &width) in coefficients.iter().zip(&widths).rev() {
            let ((digits, own_unit), terms) = (coefficient.digits(), &mut terms[width - 1]);
            let start = terms.len();
            terms.resize(start + width, 0);
            natural::shift_down(digits, unit(width) - own_unit, &mut terms[start..]);
            terms.push(coefficient.negative.into());
            error = coefficient.rad + loss(width) + reach * error;
        }
        Self { terms, exponent, reach, error, slope }
    }

    /// Each room is all zeros, and has more limbs than any coefficient.
    fn at<'a>(&self, x: &LongBall, [sum, fraction, product]: [&'a mut [u64]; 3]) -> Unrounded<'a> {
        assert!(x.greatest_size() <= self.reach, "the argument was reduced");
        let (widest, (digits, unit)) = (self.terms.len(), x.digits());
        let (sum, fraction) = (&mut sum[..widest], &mut fraction[..widest]);
        natural::shift_down(digits, -64 * widest as i64 - unit, fraction);
        let mut negative = false;
        for (terms, width) in self.terms.iter().zip(1..) {
            let sum = (&mut sum[widest - width..], negative);
            let x = (&fraction[widest - width..], x.negative);
            negative = match width {
                1 => in_registers::<1>(sum, x, terms),
                2 => in_registers::<2>(sum, x, terms),
                3 => in_registers::<3>(sum, x, terms),
                4 => in_registers::<4>(sum, x, terms),
                5 => in_registers::<5>(sum, x, terms),
                _ => steps(sum, x, terms, &mut product[..=width]),
            };
        }
        let rad = self.error.plus(self.slope.times(x.rad));
        Unrounded { negative, digits: (sum, self.exponent - 64 * widest as i64), rad }
    }
}

/// A magnitude, and whether the number is negative.
type Signed<T> = (T, bool);

/// Takes one step of Horner's rule for each of `terms`, and returns whether the sum is negative.
#[inline(always)]
fn steps(
    (sum, mut negative): Signed<&mut [u64]>,
    (x, x_negative): Signed<&[u64]>,
    terms: &[u64],
    product: &mut [u64],
) -> bool {
    let width = sum.len();
    for term in terms.chunks_exact(width + 1) {
        natural::multiply_high(sum, x, product);
        sum.copy_from_slice(&product[1..]);
        negative ^= x_negative;
        negative ^= natural::add_signed(sum, &term[..width], negative != (term[width] == 1));
    }
    negative
}

#[inline(always)]
fn in_registers<const WIDTH: usize>(
    (sum, negative): Signed<&mut [u64]>,
    (x, x_negative): Signed<&[u64]>,
    terms: &[u64],
) -> bool {
    let (mut own, mut product) = ([0; WIDTH], [[0; WIDTH]; 2]);
    own.copy_from_slice(sum);
    let product = &mut product.as_flattened_mut()[..=WIDTH];
    let negative = steps((&mut own, negative), (&x[..WIDTH], x_negative), terms, product);
    sum.copy_from_slice(&own);
    negative
}

impl<const N: usize> Arithmetic<N> {
    /// The series with these coefficients, of which the first sets the precision.
    pub(super) fn series(
        &self,
        coefficients: &[Precise<N>],
        tail: Magnitude,
        reach: Magnitude,
    ) -> Series {
        let negligible = self.negligible_beside(coefficients[0].mid_above());
        let coefficients: Vec<&LongBall> = coefficients.iter().map(|own| &**own).collect();
        Series::new(&coefficients, [tail, reach, negligible], self.limbs + 1)
    }

    /// The value of `series` over a ball that lies within its reach.
    #[inline(never)]
    pub(super) fn evaluate(&self, series: &Series, x: &LongBall) -> Precise<N> {
        let mut rooms = [[[0; N]; 2]; 3];
        series.at(x, rooms.each_mut().map(|room| room.as_flattened_mut())).rounded(self.limbs)
    }
}
