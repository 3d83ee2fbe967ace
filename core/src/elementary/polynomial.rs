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
