//! The native floats that simulated runs compute in.

use crate::execution::Machine;

/// `f32` or `f64`, with what the loops of [`noise`](super::noise) need to vectorise.
pub(in crate::backends::judge) trait Carrier:
    Machine + Copy + PartialOrd + Into<f64>
{
    /// Significant bits.
    const DIGITS: u32;
    const MIN_NORMAL: f64;

    fn with_sign_of(self, other: Self) -> Self;
    /// The power of two at or below its size.
    fn binade(self) -> Self;
    /// Whether it has at most this many significant bits. Zeros and infinities do.
    fn fits_in(self, digits: u32) -> bool;
    /// A number from −1 to 1 that depends on nothing but its bits and `salt`.
    fn hashed(self, salt: u32) -> Self;
}

/// The factors are 2^32 over the golden ratio, and over √2.
#[inline(always)]
pub(super) fn scramble(word: u32) -> i32 {
    let word = word.wrapping_mul(0x9e37_79b9);
    (word ^ word >> 15).wrapping_mul(0xb504_f333).cast_signed()
}

macro_rules! carrier {
    ($($float:ident),*) => {$(
        impl Carrier for $float {
            const DIGITS: u32 = $float::MANTISSA_DIGITS;
            const MIN_NORMAL: f64 = $float::MIN_POSITIVE as f64;

            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self {
                $float::copysign(self, other)
            }

            #[inline(always)]
            fn binade(self) -> Self {
                $float::from_bits(self.to_bits() & $float::INFINITY.to_bits())
            }

            #[inline(always)]
            fn fits_in(self, digits: u32) -> bool {
                self.to_bits().wrapping_shl(digits.wrapping_sub(<Self as Carrier>::DIGITS)) == 0
            }

            #[inline(always)]
            fn hashed(self, salt: u32) -> Self {
                let bits = self.to_bits();
                let word = (bits ^ bits.checked_shr(32).unwrap_or(0)) as u32;
                scramble(word ^ salt) as Self / 2_147_483_648.0
            }
        }
    )*};
}
carrier!(f32, f64);
