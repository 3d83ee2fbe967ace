//! What an importer needs to build a [`Program`] with no model type.

use std::collections::{BTreeMap, HashSet};

use super::program::Program;
use super::views::Results;
use crate::graph::Var;
use crate::numbers::ball::Known;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Of, Role};
use crate::support::text::printable;

impl Program {
    /// What `record` records, and what it returns.
    pub(crate) fn import<T: Default>(
        record: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (mut program, mut outcome) = (Self::default(), T::default());
        program.extend(|program| record(program).map(|done| outcome = done))?;
        Ok((program, outcome))
    }

    /// Stores an input or a parameter under `key`.
    pub(crate) fn import_source(&mut self, key: Key, stored: Approx) -> Result<Var> {
        let var = self.source(key.clone(), stored, Known::NOTHING)?;
        self.import_key(key, var);
        Ok(var)
    }

    pub(crate) fn import_key(&mut self, key: Key, var: Var) {
        self.keyed.push((key, var.id()));
    }

    pub(crate) fn shape_of(&self, key: &str) -> Option<Vec<usize>> {
        self.shapes().find(|(own, _)| own.as_str() == key).map(|(_, dims)| dims.to_vec())
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&Key, &[usize])> {
        self.keyed.iter().map(|(key, id)| (key, &self.graph[*id].dims[..]))
    }

    /// Records the backward pass from a seed at `key`, with keys for the gradients of the inputs
    /// and the parameters only. So a parameter's name may be anything, such as `output/dense`.
    pub(crate) fn seed_sources(&mut self, key: Key, seed: Approx) -> Result<()> {
        let all = self.keyed.clone();
        self.keyed.retain(|(own, _)| self.sources.stored.contains_key(own) || *own == key);
        let (kept, seeds_own) = (self.keyed.len(), Role::Grad(Of::Output));
        self.seed(vec![(key, seed)])?;
        let mut gradients = std::mem::replace(&mut self.keyed, all).split_off(kept);
        // The seeded output is keyed after every source.
        gradients.pop_if(|(own, _)| own.role() == seeds_own);
        let mut seen = HashSet::new();
        if let Some((twice, _)) = gradients.iter().find(|(key, _)| !seen.insert(key)) {
            return Err(Error::Invalid(format!("two gradients would be called {twice:?}")));
        }
        for (key, stored) in &self.sources.stored {
            if key.role() == Role::Input
                && !stored.is_integer()
                && !seen.contains(&Role::Grad(Of::Input).key(key.name()))
            {
                self.notes.push(format!("No gradient reaches {}.", printable(key)));
            }
        }
        self.keyed.append(&mut gradients);
        Ok(())
    }
}

impl<T> Results<T> {
    pub(crate) fn by_key(self) -> BTreeMap<String, T> {
        self.0.into_iter().map(|(key, leaf)| (key.to_string(), leaf)).collect()
    }
}
