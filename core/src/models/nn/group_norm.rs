//! The normalisations of each image by itself: in groups of channels, and channel by channel.

use super::BatchOf;
use super::normalise::{checked_epsilon, standardize};
use crate::graph::trace::Scope;
use crate::graph::{Property, Var};
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{IntoGroups, Position, Size};
use crate::{Model, forward};

/// (x − mean) / √(variance + ε) · weight + bias, over each of `GROUPS` groups of the `C` channels.
///
/// With one channel in each group, it is PyTorch's `InstanceNorm2d` with `affine=True`.
#[derive(Model, Clone, Debug)]
pub struct GroupNorm<const GROUPS: usize, const C: usize> {
    /// The scale of each channel, which starts at 1.
    pub weight: Param<(Size<C>,)>,
    /// The shift of each channel, which starts at 0.
    pub bias: Param<(Size<C>,)>,
    /// ε, which must be finite and at least 0. [`Init`] makes it 1e-5.
    #[model(skip)]
    pub epsilon: f64,
}

impl<const GROUPS: usize, const C: usize> Init for GroupNorm<GROUPS, C>
where
    Size<C>: IntoGroups<GROUPS>,
{
    fn init(_: &mut Rng) -> Self {
        Self { weight: Param::filled(1.0), bias: Param::filled(0.0), epsilon: 1e-5 }
    }
}

#[forward]
impl<const GROUPS: usize, const C: usize> GroupNorm<GROUPS, C> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: BatchOf<C>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("group_norm", PROPERTIES);
        let [weight, bias] = [&self.weight, &self.bias].map(|own| own.tensor().var.unsqueeze(1));
        let y = in_groups(x.var, GROUPS, self.epsilon);
        Tensor::new((y * weight + bias).reshape(&x.var.dims()))
    }
}

/// PyTorch's `InstanceNorm1d`, `InstanceNorm2d` and `InstanceNorm3d` with their defaults:
/// (x − mean) / √(variance + ε) over each channel of each image, with no parameters.
#[derive(Model, Clone, Copy, Debug)]
pub struct InstanceNorm {
    /// ε, which must be finite and at least 0. [`Init`] makes it 1e-5.
    #[model(skip)]
    pub epsilon: f64,
}

impl Init for InstanceNorm {
    fn init(_: &mut Rng) -> Self {
        Self { epsilon: 1e-5 }
    }
}

#[forward]
impl InstanceNorm {
    /// Applies the layer to `[batch, channels, ..]`.
    #[track_caller]
    pub fn forward<S: Position<2>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("instance_norm", PROPERTIES);
        let dims = x.var.dims();
        let channels = dims.get(1).copied().unwrap_or(1);
        Tensor::new(in_groups(x.var, channels, self.epsilon).reshape(&dims))
    }
}

/// As in a batch norm, runtimes fold the mean and the deviation into a scale and a shift.
const PROPERTIES: &[Property] = &[Property::BatchNorm, Property::StoresBatchSums];

/// Gives the shape [batch, channels, positions].
fn in_groups(x: Var, groups: usize, epsilon: f64) -> Var {
    let [batch, channels, ref space @ ..] = x.dims()[..] else { return Var::DEAD };
    if channels.checked_rem(groups) != Some(0) {
        return Var::fail(format!("cannot split {channels} channels into {groups} groups"));
    }
    let positions: usize = space.iter().product();
    let grouped = x.reshape(&[batch, groups, channels / groups * positions]);
    standardize(grouped, 2..3, checked_epsilon(epsilon)).reshape(&[batch, channels, positions])
}
