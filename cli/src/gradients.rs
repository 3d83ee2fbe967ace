//! `--grad` and its cotangent.

use std::path::PathBuf;

use clap::Args;
use ulpine::ndarray::ArrayD;
use ulpine::onnx::OnnxContext;
use ulpine::profile::Format;
use ulpine::{Approx, Key, Limits, Of, Program, Report, Role};

use crate::arrays::Archive;
use crate::failure::{Failure, Result, listed};

#[derive(Args)]
pub struct Gradients {
    /// Also the gradients of Σ cotangent · first output, by every float input and initializer
    #[arg(long)]
    pub grad: bool,
    /// The cotangent, of the first output's shape [default: all ones]
    #[arg(long, value_name = "FILE", requires = "grad")]
    pub cotangent: Option<PathBuf>,
}

impl Gradients {
    /// The cotangent of `output`, in the format of the model.
    pub fn cotangent(&self, context: &mut OnnxContext, output: &str) -> Result<Approx> {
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
        let keys = ["cotangent".into(), Role::Seed(Of::Output).key(output).to_string()];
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

    /// Adds a note on the gradients in `report` that the cotangent makes 0, and gives their keys.
    pub fn untested(&self, program: &Program, report: &mut Report) -> Result<Vec<Key>> {
        let hidden = program.hidden_gradients(report)?;
        if !hidden.is_empty() {
            let which = if self.cotangent.is_some() { "" } else { ", which is all ones," };
            report.add_note(&format!(
                "The cotangent{which} makes these gradients 0, so their errors say nothing: {}. \
                 Give a random `--cotangent`.",
                listed(hidden.iter().map(Key::as_str))
            ));
        }
        Ok(hidden)
    }
}
