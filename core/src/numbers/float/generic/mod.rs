//! Formats of any radix, in exact arithmetic.

mod format;
mod number;
mod policy;
mod radix;

pub use format::Format;
pub use number::Float;
