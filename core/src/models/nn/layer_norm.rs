//! The normalisations along the last axis: about the mean, and about 0.

use super::normalise::{checked_epsilon, rescale, standardize};
use crate::graph::Property;
use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, FeaturesOf, Last, Size};
use crate::{Model, forward};

/// A [`LayerNormOf`] whose size the compiler knows.
pub type LayerNorm<const D: usize> = LayerNormOf<Size<D>>;

/// An [`RmsNormOf`] whose size the compiler knows.
pub type RmsNorm<const D: usize> = RmsNormOf<Size<D>>;

/// (x − mean) / √(variance + ε) · weight + bias along the last axis, with PyTorch's names.
///
/// The variance is the mean of the squared deviations.
#[derive(Model, Clone, Debug)]
pub struct LayerNormOf<D: Axis> {
    /// The scale, which starts at 1.
    pub weight: Param<(D,)>,
    /// The shift, which starts at 0.
    pub bias: Param<(D,)>,
    /// ε, which must be finite and at least 0. [`Init`] makes it 1e-5.
    #[model(skip)]
    pub epsilon: f64,
}

impl<D: Axis> LayerNormOf<D> {
    /// A new layer with this ε.
    pub fn new(epsilon: f64) -> Self {
        Self { weight: Param::filled(1.0), bias: Param::filled(0.0), epsilon }
    }
}

#[diagnostic::do_not_recommend]
impl<D: Axis> Init for LayerNormOf<D> {
    fn init(_: &mut Rng) -> Self {
        Self::new(1e-5)
    }
}

#[forward]
impl<D: Axis> LayerNormOf<D> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: FeaturesOf<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("layer_norm", &[Property::StoresBatchSums]);
        let y = standardize(x.var, x.var.last_axis(), checked_epsilon(self.epsilon));
        Tensor::new(y * self.weight.tensor().var + self.bias.tensor().var)
    }
}

impl<S: Last> Tensor<S> {
    /// (x − mean) / √(variance + `epsilon`) along the last axis: a [`LayerNorm`] with no parameters.
    #[track_caller]
    pub fn standardize(self, epsilon: f64) -> Self {
        let _scope = Scope::built_in("layer_norm", &[Property::StoresBatchSums]);
        Self::new(standardize(self.var, self.var.last_axis(), checked_epsilon(epsilon)))
    }
}

/// x / √(mean(x²) + ε) · weight along the last axis, with PyTorch's names.
#[derive(Model, Clone, Debug)]
pub struct RmsNormOf<D: Axis> {
    /// The scale, which starts at 1.
    pub weight: Param<(D,)>,
    /// ε, which must be finite and at least 0. [`Init`] makes it 2⁻²³, as PyTorch does in f32.
    #[model(skip)]
    pub epsilon: f64,
}

impl<D: Axis> RmsNormOf<D> {
    /// A new layer with this ε.
    pub fn new(epsilon: f64) -> Self {
        Self { weight: Param::filled(1.0), epsilon }
    }
}

#[diagnostic::do_not_recommend]
impl<D: Axis> Init for RmsNormOf<D> {
    fn init(_: &mut Rng) -> Self {
        Self::new(f32::EPSILON.into())
    }
}

#[forward]
impl<D: Axis> RmsNormOf<D> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: FeaturesOf<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("rms_norm", &[]);
        let y = rescale(x.var, x.var.last_axis(), checked_epsilon(self.epsilon));
        Tensor::new(y * self.weight.tensor().var)
    }
}
