//! Nonnegative numbers whose arithmetic rounds up, so that a formula in them is an upper bound.
//!
//! The inequalities of [`spread`] and of the elementary functions are written over [`Upward`] alone.
//! So one text serves f64 balls, balls above f64 and spans, and a prover can run it on symbols.

pub(crate) mod spread;
#[cfg(test)]
mod tests;

use std::ops::{Add, Div, Mul};

use num_traits::MulAdd;

use crate::numbers::ball::{down, larger, smaller, up};
use crate::numbers::elementary::enclose;

/// A number from 0 to ∞. Each operation gives at least its exact result, unless its name says
/// `below`. A divisor is a lower bound, and dividing by 0 gives no finite result.
pub(crate) trait Upward:
    Copy + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> + MulAdd<Output = Self>
{
    const ONE: Self;

    /// At least `x`.
    fn above(x: f64) -> Self;
    /// The larger of the two, exactly.
    fn at_least(self, floor: Self) -> Self;
    /// The smaller of the two, exactly.
    fn at_most(self, ceiling: Self) -> Self;
    /// Twice this, exactly unless it overflows.
    fn doubled(self) -> Self;
    fn sum_below(self, other: Self) -> Self;
    fn square_below(self) -> Self;
    fn root(self) -> Self;
    /// e^−`self`, for a lower bound `self`.
    fn decay(self) -> Self;
    /// ln(1 + `self`).
    fn ln_1p(self) -> Self;
}

/// An f64 that rounds as [`up`] and [`down`] do. It has no branches, so loops over it vectorise.
#[derive(Clone, Copy)]
pub(crate) struct Up(pub f64);

impl Up {
    /// The upper end of an enclosure of a nonnegative value.
    #[inline(always)]
    pub fn end((value, error): (f64, f64)) -> Self {
        // Dekker's two-sum is exact here: the error is the smaller term, or the sum is subnormal.
        let sum = value + error;
        let is_rounded_down = error > sum - value;
        Self(f64::from_bits(sum.to_bits() + u64::from(is_rounded_down)))
    }
}

impl Upward for Up {
    const ONE: Self = Self(1.0);

    #[inline(always)]
    fn above(x: f64) -> Self {
        Self(x)
    }
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        Self(larger(self.0, floor.0))
    }
    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        Self(smaller(self.0, ceiling.0))
    }
    #[inline(always)]
    fn doubled(self) -> Self {
        Self(2.0 * self.0)
    }
    #[inline(always)]
    fn sum_below(self, other: Self) -> Self {
        Self(down::sub(self.0, -other.0))
    }
    #[inline(always)]
    fn square_below(self) -> Self {
        Self(down::square(self.0))
    }
    #[inline(always)]
    fn root(self) -> Self {
        Self(up::sqrt(self.0))
    }
    #[inline(always)]
    fn decay(self) -> Self {
        // An infinity here may be an overflow, whose decay is not 0.
        Self::end(enclose::exp(-smaller(f64::MAX, self.0)))
    }
    #[inline(always)]
    fn ln_1p(self) -> Self {
        Self::end(enclose::ln_1p(self.0))
    }
}

macro_rules! operators {
    ($($Operator:ident $method:ident),*) => {$(
        impl $Operator for Up {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(up::$method(self.0, other.0))
            }
        }
    )*};
}
operators!(Add add, Mul mul, Div div);

impl MulAdd for Up {
    type Output = Self;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }
}
