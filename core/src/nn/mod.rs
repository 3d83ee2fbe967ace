//! Layers and losses, built from the primitives and so bounded with no analysis of their own.

mod activation;
mod cross_entropy;
mod embedding;
mod layer_norm;
mod linear;
mod linear_no_bias;
mod loss;
mod quantize;
mod rms_norm;
pub(crate) mod softmax;

pub use cross_entropy::{CrossEntropy, cross_entropy};
pub use embedding::Embedding;
pub use layer_norm::LayerNorm;
pub use linear::Linear;
pub use linear_no_bias::LinearNoBias;
pub use loss::{binary_cross_entropy_with_logits, huber, l1, mse};
pub use quantize::{Int8Linear, QuantizeDequantize};
pub use rms_norm::RmsNorm;
