//! A table of vectors.

use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::{Indices, Tensor};
use crate::shape::{Prefix, Size};
use crate::{Model, forward};

/// A vector of length `D` for each of `TOKENS` tokens, with PyTorch's name and initialisation.
#[derive(Model, Clone, Debug)]
pub struct Embedding<const TOKENS: usize, const D: usize> {
    /// One row for each token.
    pub weight: Param<(Size<TOKENS>, Size<D>)>,
}

#[diagnostic::do_not_recommend]
impl<const TOKENS: usize, const D: usize> Init for Embedding<TOKENS, D> {
    fn init(rng: &mut Rng) -> Self {
        Self { weight: Param::from_fn(|| rng.normal(1.0)) }
    }
}

#[forward]
impl<const TOKENS: usize, const D: usize> Embedding<TOKENS, D> {
    /// Each token's row, along a new last axis. A token out of range is an
    /// [`Error::Index`](crate::Error::Index).
    #[track_caller]
    pub fn forward<S: Prefix>(&self, tokens: Indices<S>) -> Tensor<S::Then<Size<D>>> {
        let _scope = Scope::built_in("embedding", &[]);
        Tensor::new(self.weight.tensor().var.gather(0, tokens.var))
    }
}
