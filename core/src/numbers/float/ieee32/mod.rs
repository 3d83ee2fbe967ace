//! IEEE 754 binary32, computed on raw bits.

mod arithmetic;
mod compare;
mod convert;
mod elementary;
mod root;
mod round;
mod status;

use std::fmt;
use std::num::FpCategory;
use std::ops::Neg;

pub use compare::NanPolicy;
pub use status::{Flags, Mode, Status, Tininess};

const FRACTION_BITS: u32 = 23;
const SIGN: u32 = 1 << 31;
const EXPONENT: u32 = 0xff << FRACTION_BITS;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const QUIET: u32 = 1 << (FRACTION_BITS - 1);
/// The exponent of the subnormal numbers' last bit.
const MIN_EXPONENT: i32 = -149;

/// An IEEE 754 binary32 number whose arithmetic uses integers only, so that no CPU, compiler or
/// floating-point environment can change a result.
///
/// Operators, and methods named as on `f32`, round to nearest-even. The `_with` methods take a
/// [`Mode`] and return the flags too.
///
/// A NaN operand gives that NaN, quieted: the leftmost signalling one, or else the leftmost quiet
/// one. An invalid operation on numbers gives [`NAN`](Self::NAN).
///
/// ```
/// use ulpine::float::{Flags, IEEE32Exec, Rounding};
///
/// let (one, three) = (IEEE32Exec::from(1.0), IEEE32Exec::from(3.0));
/// let below = one.div_with(three, Rounding::Down);
/// assert_eq!(below.flags, Flags::INEXACT);
/// assert_eq!(below.value.next_up(), one / three);
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct IEEE32Exec(u32);

impl IEEE32Exec {
    /// +0.
    pub const ZERO: Self = Self(0);
    /// 1.
    pub const ONE: Self = Self(127 << FRACTION_BITS);
    /// The largest finite number, (2²⁴ − 1) · 2¹⁰⁴.
    pub const MAX: Self = Self(EXPONENT - 1);
    /// The smallest positive normal number, 2⁻¹²⁶.
    pub const MIN_POSITIVE: Self = Self(1 << FRACTION_BITS);
    /// +∞.
    pub const INFINITY: Self = Self(EXPONENT);
    /// −∞.
    pub const NEG_INFINITY: Self = Self(SIGN | EXPONENT);
    /// The result of an invalid operation, `0x7FC00000`.
    pub const NAN: Self = Self(EXPONENT | QUIET);

    /// The number with this encoding.
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// The encoding.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// Whether this is a NaN of either kind.
    #[inline]
    pub const fn is_nan(self) -> bool {
        self.abs().0 > EXPONENT
    }

    /// Whether this is a signalling NaN.
    #[inline]
    pub const fn is_signalling(self) -> bool {
        self.is_nan() && self.0 & QUIET == 0
    }

    /// Whether this is ±∞.
    #[inline]
    pub const fn is_infinite(self) -> bool {
        self.abs().0 == EXPONENT
    }

    /// Whether this is neither infinite nor a NaN.
    #[inline]
    pub const fn is_finite(self) -> bool {
        self.abs().0 < EXPONENT
    }

    /// Whether this is ±0.
    #[inline]
    pub const fn is_zero(self) -> bool {
        self.abs().0 == 0
    }

    /// Whether the sign bit is set, as it is on −0 and on some NaNs.
    #[inline]
    pub const fn is_sign_negative(self) -> bool {
        self.0 & SIGN != 0
    }

    /// Which kind of number this is.
    pub const fn classify(self) -> FpCategory {
        match (self.0 & EXPONENT, self.0 & FRACTION) {
            (0, 0) => FpCategory::Zero,
            (0, _) => FpCategory::Subnormal,
            (EXPONENT, 0) => FpCategory::Infinite,
            (EXPONENT, _) => FpCategory::Nan,
            _ => FpCategory::Normal,
        }
    }

    /// Clears the sign bit. Like negation, this never signals and never quiets a NaN.
    #[inline]
    pub const fn abs(self) -> Self {
        Self(self.0 & !SIGN)
    }

    /// This magnitude with the sign bit of `sign`.
    #[inline]
    pub const fn copysign(self, sign: Self) -> Self {
        self.abs().negated_if(sign.is_sign_negative())
    }

    #[inline]
    const fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ ((negate as u32) << 31))
    }

    /// The result of an operation that has no value: one with a NaN operand, or an invalid one.
    #[cold]
    fn nan_from<const N: usize>(operands: [Self; N]) -> Status<Self> {
        if let Some(signalling) = operands.iter().find(|x| x.is_signalling()) {
            Status { value: Self(signalling.0 | QUIET), flags: Flags::INVALID }
        } else if let Some(&quiet) = operands.iter().find(|x| x.is_nan()) {
            Status::exact(quiet)
        } else {
            Status { value: Self::NAN, flags: Flags::INVALID }
        }
    }
}

impl Neg for IEEE32Exec {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.negated_if(true)
    }
}

impl fmt::Debug for IEEE32Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({:#010x})", f32::from(*self), self.0)
    }
}

impl fmt::Display for IEEE32Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f32::from(*self).fmt(f)
    }
}
