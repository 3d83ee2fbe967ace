//! A node of a file: what it asks for, and whether that is supported.

use std::sync::Arc;

use super::attribute::{Attribute, Takes};
use super::metadata::Metadata;
use super::ops::{self, Operator};
use super::{Outcome, quoted};

pub(super) struct Node {
    /// Its name in the file, or else its operator and its position there.
    pub name: Arc<str>,
    pub operator: &'static Operator,
    /// An empty name stands for an optional input or output that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<(&'static str, Attribute)>,
    pub metadata: Metadata,
}

impl Node {
    /// The values that it reads, itself or in its subgraphs.
    pub fn reads(&self) -> impl Iterator<Item = &String> {
        let captured = self.attributes.iter().flat_map(|(_, attribute)| match attribute {
            Attribute::Graph(graph) => &graph.captured[..],
            _ => &[],
        });
        self.inputs.iter().filter(|name| !name.is_empty()).chain(captured)
    }

    /// A node, or `None` after telling `unsupported` each thing that is, and where. `read` makes an
    /// attribute from each of those that are `given`.
    pub fn checked<A>(
        (name, op_type): (String, String),
        [inputs, outputs]: [Vec<String>; 2],
        (given, mut read): (
            impl Iterator<Item = Outcome<(String, A)>>,
            impl FnMut(A, &Takes) -> Outcome<Outcome<Attribute>>,
        ),
        metadata: Metadata,
        unsupported: &mut dyn FnMut(String, &str),
    ) -> Outcome<Option<Self>> {
        let Some(operator) = ops::find(&op_type) else {
            unsupported(format!("the operator {}", quoted(&op_type)), &name);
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
        for attribute in given {
            let (key, given) = attribute?;
            let Some(takes) = operator.attributes.iter().find(|own| own.name() == key) else {
                refused.push(format!("the attribute {}", quoted(&key)));
                continue;
            };
            if attributes.iter().any(|(own, _)| *own == takes.name()) {
                return Err(broken(format!("it has two attributes `{}`", takes.name())));
            }
            match read(given, takes).map_err(broken)? {
                Ok(attribute) => attributes.push((takes.name(), attribute)),
                Err(what) => refused.push(format!("{what} for `{}`", takes.name())),
            }
        }
        refused.iter().for_each(|what| unsupported(format!("{what} of `{op_type}`"), &name));
        let node = Self { name: name.into(), operator, inputs, outputs, attributes, metadata };
        Ok(refused.is_empty().then_some(node))
    }
}
