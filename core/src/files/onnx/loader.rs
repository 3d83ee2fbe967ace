//! Reads the nodes of a file, with the subgraphs that they hold and the functions that they call.

use std::collections::HashMap;
use std::rc::Rc;

use prost::bytes::Bytes;

use super::attribute::{Attribute, Takes};
use super::metadata::Metadata;
use super::node::Node;
use super::order::in_order;
use super::stored::{Reader, Stored};
use super::unsupported::Unsupported;
use super::{ElementType, Outcome, ops, proto, quoted};

/// Each call of a function counts its nodes anew, and so their bytes.
pub(super) const MAX_NODES: usize = 1 << 20;
/// The most calls of functions, and on import the most of those, branches and rounds of loops.
pub(super) const MAX_RUNS: usize = 1 << 16;
const MAX_BYTES_OF_CALLS: usize = 1 << 30;
const MAX_DEPTH: usize = 32;

/// A branch, the body of a loop, or one call of a function.
pub(super) struct Subgraph {
    pub opset: i64,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub constants: Vec<(String, Stored)>,
    /// Each after those that it reads.
    pub nodes: Vec<Node>,
    /// The values that it reads from the graph around it.
    pub captured: Vec<String>,
}

/// What holds for the nodes of one graph or one call.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub opset: i64,
    depth: usize,
    /// The attributes that the function was called with, by name.
    arguments: Rc<HashMap<String, Bytes>>,
}

impl Frame {
    pub fn outermost(opset: i64) -> Self {
        Self { opset, ..Self::default() }
    }

    fn inner(&self) -> Outcome<Self> {
        if self.depth == MAX_DEPTH {
            return Err(format!("subgraphs and functions nest over the limit of {MAX_DEPTH} deep"));
        }
        Ok(Self { depth: self.depth + 1, ..self.clone() })
    }

    /// The name and the content of an attribute, unless it refers to an argument that was left out.
    fn resolve(&self, bytes: &Bytes) -> Outcome<Option<(String, Bytes)>> {
        let proto::AttributeNames { name, refers_to } = proto::decode(bytes)?;
        let content =
            if refers_to.is_empty() { Some(bytes) } else { self.arguments.get(&refers_to) };
        Ok(content.map(|content| (name, content.clone())))
    }
}

pub(super) struct Loader<'a> {
    pub reader: Reader,
    pub unsupported: &'a mut Unsupported,
    /// By domain, name and overload, each with its length in the file.
    functions: HashMap<[String; 3], (Rc<proto::Function>, usize)>,
    nodes: usize,
    calls: usize,
    bytes_of_calls: usize,
}

impl<'a> Loader<'a> {
    pub fn new(
        reader: Reader,
        functions: &[Bytes],
        unsupported: &'a mut Unsupported,
    ) -> Outcome<Self> {
        let mut by_name = HashMap::new();
        for bytes in functions {
            let function: proto::Function = proto::decode(bytes)?;
            let key = [&function.domain, &function.name, &function.overload].map(String::clone);
            let name = quoted(&function.name);
            if by_name.insert(key, (function.into(), bytes.len())).is_some() {
                return Err(format!("two functions are called {name}"));
            }
        }
        Ok(Self { reader, unsupported, functions: by_name, nodes: 0, calls: 0, bytes_of_calls: 0 })
    }

