//! Layers and losses, built from the primitives and so bounded with no analysis of their own.

mod linear;
mod loss;
mod quantize;

pub use linear::Linear;
pub use loss::{cross_entropy, mse};
pub use quantize::{Int8Linear, QuantizeDequantize};
