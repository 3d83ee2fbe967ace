//! Carries out a plan.

use std::sync::{Arc, OnceLock};

use super::plan::{Plan, Step};
use super::{Domain, Site, Source, Sources, fused, reduce};
use crate::ball::Known;
use crate::data::{Buffer, Data, Element, Shared};
use crate::error::{Error, Result};
use crate::graph::{Constant, Elementwise, Graph, NodeId, Op, Reduction};
use crate::kernel::{Matrix, default_float_mode};
use crate::primitive::known_of_nodes;
use crate::real::Real;

/// A graph with its sources and constants, ready to be evaluated in any domain.
pub(crate) struct Run<'a> {
    pub graph: &'a Graph,
    sources: &'a Sources,
    constants: Vec<Real>,
    /// What only enclosures need: each node's [`Known`], and whether anything stored is infinite.
    analysis: OnceLock<(Vec<Known>, bool)>,
}

/// The values that are alive, by node.
pub(super) struct Slots<E: Element>(Vec<Option<Shared<E>>>);

impl<E: Element> Slots<E> {
    pub fn get(&self, id: NodeId) -> &Shared<E> {
        self.0[id].as_ref().expect("the plan evaluates an operand before its reader")
    }
}

impl<'a> Run<'a> {
    pub fn new(graph: &'a Graph, sources: &'a Sources) -> Result<Self> {
        if !default_float_mode() {
            return Err(Error::FloatMode);
        }
        let constants = graph.constants.iter().map(Constant::value).collect();
        Ok(Self { graph, sources, constants, analysis: OnceLock::new() })
    }

    /// The elements of each of `wanted`.
    pub fn evaluate<D: Domain>(
        &self,
        domain: &D,
        wanted: &[NodeId],
    ) -> Result<Vec<Shared<D::Element>>> {
        let ready = self.graph.nodes.iter().map(|node| match &node.op {
            Op::Source(key, _) => domain.share(&self.sources[key]),
            Op::Constant(index) => {
                Some(Arc::new(Buffer::collect(1, [domain.constant(&self.constants[*index])])))
            }
            _ => None,
        });
        let mut slots = Slots(ready.collect());
        let plan = Plan::new(self.graph, wanted, |id| slots.0[id].is_some());
        for (index, step) in plan.steps.iter().enumerate() {
            let (members, results) = match step {
                Step::Alone(id) => {
                    (std::slice::from_ref(id), vec![(*id, self.alone(domain, *id, &plan, &slots)?)])
                }
                Step::Fused(members) => {
                    (&members[..], fused::evaluate(domain, self, (&plan, index), members, &slots))
                }
            };
            for (id, values) in results {
                slots.0[id] = Some(Arc::new(values));
            }
            for &(operand, _) in members.iter().flat_map(|&id| &plan.reads[id]) {
                if plan.last_read[operand] == index {
                    slots.0[operand] = None;
                }
            }
        }
        Ok(wanted.iter().map(|&id| slots.get(plan.holder[id]).clone()).collect())
    }

    fn alone<D: Domain>(
        &self,
        domain: &D,
        id: NodeId,
        plan: &Plan,
        slots: &Slots<D::Element>,
    ) -> Result<Buffer<D::Element>> {
        let node = &self.graph[id];
        let values = |arg: usize| slots.get(plan.holder[node.args[arg]]);
        let dims = |arg: usize| &self.graph[node.args[arg]].dims;
        let mut out = Buffer::scratch(node.len());
        match &node.op {
            Op::MatMul(transpose) => {
                let area = |dims: &[usize]| dims[dims.len() - 2] * dims[dims.len() - 1];
                for (index, out) in out.chunks_mut(area(&node.dims)).enumerate() {
                    let [a, b] = [0, 1].map(|arg| {
                        let (area, cols) = (area(dims(arg)), dims(arg)[dims(arg).len() - 1]);
                        let data = &values(arg)[index * area..][..area];
                        let matrix = Matrix::row_major(data, area / cols, cols);
                        if transpose[arg] { matrix.transposed() } else { matrix }
                    });
                    domain.matmul(a, b, out);
                }
            }
            Op::Reduce(reduction, axes) => {
                let op = match reduction {
                    Reduction::Sum => Elementwise::Add,
                    Reduction::Peak => Elementwise::Max,
                };
                let length = dims(0)[axes.clone()].iter().product();
                let inner = dims(0)[axes.end..].iter().product();
                reduce::fold(
                    domain,
                    (op, &self.site::<D>(&[])),
                    values(0),
                    (length, inner),
                    &mut out,
                );
            }
            Op::OneHot => {
                let classes = node.dims[node.dims.len() - 1];
                let [no, yes] = [0, 1].map(|truth: i64| domain.constant(&truth.into()));
                out.fill(no);
                for (row, index) in self.indices(plan.holder[node.args[0]], classes)?.enumerate() {
                    out[row * classes + index] = yes.clone();
                }
            }
            _ => unreachable!("the other operations are fused or hold no elements"),
        }
        Ok(out)
    }

    /// The key and the contents of a source node.
    pub fn source(&self, id: NodeId) -> (&str, &Source) {
        let Op::Source(key, _) = &self.graph[id].op else { unreachable!("not a source") };
        (key, &self.sources[key])
    }

    /// The integers of the source `id`, if all are below `count`.
    fn indices(&self, id: NodeId, count: usize) -> Result<impl Iterator<Item = usize>> {
        let (key, source) = self.source(id);
        let Data::Int(indices) = &source.stored.data else { unreachable!("not integers") };
        match indices.iter().position(|&index| !usize::try_from(index).is_ok_and(|i| i < count)) {
            Some(position) => {
                Err(Error::Index { name: key.into(), position, found: indices[position], count })
            }
            None => Ok(indices.iter().map(|&index| index as usize)),
        }
    }

    fn analysis(&self) -> &(Vec<Known>, bool) {
        self.analysis.get_or_init(|| {
            let finite = self.constants.iter().all(Real::is_finite)
                && self.sources.values().all(|source| source.stored.data.is_finite());
            (known_of_nodes(self.graph, &self.constants), !finite)
        })
    }

    pub fn known(&self, id: NodeId) -> Known {
        self.analysis().0[id]
    }

    pub(super) fn site<D: Domain>(&self, args: &[NodeId]) -> Site {
        let mut site = Site { known: [Known::NOTHING; 3], infinities: false };
        if D::ENCLOSES {
            site.infinities = self.analysis().1;
            site.known.iter_mut().zip(args).for_each(|(known, &arg)| *known = self.known(arg));
        }
        site
    }
}
