//! Correctly rounded elementary functions.

use super::FP32;
use crate::real::Real;

impl FP32 {
    /// eˣ, correctly rounded.
    pub fn exp(self) -> Self {
        self.enclose_until_rounded(|x| x.exp())
    }

    /// The natural logarithm, correctly rounded.
    pub fn ln(self) -> Self {
        self.enclose_until_rounded(|x| x.ln())
    }

    /// Doubles the precision until the whole enclosure of `function` rounds to one value.
    #[cold]
    fn enclose_until_rounded(self, function: fn(&Real) -> Real) -> Self {
        let x = self.to_real();
        for doublings in 0..=Real::MAX_PRECISION.ilog2() - 6 {
            let Some((lower, upper)) =
                function(&x.clone().with_precision(64 << doublings)).bounds()
            else {
                break;
            };
            let (lower, upper) = (Self::from_rational(&lower), Self::from_rational(&upper));
            if lower.to_parts() == upper.to_parts() {
                return lower;
            }
        }
        Self::undefined()
    }
}
