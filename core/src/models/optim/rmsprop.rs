//! RMSprop.

use super::contract::POSITIVE;
use super::sgd::penalised;
use super::{Contract, Slot, Update, check_range};
use crate::graph::Constant;
use crate::models::tensor::Tensor;
use crate::shape::Dyn;
use crate::support::error::Result;

/// PyTorch's RMSprop, with its defaults and its names for the state.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct RmsProp {
    /// The learning rate; 0.01 by default.
    pub rate: f64,
    /// The decay of the averages; 0.99 by default.
    pub alpha: f64,
    /// Added to the root of the mean square; 1e-8 by default.
    pub epsilon: f64,
    /// The L2 penalty; 0 by default.
    pub weight_decay: f64,
    /// The share of the buffer of steps that is kept; 0 by default, which keeps no buffer.
    pub momentum: f64,
    /// Whether to divide by the gradient's deviation from its average; false by default.
    pub centered: bool,
}

impl Default for RmsProp {
    fn default() -> Self {
        Self {
            rate: 0.01,
            alpha: 0.99,
            epsilon: 1e-8,
            weight_decay: 0.0,
            momentum: 0.0,
            centered: false,
        }
    }
}

impl Contract for RmsProp {
    fn name(&self) -> &str {
        "RMSprop"
    }

    fn check(&self) -> Result<()> {
        check_range("rate", self.rate, 0.0..)?;
        check_range("alpha", self.alpha, 0.0..=1.0)?;
        check_range("epsilon", self.epsilon, POSITIVE)?;
        check_range("weight_decay", self.weight_decay, 0.0..)?;
        check_range("momentum", self.momentum, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        let mut slots = vec![Slot::nonnegative("square_avg")];
        slots.extend(self.centered.then_some(Slot::new("grad_avg")));
        slots.extend((self.momentum > 0.0).then_some(Slot::new("momentum_buffer")));
        slots
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let (alpha, grad) = (Constant::from(self.alpha), penalised(step, self.weight_decay));
        let mut spread = step.state("square_avg") * &alpha + grad.square() * (1.0 - &alpha);
        step.set_state("square_avg", spread);
        if self.centered {
            let average = step.state("grad_avg") * &alpha + grad * (1.0 - &alpha);
            step.set_state("grad_avg", average);
            // A variance is not negative, but rounding can make it so, where PyTorch gives NaN.
            spread = (spread - average.square()).relu();
        }
        let denominator = spread.sqrt() + self.epsilon;
        step.margin("denominator", denominator);
        let mut direction = grad / denominator;
        if self.momentum > 0.0 {
            direction = step.state("momentum_buffer") * self.momentum + direction;
            step.set_state("momentum_buffer", direction);
        }
        step.param - direction * step.rate(self.rate)
    }
}
