//! Appends an optimizer's step to a program.

use std::collections::HashMap;

use super::program::Program;
use crate::graph::trace::Scope;
use crate::graph::{Constant, NodeId, Var};
use crate::models::optim::{Contract, Memory, Recipe, Update};
use crate::numbers::ball::Known;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Of, Role};
use crate::support::mirror::join;

/// The name of the norm that the gradients had before they were clipped by it.
pub(super) const GRAD_NORM: &str = "grad_norm";

impl Program {
    /// Records one update of every parameter that has a gradient.
    #[track_caller]
    pub(super) fn update(&mut self, recipe: &Recipe, memory: &Memory) -> Result<()> {
        let (names, nodes): (Vec<&str>, Vec<NodeId>) =
            self.entries().filter(|&(_, id)| self.upkeep[id].is_param()).unzip();
        recipe.check(&names, memory)?;
        let factor = recipe.schedule.map(|own| own.checked_factor(memory.updates)).transpose()?;
        let grads: HashMap<&str, NodeId> = self.under(Role::Grad(Of::Param)).collect();
        let (params, grads): (Vec<(String, NodeId)>, Vec<NodeId>) = std::iter::zip(names, nodes)
            .filter_map(|(name, id)| Some(((name.into(), id), *grads.get(name)?)))
            .unzip();
        self.optimizer = Some((recipe.rule.name().into(), memory.updates));
        self.extend(|program| {
            let mut grads: Vec<Var> = grads.into_iter().map(Var::of).collect();
            if let Some(clipping) = recipe.clipping {
                let _scope = (Scope::update(""), Scope::built_in("clipping", &[]));
                let norm = clipping.apply(&mut grads);
                program.keyed.extend(norm.map(|norm| (Role::Clipping.key(GRAD_NORM), norm.id())));
            }
            params.iter().zip(grads).try_for_each(|((name, param), grad)| {
                let rule = recipe.rule_for(name);
                program.update_one(name, [Var::of(*param), grad], (rule, factor.clone()), memory)
            })
        })
    }

    fn update_one(
        &mut self,
        name: &str,
        [param, grad]: [Var; 2],
        (rule, factor): (&dyn Contract, Option<Constant>),
        memory: &Memory,
    ) -> Result<()> {
        let _scope = Scope::update(name);
        let dims = self.sources.stored[&Role::Param.key(&name)].dims.clone();
        let mut state = Vec::new();
        for slot in rule.slots() {
            let name = join(name, slot.name);
            let key = Role::State.key(&name);
            let zeros = || Approx::from_f32(dims.clone(), || 0.0);
            let stored = memory.state.get(&name).cloned().unwrap_or_else(zeros);
            slot.check(&key, &stored, &dims)?;
            state.push((slot, self.source(key, stored, Known::nonnegative_if(slot.nonnegative))?));
        }
        let number = memory.updates_of(name).saturating_add(1);
        let mut step = Update::new([param, grad], number, state, factor);
        let updated = rule.update(&mut step).var;
        if step.ignored_schedule() {
            let (name, problem) = (rule.name(), "does not take its rate from `Update::rate`");
            return Err(Error::Invalid(format!("there is a schedule, but {name:?} {problem}")));
        }
        self.keep(Role::Updated.key(&name), updated.broadcast(&dims).id(), false);
        for (slot, value) in step.state {
            let key = Role::UpdatedState.key(&format!("{name}.{}", slot.name));
            self.keep(key, value.broadcast(&dims).id(), slot.nonnegative);
        }
        self.margins.extend(step.margins.iter().map(|(own, x)| (join(name, own), x.id())));
        Ok(())
    }
}
