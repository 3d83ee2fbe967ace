//! Conversions to and from `f32`, `f64`, integers and rationals.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};

use super::round::Unpacked;
use super::{EXPONENT, FRACTION, FRACTION_BITS, Flags, IEEE32Exec, Mode, QUIET, Status};
use crate::numbers::float::Rounding;

const F64_FRACTION_BITS: u32 = 52;
const F64_FRACTION: u64 = (1 << F64_FRACTION_BITS) - 1;
const F64_MIN_EXPONENT: i32 = -1074;
/// A NaN's payload keeps its leading bits in either format.
const PAYLOAD_SHIFT: u32 = F64_FRACTION_BITS - FRACTION_BITS;

impl IEEE32Exec {
    /// `x` rounded once to nearest-even.
    #[inline]
    pub fn from_f64(x: f64) -> Self {
        Self::from_f64_with(x, Rounding::NearestEven).value
    }

    /// `x` rounded once in the given mode, with flags. A NaN keeps its sign and the leading bits
    /// of its payload.
    #[inline]
    pub fn from_f64_with(x: f64, mode: impl Into<Mode>) -> Status<Self> {
        let (negative, fraction) = (x.is_sign_negative(), x.to_bits() & F64_FRACTION);
        let (significand, exponent) = match (x.abs().to_bits() >> F64_FRACTION_BITS) as i32 {
            0x7ff if fraction == 0 => return Status::exact(Self::INFINITY.negated_if(negative)),
            0x7ff => {
                let payload = (fraction >> PAYLOAD_SHIFT) as u32;
                let value = Self(EXPONENT | QUIET | payload).negated_if(negative);
                return Status { value, flags: Flags::INVALID.when(payload & QUIET == 0) };
            }
            0 => (fraction, F64_MIN_EXPONENT),
            field => (fraction | 1 << F64_FRACTION_BITS, field - 1 + F64_MIN_EXPONENT),
        };
        Unpacked { negative, significand, exponent }.round(mode.into())
    }

    /// The same number, exactly. A NaN is quieted, and keeps its sign and payload.
    #[inline]
    pub fn to_f64(self) -> f64 {
        let magnitude = if self.is_zero() {
            0
        } else if self.is_finite() {
            // The hidden bit adds one to the exponent field.
            let x = self.unpack().with_leading_bit(F64_FRACTION_BITS);
            (((x.exponent - F64_MIN_EXPONENT) as u64) << F64_FRACTION_BITS) + x.significand
        } else {
            let payload = if self.is_nan() { self.0 & FRACTION | QUIET } else { 0 };
            f64::INFINITY.to_bits() | u64::from(payload) << PAYLOAD_SHIFT
        };
        f64::from_bits(u64::from(self.is_sign_negative()) << 63 | magnitude)
    }

    /// An integer of any primitive type up to `i128`, rounded in the given mode, with flags.
    pub fn from_integer_with(n: impl Into<i128>, mode: impl Into<Mode>) -> Status<Self> {
        let n = n.into();
        let magnitude = n.unsigned_abs();
        let excess = 64u32.saturating_sub(magnitude.leading_zeros());
        let sticky = u64::from(magnitude.trailing_zeros() < excess);
        let significand = (magnitude >> excess) as u64 | sticky;
        Unpacked { negative: n < 0, significand, exponent: excess as i32 }.round(mode.into())
    }

    /// The integer that `rounding` picks, flagged inexact if it differs from this number. It is
    /// `None`, and invalid, for a NaN, an infinity or an integer outside `T` or `i128`.
    ///
    /// ```
    /// use ulpine::float::{IEEE32Exec, Rounding};
    ///
    /// let x = IEEE32Exec::from(127.5);
    /// assert_eq!(x.to_integer_with::<i8>(Rounding::Down).value, Some(127));
    /// assert_eq!(x.to_integer_with::<i8>(Rounding::NearestEven).value, None);
    /// ```
    pub fn to_integer_with<T: TryFrom<i128>>(self, rounding: Rounding) -> Status<Option<T>> {
        let Status { value: integral, flags } = self.round_to_integral_with(rounding);
        match integral.integral_to_i128().and_then(|n| T::try_from(n).ok()) {
            None => Status { value: None, flags: Flags::INVALID },
            value => Status { value, flags },
        }
    }

    /// The integral number that `rounding` picks, with this one's sign, flagged inexact if it
    /// differs: IEEE 754's `roundToIntegralExact`.
    pub fn round_to_integral_with(self, rounding: Rounding) -> Status<Self> {
        if self.is_nan() {
            return Self::nan_from([self]);
        }
        if self.is_infinite() || self.unpack().exponent >= 0 {
            return Status::exact(self);
        }
        let (magnitude, inexact) = self.unpack().round_at(0, rounding);
        let value = Self::from_integer_with(magnitude, rounding).value.copysign(self);
        Status { value, flags: Flags::INEXACT.when(inexact) }
    }

    fn integral_to_i128(self) -> Option<i128> {
        let x = self.is_finite().then(|| self.unpack())?;
        let (significand, shift) = (u128::from(x.significand), x.exponent.unsigned_abs());
        let magnitude =
            if x.exponent < 0 { significand.unbounded_shr(shift) } else { significand << shift };
        if x.negative { 0i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
    }

    /// `x` rounded once in the given mode, with flags.
    pub fn from_rational_with(x: &BigRational, mode: impl Into<Mode>) -> Status<Self> {
        let (numerator, denominator) = (x.numer().magnitude(), x.denom().magnitude());
        // This scale leaves a quotient of 40 or 41 bits.
        let scale = numerator.bits() as i64 - denominator.bits() as i64 - 40;
        let (quotient, remainder) =
            (numerator << (-scale).max(0)).div_rem(&(denominator << scale.max(0)));
        Unpacked {
            negative: x.numer().sign() * x.denom().sign() == Sign::Minus,
            significand: quotient.to_u64().unwrap_or(u64::MAX) | u64::from(!remainder.is_zero()),
            // Beyond these scales everything overflows alike, or underflows alike.
            exponent: scale.clamp(-1000, 1000) as i32,
        }
        .round(mode.into())
    }

    /// The exact value, unless this is an infinity or a NaN.
    pub fn to_rational(self) -> Option<BigRational> {
        let x = self.is_finite().then(|| self.unpack())?;
        let magnitude = BigRational::new(
            BigInt::from(x.significand) << x.exponent.max(0),
            BigInt::from(1) << (-x.exponent).max(0),
        );
        Some(if x.negative { -magnitude } else { magnitude })
    }
}

impl From<f32> for IEEE32Exec {
    #[inline]
    fn from(x: f32) -> Self {
        Self(x.to_bits())
    }
}

impl From<IEEE32Exec> for f32 {
    #[inline]
    fn from(x: IEEE32Exec) -> Self {
        Self::from_bits(x.0)
    }
}
