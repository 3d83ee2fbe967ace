//! Multi-head attention.

use super::{AttentionMask, Heads, Linear, scaled_dot_product_attention};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, Size};
use crate::{Init, Model, forward};

/// Attention with `H` heads over `D` features, between four projections.
///
/// A query that may see no key attends to zeros, so its result is the bias of `out`.
#[derive(Model, Init, Clone, Debug)]
pub struct MultiHeadAttention<const D: usize, const H: usize> {
    /// Makes the queries.
    pub q: Linear<D, D>,
    /// Makes the keys.
    pub k: Linear<D, D>,
    /// Makes the values.
    pub v: Linear<D, D>,
    /// Mixes the heads' results.
    pub out: Linear<D, D>,
    /// Splits the features. It has no parameters.
    pub heads: Heads<D, H>,
    /// The base of the [rotary positions](Tensor::rotary) of queries and keys. [`Init`] gives none.
    #[model(skip)]
    pub rotary_base: Option<f64>,
}

#[forward]
impl<const D: usize, const H: usize> MultiHeadAttention<D, H> {
    /// Lets each position of `x` attend to the positions of `x`.
    #[track_caller]
    pub fn forward<B: Axis, T: Axis>(
        &self,
        x: Tensor<(B, T, Size<D>)>,
        mask: AttentionMask<B, T, T>,
    ) -> Tensor<(B, T, Size<D>)> {
        self.attend(x, x, mask)
    }

    /// Lets each position of `x` attend to the positions of `memory`.
    #[track_caller]
    pub fn attend<B: Axis, Q: Axis, K: Axis>(
        &self,
        x: Tensor<(B, Q, Size<D>)>,
        memory: Tensor<(B, K, Size<D>)>,
        mask: AttentionMask<B, Q, K>,
    ) -> Tensor<(B, Q, Size<D>)> {
        let mut queries = self.heads.split(self.q.forward(x));
        let mut keys = self.heads.split(self.k.forward(memory));
        let values = self.heads.split(self.v.forward(memory));
        if let Some(base) = self.rotary_base {
            (queries, keys) = (queries.rotary(base, 0), keys.rotary(base, 0));
        }
        let attended = scaled_dot_product_attention(queries, keys, values, mask);
        self.out.forward(self.heads.merge(attended))
    }
}
