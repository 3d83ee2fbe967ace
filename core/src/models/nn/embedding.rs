//! A table of vectors.

use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::{Indices, Tensor};
use crate::shape::{Axis, Prefix, Size};
use crate::{Model, forward};

/// An [`EmbeddingOf`] whose sizes the compiler knows.
pub type Embedding<const TOKENS: usize, const D: usize> = EmbeddingOf<Size<TOKENS>, Size<D>>;

/// A vector along `D` for each of the `Tokens`, with PyTorch's name and initialisation.
#[derive(Model, Clone, Debug)]
pub struct EmbeddingOf<Tokens: Axis, D: Axis> {
    /// One row for each token.
    pub weight: Param<(Tokens, D)>,
}

#[diagnostic::do_not_recommend]
impl<Tokens: Axis, D: Axis> Init for EmbeddingOf<Tokens, D> {
    fn init(rng: &mut Rng) -> Self {
        Self { weight: Param::from_fn(|| rng.normal(1.0)) }
    }
}

#[forward]
impl<Tokens: Axis, D: Axis> EmbeddingOf<Tokens, D> {
    /// Each token's row, along a new last axis. A token out of range is an
    /// [`Error::Index`](crate::Error::Index).
    #[track_caller]
    pub fn forward<S: Prefix>(&self, tokens: Indices<S>) -> Tensor<S::Then<D>> {
        let _scope = Scope::built_in("embedding", &[]);
        Tensor::new(self.weight.tensor().var.gather(0, tokens.var))
    }
}
