//! A graph with the results that are asked about, and the rewritings of it that the judge needs.

use std::collections::HashMap;

use crate::backends::profile::{Format, Profile};
use crate::backends::range::varying;
use crate::execution::{Machine, Run, Sources, Values};
use crate::graph::{Elementwise, Few, Graph, Kind, Node, NodeId, Op, Place};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::{Approx, Buffer, Data, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::error::Result;
use crate::support::key::{Key, Role};

/// An unlowered graph, what it reads, and some of its nodes.
#[derive(Clone)]
pub(crate) struct Question {
    pub graph: Graph,
    pub sources: Sources,
    pub results: Vec<NodeId>,
}

impl Question {
    pub(super) fn run(&self) -> Result<Run<'_>> {
        Run::new(&self.graph, &self.sources, f64::MANTISSA_DIGITS)
    }

    /// A copy in which `edit` adds each node. It gets the node's old id, and the node with its new
    /// operands, and gives what the node's readers will read.
    pub(super) fn rewritten(
        &self,
        mut edit: impl FnMut(&mut Self, NodeId, Node) -> NodeId,
    ) -> Self {
        let graph = Graph { constants: self.graph.constants.clone(), ..Graph::default() };
        let mut copy = Self { graph, sources: self.sources.clone(), results: Vec::new() };
        let mut moved: Vec<NodeId> = Vec::with_capacity(self.graph.nodes.len());
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let args = node.args.iter().map(|&arg| moved[arg]).collect();
            moved.push(edit(&mut copy, id, Node { args, ..node.clone() }));
        }
        Self { results: self.results.iter().map(|&id| moved[id]).collect(), ..copy }
    }

    pub(super) fn push(&mut self, node: Node) -> NodeId {
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    /// Adds an operation on floats with the shape and the place of `like`.
    pub(super) fn push_like(&mut self, like: &Node, op: Op, args: &[NodeId]) -> NodeId {
        self.push(Node { op, args: args.into(), kind: Kind::Float, format: None, ..like.clone() })
    }

    /// Adds a source at the place of `like`.
    pub(super) fn store(&mut self, like: &Node, key: Key, values: Approx) -> NodeId {
        let like = Node { dims: values.dims[..].into(), ..like.clone() };
        self.sources.stored.insert(key.clone(), values);
        self.push_like(&like, Op::Source(key, Known::NOTHING), &[])
    }

    /// The same results, where whatever read one of them reads the candidate's tensor instead.
    /// `None` if none of them depends on another.
    pub(super) fn cut(
        &self,
        keys: &[Key],
        given: &[Approx],
        exact: &[Shared<Ball>],
    ) -> Option<Self> {
        let numbered = self.results.iter().copied().zip(0..self.results.len());
        let cuts: HashMap<NodeId, usize> =
            numbered.filter(|&(id, _)| self.graph[id].kind == Kind::Float).collect();
        let needed = self.needed();
        needed.iter().flat_map(|&id| self.graph.operands(id)).find(|id| cuts.contains_key(id))?;

        let varies = varying(&self.graph);
        let mut computed = Vec::with_capacity(self.graph.nodes.len());
        let cut = self.rewritten(|cut, id, node| {
            computed.push(cut.push(node));
            cuts.get(&id).map_or(computed[id], |&index| {
                let role = if varies[id] { Role::Given } else { Role::SteadyGiven };
                let values = without_overflows(&given[index], &exact[index]);
                cut.store(&self.graph[id], role.key(&keys[index]), values)
            })
        });
        Some(Self { results: self.results.iter().map(|&id| computed[id]).collect(), ..cut })
    }

    /// The nodes, other than integers, that the results depend on, in order.
    pub(super) fn needed(&self) -> Vec<NodeId> {
        self.graph.ancestors(self.results.iter().copied())
    }

    /// For each node, those that compute something from it or from a view of it.
    pub(super) fn readers(&self) -> Vec<Few<NodeId>> {
        let origins = self.graph.origins();
        let mut readers = vec![Few::new(); origins.len()];
        for id in self.needed().into_iter().filter(|&id| !self.graph[id].is_view()) {
            self.graph.operands(id).for_each(|arg| readers[origins[arg]].push(id));
        }
        readers
    }

    /// The same with only the results at these places.
    pub(super) fn about(&self, indices: &[usize]) -> Self {
        Self { results: indices.iter().map(|&index| self.results[index]).collect(), ..self.clone() }
    }

    /// The same with a last rounding of each result that was saved in one of the narrow `formats`.
    pub(super) fn saved_in(mut self, formats: impl Iterator<Item = Option<BinaryFormat>>) -> Self {
        for (index, format) in formats.enumerate() {
            let id = self.results[index];
            let own = &self.graph[self.graph.origin(id)];
            let Some(format) = format.filter(|_| own.format != format && own.kind == Kind::Float)
            else {
                continue;
            };
            // It is no cast of the model's, and so says nothing of the operator's type.
            let place = Place { imported: None, ..own.place.clone() };
            let (op, format) = (Op::Map(Elementwise::Cast(format)), Some(format));
            self.results[index] = self.push(Node {
                op,
                args: [id][..].into(),
                format,
                place,
                ..self.graph[id].clone()
            });
        }
        self
    }

    /// The same without the model's casts. Each node keeps its id.
    pub(super) fn without_casts(&self) -> Self {
        let mut plain = self.clone();
        for node in plain.graph.nodes.iter_mut().filter(|node| node.format.is_some()) {
            (node.op, node.format) = (Op::Reshape, None);
        }
        plain
    }

    /// What the scalar `S` computes for each result.
    pub(super) fn values<S: Machine>(&self) -> Result<Vec<Shared<S>>> {
        self.run()?.watch(&Values::<S>::default(), &self.results, &[], &|_, _, _| {})
    }

    /// The keys of the inputs and the candidate's tensors that result `index` is computed from.
    pub(super) fn inputs_of(&self, index: usize) -> Vec<String> {
        let needed = self.graph.ancestors([self.results[index]]);
        let keys = needed.into_iter().filter_map(|id| match &self.graph[id].op {
            Op::Source(key, _) => key.given().or((key.role() == Role::Input).then_some(key)),
            _ => None,
        });
        keys.map(String::from).collect()
    }
}

