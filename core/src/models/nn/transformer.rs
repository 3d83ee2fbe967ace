//! The transformer block.

use super::{AttentionMask, LayerNorm, Linear, MultiHeadAttention};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, Features, Size};
use crate::{Init, Model, forward};

/// The function between the two layers of a [`TransformerBlock`]'s MLP.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Activation {
    /// [`Tensor::gelu`], as in BERT.
    #[default]
    Gelu,
    /// [`Tensor::gelu_tanh`], as in GPT-2.
    GeluTanh,
    /// [`Tensor::relu`].
    Relu,
}

/// Self-attention with `H` heads, then an MLP of `HIDDEN` units, each with a residual connection.
///
/// With `PRE_NORM`, as in GPT-2, each branch normalises its input. Without, as in BERT, each
/// residual sum is normalised.
#[derive(Model, Init, Clone, Debug)]
pub struct TransformerBlock<
    const D: usize,
    const H: usize,
    const HIDDEN: usize,
    const PRE_NORM: bool = true,
> {
    /// The attention.
    pub attn: MultiHeadAttention<D, H>,
    /// The attention's normalisation.
    pub norm1: LayerNorm<D>,
    /// The MLP's first layer.
    pub linear1: Linear<D, HIDDEN>,
    /// The MLP's second layer.
    pub linear2: Linear<HIDDEN, D>,
    /// The MLP's normalisation.
    pub norm2: LayerNorm<D>,
    /// The MLP's activation. [`Init`] gives GELU.
    #[model(skip)]
    pub activation: Activation,
}

#[forward]
impl<const D: usize, const H: usize, const HIDDEN: usize, const PRE_NORM: bool>
    TransformerBlock<D, H, HIDDEN, PRE_NORM>
{
    /// Applies the block.
    #[track_caller]
    pub fn forward<B: Axis, T: Axis>(
        &self,
        x: Tensor<(B, T, Size<D>)>,
        mask: AttentionMask<B, T, T>,
    ) -> Tensor<(B, T, Size<D>)> {
        if PRE_NORM {
            let x = x + self.attn.forward(self.norm1.forward(x), mask);
            x + self.mlp(self.norm2.forward(x))
        } else {
            let x = self.norm1.forward(x + self.attn.forward(x, mask));
            self.norm2.forward(x + self.mlp(x))
        }
    }

    #[track_caller]
    fn mlp<S: Features<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        let hidden = self.linear1.forward(x);
        self.linear2.forward(match self.activation {
            Activation::Gelu => hidden.gelu(),
            Activation::GeluTanh => hidden.gelu_tanh(),
            Activation::Relu => hidden.relu(),
        })
    }
}
