//! Formulas in exact arithmetic, for the tests that hold a rule to its derivation.

use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::ops::Neg;

use super::Real;
use crate::numbers::operators;

/// A [`Real`] that is `Copy` and mixes with floats, so that a formula reads as it does on paper.
/// Its memory is never freed.
#[derive(Clone, Copy)]
pub(crate) struct Exact(&'static Real);

pub(crate) fn exact(x: impl Into<Exact>) -> Exact {
    x.into()
}

impl Exact {
    pub fn apply(self, function: fn(&Real) -> Real) -> Self {
        function(self.0).into()
    }

    pub fn abs(self) -> Self {
        self.apply(Real::abs)
    }

    pub fn sqrt(self) -> Self {
        self.apply(Real::sqrt)
    }

    pub fn exp(self) -> Self {
        self.apply(Real::exp)
    }

    pub fn ln(self) -> Self {
        self.apply(Real::ln)
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.0.maximum(other.into().0).into()
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        -(-self).max(-other.into())
    }

    /// The relative error of two factors together.
    pub fn and(self, other: impl Into<Self>) -> Self {
        (self + 1.0) * (other.into() + 1.0) - 1.0
    }

    /// The relative error of `count` such factors.
    pub fn times(self, count: usize) -> Self {
        exact((self + 1.0).0.powi(count as u64)) - 1.0
    }

    pub fn to_f64(self) -> f64 {
        self.0.to_f64()
    }
}

/// Checks that `low` ≤ `high`, as far as their enclosures can tell.
#[track_caller]
pub(crate) fn assert_ordered(low: impl Into<Exact>, high: impl Into<Exact>, case: impl Debug) {
    let (low, high) = (low.into(), high.into());
    let is_defined = !low.0.is_undefined() && !high.0.is_undefined();
    let is_above = low.0.compare(high.0) == Some(Ordering::Greater);
    assert!(is_defined && !is_above, "{low:?} > {high:?} for {case:?}");
}

/// Checks that `bound` is `formula`, rounded up. A looser one would hide a term that went missing.
#[track_caller]
pub(crate) fn assert_rounded_up(bound: f64, formula: impl Into<Exact>, case: impl Debug) {
    let formula = formula.into();
    assert_ordered(formula, bound, &case);
    let nearest = formula.to_f64();
    let is_close = bound <= nearest + 1e-11 * nearest.abs() + 1e-300;
    assert!(is_close, "{bound:e} is far above {formula:?} for {case:?}");
}

impl From<Real> for Exact {
    fn from(x: Real) -> Self {
        Self(Box::leak(Box::new(x)))
    }
}

impl From<f64> for Exact {
    fn from(x: f64) -> Self {
        Real::from_f64(x).into()
    }
}

impl Debug for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:e}", self.to_f64())
    }
}

impl Neg for Exact {
    type Output = Self;

    fn neg(self) -> Self {
        (-self.0).into()
    }
}

operators!(<T: Into<Exact>> |op, a: Exact, b: T| -> Exact { Real::into(op(a.0, b.into().0)) });
