//! Writes a checkpoint.

use ndarray::arr0;

use super::{Checkpoint, cycle};
use crate::models::model::{Inventory, Model};
use crate::models::optim::{Contract, Optimizer, Recipe};
use crate::numbers::data::stored::format;
use crate::numbers::data::{Approx, Data, TensorFile};
use crate::support::error::{Failure, Result, in_file};
use crate::support::mirror::join;

impl Checkpoint {
    /// Writes the parameters and buffers of `model`. An existing file is replaced only when the
    /// new one is complete.
    pub fn save(&self, model: &impl Model) -> Result<()> {
        in_file(&self.path, save(self, Inventory::of(model), None))
    }

    /// Like [`Checkpoint::save`], with the state and the step counts of `optimizer`.
    pub fn save_training(
        &self,
        model: &impl Model,
        optimizer: &Optimizer<impl Contract>,
    ) -> Result<()> {
        in_file(&self.path, save(self, Inventory::of(model), Some(optimizer.recipe())))
    }
}

fn save(checkpoint: &Checkpoint, model: Inventory, recipe: Option<Recipe>) -> Result<(), Failure> {
    if !checkpoint.rules.is_empty() || !checkpoint.kept.is_empty() {
        return Err("`tie` is the only option that applies to saving".into());
    }
    let names: Vec<&str> = model.entries.iter().map(|(name, _)| name.as_str()).collect();
    if let Some(problem) = checkpoint.misplaced_ties(&names).next() {
        return Err(problem.into());
    }
    let mut file = TensorFile::default();
    // Hugging Face's loaders ask for "format".
    file.note("format", "pt");
    file.note(format::VERSION.0, format::VERSION.1);
    for (name, entry) in &model.entries {
        let aliases = checkpoint.ties.iter().filter(|tie| tie.1 == *name).map(|tie| &tie.0);
        aliases.chain([name]).try_for_each(|key| add(&mut file, key, &entry.stored))?;
    }
    if let Some(recipe) = recipe {
        add_state(&mut file, &model, &recipe)?;
    }
    let folder = checkpoint.path.parent().ok_or("this is not a file's name")?;
    file.stage(folder)?.persist(&checkpoint.path)?;
    Ok(())
}

fn add(file: &mut TensorFile, key: &str, tensor: &Approx) -> Result<(), Failure> {
    let Approx { dims, data, error } = tensor.in_binary();
    if let Some(errors) = error {
        if !errors.iter().all(|error| error.is_finite()) {
            return Err(format!("{key:?} has a value that is undefined or beyond f64").into());
        }
        let key = format!("{key}{}", format::DECLARED_SUFFIX);
        add(file, &key, &Approx::exact(dims.clone(), Data::F64(errors)))?;
    }
    Ok(file.add(key, &dims, data)?)
}

fn add_state(file: &mut TensorFile, model: &Inventory, recipe: &Recipe) -> Result<(), Failure> {
    let memory = recipe.memory;
    let params = || model.entries.iter().filter(|(_, entry)| entry.upkeep.is_param());
    recipe.check(&params().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    if memory.updates > format::MAX_STEPS {
        return Err(format!("a float cannot hold the step count {}", memory.updates).into());
    }
    file.note(format::OPTIMIZER, recipe.rule.name());
    file.note(format::UPDATES, memory.updates);
    let mut is_new = cycle::save(memory.cycle, file);
    for (name, entry) in params() {
        let (steps, dims) = (memory.updates_of(name), &entry.stored.dims);
        let step = Approx::new(&arr0(steps as f64));
        add(file, &format::state_key(name, format::STEP_SLOT), &step)?;
        for slot in recipe.rule_for(name).slots() {
            let zeros = || (steps > 0).then(|| Approx::from_f32(dims.clone(), || 0.0));
            if let Some(state) = memory.state.get(&join(name, slot.name)).cloned().or_else(zeros) {
                let key = format::state_key(name, slot.name);
                state.expect_floats(&key, dims)?;
                state.expect_sign(&key, slot.nonnegative)?;
                add(file, &key, &state)?;
            }
        }
        for slot in recipe.extra_slots() {
            let Some(state) = memory.state.get(&join(name, slot.name)) else { continue };
            let key = format::state_key(name, slot.name);
            state.expect_floats(&key, dims)?;
            add(file, &key, state)?;
            is_new = true;
        }
    }
    if is_new {
        file.note(format::VERSION.0, format::VERSION_WITH_RECIPES);
    }
    Ok(())
}
