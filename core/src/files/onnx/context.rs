//! A model with its inputs, ready to be evaluated.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use super::bind::bind;
use super::import::import;
use super::{ElementType, OnnxModel, quoted};
use crate::models::session::{Evaluate, Leaf};
use crate::numbers::data::Approx;
use crate::program::Program;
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
        let overriding = self.optional_inputs.iter().filter(|port| inputs.contains_key(&port.name));
        let ports = Vec::from_iter(self.inputs.iter().chain(overriding).cloned());
        let stored = bind(&ports, inputs, &mut notes)?;
        let inputs = Vec::from_iter(ports.into_iter().map(|port| port.name).zip(stored));
        let mut program = import(self, &inputs, ElementType::F32)?;
        if program.imported.has_f64 {
            program = import(self, &inputs, ElementType::F64)?;
        }
        program.notes = [notes, program.notes].concat();
        program.select_outputs_and_gradients();
        Ok(OnnxContext { program, first: Role::Output.key(&self.outputs[0].name) })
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
