//! Batch normalisation.

use super::normalise::{Normalised, about_mean, by_running_statistics, gradient};
use super::refuse;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Composite, Constant, Mode, Property, Var};
use crate::models::model::{Buffer, Counter, Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, Shape, Size};
use crate::{Model, forward};

/// Shapes of a batch with `C` channels on axis 1, and up to three axes after them.
#[diagnostic::on_unimplemented(
    message = "this layer takes {C} channels on axis 1, but the tensor has shape `{Self}`",
    label = "the second axis must be {C}"
)]
pub trait BatchOf<const C: usize>: Shape {}

macro_rules! ranks {
    ($($($space:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N: Axis, const C: usize, $($space: Axis),*> BatchOf<C> for (N, Size<C>, $($space),*) {}
    )*};
}

ranks! { ; W; H W; D H W; }

/// PyTorch's `BatchNorm1d`, `BatchNorm2d` and `BatchNorm3d`: (x − mean) / √(variance + ε) · weight
/// + bias, for each of `C` channels.
///
/// Training uses the batch's statistics and updates the running ones, which evaluation uses.
#[derive(Model, Clone, Debug)]
pub struct BatchNorm<const C: usize> {
    /// The scale; 1 at the start.
    pub weight: Param<(Size<C>,)>,
    /// The shift; 0 at the start.
    pub bias: Param<(Size<C>,)>,
    /// The moving average of the batches' means.
    pub running_mean: Buffer<(Size<C>,)>,
    /// The moving average of the batches' unbiased variances.
    pub running_var: Buffer<(Size<C>,)>,
    /// The number of batches that have been averaged.
    pub num_batches_tracked: Counter,
    /// Added to the variance; 1e-5 by default.
    #[model(skip)]
    pub epsilon: f64,
    /// The share of a new batch in the moving averages; 0.1 by default.
    #[model(skip)]
    pub momentum: f64,
}

impl<const C: usize> Default for BatchNorm<C> {
    fn default() -> Self {
        Self {
            weight: Param::filled(1.0),
            bias: Param::filled(0.0),
            running_mean: Buffer::filled(0.0),
            running_var: Buffer::filled(1.0).nonnegative(),
            num_batches_tracked: Counter::default(),
            epsilon: 1e-5,
            momentum: 0.1,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<const C: usize> Init for BatchNorm<C> {
    fn init(_: &mut Rng) -> Self {
        Self::default()
    }
}

#[forward]
impl<const C: usize> BatchNorm<C> {
    /// Applies the layer. Training needs more than one value for each channel.
    #[track_caller]
    pub fn forward<S: BatchOf<C>>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("batch_norm", &[Property::BatchNorm]);
        Tensor::new(self.apply(x.var))
    }
}

impl<const C: usize> BatchNorm<C> {
    fn apply(&self, x: Var) -> Var {
        if !(0.0..f64::INFINITY).contains(&self.epsilon) {
            return refuse("`epsilon`", self.epsilon, "finite and at least 0");
        }
        if !(0.0..=1.0).contains(&self.momentum) {
            return refuse("`momentum`", self.momentum, "from 0 to 1");
        }
        let dims = x.dims();
        let [rows, _, space @ ..] = &dims[..] else { return x };
        let x = x.reshape(&[*rows, C, space.iter().product()]);
        let weight = column(self.weight.tensor());
        let scaled = match Mode::current() {
            Mode::Training => self.by_batch(x) * weight,
            Mode::Evaluation => {
                let running = [&self.running_mean, &self.running_var].map(|x| column(x.tensor()));
                by_running_statistics(x, running, weight, Var::constant(self.epsilon))
            }
        };
        (scaled + column(self.bias.tensor())).reshape(&dims)
    }

    /// Normalises [rows, channels, positions] by its own statistics, and tracks them.
    fn by_batch(&self, x: Var) -> Var {
        let count = values_per_channel(x);
        if count < 2.0 {
            return Var::fail("training needs more than 1 value per channel".into());
        }
        let Normalised { y, mean, variance, deviation } =
            about_mean(x, channel_mean, Var::constant(self.epsilon));

        let share = Constant::from(self.momentum);
        let track = |running: &Buffer<(Size<C>,)>, batch: Var, weight: Constant| {
            let batch = Tensor::<(Size<C>,)>::new(batch.reshape(&[C]));
            running.update(|old| old * (1.0 - &share) + batch * weight);
        };
        track(&self.running_mean, mean, share.clone());
        track(&self.running_var, variance, &share * count / (count - 1.0));
        self.num_batches_tracked.increment();

        y.composite(&Composite::PLAIN.derived_by(normalised_derivative), &[x, y, deviation])
    }
}

/// With y the normalised values and h = g − mean g, it is (h − y · mean(h · y)) / deviation.
///
/// The usual form has mean(g · y), which is equal since mean y = 0. But the computed y do not quite
/// sum to 0, and a large mean of g would multiply what is left.
fn normalised_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, y, deviation] = operands(saved);
    vec![Some(gradient(g, [y, deviation], channel_mean))]
}

/// One number for each channel, ready to broadcast.
fn column<const C: usize>(vector: Tensor<(Size<C>,)>) -> Var {
    vector.var.reshape(&[C, 1])
}

fn values_per_channel(x: Var) -> f64 {
    if let [rows, _, positions] = x.dims()[..] { (rows * positions) as f64 } else { 0.0 }
}

/// Sums over positions, then over rows.
fn channel_mean(x: Var) -> Var {
    x.sum(2..3).sum(0..1) / values_per_channel(x)
}
