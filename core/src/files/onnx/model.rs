//! A model as its file describes it, before any input is known.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use super::external::read_message;
use super::loader::{Frame, Loader, standard_opset};
use super::node::Node;
use super::order::in_order;
use super::stored::{Reader, Stored};
use super::unsupported::Unsupported;
use super::{Outcome, Port, proto, quoted};
use crate::support::error::{Error, Result};

/// An ONNX file whose every operator and attribute is supported, with its weights.
pub struct OnnxModel {
    pub(super) opset: i64,
    pub(super) inputs: Vec<Port>,
    pub(super) optional_inputs: Vec<Port>,
    pub(super) outputs: Vec<Port>,
    pub(super) initializers: Vec<(String, Stored)>,
    /// Only a model that was [built](super::OnnxBuilder) has these.
    pub(super) constants: Vec<(String, Stored)>,
    /// Nor has any other these: the initializers that get no gradient.
    pub(super) frozen: HashSet<String>,
    /// Each after those that it reads.
    pub(super) nodes: Vec<Node>,
    /// The elements of the initializers and the constants.
    pub(super) elements: usize,
    /// Whether it came from a file, which ONNX's runtimes may run.
    pub(super) is_file: bool,
    external_files: Vec<PathBuf>,
}

impl OnnxModel {
    /// Reads the file at `path`, and any external data in its folder.
    ///
    /// [`Error::Unsupported`] lists all the operators, attributes and types that cannot be imported.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut unsupported) = (path.as_ref(), Unsupported::default());
        let broken = |cause: String| Error::File { path: path.into(), source: cause.into() };
        Self::read(path, &mut unsupported).map_err(broken)?.completed(unsupported, broken)
    }

    pub(super) fn empty(opset: i64) -> Self {
        let (inputs, outputs, initializers, constants, nodes, external_files) = Default::default();
        let (frozen, elements, is_file) = (HashSet::new(), 0, false);
        Self {
            opset,
            inputs,
            optional_inputs: Vec::new(),
            outputs,
            initializers,
            constants,
            frozen,
            nodes,
            elements,
            is_file,
            external_files,
        }
    }

    /// The same with its nodes in order, unless something is `unsupported`.
    pub(super) fn completed(
        mut self,
        mut unsupported: Unsupported,
        broken: impl Fn(String) -> Error,
    ) -> Result<Self> {
        if self.outputs.is_empty() && unsupported.is_empty() {
            return Err(broken("it has no outputs".into()));
        }
        unsupported.check_opset(self.opset);
        if !unsupported.is_empty() {
            return Err(Error::Unsupported(unsupported.lines()));
        }
        let weights = self.initializers.iter().chain(&self.constants).map(|(name, _)| name);
        let given = Vec::from_iter(self.inputs.iter().map(|input| &input.name).chain(weights));
        let outputs = Vec::from_iter(self.outputs.iter().map(|output| &output.name));
        let nodes = std::mem::take(&mut self.nodes);
        self.nodes = in_order(nodes, &given, &outputs, None).map_err(broken)?;
        Ok(self)
    }

    /// The inputs that [`OnnxModel::context`] needs, in the file's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The inputs that may be left out, because an initializer of the same name is their default.
    pub fn optional_inputs(&self) -> &[Port] {
        &self.optional_inputs
    }

    /// The outputs, in the file's order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The files that its external data was read from, in no order.
    pub fn external_files(&self) -> &[PathBuf] {
        &self.external_files
    }

    /// The version of ONNX's operator set that the file uses.
    pub fn opset(&self) -> i64 {
        self.opset
    }

    /// All that is supported. The rest is added to `unsupported`.
    fn read(path: &Path, unsupported: &mut Unsupported) -> Outcome<Self> {
        let model: proto::Model = proto::decode(&read_message(path)?)?;
        let graph = model.graph.ok_or("it is truncated, or is not ONNX: it has no graph")?;
        if model.opset_import.is_empty() {
            return Err("it is truncated, or is not ONNX: it names no operator set".into());
        }
        let opset = standard_opset(&model.opset_import)?.unwrap_or(0);
        let mut loader = Loader::new(Reader::beside(path)?, &model.functions, unsupported)?;
        let nodes = loader.nodes(&graph.node, &Frame::outermost(opset))?;
        let initializers = loader.initializers(&graph)?;
        let (elements, external_files) = (loader.reader.elements, loader.reader.folder.files());
        let inputs = ports("input", &graph.input, unsupported)?;
        let outputs = ports("output", &graph.output, unsupported)?;
        let weights: HashSet<&str> = initializers.iter().map(|(name, _)| &**name).collect();
        let (mut optional_inputs, inputs): (Vec<_>, _) =
            inputs.into_iter().partition(|input| weights.contains(&*input.name));
        // Before version 4, a file had to list all its weights among the inputs.
        if (1..4).contains(&model.ir_version) {
            optional_inputs.clear();
        }
        let file = Self { is_file: true, external_files, ..Self::empty(opset) };
        Ok(Self { inputs, optional_inputs, outputs, initializers, nodes, elements, ..file })
    }
}

/// Each of `infos` that is supported, once.
fn ports(
    side: &str,
    infos: &[prost::bytes::Bytes],
    unsupported: &mut Unsupported,
) -> Outcome<Vec<Port>> {
    let (mut ports, mut seen) = (Vec::new(), HashSet::new());
    for bytes in infos {
        let info: proto::ValueInfo = proto::decode(bytes)?;
        let name = info.name.clone();
        match Port::new(info) {
            Ok(port) => {
                port.check().map_err(|cause| format!("{side} {}: {cause}", quoted(&name)))?;
                ports.extend(seen.insert(name).then_some(port));
            }
            Err(what) => unsupported.add(what, Some((side, &name))),
        }
    }
    Ok(ports)
}

impl fmt::Debug for OnnxModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("OnnxModel").field("inputs", &self.inputs).field("outputs", &self.outputs))
            .finish_non_exhaustive()
    }
}
