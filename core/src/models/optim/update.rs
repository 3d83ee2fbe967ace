//! Appends an optimizer's step to a program.

use std::collections::HashMap;

use super::{Contract, Optimizer, Recipe, Slot, Update};
use crate::graph::trace::Scope;
use crate::graph::{Constant, NodeId, Var};
use crate::models::tensor::Tensor;
use crate::numbers::data::Approx;
use crate::program::training::{Action, GRAD_NORM, is_step_result};
use crate::program::{Program, Upkeep};
use crate::shape::Dyn;
use crate::support::error::{Error, Result};
use crate::support::key::{Of, Role};
use crate::support::mirror::join;

impl Program {
    /// Appends the next step of `optimizer`, for every parameter that has a gradient. The optimizer
    /// is not changed.
    ///
    /// If it scales the loss or accumulates gradients, the backward pass is scaled to match.
    #[track_caller]
    pub fn update(&self, optimizer: &Optimizer<impl Contract>) -> Result<Self> {
        self.clone().with_update(&optimizer.recipe())
    }

    #[track_caller]
    pub(crate) fn with_update(mut self, recipe: &Recipe) -> Result<Self> {
        if self.no_gradient.is_none() || self.optimizer.is_some() {
            return Err(Error::Invalid("an update needs a backward pass that has none yet".into()));
        }
        recipe.check(&Vec::from_iter(self.weights(Upkeep::is_param).map(|own| own.0)))?;
        let (settings, taken) = (recipe.settings, recipe.memory.updates);
        let factor = settings.schedule.as_ref().map(|own| own.checked_factor(taken)).transpose()?;
        let params = self.weights(Upkeep::is_param).map(|(name, id)| (name.to_owned(), id));
        let params: Vec<(String, NodeId)> = params.collect();
        (self.optimizer, self.turn) = (Some((recipe.name(), taken)), recipe.turn());
        self.graph.effects.step = taken;
        self.prepare_gradients(&params, recipe)?;
        if self.turn.action == Action::Update {
            self.extend(&mut |program| {
                program.update_all(&params, recipe, factor.as_ref())?;
                program.update_averages(&params, recipe)
            })?;
        }
        self.select(is_step_result);
        Ok(self)
    }

    fn update_all(
        &mut self,
        params: &[(String, NodeId)],
        recipe: &Recipe,
        factor: Option<&Constant>,
    ) -> Result<()> {
        let grads: HashMap<&str, NodeId> = self.under(Role::Grad(Of::Param)).collect();
        let with_grad = params.iter().filter_map(|own| Some((own, Var::of(*grads.get(&*own.0)?))));
        let (params, mut grads): (Vec<_>, Vec<Var>) = with_grad.unzip();
        if let Some(clipping) = recipe.settings.clipping {
            let _scope = (Scope::update(""), Scope::built_in("clipping", &[]));
            let norm = clipping.apply(&mut grads);
            self.keyed.extend(norm.map(|norm| (Role::Clipping.key(GRAD_NORM), norm.id())));
        }
        params.into_iter().zip(grads).try_for_each(|((name, param), grad)| {
            self.update_one(name, [Var::of(*param), grad], recipe, factor.cloned())
        })
    }

    /// What the optimizer keeps in `slot` for the parameter `name`, if it has anything there.
    pub(super) fn kept(&mut self, name: &str, slot: Slot, recipe: &Recipe) -> Result<Option<Var>> {
        let stored = recipe.memory.state.get(&join(name, slot.name));
        stored.map(|stored| self.state_source(name, slot, stored.clone())).transpose()
    }

    fn state_source(&mut self, name: &str, slot: Slot, stored: Approx) -> Result<Var> {
        let key = Role::State.key(&join(name, slot.name));
        stored.expect_floats(&key, &self.sources.stored[&Role::Param.key(name)].dims)?;
        self.source(key, stored, slot.nonnegative)
    }

    fn update_one(
        &mut self,
        name: &str,
        [param, grad]: [Var; 2],
        recipe: &Recipe,
        factor: Option<Constant>,
    ) -> Result<()> {
        let (rule, memory) = (recipe.rule_for(name), recipe.memory);
        let _scope = Scope::update(name);
        let dims = self.sources.stored[&Role::Param.key(name)].dims.clone();
        let mut state = Vec::new();
        for slot in rule.slots() {
            let zeros = || Approx::from_f32(dims.clone(), || 0.0);
            let stored = memory.state.get(&join(name, slot.name)).cloned().unwrap_or_else(zeros);
            state.push((slot, self.state_source(name, slot, stored)?));
        }
        let number = memory.updates_of(name).saturating_add(1);
        let (param, grad, asked_for_rate) = (Tensor::new(param), Tensor::new(grad), false.into());
        let mut step =
            Update { param, grad, number, state, margins: vec![], factor, asked_for_rate };
        let updated = rule.update(&mut step).var;
        if step.factor.is_some() && !step.asked_for_rate.get() {
            let (name, problem) = (rule.name(), "does not take its rate from `Update::rate`");
            return Err(Error::Invalid(format!("there is a schedule, but {name:?} {problem}")));
        }
        let mut updated = Tensor::<Dyn>::new(updated.broadcast(&dims));
        if let Some((format, seed)) = recipe.settings.stochastic {
            updated = updated.cast_stochastic(format, seed);
        }
        self.keyed.push((Role::Updated.key(name), updated.var.id()));
        for (slot, value) in step.state {
            let key = Role::UpdatedState.key(&format!("{name}.{}", slot.name));
            self.keyed.push((key, value.broadcast(&dims).id()));
        }
        self.margins.extend(step.margins.iter().map(|(own, x)| (join(name, own), x.id())));
        Ok(())
    }
}
