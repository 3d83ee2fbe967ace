//! State that `forward` updates, and the optimizer does not.

use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, Dimension, arr0};

use super::entry::{Entry, Role, leaf};
use crate::data::{Approx, Data, FloatElement};
use crate::error::Result;
use crate::graph::trace::{self, Scope};
use crate::graph::{Mode, Op, Var};
use crate::scalar::Scalar;
use crate::shape::Fixed;
use crate::tensor::{Tensor, Tensors};

/// A tensor of shape `S` that is saved with a model but takes no gradient, such as a running mean.
///
/// A training step bounds its new value as `updated/NAME`, like a parameter's.
pub struct Buffer<S> {
    entry: Entry,
    shape: PhantomData<fn() -> S>,
}

leaf!(Buffer<S>);

impl<S: Fixed> Buffer<S> {
    /// A copy of `values`, which must have the shape `S`.
    pub fn new<A: FloatElement, D: Dimension>(values: &ArrayRef<A, D>) -> Result<Self> {
        let stored = Approx::new(values);
        stored.expect_floats("the array for a buffer", &S::dims())?;
        Ok(Self::holding(stored))
    }

    /// `value` everywhere.
    pub fn filled(value: f32) -> Self {
        Self::holding(Approx::from_f32(S::dims(), || value))
    }

    fn holding(stored: Approx) -> Self {
        let role = Role::Buffer { nonnegative: false };
        Self { entry: Entry { stored, role }, shape: PhantomData }
    }

    /// Declares it never negative, so that its root is defined however wide its error is.
    ///
    /// Ulpine checks that the stored values are not negative, and that updates keep them so.
    #[must_use]
    pub fn nonnegative(mut self) -> Self {
        self.entry.role = Role::Buffer { nonnegative: true };
        self
    }

    /// The stored values, each rounded to `T` if `T` cannot hold it.
    pub fn values<T: Scalar>(&self) -> Array<T, S::Dim> {
        Tensor::<S>::arrays(self.entry.stored.values())
    }

    /// The buffer as a tensor, in `forward`, after the updates that this call has made so far.
    #[track_caller]
    pub fn tensor(&self) -> Tensor<S> {
        let latest = self.entry.source().and_then(|source| {
            trace::with(|trace| *trace.graph.effects.written.get(&source).unwrap_or(&source))
        });
        Tensor::new(latest.map_or(Var::DEAD, Var::of))
    }

    /// In training mode, replaces the buffer by `next` of it. The model changes only if the whole
    /// step succeeds. In evaluation mode, does nothing.
    ///
    /// Under mixed precision, `next` is computed in the format of the master weights.
    #[track_caller]
    pub fn update(&self, next: impl FnOnce(Tensor<S>) -> Tensor<S>) {
        let Some(source) = self.entry.source().filter(|_| Mode::current() == Mode::Training) else {
            return;
        };
        let Some(Op::Source(key, _)) = trace::with(|trace| trace.graph[source].op.clone()) else {
            return;
        };
        let _scope = Scope::update(key.strip_prefix("param/").unwrap_or(&key));
        let updated = next(self.tensor()).detach().var.id();
        trace::with(|trace| trace.graph.effects.written.insert(source, updated));
    }
}

impl<S> Clone for Buffer<S> {
    fn clone(&self) -> Self {
        Self { entry: self.entry.clone(), shape: PhantomData }
    }
}

/// An integer that is saved with a model, such as the number of batches seen. It starts at 0.
#[derive(Clone)]
pub struct Counter {
    entry: Entry,
}

leaf!(Counter);

impl Default for Counter {
    fn default() -> Self {
        let role = Role::Buffer { nonnegative: true };
        Self { entry: Entry { stored: Approx::new(&arr0(0_i64)), role } }
    }
}

impl Counter {
    /// The stored count. It changes only when a call that takes steps returns.
    pub fn count(&self) -> i64 {
        count(&self.entry)
    }

    /// In training mode, adds 1 if the step succeeds. In evaluation mode, does nothing.
    #[track_caller]
    pub fn increment(&self) {
        if let Some(source) = self.entry.source().filter(|_| Mode::current() == Mode::Training) {
            trace::with(|trace| trace.graph.effects.counted.push(source));
        }
    }
}

fn count(counter: &Entry) -> i64 {
    let Data::Int(count) = &counter.stored.data else { unreachable!("a counter holds an integer") };
    count[0]
}

impl Entry {
    /// Adds to the entry of a [`Counter`].
    pub(crate) fn count_up(&mut self, by: i64) {
        self.stored = Approx::new(&arr0(count(self).saturating_add(by)));
    }
}
