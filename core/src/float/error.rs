//! Why a format, a quantizer or a conversion was refused.

use super::FP32;

/// Why a format, a quantizer or a conversion was refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FloatError {
    /// A NaN or an infinity was given where a real number is needed.
    #[error("{0} is not a finite number")]
    NotFinite(f32),
    /// An `FP32` is undefined, or too large for `IEEE32Exec`.
    #[error("{0} is not a finite binary32 number")]
    OutsideBinary32(FP32),
}
