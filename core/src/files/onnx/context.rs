//! A model with its inputs, ready to be evaluated.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use super::bind::bind;
use super::import::{Byproducts, Import};
use super::{ElementType, OnnxModel, all_quoted, quoted};
use crate::backends::profile::Format;
use crate::models::session::{Evaluate, Leaf};
use crate::numbers::data::Approx;
use crate::program::{Imported, Program};
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};

/// An ONNX model on given inputs, ready to be [evaluated](Evaluate). It is a [`Program`] too.
///
/// Its results go by the keys of the run folder: `output/NAME`, and after
/// [`backward`](Self::backward), `grad/input/NAME` for an input and `grad/NAME` for an initializer.
#[derive(Clone)]
pub struct OnnxContext {
    program: Program,
    /// The first output.
    first: Key,
}

impl OnnxModel {
    /// Imports the model for `inputs`, by name. Their shapes bind the symbolic axes.
    ///
    /// Floats are rounded to the type that the model declares, and the report says so. Integers
    /// and booleans become part of the graph, as does everything that follows from them alone.
    pub fn context(&self, inputs: BTreeMap<String, Approx>) -> Result<OnnxContext> {
        let mut notes = Vec::new();
        let inputs = bind(&self.inputs, inputs, &mut notes)?;
        let import = |scalar| {
            let (mut program, mut byproducts) = (Program::default(), Byproducts::default());
            program.extend(&mut |program| {
                Import::record(program, self, &inputs, scalar).map(|done| byproducts = done)
            })?;
            Ok::<_, Error>((program, byproducts))
        };
        let (mut program, byproducts) = match import(ElementType::F32)? {
            (_, byproducts) if byproducts.needs_f64 => import(ElementType::F64)?,
            done => done,
        };
        program.notes = [notes, byproducts.notes()].concat();
        let has_f32 = byproducts.computes_f32 || !byproducts.partly_f32.is_empty();
        let widest = if byproducts.needs_f64 && !has_f32 { Format::F64 } else { Format::F32 };
        program.imported = Imported {
            is_import: true,
            built_in: byproducts.constants.iter().map(|name| Role::Param.key(name)).collect(),
            folded: byproducts.folded,
            has_f64: byproducts.needs_f64,
            narrowest: byproducts.narrow.or(Some(widest)),
            ..program.imported
        };
        program.select_outputs_and_gradients();
        Ok(OnnxContext { program, first: Role::Output.key(&self.outputs[0].name) })
    }
}

impl Byproducts {
    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(format) = self.narrow {
            let element = ElementType::Float(format);
            notes.push(format!("Each {element} operator is computed in the run's scalar, then rounded to {element}."));
        }
        if self.needs_f64 && self.computes_f32 {
            notes.push("The model mixes float64 and float32. Each float32 operator is computed in the run's scalar, then rounded to float32.".into());
        }
        notes.extend(self.partly_f32.iter().map(|name| {
            format!("Runtimes may compute a float64 {name} partly in float32, so a profile must allow that.")
        }));
        notes.extend(self.of_operators.iter().map(|&note| note.into()));
        if !self.constants.is_empty() {
            let names = all_quoted(&self.constants);
            notes.push(format!(
                "Read as constants where they give an exponent, a size or an integer: {names}."
            ));
        }
        if !self.folded.is_empty() {
            let names = all_quoted(self.folded.keys());
            notes.push(format!(
                "Outputs that are empty or exact integers, and so have no bound: {names}."
            ));
        }
        notes
    }
}

impl OnnxContext {
    /// The shape of the first output, which a cotangent must have.
    pub fn cotangent_shape(&self) -> Result<&[usize]> {
        let is_float = !self.imported.integer_outputs.contains(&self.first);
        let first = self.keyed.iter().find(|(key, _)| is_float && *key == self.first);
        first.map(|(_, id)| &self.graph[*id].dims[..]).ok_or_else(|| {
            let name = quoted(self.first.name());
            Error::Invalid(format!(
                "the first output, {name}, holds no floats, so it has no gradient"
            ))
        })
    }

    /// Appends the backward pass of Σ `cotangent` · first output, by every float input and
    /// initializer.
    pub fn backward(&self, cotangent: &Approx) -> Result<Self> {
        let cotangent = cotangent.to_floats()?;
        cotangent.expect_floats("the cotangent", self.cotangent_shape()?)?;
        let program = self.program.backward(&[(&self.first, cotangent)])?;
        Ok(Self { program, first: self.first.clone() })
    }
}

impl Deref for OnnxContext {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl DerefMut for OnnxContext {
    fn deref_mut(&mut self) -> &mut Program {
        &mut self.program
    }
}

impl Evaluate for OnnxContext {
    type Values<T: Leaf> = BTreeMap<String, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.program.clone())
    }

    fn arrange<T: Leaf>(&self, results: BTreeMap<Key, T>) -> BTreeMap<String, T> {
        results.into_iter().map(|(key, leaf)| (key.to_string(), leaf)).collect()
    }
}
