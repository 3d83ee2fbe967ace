//! A trainable tensor.

use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, Dimension};

use super::Rng;
use super::entry::{Entry, leaf};
use crate::models::tensor::{Tensor, Tensors};
use crate::numbers::data::{Approx, FloatElement};
use crate::numbers::scalar::Scalar;
use crate::program::Upkeep;
use crate::shape::Shape;
use crate::support::error::Result;

/// A trainable tensor of shape `S`. The [`Param!`](crate::Param!) macro writes the type.
///
/// Its run-time axes take their lengths from the [`Sizes`](crate::Sizes) that it is built with.
/// It keeps the format that it was last set or updated in.
pub struct Param<S> {
    entry: Entry,
    shape: PhantomData<fn() -> S>,
}

leaf!(Param<S>);

impl<S: Shape> Param<S> {
    /// A copy of `values`, which must have the shape `S`.
    pub fn new<A: FloatElement, D: Dimension>(values: &ArrayRef<A, D>) -> Result<Self> {
        Entry::new(Upkeep::Trainable, S::AXES, Approx::new(values)).map(Self::holding)
    }

    fn holding(entry: Entry) -> Self {
        Self { entry, shape: PhantomData }
    }

    /// Each element from a call of `value`, in row-major order.
    pub fn from_fn(mut value: impl FnMut() -> f32) -> Self {
        Self::holding(Entry::from_fn(Upkeep::Trainable, S::AXES, &mut |_| value()))
    }

    /// `value` everywhere.
    pub fn filled(value: f32) -> Self {
        Self::from_fn(|| value)
    }

    /// Drawn uniformly between `-limit` and `limit`.
    pub fn uniform(limit: f64, rng: &mut Rng) -> Self {
        Self::from_fn(|| rng.uniform(limit))
    }

    /// As PyTorch draws the weights of a linear layer or a convolution.
    pub(crate) fn by_fan_in(rng: &mut Rng) -> Self {
        let mut limit = None;
        let value = &mut |dims: &_| rng.uniform(*limit.get_or_insert_with(|| fan_in_limit(dims)));
        Self::holding(Entry::from_fn(Upkeep::Trainable, S::AXES, value))
    }

    pub(crate) fn fan_in_limit(&self) -> f64 {
        fan_in_limit(&self.entry.stored.dims)
    }

    /// The stored values, each rounded to `T` if `T` cannot hold it.
    pub fn values<T: Scalar>(&self) -> Array<T, S::Dim> {
        Tensor::<S>::arrays(self.entry.stored.values())
    }

    /// Declares that each element is within `error` of the exact parameter.
    ///
    /// The declaration is about these values: a step that replaces them ends it.
    pub fn declare_error(&mut self, error: f64) -> Result<()> {
        self.entry.stored.declare_error(error)
    }

    /// Like [`Param::declare_error`], with an error for each element.
    pub fn declare_errors<D: Dimension>(&mut self, errors: &ArrayRef<f64, D>) -> Result<()> {
        self.entry.stored.declare_errors(errors)
    }

    /// The parameter as a tensor, in `forward`. Every use is the same, tied parameter.
    #[track_caller]
    pub fn tensor(&self) -> Tensor<S> {
        Tensor::new(self.entry.latest())
    }
}

/// 1/√n, for the n elements that each index of the first axis has.
fn fan_in_limit(dims: &[usize]) -> f64 {
    1.0 / (dims[1..].iter().product::<usize>() as f64).sqrt()
}

impl<S> Clone for Param<S> {
    fn clone(&self) -> Self {
        Self { entry: self.entry.clone(), shape: PhantomData }
    }
}
