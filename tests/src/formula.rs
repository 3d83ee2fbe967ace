//! Models for tests of one expression.

use ndarray::{ArrayD, aview1};
use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine::shape::Dyn;
use ulpine::{Backward, Bounded, Bounds, Gradients, Result, Scalar};

/// A tensor of any shape.
pub type Any = Tensor<Dyn>;

/// A function of two tensors.
#[derive(Model, Clone, Copy)]
pub struct Formula {
    #[model(skip)]
    function: fn(Any, Any) -> Any,
}

#[forward]
impl Formula {
    pub fn forward(&self, a: Any, b: Any) -> Any {
        (self.function)(a, b)
    }
}

impl Formula {
    pub fn new(function: fn(Any, Any) -> Any) -> Self {
        Self { function }
    }

    /// The result in the real numbers.
    pub fn exact(&self, input: &(Approx, Approx)) -> ArrayD<Real> {
        self.predict::<Real>(input).unwrap()
    }

    /// The result in `S`, with its bounds.
    pub fn bound<S: Scalar>(&self, method: Bound, input: &(Approx, Approx)) -> Bounded {
        self.context(input).unwrap().bounds::<S>(method).unwrap().output.clone()
    }

    /// The backward pass of the sum of the result.
    pub fn backward(&self, input: &(Approx, Approx)) -> Backward<'_, Self> {
        let context = self.context(input).unwrap();
        let mut seeds = context.seeds();
        seeds.output = Some(Approx::new(&self.predict::<f32>(input).unwrap().mapv(|_| 1_f32)));
        context.backward(&seeds).unwrap()
    }

    /// The result and the gradients of its sum in `S`, with their bounds.
    pub fn bound_gradients<S: Scalar>(
        &self,
        method: Bound,
        input: &(Approx, Approx),
    ) -> Bounds<Gradients<Self, Bounded>> {
        self.backward(input).bounds::<S>(method).unwrap()
    }
}

/// An exact vector.
pub fn vector(values: &[f64]) -> Approx {
    Approx::new(&aview1(values))
}

/// The input of a formula that ignores its second argument.
pub fn only(values: &[f64]) -> (Approx, Approx) {
    (vector(values), vector(&[0.0]))
}

/// The inner product of two vectors, as a matrix product.
#[track_caller]
pub fn dot(a: Any, b: Any) -> Any {
    let row: Tensor![1, Seq] = a.reshape_dyn();
    let column: Tensor![Seq; 1] = b.reshape_dyn();
    row.matmul(column).reshape_dyn()
}

/// A vector of parameters, and a function of it and the input.
#[derive(Model, Clone)]
pub struct Trainable<const N: usize> {
    pub p: Param<(Size<N>,)>,
    #[model(skip)]
    function: fn(Any, Any) -> Any,
}

#[forward]
impl<const N: usize> Trainable<N> {
    pub fn forward(&self, x: Any) -> Any {
        (self.function)(self.p.tensor().reshape_dyn(), x)
    }
}

impl<const N: usize> Trainable<N> {
    pub fn new(p: [f32; N], function: fn(Any, Any) -> Any) -> Self {
        Self { p: Param::new(&aview1(&p)).unwrap(), function }
    }

    /// Takes `steps` steps in f32 to lower the sum of the function at `x`.
    pub fn train(
        &mut self,
        method: Bound,
        (x, steps): (&[f64], usize),
        optimizer: &mut Optimizer<impl Contract>,
    ) -> Result<Step<Self>> {
        self.bound_steps::<f32>(method, &vec![only(x); steps], |y: Any, _: Any| y.sum(), optimizer)
    }
}
