//! Layers and losses, built from the primitives and so bounded with no analysis of their own.

pub(crate) mod activation;
mod attention;
mod batch_norm;
pub(crate) mod cell;
pub(crate) mod conv;
mod conv_of;
pub(crate) mod conv_transpose;
mod cross_entropy;
mod dropout;
mod embedding;
mod group_norm;
mod heads;
mod int8_linear;
mod layer_norm;
mod linear;
mod loss;
mod multi_head_attention;
pub(crate) mod normalise;
mod pool;
mod quantize;
mod recurrent;
mod rotary;
mod scaled;
pub(crate) mod sliding;
pub(crate) mod softmax;
mod transformer;
mod upsample;

pub use attention::{AttentionMask, grouped_query_attention, scaled_dot_product_attention};
pub use batch_norm::{BatchNorm, BatchOf};
pub use conv::{Conv1d, Conv1dNoBias, Conv2d, Conv2dNoBias};
pub use conv_of::{Conv2dOf, Kernel, SlideBy, Taps};
pub use conv_transpose::{ConvTranspose1d, ConvTranspose2d};
pub use cross_entropy::{CrossEntropy, cross_entropy};
pub use dropout::Dropout;
pub use embedding::{Embedding, EmbeddingOf};
pub use group_norm::{GroupNorm, InstanceNorm};
pub use heads::Heads;
pub use int8_linear::Int8Linear;
pub use layer_norm::{LayerNorm, LayerNormOf, RmsNorm, RmsNormOf};
pub use linear::{Linear, LinearNoBias, LinearNoBiasOf, LinearOf};
pub use loss::{binary_cross_entropy_with_logits, huber, l1, mse};
pub use multi_head_attention::MultiHeadAttention;
pub use pool::{AvgPool1d, AvgPool2d, MaxPool1d, MaxPool2d};
pub use quantize::QuantizeDequantize;
pub use recurrent::{Gru, GruOf, Lstm, LstmOf, LstmState, Recurrent};
pub use transformer::{Activation, TransformerBlock};
pub use upsample::Upsample;

use crate::graph::Var;

/// Fails the recording, since the setting `name` is outside its `domain`.
#[track_caller]
fn refuse(name: &str, value: f64, domain: &str) -> Var {
    Var::fail(format!("{name} is {value:?}, but it must be {domain}"))
}
