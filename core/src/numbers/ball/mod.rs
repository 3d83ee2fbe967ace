//! Enclosures in f64, and the directed arithmetic that their radii are computed with.

pub(crate) mod down;
mod grid;
mod planes;
#[cfg(test)]
mod tests;
pub(crate) mod up;

pub(crate) use grid::Grid;
pub(crate) use planes::{LANES, Planes, PlanesMut};

pub(crate) use crate::numbers::float::power_of_two;
use crate::numbers::real::Real;

/// The unit roundoff of f64, u = 2^-53: a normal result is within u times itself of the truth,
/// and within u times the truth too.
pub(crate) const U: f64 = f64::EPSILON / 2.0;

/// More than any result that underflows in f64. It is normal, since subnormals are slow.
pub(crate) const TINY: f64 = 2.0 * f64::MIN_POSITIVE;

/// Above this, the residual of a product is a multiple of 2^-1074, so a fused multiply-add gives
/// it exactly. Below it, half an ulp is less than [`TINY`].
pub(crate) const EXACT_RESIDUALS: f64 = power_of_two(-968);

/// The exact value lies within `rad` of `mid`.
///
/// A radius that is infinite or NaN says nothing, not even that the value is defined; arithmetic
/// spreads it, through a product with 0 too. An infinite `mid` with radius 0 is exact.
#[derive(Clone, Copy, Default, Debug)]
#[repr(C)]
pub(crate) struct Ball {
    pub mid: f64,
    pub rad: f64,
}

impl Ball {
    #[inline(always)]
    pub fn exact(value: f64) -> Self {
        Self { mid: value, rad: if value.is_nan() { f64::INFINITY } else { 0.0 } }
    }

    pub fn around(value: &Real) -> Self {
        let (mid, rad) = value.to_f64_ball();
        Self { mid, rad }
    }

    #[inline(always)]
    pub fn is_bounded(self) -> bool {
        self.rad < f64::INFINITY
    }

    /// An upper bound on the distance from `value` to the exact value.
    #[inline(always)]
    pub fn farthest_from(self, value: f64) -> f64 {
        up::add(up::distance(value, self.mid), self.rad)
    }

    /// A lower bound on the distance from `value` to the exact value, or a negative number.
    #[inline(always)]
    pub fn nearest_to(self, value: f64) -> f64 {
        down::sub(down::distance(value, self.mid), self.rad)
    }

    /// A ball about `mid` that holds this one.
    #[inline(always)]
    pub fn recentred(self, mid: f64) -> Self {
        Self { mid, rad: self.farthest_from(mid) }
    }

    /// A lower bound on the exact value.
    #[inline(always)]
    pub fn low(self, known: Known) -> f64 {
        larger(known.low, down::sub(self.mid, self.rad))
    }

    /// An upper bound on the exact value.
    #[inline(always)]
    pub fn high(self, known: Known) -> f64 {
        -larger(-known.high, down::sub(-self.mid, self.rad))
    }
}

/// An interval that holds every defined, exact element of a node, whatever the inputs are.
///
/// A ball about √v + ε often reaches below 0. This is what remembers that it is at least ε.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Known {
    /// No element is below this.
    pub low: f64,
    /// No element is above this.
    pub high: f64,
}

impl Known {
    /// The whole line.
    pub const NOTHING: Self = Self::at_least(f64::NEG_INFINITY);
    pub(crate) const NONNEGATIVE: Self = Self::at_least(0.0);

    pub(crate) const fn at_least(low: f64) -> Self {
        Self { low, high: f64::INFINITY }
    }

    pub(crate) fn nonnegative_if(condition: bool) -> Self {
        if condition { Self::NONNEGATIVE } else { Self::NOTHING }
    }

    pub(crate) fn is_nonnegative(self) -> bool {
        self.low >= 0.0
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }
}

/// The larger of two numbers, or `b` if either is NaN: one instruction, unlike `f64::max`.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The smaller of two numbers, or `b` if either is NaN.
#[inline(always)]
pub(crate) fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// 0, or NaN if `rad` is unbounded. Added to a radius that must not forget an undefined operand.
#[inline(always)]
pub(crate) fn taint(rad: f64) -> f64 {
    0.0 * rad
}
