//! The nodes of a file: what they ask for, whether that is supported, and their order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use super::ops::{self, Operator, Takes};
use super::proto::{self, kind};
use super::stored::{Reader, Stored};
use super::{ElementType, Outcome, quoted};

pub(super) struct Node {
    /// Its name in the file, or else its operator and its position there.
    pub name: Arc<str>,
    pub operator: &'static Operator,
    /// An empty name stands for an optional input or output that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<(&'static str, Attribute)>,
}

pub(super) enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Floats(Vec<f32>),
    Text(String),
    Element(ElementType),
    Tensor(Stored),
}

impl Node {
    /// Node number `index`, or `None` after telling `unsupported` each thing that is, and where.
    pub fn new(
        node: proto::Node,
        index: usize,
        reader: &mut Reader,
        unsupported: &mut dyn FnMut(String, &str),
    ) -> Outcome<Option<Self>> {
        let proto::Node { input: inputs, output: outputs, name, op_type, attribute, domain } = node;
        if op_type.is_empty() {
            return Err(format!("node {index} has no operator"));
        }
        let name = if name.is_empty() { format!("{op_type}#{index}") } else { name };
        let is_standard = matches!(&*domain, "" | "ai.onnx");
        let Some(operator) = ops::find(&op_type).filter(|_| is_standard) else {
            let full = if is_standard { op_type } else { format!("{domain}.{op_type}") };
            unsupported(format!("the operator {}", quoted(&full)), &name);
            return Ok(None);
        };

        let mut refused = Vec::new();
        let sides = [("input", &inputs, operator.inputs), ("output", &outputs, operator.outputs)];
        for (side, names, most) in sides {
            let last = names.iter().rposition(|name| !name.is_empty());
            refused.extend(last.filter(|&last| last >= most).map(|n| format!("{side} {}", n + 1)));
        }
        let mut attributes = Vec::new();
        let broken = |cause: String| format!("node {}: {cause}", quoted(&name));
        for bytes in &attribute {
            let given: proto::Attribute = proto::decode(bytes)?;
            let Some(takes) = operator.attributes.iter().find(|own| own.name() == given.name)
            else {
                refused.push(format!("the attribute {}", quoted(&given.name)));
                continue;
            };
            if attributes.iter().any(|(own, _)| *own == takes.name()) {
                return Err(broken(format!("it has two attributes `{}`", takes.name())));
            }
            match Attribute::new(given, takes, reader).map_err(broken)? {
                Ok(attribute) => attributes.push((takes.name(), attribute)),
                Err(what) => refused.push(format!("{what} for `{}`", takes.name())),
            }
        }
        refused.iter().for_each(|what| unsupported(format!("{what} of `{op_type}`"), &name));
        let node = Self { name: name.into(), operator, inputs, outputs, attributes };
        Ok(refused.is_empty().then_some(node))
    }
}

impl Attribute {
    /// The outer error says what is broken, and the inner one names what is not supported.
    fn new(given: proto::Attribute, takes: &Takes, reader: &mut Reader) -> Outcome<Outcome<Self>> {
        let text = || String::from_utf8_lossy(&given.s).into_owned();
        Ok(match (takes, given.kind, given.t) {
            (Takes::Int(_), kind::INT, _) => Ok(Self::Int(given.i)),
            (Takes::Only(_, only), kind::INT, _) if given.i == *only => Ok(Self::Int(given.i)),
            (Takes::Only(..), kind::INT, _) => Err(format!("the value {}", given.i)),
            // 0 is the default of such attributes, and leaves the type to the inputs.
            (Takes::Element(_), kind::INT, _) if given.i == 0 => Ok(Self::Int(0)),
            (Takes::Element(_), kind::INT, _) => ElementType::numbered(given.i).map(Self::Element),
            (Takes::Ints(_), kind::INTS, _) => Ok(Self::Ints(given.ints)),
            (Takes::Float(_), kind::FLOAT, _) => Ok(Self::Float(given.f)),
            (Takes::Floats(_), kind::FLOATS, _) => Ok(Self::Floats(given.floats)),
            (Takes::Word(_, words), kind::STRING, _) if !words.contains(&&*text()) => {
                Err(format!("the value {}", quoted(&text())))
            }
            (Takes::Word(..) | Takes::Text(_), kind::STRING, _) => Ok(Self::Text(text())),
            (Takes::Tensor(_), kind::TENSOR, Some(tensor)) => {
                match ElementType::numbered(tensor.data_type.into()) {
                    Ok(_) => Ok(Self::Tensor(reader.read(tensor)?)),
                    Err(what) => Err(what),
                }
            }
            _ => return Err(format!("its attribute `{}` has the wrong type", takes.name())),
        })
    }
}

/// `nodes` with each after those that it reads, and otherwise in the file's order.
///
/// `given` are the names of the inputs and initializers, and `wanted` those of the outputs.
pub(super) fn in_order<'a>(
    nodes: Vec<Node>,
    given: impl Iterator<Item = &'a str>,
    mut wanted: impl Iterator<Item = &'a str>,
) -> Outcome<Vec<Node>> {
    let mut makers: HashMap<&str, Option<usize>> = HashMap::new();
    let made = nodes.iter().enumerate().flat_map(|(index, node)| {
        node.outputs.iter().filter(|name| !name.is_empty()).map(move |name| (&**name, Some(index)))
    });
    for (name, maker) in given.map(|name| (name, None)).collect::<Vec<_>>().into_iter().chain(made)
    {
        if makers.insert(name, maker).is_some() {
            return Err(format!("two values are called {}", quoted(name)));
        }
    }
    if let Some(name) = wanted.find(|name| !makers.contains_key(name)) {
        return Err(format!("nothing gives the output {}", quoted(name)));
    }

    let (mut readers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0_usize; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for name in node.inputs.iter().filter(|name| !name.is_empty()) {
            let unknown = || {
                format!("node {} reads {}, which nothing gives", quoted(&node.name), quoted(name))
            };
            if let Some(maker) = *makers.get(&**name).ok_or_else(unknown)? {
                readers[maker].push(index);
                waits[index] += 1;
            }
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&i| waits[i] == 0).map(Reverse).collect();
    let mut left: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(left.len());
    while let Some(Reverse(index)) = ready.pop() {
        ordered.extend(left[index].take());
        for &reader in &readers[index] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(Reverse(reader)));
        }
    }
    match left.iter().flatten().next() {
        Some(node) => {
            Err(format!("the graph has a cycle, at or before node {}", quoted(&node.name)))
        }
        None => Ok(ordered),
    }
}
