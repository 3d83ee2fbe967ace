//! What `bound` and `judge` share: a model on given inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use ulpine::onnx::OnnxModel;
use ulpine::{Evaluate, Program};

use crate::destination::Folder;
use crate::failure::{Failure, Result, quoted};
use crate::gradients::Gradients;
use crate::inputs::{Inputs, all_ports};
use crate::progress;

#[derive(Args)]
pub struct Run {
    /// The model
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// An input from .npy, .npz or safetensors. A file alone gives every input that it has a key for
    #[arg(long, value_name = "NAME=FILE", num_args = 1..)]
    input: Vec<String>,
    #[command(flatten)]
    pub gradients: Gradients,
    #[command(flatten)]
    pub folder: Folder,
}

pub struct Prepared {
    pub program: Program,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// See [`OnnxModel::rewritten_initializers`].
    pub rewritten: BTreeSet<String>,
}

/// The model in `path`, and all the files that it is in.
pub fn load_model(path: &Path) -> Result<(OnnxModel, Vec<PathBuf>)> {
    let model = progress::during("Reading the model", || OnnxModel::load(path))?;
    let files = [&[path.into()], model.external_files()].concat();
    Ok((model, files))
}

impl Run {
    /// The model on its inputs, with the `declared` errors.
    pub fn prepare(&self, declared: &[(String, f64)]) -> Result<Prepared> {
        let (model, mut files) = load_model(&self.model)?;
        let Inputs { mut arrays, files: more, notes } = Inputs::read(&self.input, &model)?;
        files.extend(more);
        for (name, error) in declared {
            let is_float =
                all_ports(&model).iter().any(|own| own.name == *name && own.element.is_float());
            let unknown = || {
                format!("`--input-error` names {}, which is not a given float input", quoted(name))
            };
            let array = arrays.get_mut(name).filter(|_| is_float);
            let array = array.ok_or_else(|| Failure::bad_input(unknown()))?;
            *array = array.to_floats()?.with_error(*error)?;
        }
        let with_notes =
            |error| notes.iter().fold(Failure::from(error), |own, note| own.advise(note));
        let mut context = model.context(arrays).map_err(with_notes)?;
        notes.iter().for_each(|note| context.add_note(note));
        if self.gradients.grad {
            let cotangent = self.gradients.cotangent(&mut context, &model.outputs()[0].name)?;
            context = context.backward(&cotangent)?;
            files.extend(self.gradients.cotangent.clone());
        }
        Ok(Prepared {
            program: context.program()?,
            files,
            rewritten: model.rewritten_initializers(),
        })
    }
}
