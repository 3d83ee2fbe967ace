//! The reals rounded to the binary32 grid. This shares no rounding code with `IEEE32Exec` or with
//! the generic formats, so that comparing them tests all three.

mod arithmetic;
mod convert;
mod elementary;

use std::cmp::Ordering;
use std::fmt;

const PRECISION: i32 = 24;
const MIN_EXPONENT: i32 = -149;

/// A real number on the grid FLT(−149, 24): every operation is the exact one, rounded to
/// nearest-even.
///
/// There is no infinity, NaN or signed zero, and the grid goes on past `f32::MAX`. A result that
/// is not a real number, such as x/0, √−1 or ln 0, is [`undefined`](Self::undefined), and so is
/// one whose exponent exceeds [`MAX_EXPONENT`](Self::MAX_EXPONENT). An undefined value spreads
/// through every operation, and is neither equal to nor ordered with anything.
///
/// ```
/// use ulpine::float::FP32;
///
/// let large = FP32::from_f64(2f64.powi(200));
/// assert_eq!((large * large).sqrt(), large);
/// assert!((large / FP32::ZERO).is_undefined());
/// ```
#[derive(Clone, Copy)]
pub struct FP32 {
    // Canonical: the mantissa has 24 bits, or fewer with the least exponent. Undefined is the
    // mantissa 0 with an exponent above the limit.
    mantissa: i32,
    exponent: i32,
}

impl FP32 {
    /// 0.
    pub const ZERO: Self = Self { mantissa: 0, exponent: MIN_EXPONENT };
    /// 1.
    pub const ONE: Self = Self { mantissa: 1 << (PRECISION - 1), exponent: 1 - PRECISION };
    /// The specification's `ieeeMaxFinite`, (2²⁴ − 1) · 2¹⁰⁴: the largest value that crosses the
    /// bridge to `IEEE32Exec`. It is not the largest `FP32`.
    pub const IEEE_MAX_FINITE: Self = Self { mantissa: (1 << PRECISION) - 1, exponent: 104 };
    /// The specification's `minNormal`, 2⁻¹²⁶: the smallest value with a full mantissa.
    pub const MIN_NORMAL: Self = Self { mantissa: 1 << (PRECISION - 1), exponent: MIN_EXPONENT };
    /// The largest canonical exponent. It keeps every value's exact form within two kilobytes.
    pub const MAX_EXPONENT: i32 = 16_000;

    /// The outcome of an operation that has no real result.
    #[inline]
    pub const fn undefined() -> Self {
        Self { mantissa: 0, exponent: Self::MAX_EXPONENT + 1 }
    }

    /// Whether this is the undefined outcome.
    #[inline]
    pub const fn is_undefined(self) -> bool {
        self.exponent > Self::MAX_EXPONENT
    }

    /// The canonical mantissa and exponent of a defined value, which is `mantissa · 2^exponent`.
    /// The mantissa has 24 bits, or fewer if the exponent is −149.
    pub const fn to_parts(self) -> Option<(i32, i32)> {
        if self.is_undefined() { None } else { Some((self.mantissa, self.exponent)) }
    }

    /// The magnitude.
    #[inline]
    pub const fn abs(self) -> Self {
        Self { mantissa: self.mantissa.abs(), ..self }
    }

    /// The gap between this value's magnitude and the next one above.
    pub fn ulp(self) -> Self {
        if self.is_undefined() { self } else { Self::round(1, self.exponent) }
    }

    /// The larger operand, or undefined if either is.
    #[inline]
    pub fn maximum(self, other: Self) -> Self {
        match self.partial_cmp(&other) {
            Some(Ordering::Less) => other,
            Some(_) => self,
            None => Self::undefined(),
        }
    }

    /// The smaller operand, or undefined if either is.
    #[inline]
    pub fn minimum(self, other: Self) -> Self {
        -(-self).maximum(-other)
    }

    /// Rounds `mantissa · 2^exponent` as the specification does: scale at the canonical exponent,
    /// then take the nearest integer, or the even one of two. `|mantissa|` is below 2¹²⁶.
    #[inline]
    fn round(mantissa: i128, exponent: i32) -> Self {
        let length = 128 - mantissa.unsigned_abs().leading_zeros() as i32;
        let canonical = (exponent + length - PRECISION).max(MIN_EXPONENT);
        let excess = canonical - exponent;
        if mantissa == 0 || excess > length {
            return Self::ZERO;
        }
        let nearest = if excess <= 0 {
            mantissa << -excess
        } else {
            // Adding a half and flooring sends a tie up; adding just less sends it down.
            let floor_is_odd = (mantissa >> excess) & 1;
            (mantissa + (1 << (excess - 1)) - 1 + floor_is_odd) >> excess
        } as i32;
        let carry = i32::from(nearest.abs() == 1 << PRECISION);
        let rounded = Self { mantissa: nearest >> carry, exponent: canonical + carry };
        if rounded.is_undefined() { Self::undefined() } else { rounded }
    }

    /// Rounds a value whose integer part, at `exponent`, is `truncated`, of more than 25 bits.
    /// Ties are integers there, so one half stands in for any fraction.
    #[inline]
    fn round_truncated(truncated: i64, has_fraction: bool, exponent: i32) -> Self {
        let halves =
            2 * i128::from(truncated) + i128::from(truncated.signum() * has_fraction as i64);
        Self::round(halves, exponent - 1)
    }

    /// The value's signed position on the grid, counted from zero.
    #[inline]
    fn index(self) -> i64 {
        let binades = i64::from(self.exponent - MIN_EXPONENT) << (PRECISION - 1);
        i64::from(self.mantissa) + i64::from(self.mantissa.signum()) * binades
    }
}

impl Default for FP32 {
    #[inline]
    fn default() -> Self {
        Self::ZERO
    }
}

impl PartialEq for FP32 {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for FP32 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (!self.is_undefined() && !other.is_undefined()).then(|| self.index().cmp(&other.index()))
    }
}

impl fmt::Debug for FP32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_parts() {
            Some((mantissa, exponent)) => write!(f, "{mantissa}·2^{exponent}"),
            None => f.pad("undefined"),
        }
    }
}

/// Prints as `f32` does within its range, and as mantissa and exponent beyond.
impl fmt::Display for FP32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_f32() {
            Some(x) => x.fmt(f),
            None => fmt::Debug::fmt(self, f),
        }
    }
}
