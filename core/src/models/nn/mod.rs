//! Layers and losses, built from the primitives and so bounded with no analysis of their own.

pub(crate) mod activation;
mod attention;
mod batch_norm;
pub(crate) mod conv;
mod cross_entropy;
mod dropout;
mod embedding;
mod heads;
mod int8_linear;
mod layer_norm;
mod linear;
mod loss;
mod multi_head_attention;
pub(crate) mod normalise;
mod pool;
mod quantize;
mod rotary;
mod scaled;
pub(crate) mod sliding;
pub(crate) mod softmax;
mod transformer;

pub use attention::{AttentionMask, scaled_dot_product_attention};
pub use batch_norm::{BatchNorm, BatchOf};
pub use conv::{Conv1d, Conv1dNoBias, Conv2d, Conv2dNoBias};
pub use cross_entropy::{CrossEntropy, cross_entropy};
pub use dropout::Dropout;
pub use embedding::Embedding;
pub use heads::Heads;
pub use int8_linear::Int8Linear;
pub use layer_norm::{LayerNorm, RmsNorm};
pub use linear::{Linear, LinearNoBias};
pub use loss::{binary_cross_entropy_with_logits, huber, l1, mse};
pub use multi_head_attention::MultiHeadAttention;
pub use pool::{AvgPool1d, AvgPool2d, MaxPool1d, MaxPool2d};
pub use quantize::QuantizeDequantize;
pub use transformer::{Activation, TransformerBlock};

use crate::graph::Var;

/// Fails the recording, since the setting `name` is outside its `domain`.
#[track_caller]
fn refuse(name: &str, value: f64, domain: &str) -> Var {
    Var::fail(format!("{name} is {value:?}, but it must be {domain}"))
}
