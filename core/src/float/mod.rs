//! Floating-point formats.

mod error;
mod fp32;
mod ieee32;
mod rounding;

pub use error::FloatError;
pub use fp32::FP32;
pub use ieee32::{Flags, IEEE32Exec, Mode, NanPolicy, Status, Tininess};
pub use rounding::Rounding;
