//! The fully connected layer, with and without a bias.

use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, FeaturesOf, Size, WithAxis};
use crate::{Model, forward};

/// A [`LinearOf`] whose sizes the compiler knows.
pub type Linear<const IN: usize, const OUT: usize> = LinearOf<Size<IN>, Size<OUT>>;

/// A [`LinearNoBiasOf`] whose sizes the compiler knows.
pub type LinearNoBias<const IN: usize, const OUT: usize> = LinearNoBiasOf<Size<IN>, Size<OUT>>;

/// x·Wᵀ + b along the last axis, with PyTorch's names, layout and initialisation.
#[derive(Model, Clone, Debug)]
pub struct LinearOf<In: Axis, Out: Axis> {
    /// W, with one row for each output.
    pub weight: Param<(Out, In)>,
    /// b.
    pub bias: Param<(Out,)>,
}

#[diagnostic::do_not_recommend]
impl<In: Axis, Out: Axis> Init for LinearOf<In, Out> {
    fn init(rng: &mut Rng) -> Self {
        let weight = Param::by_fan_in(rng);
        Self { bias: Param::uniform(weight.fan_in_limit(), rng), weight }
    }
}

#[forward]
impl<In: Axis, Out: Axis> LinearOf<In, Out> {
    /// Applies the layer. The bias is added to the finished product.
    #[track_caller]
    pub fn forward<S: FeaturesOf<In>>(&self, x: Tensor<S>) -> Tensor<WithAxis<S, Out>> {
        let _scope = Scope::built_in("linear", &[]);
        Tensor::new(x.var.project(self.weight.tensor().var, true) + self.bias.tensor().var)
    }
}

/// x·Wᵀ along the last axis: PyTorch's `Linear` with `bias=False`.
#[derive(Model, Clone, Debug)]
pub struct LinearNoBiasOf<In: Axis, Out: Axis> {
    /// W, with one row for each output.
    pub weight: Param<(Out, In)>,
}

#[diagnostic::do_not_recommend]
impl<In: Axis, Out: Axis> Init for LinearNoBiasOf<In, Out> {
    fn init(rng: &mut Rng) -> Self {
        Self { weight: Param::by_fan_in(rng) }
    }
}

#[forward]
impl<In: Axis, Out: Axis> LinearNoBiasOf<In, Out> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: FeaturesOf<In>>(&self, x: Tensor<S>) -> Tensor<WithAxis<S, Out>> {
        let _scope = Scope::built_in("linear", &[]);
        Tensor::new(x.var.project(self.weight.tensor().var, true))
    }
}
