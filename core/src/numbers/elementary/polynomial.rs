//! Polynomials: Taylor's, and those that were fitted to a function.

use super::estimate::Estimate;
use super::wide::Wide;

/// c₀ + c₁x + c₂x² + …, with one rounding a step.
#[inline(always)]
pub fn horner(x: f64, coefficients: &[f64]) -> f64 {
    let Some((&last, rest)) = coefficients.split_last() else { return 0.0 };
    let mut sum = last;
    for &coefficient in rest.iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The same polynomial, four terms at a time (Estrin), so that fewer steps wait for one another.
///
/// A term meets fewer than 2N roundings, counting those in the powers of x.
#[inline(always)]
pub fn estrin<const N: usize>(x: f64, c: &[f64; N]) -> f64 {
    let square = x * x;
    let mut sum: f64 = 0.0;
    for group in (0..N.div_ceil(4)).rev() {
        let (first, end) = (4 * group, N.min(4 * group + 4));
        let middle = end.min(first + 2);
        let mut own = horner(x, &c[first..middle]);
        if middle < end {
            own = horner(x, &c[middle..end]).mul_add(square, own);
        }
        sum = if end == N { own } else { sum.mul_add(square * square, own) };
    }
    sum
}

/// 1/`first`!, 1/(`first` + `step`)!, … Each is rounded once, as factorials up to 18! are exact.
pub const fn reciprocal_factorials<const N: usize>(first: u64, step: u64) -> [f64; N] {
    let mut reciprocals = [0.0; N];
    let (mut index, mut n, mut factorial) = (0, 0, 1);
    while index < N {
        if n == first + step * index as u64 {
            reciprocals[index] = 1.0 / factorial as f64;
            index += 1;
        }
        n += 1;
        factorial *= n;
    }
    reciprocals
}

/// A polynomial that follows a function over an interval.
pub struct Fit<const N: usize> {
    pub constant: Wide,
    /// The coefficients of x, x², …
    pub coefficients: [f64; N],
    /// Bounds the distance from the function, with the roundings in the argument and in [`Fit::at`].
    pub error: f64,
}

impl<const N: usize> Fit<N> {
    #[inline(always)]
    pub fn at(&self, x: f64) -> Estimate {
        let rest = horner(x, &self.coefficients).mul_add(x, self.constant.low);
        Estimate::new(self.constant.high, rest, self.error)
    }
}
