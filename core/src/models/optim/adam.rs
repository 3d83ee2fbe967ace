//! Adam, with an L2 penalty or with decoupled weight decay.

use super::contract::POSITIVE;
use super::sgd::penalised;
use super::{Contract, Slot, Update, check_range};
use crate::graph::Constant;
use crate::models::tensor::Tensor;
use crate::shape::Dyn;
use crate::support::error::Result;

/// PyTorch's AdamW, with its defaults and its names for the state.
///
/// Its bound needs no margin beyond `epsilon` > 0, so dead units do no harm.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct AdamW {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// The decay of the two moments; 0.9 and 0.999 by default.
    pub betas: (f64, f64),
    /// Added to the root of the second moment; 1e-8 by default.
    pub epsilon: f64,
    /// Each step takes `rate` times this share off the parameter; 0.01 by default.
    pub weight_decay: f64,
}

impl Default for AdamW {
    fn default() -> Self {
        Self { rate: 1e-3, betas: (0.9, 0.999), epsilon: 1e-8, weight_decay: 0.01 }
    }
}

impl Contract for AdamW {
    fn name(&self) -> &str {
        "AdamW"
    }

    fn check(&self) -> Result<()> {
        self.without_decay().check()?;
        check_range("weight_decay", self.weight_decay, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        self.without_decay().slots()
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let descent = self.without_decay().descent(step);
        // The small terms are joined first, so that the parameter is rounded only once.
        step.param - (descent + step.param * (step.rate(self.rate) * self.weight_decay))
    }
}

impl AdamW {
    fn without_decay(&self) -> Adam {
        Adam { rate: self.rate, betas: self.betas, epsilon: self.epsilon, weight_decay: 0.0 }
    }
}

/// PyTorch's Adam, with its defaults and its names for the state.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Adam {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// The decay of the two moments; 0.9 and 0.999 by default.
    pub betas: (f64, f64),
    /// Added to the root of the second moment; 1e-8 by default.
    pub epsilon: f64,
    /// The L2 penalty, which goes through the moments; 0 by default.
    pub weight_decay: f64,
}

impl Default for Adam {
    fn default() -> Self {
        AdamW::default().without_decay()
    }
}

impl Contract for Adam {
    fn name(&self) -> &str {
        "Adam"
    }

    fn check(&self) -> Result<()> {
        check_range("rate", self.rate, 0.0..)?;
        check_range("betas.0", self.betas.0, 0.0..1.0)?;
        check_range("betas.1", self.betas.1, 0.0..1.0)?;
        check_range("epsilon", self.epsilon, POSITIVE)?;
        check_range("weight_decay", self.weight_decay, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::new("exp_avg"), Slot::nonnegative("exp_avg_sq")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        step.param - self.descent(step)
    }
}

impl Adam {
    /// Updates the moments, and gives what to take off the parameter.
    fn descent(&self, step: &mut Update) -> Tensor<Dyn> {
        let [beta1, beta2] = [self.betas.0, self.betas.1].map(Constant::from);
        let grad = penalised(step, self.weight_decay);
        let first = step.state("exp_avg") * &beta1 + grad * (1.0 - &beta1);
        let second = step.state("exp_avg_sq") * &beta2 + grad.square() * (1.0 - &beta2);
        step.set_state("exp_avg", first);
        step.set_state("exp_avg_sq", second);

        let unbias = 1.0 / (1.0 - beta2.powi(step.number)).sqrt();
        let denominator = second.sqrt() * unbias + self.epsilon;
        step.margin("denominator", denominator);
        first / denominator * (step.rate(self.rate) / (1.0 - beta1.powi(step.number)))
    }
}
