//! How front ends add to a program, and its backward pass.

use std::collections::{HashMap, HashSet};

use super::Program;
use crate::graph::differentiate::differentiate;
use crate::graph::trace::{self, Scope, record};
use crate::graph::{Constant, Kind, NodeId, Var};
use crate::numbers::ball::Known;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Of, Role};

/// What training does with a tensor that a model stores.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Upkeep {
    Trainable,
    Frozen,
    /// Updated by `forward`, not by the optimizer.
    Buffer {
        nonnegative: bool,
    },
}

impl Upkeep {
    pub fn is_param(self) -> bool {
        matches!(self, Self::Trainable | Self::Frozen)
    }

    pub fn is_nonnegative(self) -> bool {
        self == Self::Buffer { nonnegative: true }
    }
}

/// Where a backward pass starts.
#[derive(Clone, Default)]
pub(super) struct Seeded {
    /// Each node that has a seed, and that seed.
    seeds: Vec<(NodeId, NodeId)>,
    /// How many nodes and kinks the graph had before.
    lengths: (usize, usize),
}

impl Program {
    /// Appends the backward pass of Σ seed · tensor, where each seed comes with its tensor's key.
    ///
    /// An imported model has gradients for its inputs and parameters. One in Rust has them for its
    /// intermediates and outputs too.
    #[track_caller]
    pub fn backward(&self, seeds: &[(&str, Approx)]) -> Result<Self> {
        self.expect_forward()?;
        if seeds.is_empty() {
            return Err(Error::Invalid("a backward pass needs at least one seed".into()));
        }
        let takes_seed = |(key, id): &&(Key, NodeId)| {
            self.graph[*id].kind == Kind::Float && !self.imported.integer_outputs.contains(key)
        };
        let nodes: HashMap<Key, NodeId> = self.keyed.iter().filter(takes_seed).cloned().collect();
        let mut program = self.clone();
        program.extend(&mut |program| {
            let mut sources = Vec::new();
            for (key, seed) in seeds {
                let (key, id) = (nodes.get_key_value(*key))
                    .and_then(|(key, &id)| Some((key.derived(Role::Seed)?, id)))
                    .ok_or_else(|| Error::Invalid(format!("{key:?} cannot take a seed")))?;
                seed.expect_floats(&key, &self.graph[id].dims)?;
                sources.push((id, program.source(key, seed.clone(), false)?));
            }
            program.differentiate(&sources);
            Ok(())
        })?;
        if self.imported.is_import {
            program.review_imported_gradients()?;
        }
        Ok(program)
    }

    pub(super) fn expect_forward(&self) -> Result<()> {
        match self.no_gradient {
            Some(_) => Err(Error::Invalid("the program has a backward pass already".into())),
            None => Ok(()),
        }
    }

    /// Records the backward pass, and makes the outputs and the gradients the results.
    pub(crate) fn differentiate(&mut self, seeds: &[(NodeId, Var)]) {
        let lengths = trace::with(|trace| (trace.graph.nodes.len(), trace.graph.kinks.len()));
        self.seeded.lengths = lengths.unwrap_or_default();
        self.seeded.seeds = seeds.iter().map(|&(id, seed)| (id, seed.id())).collect();
        let (cotangents, mut no_gradient) = (differentiate(seeds), Vec::new());
        for (key, id) in self.keyed.clone() {
            let is_held = self.weights.get(&id).is_some_and(|own| own.1 != Upkeep::Trainable);
            // An imported parameter may be called `output/dense`, as an output's gradient would.
            let is_offered =
                !self.imported.is_import || matches!(key.role(), Role::Input | Role::Param);
            let Some(gradient) = key.derived(Role::Grad).filter(|_| is_offered && !is_held) else {
                continue;
            };
            match cotangents.get(id).copied().flatten() {
                Some(grad) => self.keyed.push((gradient, grad.id())),
                None => no_gradient.extend(key.name_as(Role::Param).map(String::from)),
            }
        }
        self.no_gradient = Some(no_gradient);
        self.select_outputs_and_gradients();
    }

