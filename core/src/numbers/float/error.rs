//! Why a format, a quantizer or a conversion was refused.

use super::FP32;

/// Why a format, a quantizer or a conversion was refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FloatError {
    /// A radix below 2.
    #[error("a radix must be at least 2, not {0}")]
    InvalidRadix(u32),
    /// A generic format with no digits.
    #[error("a precision must be at least 1")]
    ZeroPrecision,
    /// A user's exponent policy does not select a grid.
    #[error("the exponent policy is not valid: it maps magnitude {magnitude} to {exponent}")]
    InvalidPolicy {
        /// The first magnitude at which the policy breaks the rules.
        magnitude: i32,
        /// What the policy returned for it.
        exponent: i32,
    },
    /// An exponent, precision or magnitude too large for exact arithmetic.
    #[error("the exponent {exponent} is outside ±{limit}, the limit for this radix")]
    ExponentOutOfRange {
        /// The exponent that was needed; approximate if it is a number's magnitude.
        exponent: i64,
        /// The largest one allowed.
        limit: i32,
    },
    /// A neighbour of zero was asked of a format whose numbers come arbitrarily close to it.
    #[error("zero has no neighbour in a format without a least exponent")]
    NoNeighbour,
    /// A binary format whose values do not all fit in `f32`, or which has too few bits.
    #[error(
        "a binary format needs a precision of 2 to 24 and 2 to 8 exponent bits \
         (at most 7 without infinities), not {precision} and {exponent_bits}"
    )]
    InvalidBinaryFormat {
        /// The significant bits asked for.
        precision: u32,
        /// The exponent bits asked for.
        exponent_bits: u32,
    },
    /// A quantizer's scale is zero, negative, infinite or a NaN.
    #[error("a quantizer's scale must be positive and finite, not {0}")]
    InvalidScale(f32),
    /// A quantizer has no codes, or calibration has only one to spread values over.
    #[error("the code range {min}..={max} has too few codes")]
    InvalidCodeRange {
        /// The smallest code asked for.
        min: i32,
        /// The largest code asked for.
        max: i32,
    },
    /// Calibration was given no values.
    #[error("calibration needs at least one value")]
    NoValues,
    /// Per-channel calibration was asked for along an axis that the tensor lacks.
    #[error("a tensor of rank {rank} has no axis {axis}")]
    NoSuchAxis {
        /// The axis asked for.
        axis: usize,
        /// The number of axes.
        rank: usize,
    },
    /// A NaN or an infinity was given where a real number is needed.
    #[error("{0} is not a finite number")]
    NotFinite(f32),
    /// An `FP32` is undefined, or too large for `IEEE32Exec`.
    #[error("{0} is not a finite binary32 number")]
    OutsideBinary32(FP32),
}
