//! A gradient as a part of `forward`.

use super::Tensor;
use crate::graph::differentiate::gradient;
use crate::graph::{Role, Var};
use crate::shape::Shape;

impl Tensor<()> {
    /// The gradient of this number with respect to `x`, which it must have been computed from.
    ///
    /// The result is a tensor like any other, so a loss may depend on it, as a gradient penalty
    /// does. This is PyTorch's `torch.autograd.grad` with `create_graph=True`.
    #[track_caller]
    pub fn grad<S: Shape>(self, x: Tensor<S>) -> Tensor<S> {
        Tensor::new(match gradient(self.var.id(), x.var.id()) {
            // Profiles describe the first derivatives of other backends, and no later ones.
            Some(grad) => grad.playing(Role::OwnFormula, &[]),
            None => Var::fail("`grad` was given a tensor that no gradient reaches".into()),
        })
    }
}
