//! Taking an encoding apart, and rounding a result back into one.

use super::{FRACTION, FRACTION_BITS, Flags, IEEE32Exec, MIN_EXPONENT, Mode, Status, Tininess};
use crate::numbers::float::Rounding;

/// The bits that rounding drops from a normalised significand, when the result is normal.
const EXTRA_BITS: u32 = 63 - FRACTION_BITS;
/// The exponent of the last bit in the highest binade.
const MAX_EXPONENT: i32 = 104;

/// The number ±`significand` · 2^`exponent`.
///
/// An inexact intermediate result sets the lowest bit, which is then *sticky*: it stands for all
/// that was dropped. With 26 bits or more, every representable number and every tie is an even
/// significand, so the odd one lies on the same side of each of them as the exact result does.
#[derive(Clone, Copy)]
pub(super) struct Unpacked {
    pub negative: bool,
    pub significand: u64,
    pub exponent: i32,
}

impl IEEE32Exec {
    /// The value of a finite number. Subnormal numbers are not normalised.
    #[inline]
    pub(super) fn unpack(self) -> Unpacked {
        let field = self.abs().0 >> FRACTION_BITS;
        let hidden_bit = u32::from(field != 0) << FRACTION_BITS;
        Unpacked {
            negative: self.is_sign_negative(),
            significand: u64::from(self.0 & FRACTION | hidden_bit),
            exponent: field.max(1) as i32 - 1 + MIN_EXPONENT,
        }
    }
}

impl Unpacked {
    /// The same nonzero number with its leading bit at position `top`, which must not be lower.
    #[inline]
    pub fn with_leading_bit(self, top: u32) -> Self {
        let shift = self.significand.leading_zeros() - (63 - top);
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    /// The binary32 number that `mode` picks for this one.
    #[inline(always)]
    pub fn round(self, mode: Mode) -> Status<IEEE32Exec> {
        if self.significand == 0 {
            return Status::exact(IEEE32Exec::ZERO.negated_if(self.negative));
        }
        let normalised = self.with_leading_bit(63);
        let last_bit = normalised.exponent + EXTRA_BITS as i32;
        if last_bit < MIN_EXPONENT {
            return normalised.round_tiny(mode);
        }
        if last_bit > MAX_EXPONENT {
            return overflow(self.negative, mode.rounding);
        }
        // The hidden bit, and a carry out of the significand, add to the exponent field.
        let (kept, inexact) = normalised.drop_bits(EXTRA_BITS, mode.rounding);
        let field = ((last_bit - MIN_EXPONENT) as u32) << FRACTION_BITS;
        let magnitude = IEEE32Exec(field + kept as u32);
        if magnitude.is_infinite() {
            return overflow(self.negative, mode.rounding);
        }
        Status { value: magnitude.negated_if(self.negative), flags: Flags::INEXACT.when(inexact) }
    }

    /// Rounds a normalised number below 2⁻¹²⁶ to a multiple of 2⁻¹⁴⁹.
    #[cold]
    fn round_tiny(self, mode: Mode) -> Status<IEEE32Exec> {
        let (kept, inexact) = self.round_at(MIN_EXPONENT, mode.rounding);
        let tiny = match mode.tininess {
            Tininess::BeforeRounding => true,
            // Only the binade just below can round up to 2⁻¹²⁶, and there 24 bits end at 2⁻¹⁵⁰.
            Tininess::AfterRounding => self.round_at(MIN_EXPONENT - 1, mode.rounding).0 < 1 << 24,
        };
        Status {
            value: IEEE32Exec(kept as u32).negated_if(self.negative),
            flags: (Flags::INEXACT | Flags::UNDERFLOW.when(tiny)).when(inexact),
        }
    }

    /// The rounded magnitude in units of 2^`unit`, which must be above this number's exponent,
    /// and whether it is inexact.
    pub fn round_at(self, unit: i32, rounding: Rounding) -> (u64, bool) {
        let count = unit.abs_diff(self.exponent);
        let significand = shift_right_sticky(self.significand, count.saturating_sub(63));
        Self { significand, ..self }.drop_bits(count.min(63), rounding)
    }

    /// Rounds away the lowest `count` bits, from 1 to 63, and says whether any was set.
    #[inline(always)]
    fn drop_bits(self, count: u32, rounding: Rounding) -> (u64, bool) {
        const HALF: u64 = 1 << 63;
        let (kept, dropped) = (self.significand >> count, self.significand << (64 - count));
        let (odd, inexact) = (kept & 1, dropped != 0);
        let away = match rounding {
            Rounding::NearestEven => dropped | odd > HALF,
            Rounding::NearestAway => dropped >= HALF,
            Rounding::TowardZero => false,
            Rounding::Down => inexact & self.negative,
            Rounding::Up => inexact & !self.negative,
            Rounding::ToOdd => inexact & (odd == 0),
        };
        (kept + u64::from(away), inexact)
    }
}

/// `bits >> count`, with the lowest bit set if a set bit fell off.
#[inline]
pub(super) fn shift_right_sticky(bits: u64, count: u32) -> u64 {
    // From 63 places on, the result says only whether `bits` is zero.
    let count = count.min(63);
    let kept = bits >> count;
    kept | u64::from(kept << count != bits)
}

#[cold]
fn overflow(negative: bool, rounding: Rounding) -> Status<IEEE32Exec> {
    let infinite = match rounding {
        Rounding::NearestEven | Rounding::NearestAway => true,
        Rounding::TowardZero | Rounding::ToOdd => false,
        Rounding::Down => negative,
        Rounding::Up => !negative,
    };
    let magnitude = if infinite { IEEE32Exec::INFINITY } else { IEEE32Exec::MAX };
    Status { value: magnitude.negated_if(negative), flags: Flags::OVERFLOW | Flags::INEXACT }
}