/// `given` with a NaN, which says nothing, for each infinity that is not exact as a mask's is.
/// It may have overflowed only when it was saved, while its readers had a finite number.
fn without_overflows(given: &Approx, exact: &[Ball]) -> Approx {
    let values = given.data.rounded::<f64>();
    let is_mask = |i: usize| exact[i].mid == values[i] && exact[i].rad.is_finite();
    let overflowed = |i: usize| values[i].is_infinite() && !is_mask(i);
    if !(0..values.len()).any(overflowed) {
        return given.clone();
    }
    let known = (0..values.len()).map(|i| if overflowed(i) { f64::NAN } else { values[i] });
    let data = match given.data {
        Data::F32(_) => Data::F32(Buffer::collect(values.len(), known.map(|x| x as f32)).into()),
        _ => Data::F64(Buffer::collect(values.len(), known).into()),
    };
    Approx::exact(given.dims.clone(), data)
}

pub(super) fn is_comparison(node: &Node) -> bool {
    matches!(node.op, Op::Map(Elementwise::Greater))
}

/// The 16-bit formats that the model itself casts to, as an ONNX model in float16 does.
pub(super) fn narrow_formats(graph: &Graph) -> Vec<Format> {
    let is_used = |own: &Format| graph.nodes.iter().any(|node| node.format == own.binary());
    [Format::BF16, Format::F16].into_iter().filter(is_used).collect()
}

/// The format that a backend keeps the result `node` in.
pub(super) fn stored_in(node: &Node, profile: &Profile) -> Format {
    profile.format(node.place.pass.stores_in())
}
