//! What `bound` and `judge` share: a model on given inputs, and the run folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use ulpine::ndarray::{ArrayD, Zip};
use ulpine::onnx::{OnnxContext, OnnxModel};
use ulpine::profile::Format;
use ulpine::{Approx, Bounded, Limits, Report, Status};

use crate::arrays::Archive;
use crate::destination::{self, PAGE};
use crate::failure::{Failure, Result, listed, quoted};
use crate::inputs::Inputs;
use crate::progress;

#[derive(Args)]
pub struct Run {
    /// The model
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// An input from .npy, .npz or safetensors. A file alone gives every input that it has a key for
    #[arg(long, value_name = "NAME=FILE", num_args = 1..)]
    input: Vec<String>,
    /// Also the gradients of Σ cotangent · first output, by every float input and initializer
    #[arg(long)]
    pub grad: bool,
    /// The cotangent, of the first output's shape [default: all ones]
    #[arg(long, value_name = "FILE", requires = "grad")]
    cotangent: Option<PathBuf>,
    /// Write report.json, tensors.safetensors and report.html into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Leave out report.html
    #[arg(long, requires = "out")]
    no_html: bool,
}

/// The model in `path`, and all the files that it is in.
pub fn load_model(path: &Path) -> Result<(OnnxModel, Vec<PathBuf>)> {
    let model = progress::during("Reading the model", || OnnxModel::load(path))?;
    let files = [&[path.into()], model.external_files()].concat();
    Ok((model, files))
}

impl Run {
    /// The model on its inputs, with the `declared` errors, and the files that were read.
    pub fn prepare(&self, declared: &[(String, f64)]) -> Result<(OnnxContext, Vec<PathBuf>)> {
        let (model, mut files) = load_model(&self.model)?;
        let Inputs { mut arrays, files: more, notes } = Inputs::read(&self.input, model.inputs())?;
        files.extend(more);
        for (name, error) in declared {
            let is_float =
                model.inputs().iter().any(|own| own.name == *name && own.element.is_float());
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
        if self.grad {
            let cotangent = self.cotangent(&mut context, &model.outputs()[0].name)?;
            context = context.backward(&cotangent)?;
            files.extend(self.cotangent.clone());
        }
        Ok((context, files))
    }

    fn cotangent(&self, context: &mut OnnxContext, output: &str) -> Result<Approx> {
        let Some(path) = &self.cotangent else {
            let shape = context.cotangent_shape()?;
            // The shape comes from the model, and may be far larger than its inputs.
            let needed = shape.iter().product::<usize>() as u64 * size_of::<f32>() as u64;
            let limit = Limits::current().memory;
            if needed > limit {
                return Err(ulpine::Error::Memory { needed, limit }.into());
            }
            return Ok(Approx::new(&ArrayD::<f32>::ones(shape)));
        };
        let keys = ["cotangent".into(), format!("seed/output/{output}")];
        let given = Archive::open(path)?.one(&keys)?.to_floats()?;
        if context.format() == Format::F64 {
            return Ok(given);
        }
        let (wide, narrow) = (given.values::<f64>(), given.values::<f32>());
        let pairs = || wide.iter().zip(&narrow).filter(|(wide, _)| wide.is_finite());
        if let Some((wide, _)) = pairs().find(|(_, narrow)| narrow.is_infinite()) {
            return Err(Failure::in_file(
                path,
                format!("it holds {wide:e}, which overflows float32"),
            ));
        }
        if let changed @ 1.. = pairs().filter(|&(&wide, &narrow)| wide != f64::from(narrow)).count()
        {
            context.add_note(&format!(
                "The cotangent was rounded to float32, which changed {changed} of its {} elements.",
                wide.len()
            ));
        }
        Ok(Approx::new(&narrow))
    }

    /// A warning, if the default cotangent seems to have left only noise to measure.
    pub fn vanishing_gradients(&self, report: &Report) -> Option<String> {
        let gradients = || report.tensors().filter(|(key, _)| key.starts_with("grad/"));
        let vanished = gradients().filter(|(_, own)| self.cotangent.is_none() && may_be_zero(own));
        let vanished: Vec<&str> = vanished.map(|(key, _)| key).collect();
        // A few are 0 for any cotangent, as a key's bias is in attention.
        let (count, all) = (vanished.len(), gradients().count());
        let is_telling =
            3 * count >= all || vanished.iter().any(|key| key.starts_with("grad/input/"));
        (count > 0 && is_telling).then(|| {
            format!(
                "The cotangent is all ones, which makes the gradients 0 if the model ends in a \
                 softmax or a normalisation. Here {count} of {all} are 0 within their bounds ({}): \
                 give a random `--cotangent`.",
                listed(vanished)
            )
        })
    }

    /// Refuses a folder whose files would replace any of `files`.
    pub fn check_out(&self, files: &[PathBuf]) -> Result<()> {
        self.out.as_ref().map_or(Ok(()), |folder| destination::check_folder(folder, files))
    }

    /// Writes the folder with `save`, if there is to be one. Gives the page that is left to write.
    pub fn save(
        &self,
        save: impl FnOnce(&Path) -> ulpine::Result<()>,
        save_page: impl FnOnce(&Path) -> ulpine::Result<()> + 'static,
    ) -> Result<Option<Page>> {
        let Some(folder) = &self.out else { return Ok(None) };
        progress::during("Writing the run folder", || save(folder))?;
        // An earlier run's page must not pass for this one's.
        let path = folder.join(PAGE);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Failure::in_file(&path, error))
            }
            _ => Ok((!self.no_html).then(|| Page(Box::new(move || save_page(&path))))),
        }
    }
}

fn may_be_zero(tensor: &Bounded) -> bool {
    tensor.status() != Status::Unbounded
        && tensor.magnitude() <= tensor.error()
        && Zip::from(&tensor.values())
            .and(&tensor.bounds())
            .all(|value, &bound| value.abs() <= bound)
}

/// The HTML report, yet to be made.
pub struct Page(Box<dyn FnOnce() -> ulpine::Result<()>>);

impl Page {
    pub fn write(self) -> Result<()> {
        Ok(progress::during("Writing report.html", self.0)?)
    }
}
