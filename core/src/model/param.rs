//! A trainable tensor.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, Dimension};

use super::{Inventory, Model, Rng};
use crate::data::{Approx, FloatElement};
use crate::error::Result;
use crate::graph::{Var, trace};
use crate::mirror::Mirrored;
use crate::scalar::Scalar;
use crate::shape::Fixed;
use crate::tensor::{Tensor, Tensors};

/// A trainable tensor of shape `S`. The [`Param!`](crate::Param!) macro writes the type.
///
/// It keeps the format that it was last set or updated in.
pub struct Param<S> {
    stored: Approx,
    shape: PhantomData<fn() -> S>,
}

impl<S: Fixed> Param<S> {
    /// A copy of `values`, which must have the shape `S`.
    pub fn new<A: FloatElement, D: Dimension>(values: &ArrayRef<A, D>) -> Result<Self> {
        let stored = Approx::new(values);
        stored.expect_floats("the array for a parameter", &S::dims())?;
        Ok(Self { stored, shape: PhantomData })
    }

    /// Each element from a call of `value`, in row-major order.
    pub fn from_fn(value: impl FnMut() -> f32) -> Self {
        Self { stored: Approx::from_f32(S::dims(), value), shape: PhantomData }
    }

    /// `value` everywhere.
    pub fn filled(value: f32) -> Self {
        Self::from_fn(|| value)
    }

    /// Drawn uniformly between `-limit` and `limit`.
    pub fn uniform(limit: f64, rng: &mut Rng) -> Self {
        Self::from_fn(|| rng.uniform(limit))
    }

    /// The stored values, each rounded to `T` if `T` cannot hold it.
    pub fn values<T: Scalar>(&self) -> Array<T, S::Dim> {
        Tensor::<S>::arrays(self.stored.values())
    }

    /// Declares that each element is within `error` of the exact parameter.
    ///
    /// The declaration is about these values: a step that replaces them ends it.
    pub fn declare_error(&mut self, error: f64) -> Result<()> {
        self.stored.declare_error(error)
    }

    /// Like [`Param::declare_error`], with an error for each element.
    pub fn declare_errors<D: Dimension>(&mut self, errors: &ArrayRef<f64, D>) -> Result<()> {
        self.stored.declare_errors(errors)
    }

    /// The parameter as a tensor, in `forward`. Every use is the same, tied parameter.
    #[track_caller]
    pub fn tensor(&self) -> Tensor<S> {
        Tensor::new(var_of(&self.stored))
    }
}

#[track_caller]
fn var_of(stored: &Approx) -> Var {
    let address = std::ptr::from_ref(stored).addr();
    match trace::with(|trace| trace.addresses.params.get(&address).copied()).flatten() {
        Some(node) => Var::of(node),
        None => Var::fail(
            "this parameter is not one of the model's: it is a copy, or its field is skipped"
                .into(),
        ),
    }
}

#[diagnostic::do_not_recommend]
impl<S> Mirrored for Param<S> {
    type Mirror<T> = T;

    fn leaves<'a, T>(mirror: &'a T, path: &str, found: &mut Vec<(String, &'a T)>) {
        found.push((path.into(), mirror));
    }
}

#[diagnostic::do_not_recommend]
impl<S> Model for Param<S> {
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> T {
        leaf(path)
    }

    fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>) {
        inventory.params.push((path.into(), &self.stored));
    }

    fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Approx>) {
        found.push(&mut self.stored);
    }
}

impl<S> Clone for Param<S> {
    fn clone(&self) -> Self {
        Self { stored: self.stored.clone(), shape: PhantomData }
    }
}

impl<S> fmt::Debug for Param<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stored.fmt(f)
    }
}
