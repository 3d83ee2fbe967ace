//! The binary formats that models are deployed in, computed with native floats.

mod encoding;
mod round;

use std::fmt;

use super::FloatError;

/// A binary format whose values all fit in `f32`, and how it treats the ends of its range.
///
/// The layout is IEEE 754's: a sign, a biased exponent, a fraction, and subnormal numbers.
/// Rounding is to nearest-even. The arithmetic has no branches, so a loop over it vectorises even
/// when the format is chosen at run time.
///
/// ```
/// use ulpine::float::BinaryFormat;
///
/// assert_eq!(BinaryFormat::BF16.round(1027.0), 1024.0);
/// assert!(BinaryFormat::E4M3.round(500.0).is_nan());
/// assert_eq!(BinaryFormat::E4M3.saturating(true).round(500.0), 448.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BinaryFormat {
    precision: u8,
    exponent_bits: u8,
    has_infinity: bool,
    saturates: bool,
    flushes_results: bool,
    flushes_operands: bool,
}

impl BinaryFormat {
    /// IEEE 754 binary32.
    pub const F32: Self = Self::unchecked(24, 8, true);
    /// NVIDIA's TensorFloat-32: the range of `f32` with the precision of `f16`.
    pub const TF32: Self = Self::unchecked(11, 8, true);
    /// bfloat16: the upper half of an `f32`.
    pub const BF16: Self = Self::unchecked(8, 8, true);
    /// IEEE 754 binary16.
    pub const F16: Self = Self::unchecked(11, 5, true);
    /// OCP FP8 E4M3. It reaches 448 and has no infinity: overflow gives NaN, unless it saturates.
    pub const E4M3: Self = Self::unchecked(4, 4, false);
    /// OCP FP8 E5M2. It reaches 57,344.
    pub const E5M2: Self = Self::unchecked(3, 5, true);

    /// A format with infinities. `precision` counts the hidden bit and is 2 to 24;
    /// `exponent_bits` is 2 to 8.
    pub const fn new(precision: u32, exponent_bits: u32) -> Result<Self, FloatError> {
        Self::checked(precision, exponent_bits, true)
    }

    /// A format like [`E4M3`](Self::E4M3): the top exponent holds numbers too, except for one NaN
    /// of each sign. `exponent_bits` is at most 7.
    pub const fn without_infinity(precision: u32, exponent_bits: u32) -> Result<Self, FloatError> {
        Self::checked(precision, exponent_bits, false)
    }

    /// Chooses whether results beyond [`max_finite`](Self::max_finite) become it. As in OCP's
    /// saturating conversions, that includes infinities.
    #[must_use]
    pub const fn saturating(self, saturates: bool) -> Self {
        Self { saturates, ..self }
    }

    /// Chooses whether a result that rounds to a subnormal number becomes a zero of its sign.
    #[must_use]
    pub const fn flushing_results(self, flushes_results: bool) -> Self {
        Self { flushes_results, ..self }
    }

    /// Chooses whether a subnormal operand is read as a zero of its sign.
    #[must_use]
    pub const fn flushing_operands(self, flushes_operands: bool) -> Self {
        Self { flushes_operands, ..self }
    }

    /// The number of significant bits, the hidden one included.
    #[inline(always)]
    pub const fn precision(self) -> u32 {
        self.precision as u32
    }

    /// The width of the exponent field.
    #[inline(always)]
    pub const fn exponent_bits(self) -> u32 {
        self.exponent_bits as u32
    }

    /// Whether this is binary32, with any switches.
    pub(crate) const fn has_f32_layout(self) -> bool {
        self.precision == 24 && self.exponent_bits == 8
    }

    /// Whether rounding to this format changes no result of `other`.
    pub(crate) fn holds(self, other: Self) -> bool {
        let keeps_infinities = self.has_infinity && !self.saturates;
        let keeps_subnormals = !self.flushes_results && !self.flushes_operands;
        let is_wider = self.precision >= other.precision
            && self.max_finite() >= other.max_finite()
            && self.min_exponent() <= other.min_exponent();
        self == other || (is_wider && keeps_infinities && keeps_subnormals)
    }

    /// Whether the format can encode ±∞.
    #[inline(always)]
    pub const fn has_infinity(self) -> bool {
        self.has_infinity
    }

    /// Whether the format is [`saturating`](Self::saturating).
    #[inline(always)]
    pub const fn saturates(self) -> bool {
        self.saturates
    }

    /// Whether the format is [`flushing_results`](Self::flushing_results).
    #[inline(always)]
    pub const fn flushes_results(self) -> bool {
        self.flushes_results
    }

    /// Whether the format is [`flushing_operands`](Self::flushing_operands).
    #[inline(always)]
    pub const fn flushes_operands(self) -> bool {
        self.flushes_operands
    }

    /// The exponent of [`min_positive`](Self::min_positive): −149 for [`F32`](Self::F32).
    #[inline(always)]
    pub const fn min_exponent(self) -> i32 {
        1 - self.bias() - self.fraction_bits()
    }

    /// The smallest positive subnormal number, whether or not such numbers are flushed.
    #[inline(always)]
    pub const fn min_positive(self) -> f64 {
        power_of_two(self.min_exponent())
    }

    /// The smallest positive normal number.
    #[inline(always)]
    pub const fn min_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    /// The largest finite number.
    #[inline(always)]
    pub const fn max_finite(self) -> f64 {
        // Without infinities there is one more binade, whose last code is the NaN.
        let extra = !self.has_infinity as i32;
        let top = self.bias() + extra;
        power_of_two(top + 1) - power_of_two(top - self.fraction_bits() + extra)
    }

    #[inline(always)]
    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    #[inline(always)]
    const fn fraction_bits(self) -> i32 {
        self.precision as i32 - 1
    }

    const fn checked(
        precision: u32,
        exponent_bits: u32,
        has_infinity: bool,
    ) -> Result<Self, FloatError> {
        match (precision, exponent_bits, has_infinity) {
            (2..=24, 2..=8, true) | (2..=24, 2..=7, false) => {
                Ok(Self::unchecked(precision as u8, exponent_bits as u8, has_infinity))
            }
            _ => Err(FloatError::InvalidBinaryFormat { precision, exponent_bits }),
        }
    }

    const fn unchecked(precision: u8, exponent_bits: u8, has_infinity: bool) -> Self {
        Self {
            precision,
            exponent_bits,
            has_infinity,
            saturates: false,
            flushes_results: false,
            flushes_operands: false,
        }
    }
}

/// The usual name, or `e5m2`-style field widths, followed by the switches that are on.
impl fmt::Display for BinaryFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = Self::unchecked(self.precision, self.exponent_bits, self.has_infinity);
        let widths = format!("e{}m{}", self.exponent_bits, self.fraction_bits());
        let mut name = match layout {
            Self::F32 => "f32".into(),
            Self::TF32 => "tf32".into(),
            Self::BF16 => "bf16".into(),
            Self::F16 => "f16".into(),
            _ if self.has_infinity => widths,
            _ => widths + "fn",
        };
        let switches = [
            (self.saturates, ", saturating"),
            (self.flushes_results, ", flushing results"),
            (self.flushes_operands, ", flushing operands"),
        ];
        name.extend(switches.into_iter().filter_map(|(on, text)| on.then_some(text)));
        f.pad(&name)
    }
}

/// 2^`exponent`, for an exponent in the normal range of `f64`.
#[inline(always)]
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
