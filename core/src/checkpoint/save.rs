//! Writes a checkpoint, straight from the tensors' own memory.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use ndarray::arr0;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Checkpoint, Failure, format};
use crate::data::{Approx, Data};
use crate::mirror::join;
use crate::model::Inventory;
use crate::optim::{Memory, Recipe};

pub(super) fn save(
    checkpoint: &Checkpoint,
    model: Inventory,
    training: Option<(Recipe, &Memory)>,
) -> Result<(), Failure> {
    if !checkpoint.rules.is_empty() || !checkpoint.kept.is_empty() {
        return Err("`tie` is the only option that applies to saving".into());
    }
    let names: Vec<&str> = model.entries.iter().map(|(name, _)| name.as_str()).collect();
    if let Some(problem) = checkpoint.misplaced_ties(&names).next() {
        return Err(problem.into());
    }
    let mut contents = Contents::default();
    // Hugging Face's loaders ask for "format".
    contents.note("format", "pt");
    contents.note(format::VERSION.0, format::VERSION.1);
    for (name, entry) in &model.entries {
        let aliases = checkpoint.ties.iter().filter(|tie| tie.1 == *name).map(|tie| &tie.0);
        aliases.chain([name]).try_for_each(|key| contents.add(key, &entry.stored))?;
    }
    if let Some((recipe, memory)) = training {
        contents.add_state(&model, &recipe, memory)?;
    }
    contents.write(&checkpoint.path)
}

#[derive(Default)]
struct Contents {
    metadata: HashMap<String, String>,
    tensors: BTreeMap<String, (Vec<usize>, Data)>,
}

impl Contents {
    fn note(&mut self, key: &str, value: impl ToString) {
        self.metadata.insert(key.into(), value.to_string());
    }

    fn add(&mut self, key: &str, tensor: &Approx) -> Result<(), Failure> {
        let Approx { dims, data, error } = tensor.in_binary();
        if let Some(errors) = error {
            if !errors.iter().all(|error| error.is_finite()) {
                return Err(format!("{key:?} has a value that is undefined or beyond f64").into());
            }
            let key = format!("{key}{}", format::DECLARED_SUFFIX);
            self.add(&key, &Approx::exact(dims.clone(), Data::F64(errors)))?;
        }
        match self.tensors.insert(key.into(), (dims, data)) {
            Some(_) => Err(format!("two tensors would be saved as {key:?}").into()),
            None => Ok(()),
        }
    }

    fn add_state(
        &mut self,
        model: &Inventory,
        recipe: &Recipe,
        memory: &Memory,
    ) -> Result<(), Failure> {
        let params = || model.entries.iter().filter(|(_, entry)| entry.role.is_param());
        recipe.check(&params().map(|(name, _)| name.as_str()).collect::<Vec<_>>(), memory)?;
        if memory.updates > format::MAX_STEPS {
            return Err(format!("a float cannot hold the step count {}", memory.updates).into());
        }
        self.note(format::OPTIMIZER, recipe.rule.name());
        self.note(format::UPDATES, memory.updates);
        for (name, entry) in params() {
            let (steps, dims) = (memory.updates_of(name), &entry.stored.dims);
            let step = Approx::new(&arr0(steps as f64));
            self.add(&format::state_key(name, format::STEP_SLOT), &step)?;
            for slot in recipe.rule_for(name).slots() {
                let zeros = || (steps > 0).then(|| Approx::from_f32(dims.clone(), || 0.0));
                if let Some(state) =
                    memory.state.get(&join(name, slot.name)).cloned().or_else(zeros)
                {
                    let key = format::state_key(name, slot.name);
                    slot.check(&key, &state, dims)?;
                    self.add(&key, &state)?;
                }
            }
        }
        Ok(())
    }

    /// The library's own writer neither syncs the file nor gives it the usual permissions.
    fn write(self, path: &Path) -> Result<(), Failure> {
        let mut tensors: Vec<_> =
            self.tensors.iter().map(|(key, (dims, data))| (key, dims, data.bytes())).collect();
        // The widest elements come first, so that all are aligned.
        tensors.sort_by_key(|(_, _, (dtype, _))| std::cmp::Reverse(dtype.bitsize()));
        let mut end = 0;
        let infos = tensors.iter().map(|&(key, dims, (dtype, bytes))| {
            end += bytes.len();
            let data_offsets = (end - bytes.len(), end);
            (key.clone(), TensorInfo { dtype, shape: dims.clone(), data_offsets })
        });
        let mut header = serde_json::to_vec(&Metadata::new(Some(self.metadata), infos.collect())?)?;
        header.resize(header.len().next_multiple_of(8), b' ');

        let folder = path.parent().ok_or("this is not a file's name")?;
        let staged = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let mut out = BufWriter::new(staged.as_file());
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        tensors.iter().try_for_each(|(_, _, (_, bytes))| out.write_all(bytes))?;
        out.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        staged.persist(path).map_err(|error| error.error)?;
        Ok(())
    }
}
