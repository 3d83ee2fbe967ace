//! State that `forward` updates, and the optimizer does not.

use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, Dimension};

use super::entry::{Entry, leaf};
use crate::graph::trace::{self, Scope};
use crate::graph::{Op, Var};
use crate::models::tensor::{Tensor, Tensors};
use crate::numbers::data::{Approx, FloatElement};
use crate::numbers::scalar::Scalar;
use crate::program::Upkeep;
use crate::shape::{Dyn, Shape};
use crate::support::error::Result;

const SIGNED: Upkeep = Upkeep::Buffer { nonnegative: false };

/// A tensor of shape `S` that is saved with a model but takes no gradient, such as a running mean.
///
/// A training step bounds its new value as `updated/NAME`, like a parameter's.
pub struct Buffer<S> {
    entry: Entry,
    shape: PhantomData<fn() -> S>,
}

leaf!(Buffer<S>);

impl<S: Shape> Buffer<S> {
    /// A copy of `values`, which must have the shape `S`.
    pub fn new<A: FloatElement, D: Dimension>(values: &ArrayRef<A, D>) -> Result<Self> {
        Entry::new(SIGNED, S::AXES, Approx::new(values)).map(Self::holding)
    }

    /// `value` everywhere.
    pub fn filled(value: f32) -> Self {
        Self::holding(Entry::from_fn(SIGNED, S::AXES, &mut |_| value))
    }

    fn holding(entry: Entry) -> Self {
        Self { entry, shape: PhantomData }
    }

    /// Declares it never negative, so that its root is defined however wide its error is.
    ///
    /// Ulpine checks that the stored values are not negative, and that updates keep them so.
    #[must_use]
    pub fn nonnegative(mut self) -> Self {
        self.entry.upkeep = Upkeep::Buffer { nonnegative: true };
        self
    }

    /// The stored values, each rounded to `T` if `T` cannot hold it.
    pub fn values<T: Scalar>(&self) -> Array<T, S::Dim> {
        Tensor::<S>::arrays(self.entry.stored.values())
    }

    /// The buffer as a tensor, in `forward`, after the updates that this call has made so far.
    #[track_caller]
    pub fn tensor(&self) -> Tensor<S> {
        Tensor::new(self.entry.latest())
    }

    /// In training mode, replaces the buffer by `next` of it. The model changes only if the whole
    /// step succeeds. In evaluation mode, does nothing.
    ///
    /// Under mixed precision, `next` is computed in the format of the master weights.
    #[track_caller]
    pub fn update(&self, next: impl FnOnce(Tensor<S>) -> Tensor<S>) {
        update(&self.entry, Box::new(|old| next(Tensor::new(old)).var));
    }
}

#[track_caller]
fn update(buffer: &Entry, next: Box<dyn FnOnce(Var) -> Var + '_>) {
    let Some(source) = buffer.source_in_training() else { return };
    let Some(Op::Source(key, _)) = trace::with(|trace| trace.graph[source].op.clone()) else {
        return;
    };
    let _scope = Scope::update(key.name());
    let updated = Tensor::<Dyn>::new(next(buffer.latest())).detach().var.id();
    trace::with(|trace| trace.graph.effects.written.insert(source, updated));
}

impl<S> Clone for Buffer<S> {
    fn clone(&self) -> Self {
        Self { entry: self.entry.clone(), shape: PhantomData }
    }
}
