//! What happens to gradients before a rule sees them: scaling, unscaling and accumulation.

use std::collections::{HashMap, HashSet};

use super::{Recipe, Slot};
use crate::graph::trace::Scope;
use crate::graph::{Constant, NodeId, Var};
use crate::program::Program;
use crate::program::training::{ACCUMULATED, Action};
use crate::support::error::Result;
use crate::support::key::{Of, Role};
use crate::support::mirror::join;

impl Program {
    /// Makes each gradient what PyTorch's `.grad` holds after `unscale_`: the sum, over the step's
    /// batches so far, of the gradient of the loss divided by the number of batches.
    #[track_caller]
    pub(super) fn prepare_gradients(
        &mut self,
        params: &[(String, NodeId)],
        recipe: &Recipe,
    ) -> Result<()> {
        let (scale, batches) = (recipe.loss_scale(), recipe.settings.earlier_batches + 1);
        if scale == 1.0 && batches == 1 {
            return Ok(());
        }
        self.scale_seeds(&(Constant::from(scale) / batches as f64))?;
        self.extend(&mut |program| {
            if scale != 1.0 {
                program.unscale(&(1.0 / Constant::from(scale)));
            }
            if batches > 1 && program.turn.action != Action::Skip {
                program.accumulate(params, recipe)?;
            }
            Ok(())
        })
    }

    fn unscale(&mut self, factor: &Constant) {
        for (key, id) in self.keyed.iter_mut().filter(|(key, _)| key.role().is_gradient()) {
            let _scope = (Scope::update(key.name()), Scope::built_in("unscaling", &[]));
            *id = (Var::of(*id) * Var::constant(factor)).id();
        }
    }

    fn accumulate(&mut self, params: &[(String, NodeId)], recipe: &Recipe) -> Result<()> {
        let positions = self.keyed.iter().enumerate();
        let positions: HashMap<_, usize> = positions.map(|(at, own)| (own.0.clone(), at)).collect();
        let frozen: HashSet<String> = self.frozen().map(String::from).collect();
        for (name, _) in params.iter().filter(|(name, _)| !frozen.contains(name)) {
            let _scope = (Scope::update(name), Scope::built_in("accumulation", &[]));
            let key = Role::Grad(Of::Param).key(name);
            let earlier = self.kept(name, Slot::new(ACCUMULATED), recipe)?;
            let own = positions.get(&key).map(|&at| Var::of(self.keyed[at].1));
            let Some(sum) = earlier.into_iter().chain(own).reduce(|a, b| a + b) else { continue };
            match positions.get(&key) {
                Some(&at) => self.keyed[at].1 = sum.id(),
                // Only an earlier batch reached it.
                None => {
                    self.keyed.push((key, sum.alias().id()));
                    self.no_gradient.iter_mut().for_each(|all| all.retain(|own| own != name));
                }
            }
            if self.turn.action == Action::Accumulate {
                self.keyed
                    .push((Role::UpdatedState.key(&join(name, ACCUMULATED)), sum.alias().id()));
            }
        }
        Ok(())
    }
}
