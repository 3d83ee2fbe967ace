//! The models and boxes that the tests share.

use ndarray::{Array1, Array2, arr2, array};
use serde_json::Value;
use ulpine::certificate::{Certificate, Checked, InputBox};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Backward, Context, Result};
use ulpine_tests::formula::{Any, Formula, only};

/// The 2-3-1 network.
#[derive(Model, Init, Clone)]
pub struct Small {
    pub hidden: Linear<2, 3>,
    pub out: Linear<3, 1>,
}

#[forward]
impl Small {
    pub fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 1] {
        self.out.forward(self.hidden.forward(x).relu())
    }
}

impl Small {
    pub fn at(&self, x: [f32; 2]) -> Context<'_, Self> {
        self.context(&arr2(&[x])).unwrap()
    }

    /// Over [`square`], in any order.
    pub fn certificate(&self) -> Certificate {
        self.at([0.0; 2]).certify(&square().cells(4), &Profile::any_order()).unwrap()
    }
}

pub fn square() -> InputBox {
    InputBox::new().range("x", -1.0..=1.0)
}

/// Every 2-3-1 network with weights in [−1, 1] and biases in [−0.25, 0.25].
pub fn all_small_networks() -> InputBox {
    square().range("param/*.weight", -1.0..=1.0).range("param/*.bias", -0.25..=0.25)
}

/// A classifier with a normalisation and elementary functions.
#[derive(Model, Init, Clone)]
pub struct Smooth {
    pub hidden: Linear<4, 8>,
    pub norm: LayerNorm<8>,
    pub out: Linear<8, 3>,
}

#[forward]
impl Smooth {
    pub fn forward(&self, x: Tensor![Batch; 4]) -> Tensor![Batch; 3] {
        self.out.forward(self.norm.forward(self.hidden.forward(x).tanh()).sigmoid()).softmax()
    }
}

/// A batch of two with its labels, and the backward pass of their cross-entropy.
pub fn backward<'m>(model: &'m Smooth, x: &[f32]) -> Backward<'m, Smooth> {
    let x = Array2::from_shape_vec((2, 4), x.into()).unwrap();
    let labels: Array1<u8> = array![2, 0];
    model.context(&x).unwrap().loss(cross_entropy, &labels).unwrap()
}

/// A function of one number `a`, traced at `at`.
pub fn scalar(formula: &Formula, at: f64) -> Context<'_, Formula> {
    formula.context(&only(&[at])).unwrap()
}

/// The error that certifying `function` over `a` in `low..=high` gives.
pub fn refusal(function: fn(Any, Any) -> Any, low: f64, high: f64) -> ulpine::Error {
    let inputs = InputBox::new().range("a", low..=high);
    scalar(&Formula::new(function), 1.0).certify(&inputs, &Profile::ulpine()).unwrap_err()
}

pub fn json(certificate: &Certificate) -> Value {
    serde_json::from_str(&certificate.to_json()).unwrap()
}

pub fn check_json(computation: &impl Evaluate, json: &Value) -> Result<Checked> {
    computation.check(&Certificate::from_json(json.to_string())?)
}