    /// Replaces the backward pass, which must end the graph, by one whose seeds are `factor` times as large.
    #[track_caller]
    pub(crate) fn scale_seeds(&mut self, factor: &Constant) -> Result<()> {
        let Seeded { seeds, lengths: (nodes, kinks) } = std::mem::take(&mut self.seeded);
        self.graph.nodes.truncate(nodes);
        self.graph.kinks.truncate(kinks);
        self.keyed.retain(|(key, _)| !key.role().is_gradient());
        self.extend(&mut |program| {
            let _scope = (Scope::loss(), Scope::built_in("loss scaling", &[]));
            let scaled =
                seeds.iter().map(|&(id, seed)| (id, Var::of(seed) * Var::constant(factor)));
            program.differentiate(&Vec::from_iter(scaled));
            Ok(())
        })
    }

    pub(crate) fn select_outputs_and_gradients(&mut self) {
        self.select(|key| matches!(key.role(), Role::Output | Role::Grad(_)));
    }

    /// Refuses two gradients with one key, and notes the inputs that have none.
    fn review_imported_gradients(&mut self) -> Result<()> {
        let mut seen = HashSet::new();
        if let Some((twice, _)) = self.results().find(|&(key, _)| !seen.insert(key.clone())) {
            return Err(Error::Invalid(format!("two gradients would be called {twice:?}")));
        }
        let reached: HashSet<&str> = self.under(Role::Grad(Of::Input)).map(|own| own.0).collect();
        let floats = self.stored().iter().filter(|(_, stored)| !stored.is_integer());
        let notes: Vec<String> = floats
            .filter(|(key, _)| key.name_as(Role::Input).is_some_and(|own| !reached.contains(own)))
            .map(|(key, _)| format!("No gradient reaches {key}."))
            .collect();
        notes.iter().for_each(|note| self.add_note(note));
        Ok(())
    }

    /// Appends what `body` does with handles.
    #[track_caller]
    pub(crate) fn extend(&mut self, body: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let (mut graph, addresses) = (std::mem::take(&mut self.graph), self.addresses.clone());
        let outcome = record(&mut graph, &addresses, || body(self));
        self.graph = graph;
        outcome
    }

    /// Stores a tensor that has no gradient and is no result.
    pub(crate) fn source(&mut self, key: Key, stored: Approx, nonnegative: bool) -> Result<Var> {
        self.nonnegative.extend(nonnegative.then(|| key.clone()));
        stored.expect_sign(&key, nonnegative)?;
        if stored.data.len() == 0 && !self.addresses.has_empty_input() {
            let axis = stored.dims.iter().position(|&length| length == 0).unwrap_or(0);
            return Err(Error::Empty { name: key.to_string(), axis: axis.to_string() });
        }
        let kind = if stored.is_integer() { Kind::Int } else { Kind::Float };
        let var = Var::source(key.clone(), &stored.dims, kind, Known::nonnegative_if(nonnegative));
        match self.sources.stored.insert(key.clone(), stored) {
            Some(_) => Err(Error::Invalid(format!("two tensors are called `{key}`"))),
            None => Ok(var),
        }
    }

    /// Stores an input, or with an `upkeep` a parameter or a buffer.
    pub(crate) fn store(
        &mut self,
        key: Key,
        stored: Approx,
        upkeep: Option<Upkeep>,
    ) -> Result<Var> {
        let var = self.source(key.clone(), stored, upkeep.is_some_and(Upkeep::is_nonnegative))?;
        self.weights.extend(upkeep.map(|upkeep| (var.id(), (key.clone(), upkeep))));
        self.keyed.push((key, var.id()));
        Ok(var)
    }

    /// Gives keys to the intermediates that a forward pass has named, and the buffers it has written.
    pub(crate) fn key_effects(&mut self) {
        let named = self.graph.named.iter().map(|(name, id)| (Role::Named.key(name), *id));
        self.keyed.extend(named);
        for (buffer, updated) in std::mem::take(&mut self.graph.effects.written) {
            self.keyed.push((Role::Updated.key(self.weights[&buffer].0.name()), updated));
        }
    }
}
