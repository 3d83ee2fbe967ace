//! A `torch.optim` optimizer as one of the library's.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use ulpine::optim::{
    Adagrad, Adam, AdamW, Contract, Momentum, Nesterov, Optimizer, RmsProp, Sgd, Slot, Update,
};
use ulpine::shape::Dyn;
use ulpine::{Result, Tensor};

use crate::arrays::Array;
use crate::failure::{invalid, raised};

/// A `ulpine._jobs.Group`.
#[derive(FromPyObject)]
pub struct Group {
    rule: String,
    /// By PyTorch's names.
    settings: BTreeMap<String, f64>,
    members: Vec<String>,
    updates: u64,
}

/// PyTorch counts the updates of each parameter apart, and its groups may differ in their rule.
pub struct Counted {
    rule: Box<dyn Contract + Send + Sync>,
    updates: u64,
}

impl Contract for Counted {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn check(&self) -> Result<()> {
        self.rule.check()
    }

    fn slots(&self) -> Vec<Slot> {
        self.rule.slots()
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        step.number = self.updates + 1;
        self.rule.update(step)
    }
}

impl Group {
    fn counted(&self) -> PyResult<Counted> {
        let get = |name: &str| self.settings.get(name).copied().unwrap_or_default();
        let (rate, weight_decay, epsilon) = (get("lr"), get("weight_decay"), get("eps"));
        let (momentum, betas) = (get("momentum"), (get("beta1"), get("beta2")));
        let rule: Box<dyn Contract + Send + Sync> = match &*self.rule {
            "SGD" if momentum == 0.0 => Box::new(Sgd { rate, weight_decay }),
            "SGD" if get("nesterov") == 0.0 => Box::new(Momentum { rate, momentum, weight_decay }),
            "SGD" => Box::new(Nesterov { rate, momentum, weight_decay }),
            "Adam" | "AdamW" if get("decoupled_weight_decay") != 0.0 => {
                Box::new(AdamW { rate, betas, epsilon, weight_decay })
            }
            "Adam" | "AdamW" => Box::new(Adam { rate, betas, epsilon, weight_decay }),
            "RMSprop" => {
                let (alpha, centered) = (get("alpha"), get("centered") != 0.0);
                Box::new(RmsProp { rate, alpha, epsilon, weight_decay, momentum, centered })
            }
            "Adagrad" => {
                let (rate_decay, initial_sum) = (get("lr_decay"), get("initial_accumulator_value"));
                Box::new(Adagrad { rate, rate_decay, epsilon, weight_decay, initial_sum })
            }
            other => return Err(invalid(format!("Ulpine has no optimizer {other}"))),
        };
        Ok(Counted { rule, updates: self.updates })
    }
}

pub fn optimizer(groups: &[Group], state: Vec<(String, Array)>) -> PyResult<Optimizer<Counted>> {
    let (first, others) = groups.split_first().ok_or_else(|| invalid("no parameter is trained"))?;
    let mut optimizer = Optimizer::new(first.counted()?).map_err(raised)?;
    optimizer.set_updates(first.updates);
    for group in others {
        let members = Vec::from_iter(group.members.iter().map(String::as_str));
        optimizer = optimizer.with_group(&members, group.counted()?).map_err(raised)?;
    }
    state.into_iter().for_each(|(name, array)| optimizer.set_state(&name, array.values));
    Ok(optimizer)
}
