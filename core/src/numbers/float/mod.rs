//! Floating-point formats, and rounding into them.
//!
//! | Type | What it is |
//! |---|---|
//! | [`IEEE32Exec`] | IEEE 754 binary32 in integer arithmetic, with every direction and flag |
//! | [`FP32`] | The reals rounded to the binary32 grid, with no special values or upper limit |
//! | [`BinaryFormat`] | f16, bf16, TF32, FP8 and their like, at native speed |
//! | [`Format`], [`Float`] | Any radix and exponent policy, in exact arithmetic |
//! | [`Quantizer`] | Integer codes with a scale and a zero point |

mod binary;
mod error;
mod fp32;
mod generic;
mod ieee32;
mod quantizer;
mod rounding;

pub use binary::BinaryFormat;
pub(crate) use binary::power_of_two;
pub use error::FloatError;
pub use fp32::FP32;
pub use generic::{Float, Format};
pub use ieee32::{Flags, IEEE32Exec, Mode, NanPolicy, Status, Tininess};
pub use quantizer::{Calibration, Quantizer};
pub use rounding::Rounding;
