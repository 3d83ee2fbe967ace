//! A model as its file describes it, before any input is known.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::external::read_message;
use super::node::Node;
use super::order::in_order;
use super::stored::{Reader, Stored};
use super::{ElementType, Outcome, Port, proto, quoted};
use crate::support::error::{Error, Result};

const OPSETS: RangeInclusive<i64> = 7..=27;
const MAX_NODES: usize = 1 << 20;

/// An ONNX file whose every operator and attribute is supported, with its weights.
pub struct OnnxModel {
    pub(super) opset: i64,
    pub(super) inputs: Vec<Port>,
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
        if self.outputs.is_empty() && unsupported.0.is_empty() {
            return Err(broken("it has no outputs".into()));
        }
        if !OPSETS.contains(&self.opset) {
            let (opset, (first, last)) = (self.opset, OPSETS.into_inner());
            unsupported.add(format!("opset {opset}: export with one from {first} to {last}"), None);
        }
        if !unsupported.0.is_empty() {
            return Err(Error::Unsupported(unsupported.lines()));
        }
        self.nodes = in_order(std::mem::take(&mut self.nodes), &self).map_err(broken)?;
        Ok(self)
    }

    /// The inputs that [`OnnxModel::context`] needs, in the file's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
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
        if graph.node.len() > MAX_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_NODES}", graph.node.len()));
        }
        let standard = model.opset_import.iter().find(|set| matches!(&*set.domain, "" | "ai.onnx"));
        let opset = standard.map_or(0, |set| set.version);
        if graph.sparse_initializer.is_some() {
            unsupported.add("sparse initializers".into(), None);
        }

        let (mut reader, mut nodes) = (Reader::beside(path)?, Vec::new());
        for (index, bytes) in graph.node.iter().enumerate() {
            let mut refuse = |what, node: &str| unsupported.add(what, Some(("node", node)));
            nodes.extend(Node::new(proto::decode(bytes)?, index, &mut reader, &mut refuse)?);
        }
        let mut initializers = Vec::new();
        for bytes in &graph.initializer {
            let tensor: proto::Tensor = proto::decode(bytes)?;
            let name = tensor.name.clone();
            if let Err(what) = ElementType::numbered(tensor.data_type.into()) {
                unsupported.add(what, Some(("initializer", &name)));
                continue;
            }
            let broken = |cause| format!("initializer {}: {cause}", quoted(&name));
            let stored = reader.read(tensor).map_err(broken)?;
            initializers.push((name, stored));
        }
        let mut inputs = ports("input", &graph.input, unsupported)?;
        let outputs = ports("output", &graph.output, unsupported)?;
        // Older exporters list the weights among the inputs too.
        let weights: HashSet<&str> = initializers.iter().map(|(name, _)| &**name).collect();
        inputs.retain(|input| !weights.contains(&*input.name));
        let (elements, external_files) = (reader.elements, reader.folder.files());
        let file = Self { is_file: true, external_files, ..Self::empty(opset) };
        Ok(Self { inputs, outputs, initializers, nodes, elements, ..file })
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

/// Each thing that is not supported, with where it first occurs and how often it does.
#[derive(Default)]
pub(super) struct Unsupported(BTreeMap<String, (String, usize)>);

impl Unsupported {
    pub fn add(&mut self, what: String, place: Option<(&str, &str)>) {
        let first = || {
            place.map_or_else(String::new, |(kind, name)| format!(", in {kind} {}", quoted(name)))
        };
        self.0.entry(what).or_insert_with(|| (first(), 0)).1 += 1;
    }

    fn lines(&self) -> Vec<String> {
        let line = |(what, (first, count)): (&String, &(String, usize))| match count - 1 {
            0 => format!("{what}{first}"),
            more => format!("{what}{first} and {more} more"),
        };
        self.0.iter().map(line).collect()
    }
}

impl fmt::Debug for OnnxModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("OnnxModel").field("inputs", &self.inputs).field("outputs", &self.outputs))
            .finish_non_exhaustive()
    }
}
