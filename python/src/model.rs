//! A model from an ONNX file, or from the operations that Python has recorded.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use pyo3::prelude::*;
use ulpine::onnx::{OnnxBuilder, OnnxModel, Operation, Port, Setting};

use crate::arrays::{Array, element_type};
use crate::failure::raised;
use crate::program::{Program, limits};

/// The version of ONNX's operators that `ulpine._torch.rules` is written for.
const OPSET: i64 = 23;

#[pyclass(frozen, module = "ulpine._native")]
pub struct Model(OnnxModel);

/// A `ulpine._jobs.Step`.
#[derive(FromPyObject)]
struct Step {
    name: String,
    operator: String,
    inputs: Vec<String>,
    output: String,
    settings: BTreeMap<String, Given>,
    module: Option<String>,
    line: Option<(String, u32)>,
}

#[derive(FromPyObject)]
enum Given {
    Int(i64),
    Float(f64),
    Text(String),
    Ints(Vec<i64>),
}

impl Step {
    fn into_operation(self) -> PyResult<Operation> {
        let Self { name, operator, inputs, output, settings, module, line } = self;
        let setting = |(key, given): (String, Given)| {
            let setting = match given {
                Given::Int(x) => Setting::Int(x),
                Given::Float(x) => Setting::Float(x),
                Given::Text(name) if key == "to" => Setting::Element(element_type(&name)?),
                Given::Text(text) => Setting::Text(text),
                Given::Ints(all) => Setting::Ints(all),
            };
            Ok((key, setting))
        };
        let settings = settings.into_iter().map(setting).collect::<PyResult<_>>()?;
        Ok(Operation { name, operator, inputs, outputs: vec![output], settings, module, line })
    }
}

#[pymethods]
impl Model {
    /// Each tensor comes with its name and its type.
    #[new]
    fn new(
        inputs: Vec<(String, String)>,
        outputs: Vec<(String, String)>,
        weights: Vec<(String, String, Array)>,
        trained: HashSet<String>,
        constants: Vec<(String, String, Array)>,
        steps: Vec<Step>,
    ) -> PyResult<Self> {
        let mut builder = OnnxBuilder::new(OPSET);
        for (name, dtype) in inputs {
            builder.input(&name, element_type(&dtype)?);
        }
        for (name, dtype) in outputs {
            builder.output(&name, element_type(&dtype)?);
        }
        for (name, dtype, array) in weights {
            let add =
                if trained.contains(&name) { OnnxBuilder::weight } else { OnnxBuilder::frozen };
            add(&mut builder, &name, element_type(&dtype)?, array.values);
        }
        for (name, dtype, array) in constants {
            builder.constant(&name, element_type(&dtype)?, array.values);
        }
        for step in steps {
            builder.operation(step.into_operation()?);
        }
        builder.finish().map(Self).map_err(raised)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf, memory: Option<u64>) -> PyResult<Self> {
        py.detach(|| limits(memory).apply(|| OnnxModel::load(path))).map(Self).map_err(raised)
    }

    #[getter]
    fn inputs(&self) -> Vec<(String, String)> {
        described(self.0.inputs())
    }

    #[getter]
    fn outputs(&self) -> Vec<(String, String)> {
        described(self.0.outputs())
    }

    fn program(
        &self,
        py: Python,
        inputs: BTreeMap<String, Array>,
        memory: Option<u64>,
    ) -> PyResult<Program> {
        let inputs = inputs.into_iter().map(|(name, array)| (name, array.values)).collect();
        let context =
            py.detach(|| limits(memory).apply(|| self.0.context(inputs))).map_err(raised)?;
        Ok(Program(ulpine::Program::clone(&context)))
    }
}

fn described(ports: &[Port]) -> Vec<(String, String)> {
    ports.iter().map(|port| (port.name.clone(), port.element.to_string())).collect()
}
