//! Exponent policies: which exponent the numbers of each magnitude are written with.

use std::fmt;
use std::sync::Arc;

use super::radix::Radix;
use crate::numbers::float::FloatError;

/// A valid policy, whose parameters are within the radix's limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    Fixed { exponent: i32 },
    Unbounded { precision: i32 },
    Gradual { min_exponent: i32, precision: i32 },
    FlushToZero { min_exponent: i32, precision: i32 },
    Custom(Table),
}

impl Policy {
    /// The exponent of the numbers in [radix^(magnitude − 1), radix^magnitude), for a magnitude
    /// within the radix's limit.
    pub fn exponent(&self, magnitude: i32) -> i32 {
        match *self {
            Self::Fixed { exponent } => exponent,
            Self::Unbounded { precision } => magnitude - precision,
            Self::Gradual { min_exponent, precision } => (magnitude - precision).max(min_exponent),
            Self::FlushToZero { min_exponent, precision }
                if magnitude - precision < min_exponent =>
            {
                min_exponent + precision - 1
            }
            Self::FlushToZero { precision, .. } => magnitude - precision,
            Self::Custom(Table(ref exponents)) => {
                exponents[(exponents.len() as i32 / 2 + magnitude) as usize]
            }
        }
    }
}

/// A user's policy at every magnitude from −limit to limit. Keeping the answers, and not the
/// function, means that what was validated is what is used.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Table(Arc<[i32]>);

impl Table {
    /// Flocq calls a policy f valid when, for every k:
    ///
    /// - if f(k) < k, then f(k + 1) ≤ k;
    /// - if f(k) ≥ k, then f(f(k) + 1) ≤ f(k), and f(l) = f(k) for every l ≤ f(k).
    ///
    /// In the second case f(k) is also f of the lowest magnitude; call that the floor. So f is
    /// valid exactly when it equals the floor up to the floor, and f(k) < k above it.
    pub fn new(radix: Radix, policy: impl Fn(i32) -> i32) -> Result<Self, FloatError> {
        let magnitudes = -radix.limit()..=radix.limit();
        let exponents: Arc<[i32]> = magnitudes.clone().map(policy).collect();
        let floor = exponents[0];
        for (magnitude, &exponent) in magnitudes.zip(exponents.iter()) {
            let valid = if magnitude <= floor { exponent == floor } else { exponent < magnitude };
            if !valid {
                return Err(FloatError::InvalidPolicy { magnitude, exponent });
            }
        }
        Ok(Self(exponents))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").finish_non_exhaustive()
    }
}