    /// Those that are supported.
    pub fn nodes(&mut self, all: &[Bytes], frame: &Frame) -> Outcome<Vec<Node>> {
        self.nodes += all.len();
        if self.nodes > MAX_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_NODES}", self.nodes));
        }
        let mut nodes = Vec::new();
        for (index, bytes) in all.iter().enumerate() {
            nodes.extend(self.node(proto::decode(bytes)?, index, frame)?);
        }
        Ok(nodes)
    }

    /// Those that are supported.
    pub fn initializers(&mut self, graph: &proto::Graph) -> Outcome<Vec<(String, Stored)>> {
        if graph.sparse_initializer.is_some() {
            self.unsupported.add("sparse initializers".into(), None);
        }
        let mut initializers = Vec::new();
        for bytes in &graph.initializer {
            let tensor: proto::Tensor = proto::decode(bytes)?;
            let name = tensor.name.clone();
            if let Err(what) = ElementType::numbered(tensor.data_type.into()) {
                self.unsupported.add(what, Some(("initializer", &name)));
                continue;
            }
            let broken = |cause| format!("initializer {}: {cause}", quoted(&name));
            let stored = self.reader.read(tensor).map_err(broken)?;
            initializers.push((name, stored));
        }
        Ok(initializers)
    }

    fn node(&mut self, node: proto::Node, index: usize, frame: &Frame) -> Outcome<Option<Node>> {
        let metadata = Metadata::read(&node.metadata_props);
        let proto::Node { input: inputs, output: outputs, name, op_type, domain, .. } = node;
        if op_type.is_empty() {
            return Err(format!("node {index} has no operator"));
        }
        let name = if name.is_empty() { format!("{op_type}#{index}") } else { name };
        let given = node.attribute.iter().filter_map(|bytes| frame.resolve(bytes).transpose());
        let operator =
            if is_standard(&domain) { op_type.clone() } else { format!("{domain}.{op_type}") };

        // A runtime's own operator comes before a function of the same name.
        if !(is_standard(&domain) && ops::find(&operator).is_some())
            && let Some((function, bytes)) =
                self.functions.get(&[domain, op_type, node.overload]).cloned()
        {
            (self.calls, self.bytes_of_calls) = (self.calls + 1, self.bytes_of_calls + bytes);
            let body = self.call(&function, given.collect::<Outcome<_>>()?, frame);
            let body = body.map_err(|cause| format!("node {}: {cause}", quoted(&name)))?;
            let (operator, attributes) =
                (&ops::FUNCTION, vec![("body", Attribute::Graph(body.into()))]);
            return Ok(Some(Node {
                name: name.into(),
                operator,
                inputs,
                outputs,
                attributes,
                metadata,
            }));
        }

        let mut refused = Vec::new();
        let read = |bytes: Bytes, takes: &Takes| match (proto::decode(&bytes)?, takes) {
            (proto::Attribute { g: Some(graph), .. }, Takes::Graph(_)) => {
                Ok(Ok(Attribute::Graph(self.subgraph(proto::decode(&graph)?, frame)?.into())))
            }
            (given, _) => Attribute::new(given, takes, &mut self.reader),
        };
        let mut refuse = |what, node: &str| refused.push((what, node.to_owned()));
        let node = Node::checked(
            (name, operator),
            [inputs, outputs],
            (given, read),
            metadata,
            &mut refuse,
        );
        refused
            .into_iter()
            .for_each(|(what, node)| self.unsupported.add(what, Some(("node", &node))));
        node
    }

    fn subgraph(&mut self, graph: proto::Graph, frame: &Frame) -> Outcome<Subgraph> {
        let names = |infos: &[Bytes]| -> Outcome<Vec<String>> {
            infos.iter().map(|own| Ok(proto::decode::<proto::ValueInfo>(own)?.name)).collect()
        };
        let ports = [names(&graph.input)?, names(&graph.output)?];
        let constants = self.initializers(&graph)?;
        self.body(&graph.node, ports, constants, &frame.inner()?)
    }

    fn call(
        &mut self,
        function: &proto::Function,
        mut arguments: HashMap<String, Bytes>,
        frame: &Frame,
    ) -> Outcome<Subgraph> {
        if self.calls > MAX_RUNS || self.bytes_of_calls > MAX_BYTES_OF_CALLS {
            return Err(format!(
                "the calls of functions are over the limit of {MAX_RUNS}, or of 1 GiB"
            ));
        }
        for (name, bytes) in &arguments {
            // Its names would be looked up inside the function.
            if proto::decode::<proto::Attribute>(bytes)?.g.is_some() {
                let what = format!("a graph as the attribute {} of a function", quoted(name));
                self.unsupported.add(what, Some(("function", &function.name)));
            }
        }
        for bytes in &function.defaults {
            let name = proto::decode::<proto::AttributeNames>(bytes)?.name;
            arguments.entry(name).or_insert_with(|| bytes.clone());
        }
        let opset = standard_opset(&function.opset_import)?.unwrap_or(frame.opset);
        self.unsupported.check_opset(opset);
        let frame = Frame { opset, arguments: arguments.into(), ..frame.inner()? };
        let ports = [function.input.clone(), function.output.clone()];
        let body = self.body(&function.node, ports, Vec::new(), &frame)?;
        match body.captured.first().filter(|_| self.unsupported.is_empty()) {
            Some(name) => Err(format!("its function reads {}, which nothing gives", quoted(name))),
            None => Ok(body),
        }
    }

    fn body(
        &mut self,
        nodes: &[Bytes],
        [inputs, outputs]: [Vec<String>; 2],
        constants: Vec<(String, Stored)>,
        frame: &Frame,
    ) -> Outcome<Subgraph> {
        let (nodes, mut captured) = (self.nodes(nodes, frame)?, Vec::new());
        let given = Vec::from_iter(inputs.iter().chain(constants.iter().map(|own| &own.0)));
        let nodes = in_order(nodes, &given, &Vec::from_iter(&outputs), Some(&mut captured))?;
        Ok(Subgraph { opset: frame.opset, inputs, outputs, constants, nodes, captured })
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// The version of ONNX's own operators among `imports`.
pub(super) fn standard_opset(imports: &[proto::OperatorSet]) -> Outcome<Option<i64>> {
    let mut versions = imports.iter().filter(|set| is_standard(&set.domain)).map(|set| set.version);
    let first = versions.next();
    match first.zip(versions.find(|&other| Some(other) != first)) {
        None => Ok(first),
        // ONNX says that the highest counts, and ONNX Runtime goes by their order.
        Some((first, other)) => Err(format!(
            "it imports both opset {first} and opset {other}, and runtimes differ on which counts: \
             remove one from `opset_import`"
        )),
    }
}
