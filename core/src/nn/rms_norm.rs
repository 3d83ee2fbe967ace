//! Root-mean-square normalisation.

use super::layer_norm::{mean_like, root_mean_square};
use crate::graph::Composite;
use crate::graph::trace::Scope;
use crate::model::{Init, Param, Rng};
use crate::primitive::operands;
use crate::shape::{Features, Size};
use crate::tensor::Tensor;
use crate::{Model, forward};

/// x / √(mean(x²) + ε) · weight along the last axis, with PyTorch's names.
#[derive(Model, Clone, Debug)]
pub struct RmsNorm<const D: usize> {
    /// The scale, which starts at 1.
    pub weight: Param<(Size<D>,)>,
    /// ε, which must be finite and at least 0. [`Init`] makes it 2⁻²³, as PyTorch does in f32.
    #[model(skip)]
    pub epsilon: f64,
}

impl<const D: usize> RmsNorm<D> {
    /// A new layer with this ε.
    pub fn new(epsilon: f64) -> Self {
        Self { weight: Param::filled(1.0), epsilon }
    }
}

#[diagnostic::do_not_recommend]
impl<const D: usize> Init for RmsNorm<D> {
    fn init(_: &mut Rng) -> Self {
        Self::new(f32::EPSILON.into())
    }
}

#[forward]
impl<const D: usize> RmsNorm<D> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Features<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("rms_norm");
        let size = root_mean_square(x.var, x.var.last_axis(), self.epsilon);
        let y = x.var / size;
        Tensor::new(y.composite(&RESCALE, &[x.var, y, size]) * self.weight.tensor().var)
    }
}

static RESCALE: Composite = Composite::PLAIN.derived_by(|saved, g| {
    let [_, y, size] = operands(saved);
    vec![Some((g - y * mean_like(size, g * y)) / size)]
});
