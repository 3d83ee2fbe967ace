//! An exponential moving average of the weights.

use std::collections::HashMap;

use super::{Contract, Optimizer, Recipe, Slot, check_range};
use crate::graph::trace::Scope;
use crate::graph::{Constant, NodeId, Var};
use crate::models::model::{Model, entries_mut};
use crate::program::Program;
use crate::support::error::{Error, Result};
use crate::support::key::Role;
use crate::support::mirror::join;

/// The slot of a parameter's average. A parameter that has none has not moved, and is its own.
pub(super) const EMA: &str = "param_ema";

impl<C: Contract> Optimizer<C> {
    /// Keeps an average of each parameter, as PyTorch's `AveragedModel` does with
    /// `get_ema_multi_avg_fn(decay)`. It starts as the parameter after the first step, and every
    /// later step moves it by 1 − `decay` of the way to the updated parameter.
    pub fn with_ema(mut self, decay: f64) -> Result<Self> {
        check_range("decay", decay, 0.0..=1.0)?;
        self.settings.ema_decay = Some(decay);
        Ok(self)
    }

    /// Gives the parameters of `model` their averages. Its buffers stay as they are, so pass a
    /// copy of the model that was trained.
    pub fn copy_ema_to(&self, model: &mut impl Model) -> Result<()> {
        if self.settings.ema_decay.is_none() {
            return Err(Error::Invalid("the optimizer keeps no average: call `with_ema`".into()));
        }
        let mut params = entries_mut(model);
        params.retain(|(_, entry)| entry.upkeep.is_param());
        self.recipe().check(&Vec::from_iter(params.iter().map(|(name, _)| name.as_str())))?;
        let mut pairs = Vec::new();
        for (name, entry) in params {
            let name = join(&name, EMA);
            let Some(average) = self.memory.state.get(&name) else { continue };
            average.expect_like(&name, &entry.stored)?;
            pairs.push((entry, average));
        }
        pairs.into_iter().for_each(|(entry, average)| entry.stored = average.clone());
        Ok(())
    }
}

impl Program {
    pub(super) fn update_averages(
        &mut self,
        params: &[(String, NodeId)],
        recipe: &Recipe,
    ) -> Result<()> {
        let Some(decay) = recipe.settings.ema_decay else { return Ok(()) };
        let has_begun = recipe.memory.state.keys().any(|own| own.rsplit('.').next() == Some(EMA));
        let updated = self.under(Role::Updated).map(|(name, id)| (name.to_owned(), Var::of(id)));
        let updated: HashMap<String, Var> = updated.collect();
        for (name, id) in params {
            let _scope = Scope::update(name);
            let (kept, new) = (self.kept(name, Slot::new(EMA), recipe)?, updated.get(name));
            if kept.is_none() && new.is_none() {
                continue;
            }
            let (old, new) = (kept.unwrap_or(Var::of(*id)), new.copied().unwrap_or(Var::of(*id)));
            let average = match has_begun {
                true => old + (new - old) * Var::constant(1.0 - Constant::from(decay)),
                false => new.alias(),
            };
            self.keyed.push((Role::UpdatedState.key(&join(name, EMA)), average.id()));
        }
        Ok(())
    }
}
