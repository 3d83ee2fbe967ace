//! Conversions, and the checked bridge to and from `IEEE32Exec`.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::float::FloatCore;
use num_traits::{ToPrimitive, Zero};

use super::FP32;
use crate::numbers::float::{FloatError, IEEE32Exec};
use crate::numbers::real::Real;

impl FP32 {
    /// `x` rounded to the grid. A NaN or an infinity is undefined.
    #[inline]
    pub fn from_f64(x: f64) -> Self {
        if !x.is_finite() {
            return Self::undefined();
        }
        let (magnitude, exponent, sign) = x.integer_decode();
        Self::round(i128::from(magnitude) * i128::from(sign), exponent.into())
    }

    /// The same number, exactly, below 2¹⁰²⁴ in magnitude. Beyond that it is an infinity, and an
    /// undefined value is a NaN.
    #[inline]
    pub fn to_f64(self) -> f64 {
        if self.is_undefined() {
            return f64::NAN;
        }
        let unit = f64::from_bits(((self.exponent.min(1023) + 1023) as u64) << 52);
        f64::from(self.mantissa) * unit
    }

    /// `x` rounded to the grid.
    pub fn from_rational(x: &BigRational) -> Self {
        if x.is_zero() {
            return Self::ZERO;
        }
        // At this exponent the integer part has 32 or 33 bits.
        let exponent = x.numer().bits() as i64 - x.denom().bits() as i64 - 32;
        let (dividend, divisor) = (x.numer() << (-exponent).max(0), x.denom() << exponent.max(0));
        let truncated = &dividend / &divisor;
        let has_fraction = &truncated * divisor != dividend;
        let limit = i64::from(Self::MAX_EXPONENT);
        truncated.to_i64().map_or(Self::undefined(), |truncated| {
            Self::round_truncated(truncated, has_fraction, exponent.clamp(-limit, limit) as i32)
        })
    }

    /// The exact value, if it is defined.
    pub fn to_rational(self) -> Option<BigRational> {
        let (mantissa, exponent) = self.to_parts()?;
        let mantissa = BigInt::from(mantissa);
        Some(if exponent >= 0 {
            (mantissa << exponent).into()
        } else {
            BigRational::new(mantissa, BigInt::from(1) << -exponent)
        })
    }

    /// `x`, or the midpoint of its enclosure, rounded to the grid. An infinity is undefined.
    pub fn from_real(x: &Real) -> Self {
        let Some((lower, upper)) = x.bounds() else { return Self::undefined() };
        // Reducing a fraction costs more than rounding it.
        let numerator = lower.numer() * upper.denom() + upper.numer() * lower.denom();
        Self::from_rational(&BigRational::new_raw(numerator, lower.denom() * upper.denom() * 2))
    }

    /// The exact value.
    pub fn to_real(self) -> Real {
        self.to_rational().map_or_else(Real::undefined, Real::from)
    }

    /// The same number, if `f32` holds it.
    #[inline]
    pub(super) fn to_f32(self) -> Option<f32> {
        (self.abs() <= Self::IEEE_MAX_FINITE).then(|| self.to_f64() as f32)
    }
}

/// Exact for a finite number; a NaN or an infinity is undefined.
impl From<f32> for FP32 {
    #[inline]
    fn from(x: f32) -> Self {
        Self::from_f64(x.into())
    }
}

/// Every finite number crosses the bridge unchanged, and −0 becomes 0.
impl TryFrom<IEEE32Exec> for FP32 {
    type Error = FloatError;

    fn try_from(x: IEEE32Exec) -> Result<Self, FloatError> {
        if x.is_finite() { Ok(f32::from(x).into()) } else { Err(FloatError::NotFinite(x.into())) }
    }
}

/// Every value up to [`FP32::IEEE_MAX_FINITE`] in magnitude crosses the bridge unchanged.
impl TryFrom<FP32> for IEEE32Exec {
    type Error = FloatError;

    fn try_from(x: FP32) -> Result<Self, FloatError> {
        x.to_f32().map(Self::from).ok_or(FloatError::OutsideBinary32(x))
    }
}
