//! SHA-256 of graphs, tensors and ranges.

use std::fmt::Debug;

use sha2::{Digest as _, Sha256};

use super::number::unsigned_zero;
use crate::backends::range::Span;
use crate::graph::{Graph, Node, NodeId, Op, Place};
use crate::numbers::data::Approx;
use crate::support::key::Key;

/// Every item is preceded by its length, so different lists of items give different bytes.
#[derive(Default)]
pub(super) struct Digest(Sha256);

impl Digest {
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    pub fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes())
    }

    /// For plain data: a derived `Debug` shows every field, and floats exactly.
    fn shown(self, value: impl Debug) -> Self {
        self.text(&format!("{value:?}"))
    }

    pub fn counts(self, counts: &[usize]) -> Self {
        self.bytes(&counts.iter().flat_map(|&n| (n as u64).to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn floats(self, floats: &[f64]) -> Self {
        self.bytes(bytemuck::cast_slice(floats))
    }

    /// Its shape, type, values and declared errors.
    pub fn tensor(self, tensor: &Approx) -> Self {
        let Approx { dims, data, error } = tensor.in_binary();
        let (dtype, bytes) = data.bytes();
        self.counts(&dims).shown(dtype).bytes(bytes).floats(error.as_ref().map_or(&[], |x| x))
    }

    pub fn tensors<'a>(self, keyed: impl Iterator<Item = (&'a str, &'a Approx)>) -> Self {
        keyed.fold(self, |digest, (key, tensor)| digest.text(key).tensor(tensor))
    }

    pub fn spans(mut self, spans: &[Span]) -> Self {
        self.0.update((spans.len() as u64).to_le_bytes());
        for span in spans {
            let ends = [span.low, span.high, span.error].map(unsigned_zero);
            self.0.update(bytemuck::cast_slice::<f64, u8>(&ends));
        }
        self
    }

    /// All that values and bounds depend on, other than what the sources hold.
    pub fn graph(self, graph: &Graph, results: &[(Key, NodeId)]) -> Self {
        let start = self.counts(&[graph.nodes.len(), results.len()]);
        let nodes = graph.nodes.iter().fold(start, |digest, node| digest.node(graph, node));
        results.iter().fold(nodes, |digest, (key, id)| digest.text(key).counts(&[*id]))
    }

    fn node(self, graph: &Graph, node: &Node) -> Self {
        let Node { op, args, dims, kind, format, place } = node;
        // A profile's formats go by the pass, and apply between one built-in and the next. The
        // rule set fixes the properties of each built-in, so its name stands for them.
        let Place {
            within,
            call,
            pass,
            properties: _,
            layer: _,
            location: _,
            imported: _,
            is_loss: _,
        } = place;
        let built_in = within.map(|name| (name, call));
        self.operation(graph, op).counts(args).counts(dims).shown((kind, format, pass, built_in))
    }

    fn operation(self, graph: &Graph, op: &Op) -> Self {
        match op {
            Op::Source(key, known) => self.text("source").text(key).shown(known),
            Op::Literal(values) => self.text("literal").tensor(values),
            Op::Given => self.text("given"),
            Op::Constant(index) => self.text("constant").shown(&graph.constants[*index]),
            Op::Map(op) => self.text("map").shown(op),
            Op::MatMul(transposes) => self.text("matmul").shown(transposes),
            Op::Reduce(reduction, axes) => self.text("reduce").shown((reduction, axes)),
            Op::Broadcast => self.text("broadcast"),
            Op::Permute(order) => self.text("permute").counts(order),
            Op::Reshape => self.text("reshape"),
            Op::Window(window) => self.text("window").shown(window),
            Op::Fold(window) => self.text("fold").shown(window),
            Op::Concat(axis) => self.text("concat").counts(&[*axis]),
            Op::Gather => self.text("gather"),
            Op::Scatter => self.text("scatter"),
            Op::OneHot(ignored) => self.text("one hot").shown(ignored),
            Op::Equals(value) => self.text("equals").shown(value),
            Op::StandIn(kernel) => self.text("stand-in").shown(kernel),
            // A derivative that was used is in the graph.
            Op::Composite(own) => self.text("composite").shown((own.range(), own.role)),
        }
    }

    pub fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
