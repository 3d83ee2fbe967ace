//! Correctly rounded elementary functions.

use std::iter::successors;

use super::FP32;
use crate::numbers::elementary::{binary32, for_each_function};
use crate::numbers::real::Real;

macro_rules! function {
    ($name:ident, $formula:literal) => {
        #[doc = concat!($formula, ", correctly rounded.")]
        pub fn $name(self) -> Self {
            // The grids agree as far as f32 reaches, so a finite result there is the result here.
            match self.to_f32().map(binary32::$name) {
                Some(result) if result.is_finite() => result.into(),
                _ => self.enclose_until_rounded(Real::$name),
            }
        }
    };
}

impl FP32 {
    for_each_function!(function!());

    /// Doubles the precision until the whole enclosure of `function` rounds to one value.
    #[cold]
    fn enclose_until_rounded(self, function: fn(&Real) -> Real) -> Self {
        let x = self.to_real();
        successors(Some(64), |bits| Some(2 * bits).filter(|&bits| bits <= Real::MAX_PRECISION))
            .map_while(|bits| function(&x.clone().with_precision(bits)).bounds())
            .map(|(lower, upper)| (Self::from_rational(&lower), Self::from_rational(&upper)))
            .find(|(lower, upper)| lower.to_parts() == upper.to_parts())
            .map_or(Self::undefined(), |(rounded, _)| rounded)
    }
}
