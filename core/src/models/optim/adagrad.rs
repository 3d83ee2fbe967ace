//! Adagrad.

use super::contract::POSITIVE;
use super::sgd::penalised;
use super::{Contract, Slot, Update, check_range};
use crate::graph::Constant;
use crate::models::tensor::Tensor;
use crate::shape::Dyn;
use crate::support::error::Result;

/// PyTorch's Adagrad, with its defaults and its name for the state.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Adagrad {
    /// The learning rate; 0.01 by default.
    pub rate: f64,
    /// After t updates, the rate is divided by 1 + t · `rate_decay`; 0 by default.
    pub rate_decay: f64,
    /// Added to the root of the sum of squares; 1e-10 by default.
    pub epsilon: f64,
    /// The L2 penalty; 0 by default.
    pub weight_decay: f64,
    /// What the sum of squares starts from; 0 by default.
    pub initial_sum: f64,
}

impl Default for Adagrad {
    fn default() -> Self {
        Self { rate: 0.01, rate_decay: 0.0, epsilon: 1e-10, weight_decay: 0.0, initial_sum: 0.0 }
    }
}

impl Contract for Adagrad {
    fn name(&self) -> &str {
        "Adagrad"
    }

    fn check(&self) -> Result<()> {
        check_range("rate", self.rate, 0.0..)?;
        check_range("rate_decay", self.rate_decay, 0.0..)?;
        check_range("epsilon", self.epsilon, POSITIVE)?;
        check_range("weight_decay", self.weight_decay, 0.0..)?;
        check_range("initial_sum", self.initial_sum, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::nonnegative("sum")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let (grad, earlier) = (penalised(step, self.weight_decay), step.number - 1);
        let mut sum = step.state("sum");
        if earlier == 0 && self.initial_sum > 0.0 {
            // Fresh state is 0 here, while PyTorch's already holds the initial sum.
            sum = sum.maximum(Tensor::constant(self.initial_sum));
        }
        sum = sum + grad.square();
        step.set_state("sum", sum);
        let denominator = sum.sqrt() + self.epsilon;
        step.margin("denominator", denominator);
        let slowdown = 1.0 + Constant::from(self.rate_decay) * earlier as f64;
        step.param - grad / denominator * (step.rate(self.rate) / slowdown)
    }
}
