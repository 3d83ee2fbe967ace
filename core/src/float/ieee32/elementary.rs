//! Correctly rounded elementary functions.

use super::IEEE32Exec;
use crate::real::Real;

impl IEEE32Exec {
    /// eˣ, correctly rounded to nearest-even.
    pub fn exp(self) -> Self {
        if self > Self::from(89.0) {
            return Self::INFINITY;
        }
        self.apply(|x| Real::from_f64(x.into()).exp().to_f32())
    }

    /// The natural logarithm, correctly rounded to nearest-even.
    pub fn ln(self) -> Self {
        if self.is_zero() {
            return Self::NEG_INFINITY;
        }
        self.apply(|x| Real::from_f64(x.into()).ln().to_f32())
    }

    /// Gives `function` this type's rules for NaNs.
    #[inline]
    fn apply(self, function: impl Fn(f32) -> f32) -> Self {
        let result = Self::from(function(self.into()));
        if result.is_nan() { Self::nan_from([self]).value } else { result }
    }
}
