//! How far quantizing and dequantizing can move a value.

use std::ops::RangeInclusive;

use num_bigint::BigInt;
use num_rational::BigRational;

use super::Quantizer;

/// The largest relative error of one rounding to a normal `f32`.
const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

impl Quantizer {
    /// A bound on how far `quantize_exact` and then `dequantize_exact` move `x`: half the scale
    /// (the whole scale, if the rule is not a nearest one), or the distance by which `x` is
    /// clipped if that is larger.
    pub fn error_bound_exact(self, x: &BigRational) -> BigRational {
        // Rounding moves x / scale by at most h, a half or one, so x moves by at most h · scale.
        // A rule is monotone and fixes integers, so only an x beyond the value of an end code is
        // clipped, and it moves to that value.
        let rounding = self.exact_scale() / BigInt::from(self.step_divisor());
        let below = self.dequantize_exact(self.min_code) - x;
        let above = x - self.dequantize_exact(self.max_code);
        rounding.max(below).max(above)
    }

    /// A bound on |[`quantize_dequantize`](Self::quantize_dequantize)(x) − x| for every `x` in
    /// `range`, with clipping and the roundings of `f32`. It is infinite if an end of the range is
    /// not finite, or if the result may overflow.
    pub fn error_bound(self, range: RangeInclusive<f32>) -> f64 {
        let (lowest, highest) = (f64::from(*range.start()), f64::from(*range.end()));
        if !lowest.is_finite() || !highest.is_finite() {
            return f64::INFINITY;
        }
        let (scale, largest) = (f64::from(self.scale), lowest.abs().max(highest.abs()));
        let [bottom, top] =
            [self.min_code, self.max_code].map(|code| self.steps(code) as f64 * scale);

        // With u the unit roundoff, the quotient errs by at most u·|x|/scale + 2⁻¹⁵⁰, or it
        // overflows and is clipped as the exact one is. So the exact value v of the code is within
        // (h + 2⁻¹⁵⁰)·scale + u·|x| of x, unless x lies beyond an end code and v is that code's.
        let rounding = scale / f64::from(self.step_divisor()) + UNIT_ROUNDOFF * largest;
        let to_code = rounding.max(bottom - lowest).max(highest - top);

        // Converting the steps and multiplying give v·(1 + δ₁)(1 + δ₂) with each |δ| ≤ u; a
        // subnormal multiple of the scale is exact. The 2⁻²⁰·u to spare covers u² and the error
        // of `bottom` or `top`, which is 2⁻⁵³·|v| where it matters.
        let reach = (largest + to_code).min(bottom.abs().max(top.abs()));
        let from_code = (2.0 + 1.0 / f64::from(1 << 20)) * UNIT_ROUNDOFF * reach;
        if reach + from_code > f64::from(f32::MAX) {
            return f64::INFINITY;
        }
        // This covers the 2⁻¹⁵⁰ and the few roundings of the f64 arithmetic above.
        (to_code + from_code) * (1.0 + 8.0 * f64::EPSILON)
    }

    /// Rounding moves a value by at most the scale over this.
    fn step_divisor(self) -> u8 {
        if self.rounding.is_nearest() { 2 } else { 1 }
    }
}
