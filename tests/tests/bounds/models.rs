//! The small models that several topics use.

use ndarray::{Array1, Array2, array, aview1};
use ulpine::Result;
use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine_tests::formula::{Any, only};

#[derive(Model, Init, Clone, Debug)]
pub struct Mlp {
    pub hidden: Linear<3, 4>,
    pub out: Linear<4, 2>,
}

#[forward]
impl Mlp {
    pub fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 2] {
        #[named]
        let active = self.hidden.forward(x).relu();
        self.out.forward(active)
    }
}

impl Mlp {
    pub fn batch() -> (Array2<f32>, Array1<usize>) {
        (array![[0.1, -0.7, 0.3], [0.9, 0.2, -0.4]], array![1, 0])
    }
}

/// A layer that the output depends on, and two that it has no gradient for.
#[derive(Model, Init, Clone, Debug)]
pub struct PartlyUsed {
    pub used: Linear<3, 2>,
    pub frozen: Linear<3, 2>,
    pub unused: Linear<3, 2>,
}

#[forward]
impl PartlyUsed {
    pub fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 2] {
        self.used.forward(x) + self.frozen.forward(x).detach()
    }
}

/// Asserts that the text of `message` holds each of `parts`.
#[track_caller]
pub fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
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
