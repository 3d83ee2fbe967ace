//! A model with its inputs, ready to be evaluated.

use std::collections::{BTreeMap, BTreeSet};

use super::bind::bind;
use super::import::{Byproducts, Import};
use super::{ElementType, OnnxModel, all_quoted, quoted};
use crate::backends::profile::Format;
use crate::models::session::{Evaluate, Leaf, Program, Results};
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::text::printable;

/// An ONNX model on given inputs, ready to be [evaluated](Evaluate).
///
/// Its results go by the keys of the run folder: `output/NAME`, and after
/// [`backward`](Self::backward), `grad/input/NAME` for an input and `grad/NAME` for an initializer.
#[derive(Clone)]
pub struct OnnxContext {
    program: Program,
    format: Format,
    narrowest: Format,
    /// The name of the first output, and its shape if it has a gradient.
    first: (String, Option<Vec<usize>>),
    rewritten: BTreeSet<String>,
}

impl OnnxModel {
    /// Imports the model for `inputs`, by name. Their shapes bind the symbolic axes.
    ///
    /// Floats are rounded to the type that the model declares, and the report says so. Integers
    /// and booleans become part of the graph, as does everything that follows from them alone.
    pub fn context(&self, inputs: BTreeMap<String, Approx>) -> Result<OnnxContext> {
        let mut notes = Vec::new();
        let inputs = bind(&self.inputs, inputs, &mut notes)?;
        let import =
            |scalar| Program::import(|program| Import::record(program, self, &inputs, scalar));
        let (mut program, findings) = match import(ElementType::F32)? {
            (_, findings) if findings.needs_f64 => import(ElementType::F64)?,
            done => done,
        };
        notes.extend(findings.notes());
        program.notes = notes;
        program.built_in = findings.constants.iter().map(|name| Role::Param.key(name)).collect();
        let format =
            if findings.needs_f64 { Format::F64 } else { findings.narrow.unwrap_or(Format::F32) };
        let has_f32 = findings.computes_f32 || !findings.partly_f32.is_empty();
        let narrowest = findings.narrow.unwrap_or(if has_f32 { Format::F32 } else { format });
        program.has_f64 = findings.needs_f64;
        let first = &self.outputs[0];
        let shape = program.shape_of(&Role::Output.key(&first.name));
        let first = (first.name.clone(), shape.filter(|_| first.element.is_float()));
        program.folded = findings.folded;
        Ok(OnnxContext {
            program,
            format,
            narrowest,
            first,
            rewritten: self.rewritten_initializers(),
        })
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
    /// The model's own format: f64 if it computes in that, or else the 16-bit type that it uses,
    /// or else f32.
    ///
    /// Its own scalar is `f64` for [`Format::F64`] and `f32` for the others, since the roundings
    /// to a 16-bit type are casts in the graph.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The narrowest format that the model computes in. A profile for it must allow that format.
    pub fn narrowest_format(&self) -> Format {
        self.narrowest
    }

    /// What the import has to tell the user. Reports print and save the same.
    pub fn notes(&self) -> &[String] {
        &self.program.notes
    }

    /// Adds a sentence to the [notes](Self::notes).
    pub fn add_note(&mut self, note: &str) {
        self.program.notes.push(printable(note));
    }

    /// The key and the shape of each result.
    pub fn results(&self) -> impl Iterator<Item = (&Key, &[usize])> {
        self.program.shapes().filter(|(key, _)| Self::wants(key))
    }

    /// The outputs that are not among the results, by name: those that are empty, and integers and
    /// booleans that no float input affects.
    pub fn folded_outputs(&self) -> &BTreeMap<String, Approx> {
        &self.program.folded
    }

    /// The initializers into which PyTorch's exporter folded a batch norm or merged an equal weight,
    /// as far as its notes show. Their gradients are not those of PyTorch's weights of the same name.
    pub fn rewritten_initializers(&self) -> &BTreeSet<String> {
        &self.rewritten
    }

    /// The shape of the first output, which a cotangent must have.
    pub fn cotangent_shape(&self) -> Result<&[usize]> {
        let (name, shape) = &self.first;
        let refusal = || {
            format!("the first output, {}, holds no floats, so it has no gradient", quoted(name))
        };
        shape.as_deref().ok_or_else(|| Error::Invalid(refusal()))
    }

    /// Appends the backward pass of Σ `cotangent` · first output, by every float input and
    /// initializer.
    pub fn backward(&self, cotangent: &Approx) -> Result<Self> {
        let cotangent = cotangent.to_floats()?;
        cotangent.expect_floats("the cotangent", self.cotangent_shape()?)?;
        let mut context = self.clone();
        context.program.seed_sources(Role::Output.key(&self.first.0), cotangent)?;
        Ok(context)
    }

    /// Those of the gradients `keys` that the cotangent makes 0, and that another one would not.
    /// Their errors say nothing. A cotangent of ones does that to all before a softmax.
    pub fn hidden_gradients<'a>(&self, keys: &[&'a str]) -> Result<Vec<&'a str>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.program.clone().hidden_gradients(keys) }
    }
}

impl Evaluate for OnnxContext {
    type Values<T: Leaf> = BTreeMap<String, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.program.clone())
    }

    fn wants(key: &Key) -> bool {
        matches!(key.role(), Role::Output | Role::Grad(_))
    }

    fn arrange<T: Leaf>(&self, results: Results<T>) -> BTreeMap<String, T> {
        results.by_key()
    }
}
