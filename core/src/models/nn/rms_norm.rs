//! Root-mean-square normalisation.

use std::ops::Range;

use super::normalise::{Normalised, about_zero, checked_epsilon, mean_like};
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Composite, Var};
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Features, Size};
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
        let _scope = Scope::built_in("rms_norm", &[]);
        let y = rescale(x.var, x.var.last_axis(), checked_epsilon(self.epsilon));
        Tensor::new(y * self.weight.tensor().var)
    }
}

/// x / √(mean(x²) + `epsilon`) over `axes`.
#[track_caller]
pub(crate) fn rescale(x: Var, axes: Range<usize>, epsilon: Var) -> Var {
    static RESCALE: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, y, size] = operands(saved);
        vec![Some((g - y * mean_like(size, g * y)) / size)]
    });
    let Normalised { y, deviation, .. } = about_zero(x, |x| x.mean(axes.clone()), epsilon);
    y.composite(&RESCALE, &[x, y, deviation])
}
