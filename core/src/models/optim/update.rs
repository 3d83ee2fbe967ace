//! Appends an optimizer's step to a program.

use std::collections::HashMap;

use super::{Contract, Optimizer, Recipe, Update};
use crate::graph::trace::Scope;
use crate::graph::{Constant, NodeId, Var};
use crate::models::tensor::Tensor;
use crate::numbers::data::Approx;
use crate::program::training::{GRAD_NORM, is_step_result};
use crate::program::{Program, Upkeep};
use crate::support::error::{Error, Result};
use crate::support::key::{Of, Role};
use crate::support::mirror::join;

impl Program {
    /// Appends the next step of `optimizer`, for every parameter that has a gradient. The optimizer
    /// is not changed.
    #[track_caller]
    pub fn update(&self, optimizer: &Optimizer<impl Contract>) -> Result<Self> {
        self.clone().with_update(&optimizer.recipe())
    }

    #[track_caller]
    pub(crate) fn with_update(mut self, recipe: &Recipe) -> Result<Self> {
        if self.no_gradient.is_none() || self.optimizer.is_some() {
            return Err(Error::Invalid("an update needs a backward pass that has none yet".into()));
        }
        let (names, nodes): (Vec<&str>, Vec<NodeId>) = self.weights(Upkeep::is_param).unzip();
        recipe.check(&names)?;
        let taken = recipe.memory.updates;
        let factor = recipe.schedule.map(|own| own.checked_factor(taken)).transpose()?;
        let grads: HashMap<&str, NodeId> = self.under(Role::Grad(Of::Param)).collect();
        let (params, grads): (Vec<(String, NodeId)>, Vec<NodeId>) = std::iter::zip(names, nodes)
            .filter_map(|(name, id)| Some(((name.into(), id), *grads.get(name)?)))
            .unzip();
        self.optimizer = Some((recipe.rule.name().into(), taken));
        self.extend(&mut |program| {
            let mut grads: Vec<Var> = grads.iter().copied().map(Var::of).collect();
            if let Some(clipping) = recipe.clipping {
                let _scope = (Scope::update(""), Scope::built_in("clipping", &[]));
                let norm = clipping.apply(&mut grads);
                program.keyed.extend(norm.map(|norm| (Role::Clipping.key(GRAD_NORM), norm.id())));
            }
            params.iter().zip(grads).try_for_each(|((name, param), grad)| {
                program.update_one(name, [Var::of(*param), grad], recipe, factor.clone())
            })
        })?;
        self.select(is_step_result);
        Ok(self)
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
            let name = join(name, slot.name);
            let key = Role::State.key(&name);
            let zeros = || Approx::from_f32(dims.clone(), || 0.0);
            let stored = memory.state.get(&name).cloned().unwrap_or_else(zeros);
            stored.expect_floats(&key, &dims)?;
            state.push((slot, self.source(key, stored, slot.nonnegative)?));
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
        self.keyed.push((Role::Updated.key(name), updated.broadcast(&dims).id()));
        for (slot, value) in step.state {
            let key = Role::UpdatedState.key(&format!("{name}.{}", slot.name));
            self.keyed.push((key, value.broadcast(&dims).id()));
        }
        self.margins.extend(step.margins.iter().map(|(own, x)| (join(name, own), x.id())));
        Ok(())
    }
}
