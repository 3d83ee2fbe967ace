//! A model that is put together in memory, by a front end that has no file.

use std::sync::Arc;

use super::attribute::{Attribute, Setting};
use super::metadata::Metadata;
use super::node::Node;
use super::stored::Stored;
use super::unsupported::Unsupported;
use super::value::float_data;
use super::{ElementType, OnnxModel, Port, allowance, quoted};
use crate::graph::Provenance;
use crate::numbers::data::{Approx, Data};
use crate::support::error::{Error, Result};

/// Makes an [`OnnxModel`] from its parts. Unlike a file, it keeps every number in f64.
///
/// ```
/// use ulpine::onnx::{ElementType, OnnxBuilder, Operation, Setting};
/// use ulpine::{Approx, Options, ndarray::array, profile::Format};
///
/// let float = ElementType::Float(Format::F32);
/// let mut builder = OnnxBuilder::new(23);
/// builder.input("x", float).output("y", float).operation(Operation {
///     operator: "LeakyRelu".into(),
///     inputs: vec!["x".into()],
///     outputs: vec!["y".into()],
///     settings: vec![("alpha".into(), Setting::Float(0.1))],
///     ..Operation::default()
/// });
/// let context = builder.finish()?.context([("x".into(), Approx::new(&array![-1.0_f32]))].into())?;
/// assert!(context.bound(&Options::default())?["output/y"].error_lower() > 0.0);
/// # Ok::<(), ulpine::Error>(())
/// ```
pub struct OnnxBuilder {
    model: OnnxModel,
    operations: Vec<Operation>,
}

/// One node of a model.
#[derive(Clone, Default, Debug)]
pub struct Operation {
    /// Its name in reports.
    pub name: String,
    /// An operator of ONNX such as `Gemm`, or one with its domain, such as `ulpine.Detach`.
    pub operator: String,
    /// The names of the values that it reads. An empty one leaves out an optional input.
    pub inputs: Vec<String>,
    /// The names of the values that it makes.
    pub outputs: Vec<String>,
    /// Its attributes, by name.
    pub settings: Vec<(String, Setting)>,
    /// The path of the module that it is part of.
    pub module: Option<String>,
    /// The user's file and line.
    pub line: Option<(String, u32)>,
}

impl OnnxBuilder {
    /// An empty model in this version of ONNX's operator set.
    pub fn new(opset: i64) -> Self {
        Self { model: OnnxModel::empty(opset), operations: Vec::new() }
    }

    /// Declares an input of any shape.
    pub fn input(&mut self, name: &str, element: ElementType) -> &mut Self {
        self.model.inputs.push(Port { name: name.into(), element, axes: None });
        self
    }

    /// Declares an output.
    pub fn output(&mut self, name: &str, element: ElementType) -> &mut Self {
        self.model.outputs.push(Port { name: name.into(), element, axes: None });
        self
    }

    /// Adds an initializer.
    pub fn weight(&mut self, name: &str, element: ElementType, values: Approx) -> &mut Self {
        self.model.elements += values.data.len();
        self.model.initializers.push((name.into(), stored(element, values)));
        self
    }

    /// Adds an initializer that gets no gradient. Products can then read it in place, whatever its type.
    pub fn frozen(&mut self, name: &str, element: ElementType, values: Approx) -> &mut Self {
        self.model.frozen.insert(name.into());
        self.weight(name, element, values)
    }

    /// Adds a tensor that has no key and no gradient. A float may be finer than its type, as a number
    /// in PyTorch's `x * 0.1` is. That is then its exact value.
    pub fn constant(&mut self, name: &str, element: ElementType, values: Approx) -> &mut Self {
        self.model.elements += values.data.len();
        self.model.constants.push((name.into(), stored(element, values)));
        self
    }

    /// Adds a node. The nodes may come in any order.
    pub fn operation(&mut self, operation: Operation) -> &mut Self {
        self.operations.push(operation);
        self
    }

    /// The model, or the same errors as from [`OnnxModel::load`].
    pub fn finish(self) -> Result<OnnxModel> {
        let (Self { mut model, operations }, mut unsupported) = (self, Unsupported::default());
        for (name, Stored { element, values }) in model.initializers.iter().chain(&model.constants)
        {
            values.expect_integer(name, !element.is_float())?;
            let refuse = |why: String| Error::Invalid(format!("{}: {why}", quoted(name)));
            allowance::count(&values.dims).map_err(refuse)?;
            if values.error.is_some() || matches!(values.data, Data::Real(_)) {
                return Err(refuse("it must be binary numbers with no declared error".into()));
            }
        }
        for Operation { name, operator, inputs, outputs, settings, module, line } in operations {
            let provenance = Arc::new(Provenance { module, line });
            let metadata = Metadata { provenance, ..Metadata::default() };
            let mut refuse = |what, node: &str| unsupported.add(what, Some(("node", node)));
            let (given, names) = (settings.into_iter().map(Ok), [inputs, outputs]);
            let attributes = (given, Attribute::of_setting);
            let node = Node::checked((name, operator), names, attributes, metadata, &mut refuse);
            model.nodes.extend(node.map_err(Error::Invalid)?);
        }
        model.completed(unsupported, Error::Invalid)
    }
}

/// Held as a file holds it, so that equal numbers mean the same in whichever array they came.
fn stored(element: ElementType, values: Approx) -> Stored {
    Stored { element, values: Approx { data: float_data(element, values.data), ..values } }
}
