//! The fully connected layer, with and without a bias.

use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Features, Size, With};
use crate::{Model, forward};

/// x·Wᵀ + b along the last axis, with PyTorch's names, layout and initialisation.
#[derive(Model, Clone, Debug)]
pub struct Linear<const IN: usize, const OUT: usize> {
    /// W, with one row for each output.
    pub weight: Param<(Size<OUT>, Size<IN>)>,
    /// b.
    pub bias: Param<(Size<OUT>,)>,
}

#[diagnostic::do_not_recommend]
impl<const IN: usize, const OUT: usize> Init for Linear<IN, OUT> {
    fn init(rng: &mut Rng) -> Self {
        let limit = 1.0 / (IN as f64).sqrt();
        Self { weight: Param::uniform(limit, rng), bias: Param::uniform(limit, rng) }
    }
}

#[forward]
impl<const IN: usize, const OUT: usize> Linear<IN, OUT> {
    /// Applies the layer. The bias is added to the finished product.
    #[track_caller]
    pub fn forward<S: Features<IN>>(&self, x: Tensor<S>) -> Tensor<With<S, OUT>> {
        let _scope = Scope::built_in("linear", &[]);
        Tensor::new(x.var.project(self.weight.tensor().var, true) + self.bias.tensor().var)
    }
}

/// x·Wᵀ along the last axis: PyTorch's `Linear` with `bias=False`.
#[derive(Model, Clone, Debug)]
pub struct LinearNoBias<const IN: usize, const OUT: usize> {
    /// W, with one row for each output.
    pub weight: Param<(Size<OUT>, Size<IN>)>,
}

#[diagnostic::do_not_recommend]
impl<const IN: usize, const OUT: usize> Init for LinearNoBias<IN, OUT> {
    fn init(rng: &mut Rng) -> Self {
        Self { weight: Param::uniform(1.0 / (IN as f64).sqrt(), rng) }
    }
}

#[forward]
impl<const IN: usize, const OUT: usize> LinearNoBias<IN, OUT> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Features<IN>>(&self, x: Tensor<S>) -> Tensor<With<S, OUT>> {
        let _scope = Scope::built_in("linear", &[]);
        Tensor::new(x.var.project(self.weight.tensor().var, true))
    }
}
