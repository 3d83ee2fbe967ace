//! Loads a checkpoint: first matches names and shapes, then reads, and only then changes anything.

use super::matching::{Found, Matching, Wanted};
use super::{Checkpoint, cycle};
use crate::models::model::{Entry, Model, entries_mut};
use crate::models::optim::{Contract, Optimizer, Recipe, Slot};
use crate::numbers::data::Approx;
use crate::numbers::data::stored::Reader;
use crate::numbers::data::stored::format;
use crate::program::Upkeep;
use crate::program::training::OptimizerState;
use crate::support::error::{Failure, Result, in_file};
use crate::support::mirror::join;
use crate::support::pattern::captures;

type Entries<'a> = [(String, &'a mut Entry)];

impl Checkpoint {
    /// Replaces the parameters and buffers of `model`. What is frozen stays frozen.
    pub fn load(&self, model: &mut impl Model) -> Result<()> {
        in_file(&self.path, load(self, entries_mut(model), None)).map(drop)
    }

    /// Like [`Checkpoint::load`], and replaces the state and the step counts of `optimizer` too.
    /// Its hyperparameters, groups, clipping and schedule are not in the file.
    pub fn load_training(
        &self,
        model: &mut impl Model,
        optimizer: &mut Optimizer<impl Contract>,
    ) -> Result<()> {
        let loaded = load(self, entries_mut(model), Some(optimizer.recipe()));
        optimizer.memory = in_file(&self.path, loaded)?;
        Ok(())
    }
}

/// Gives the state for `recipe`, which is empty if there is none.
fn load(
    checkpoint: &Checkpoint,
    mut entries: Vec<(String, &mut Entry)>,
    recipe: Option<Recipe>,
) -> Result<OptimizerState, Failure> {
    let reader = Reader::open(&checkpoint.path)?;
    // In a file of ours, state is known for what it is, and a model alone can do without it.
    let mut matching = Matching::new(&reader, checkpoint, recipe.is_some() || !reader.is_ours());
    let names = || entries.iter().map(|(name, _)| name.as_str());
    matching.problems.extend(checkpoint.misplaced_ties(&names().collect::<Vec<_>>()));
    for pattern in &checkpoint.kept {
        if !names().any(|name| captures(pattern, name).is_some() && !matching.has(name)) {
            let problem = "matches no tensor that the file lacks";
            matching.problems.push(format!("allow_missing({pattern:?}) {problem}"));
        }
    }
    let claim = |(key, entry): &(String, &mut Entry)| {
        let optional = checkpoint.kept.iter().any(|pattern| captures(pattern, key).is_some());
        let (dims, integer) = (&entry.stored.dims, entry.stored.is_integer());
        matching.claim(Wanted { key, dims, integer, optional })
    };
    let found: Vec<Option<Found>> = entries.iter().map(claim).collect();
    let state = recipe.map(|own| State::claim(&mut matching, &reader, &own, &entries, &found));
    let state = state.transpose()?;
    matching.finish()?;

    let mut loaded = Vec::new();
    for ((name, entry), found) in entries.iter().zip(found) {
        let accept = |tensor: Approx| {
            let tensor = if entry.stored.is_integer() { tensor } else { tensor.to_floats()? };
            tensor.expect_sign(name, entry.upkeep.is_nonnegative())?;
            Ok(tensor)
        };
        loaded.push(found.map(|found| found.read(&reader, accept)).transpose()?);
    }
    let memory = state.map(|state| state.read(&reader)).transpose()?;
    for ((_, entry), tensor) in entries.iter_mut().zip(loaded) {
        if let Some(tensor) = tensor {
            entry.stored = tensor;
        }
    }
    Ok(memory.unwrap_or_default())
}

/// An optimizer's state, found but not yet read.
#[derive(Default)]
struct State {
    /// How often each parameter has been updated.
    steps: Vec<(String, u64)>,
    /// By `parameter.slot`.
    tensors: Vec<(String, Slot, Found)>,
}

impl State {
    fn claim(
        matching: &mut Matching,
        reader: &Reader,
        recipe: &Recipe,
        entries: &Entries,
        found: &[Option<Found>],
    ) -> Result<Self, Failure> {
        let own = recipe.rule.name();
        match reader.metadata.get(format::OPTIMIZER) {
            Some(saved) if saved != own => {
                return Err(format!("it holds the state of {saved:?}, not of {own:?}").into());
            }
            None if reader.is_ours() => return Err("it was saved without an optimizer".into()),
            _ => {}
        }
        let mut state = Self::default();
        let params = entries.iter().zip(found).filter(|((_, entry), _)| entry.upkeep.is_param());
        for ((name, entry), found) in params {
            let optional = entry.upkeep == Upkeep::Frozen || found.is_none();
            let key = &format::state_key(name, format::STEP_SLOT);
            let step = matching.claim(Wanted { key, dims: &[], integer: false, optional });
            let step = step.map(|step| step.read(reader, step_count)).transpose()?;
            // A parameter that has never been updated has no state yet.
            let optional = step.map_or(optional, |step| step == 0);
            state.steps.push((name.clone(), step.unwrap_or(0)));
            let own = recipe.rule_for(name).slots().into_iter().map(|slot| (slot, optional));
            for (slot, optional) in own.chain(recipe.extra_slots().map(|slot| (slot, true))) {
                let (key, dims) = (&format::state_key(name, slot.name), &entry.stored.dims);
                let found = matching.claim(Wanted { key, dims, integer: false, optional });
                state.tensors.extend(found.map(|found| (join(name, slot.name), slot, found)));
            }
        }
        Ok(state)
    }

    fn read(self, reader: &Reader) -> Result<OptimizerState, Failure> {
        let most = self.steps.iter().map(|&(_, steps)| steps).max().unwrap_or(0);
        let updates = match reader.metadata.get(format::UPDATES) {
            Some(text) => {
                text.parse().ok().filter(|&updates| updates >= most).ok_or_else(|| {
                    format!("its step count is {text:?}, not a whole number of at least {most}")
                })?
            }
            None => most,
        };
        let skipped = self.steps.into_iter().map(|(name, steps)| (name, updates - steps));
        let mut memory =
            OptimizerState { updates, skipped: skipped.collect(), ..OptimizerState::default() };
        memory.cycle = cycle::load(reader)?;
        for (name, slot, found) in self.tensors {
            let tensor = found.read(reader, |tensor| {
                let tensor = tensor.to_floats()?;
                tensor.expect_sign(&name, slot.nonnegative)?;
                Ok(tensor)
            })?;
            memory.state.insert(name, tensor);
        }
        Ok(memory)
    }
}

/// PyTorch keeps step counts in floats.
fn step_count(tensor: Approx) -> Result<u64, Failure> {
    let count = tensor.to_floats()?.data.rounded::<f64>()[0];
    if (0.0..=format::MAX_STEPS as f64).contains(&count) && count.fract() == 0.0 {
        return Ok(count as u64);
    }
    Err(format!("{count:?} is not a number of steps").into())
}
