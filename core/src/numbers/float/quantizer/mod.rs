//! The affine quantizer.

mod bound;
mod calibrate;

use std::ops::RangeInclusive;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};

pub use calibrate::Calibration;

use super::{FloatError, Rounding};

/// Maps a real number to the code clamp(round(x / scale) + zero point), and a code back to
/// (code − zero point) · scale.
///
/// The plain methods compute in `f32`, as ONNX's `QuantizeLinear` and `DequantizeLinear` do. The
/// `_exact` ones compute in the rationals.
///
/// ```
/// use ulpine::float::Quantizer;
///
/// let int8 = Quantizer::new(0.25, 0, -128..=127)?;
/// assert_eq!(int8.quantize(0.625), Some(2));
/// assert_eq!(int8.quantize_dequantize(40.0), 31.75);
/// assert!(int8.error_bound(-30.0..=30.0) < 0.1251);
/// assert!(int8.error_bound(-30.0..=40.0) >= 8.25);
/// # Ok::<(), ulpine::float::FloatError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantizer {
    scale: f32,
    zero_point: i32,
    min_code: i32,
    max_code: i32,
    rounding: Rounding,
}

impl Quantizer {
    /// A quantizer that rounds to nearest, with ties to even. The scale must be positive and
    /// finite, and there must be a code. The zero point need not be one.
    pub fn new(
        scale: f32,
        zero_point: i32,
        codes: RangeInclusive<i32>,
    ) -> Result<Self, FloatError> {
        let (min_code, max_code) = codes.into_inner();
        if !scale.is_finite() || scale <= 0.0 {
            return Err(FloatError::InvalidScale(scale));
        }
        if min_code > max_code {
            return Err(FloatError::InvalidCodeRange { min: min_code, max: max_code });
        }
        Ok(Self { scale, zero_point, min_code, max_code, rounding: Rounding::NearestEven })
    }

    /// The same quantizer with another rule for rounding x / scale, such as ties away from zero.
    #[must_use]
    pub const fn with_rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// The distance between the values of adjacent codes.
    pub const fn scale(self) -> f32 {
        self.scale
    }

    /// The code of zero.
    pub const fn zero_point(self) -> i32 {
        self.zero_point
    }

    /// The codes that quantizing can give.
    pub const fn codes(self) -> RangeInclusive<i32> {
        self.min_code..=self.max_code
    }

    /// The rule that rounds x / scale, before the zero point is added.
    pub const fn rounding(self) -> Rounding {
        self.rounding
    }

    /// The code of `x`, from a division in `f32`. An infinity is clipped, and a NaN has no code.
    #[inline]
    pub fn quantize(self, x: f32) -> Option<i32> {
        // Multiplying by a rounded reciprocal instead would move some ties to the other code.
        let quotient = x / self.scale;
        let steps = match self.rounding {
            Rounding::NearestEven => quotient.round_ties_even(),
            Rounding::NearestAway => quotient.round(),
            Rounding::TowardZero => quotient.trunc(),
            Rounding::Down => quotient.floor(),
            Rounding::Up => quotient.ceil(),
            Rounding::ToOdd if quotient.floor() % 2.0 == 0.0 => quotient.ceil(),
            Rounding::ToOdd => quotient.floor(),
        };
        (!x.is_nan()).then(|| self.clip(steps as i64))
    }

    /// The value of `code`, from a multiplication in `f32`.
    #[inline]
    pub fn dequantize(self, code: i32) -> f32 {
        self.steps(code) as f32 * self.scale
    }

    /// The value of the code of `x`. A NaN stays one.
    #[inline]
    pub fn quantize_dequantize(self, x: f32) -> f32 {
        self.quantize(x).map_or(x, |code| self.dequantize(code))
    }

    /// The code of `x`, from an exact division.
    pub fn quantize_exact(self, x: &BigRational) -> i32 {
        let steps = self.rounding.to_integer(&(x / self.exact_scale()));
        let far = if steps.is_negative() { i64::MIN } else { i64::MAX };
        self.clip(steps.to_i64().unwrap_or(far))
    }

    /// The exact value of `code`.
    pub fn dequantize_exact(self, code: i32) -> BigRational {
        self.exact_scale() * BigInt::from(self.steps(code))
    }

    /// The code nearest to `steps` from the zero point.
    #[inline]
    fn clip(self, steps: i64) -> i32 {
        let code = steps.saturating_add(self.zero_point.into());
        code.clamp(self.min_code.into(), self.max_code.into()) as i32
    }

    /// How far `code` is from the zero point.
    #[inline]
    fn steps(self, code: i32) -> i64 {
        i64::from(code) - i64::from(self.zero_point)
    }

    fn exact_scale(self) -> BigRational {
        BigRational::from_float(self.scale).expect("the constructor admits only finite scales")
    }
}
