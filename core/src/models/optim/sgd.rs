//! Stochastic gradient descent, plain and with momentum, as PyTorch defines them.

use super::{Contract, Slot, Update, check_range};
use crate::models::tensor::Tensor;
use crate::shape::Dyn;
use crate::support::error::Result;

/// p ← p − rate · (g + weight_decay · p).
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Sgd {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// The L2 penalty; 0 by default.
    pub weight_decay: f64,
}

impl Default for Sgd {
    fn default() -> Self {
        Self { rate: 1e-3, weight_decay: 0.0 }
    }
}

impl Contract for Sgd {
    fn name(&self) -> &str {
        "SGD"
    }

    fn check(&self) -> Result<()> {
        check_range("rate", self.rate, 0.0..)?;
        check_range("weight_decay", self.weight_decay, 0.0..)
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        step.param - penalised(step, self.weight_decay) * step.rate(self.rate)
    }
}

/// b ← momentum · b + g + weight_decay · p, then p ← p − rate · b.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Momentum {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// The share of the buffer that each step keeps; 0.9 by default.
    pub momentum: f64,
    /// The L2 penalty; 0 by default.
    pub weight_decay: f64,
}

impl Default for Momentum {
    fn default() -> Self {
        Self { rate: 1e-3, momentum: 0.9, weight_decay: 0.0 }
    }
}

impl Contract for Momentum {
    fn name(&self) -> &str {
        "momentum SGD"
    }

    fn check(&self) -> Result<()> {
        Sgd { rate: self.rate, weight_decay: self.weight_decay }.check()?;
        check_range("momentum", self.momentum, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::new("momentum_buffer")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let kept = step.state("momentum_buffer") * self.momentum;
        let buffer = kept + penalised(step, self.weight_decay);
        step.set_state("momentum_buffer", buffer);
        step.param - buffer * step.rate(self.rate)
    }
}

/// With d = g + weight_decay · p: b ← momentum · b + d, then p ← p − rate · (d + momentum · b).
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Nesterov {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// The share of the buffer that each step keeps; 0.9 by default.
    pub momentum: f64,
    /// The L2 penalty; 0 by default.
    pub weight_decay: f64,
}

impl Default for Nesterov {
    fn default() -> Self {
        Self { rate: 1e-3, momentum: 0.9, weight_decay: 0.0 }
    }
}

impl Contract for Nesterov {
    fn name(&self) -> &str {
        "Nesterov SGD"
    }

    fn check(&self) -> Result<()> {
        let Self { rate, momentum, weight_decay } = *self;
        Momentum { rate, momentum, weight_decay }.check()
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::new("momentum_buffer")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let grad = penalised(step, self.weight_decay);
        let buffer = step.state("momentum_buffer") * self.momentum + grad;
        step.set_state("momentum_buffer", buffer);
        step.param - (grad + buffer * self.momentum) * step.rate(self.rate)
    }
}

/// The gradient with an L2 penalty.
pub(super) fn penalised(step: &Update, weight_decay: f64) -> Tensor<Dyn> {
    if weight_decay == 0.0 { step.grad } else { step.grad + step.param * weight_decay }
}
