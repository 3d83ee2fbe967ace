//! Carries out a plan.

use std::sync::{Arc, OnceLock};

use super::plan::{Plan, Step};
use super::{Domain, Site, Source, Sources, fused, whole};
use crate::ball::Known;
use crate::data::{Buffer, Data, Element, Shared};
use crate::error::{Error, Result};
use crate::graph::{Constant, Graph, Node, NodeId, Op};
use crate::kernel::default_float_mode;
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
        let ready = self.graph.nodes.iter().enumerate().map(|(id, node)| match &node.op {
            Op::Source(..) | Op::Literal(_) => domain.share(node.rounds_to(), self.source(id)),
            Op::Constant(index) => {
                let value = domain.constant(node.rounds_to(), &self.constants[*index]);
                Some(Arc::new(Buffer::collect(1, [value])))
            }
            _ => None,
        });
        let mut slots = Slots(ready.collect());
        let plan = Plan::new(self.graph, wanted, |id| slots.0[id].is_some());
        for (index, step) in plan.steps.iter().enumerate() {
            let (members, results) = match step {
                Step::Alone(id) => {
                    (std::slice::from_ref(id), vec![(*id, self.whole(domain, *id, &plan, &slots)?)])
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

    fn whole<D: Domain>(
        &self,
        domain: &D,
        id: NodeId,
        plan: &Plan,
        slots: &Slots<D::Element>,
    ) -> Result<Buffer<D::Element>> {
        let args: Vec<&[D::Element]> =
            plan.reads[id].iter().map(|read| &slots.get(read.0)[..]).collect();
        let mut out = Buffer::scratch(self.graph[id].len());
        whole::evaluate(domain, self, &self.graph[id], &args, &mut out)?;
        Ok(out)
    }

    /// What the source or literal `id` reads.
    pub fn source(&self, id: NodeId) -> Source<'a> {
        match &self.graph[id].op {
            Op::Source(key, _) => {
                Source { stored: &self.sources.stored[key], carried: self.sources.carried.get(key) }
            }
            Op::Literal(stored) => Source { stored, carried: None },
            _ => unreachable!("only sources and literals are stored"),
        }
    }

    /// The name and the elements of an integer node, which is a reshape of stored integers.
    pub fn integers(&self, mut id: NodeId) -> (&'a str, &'a [i64]) {
        while let Some(&from) = self.graph[id].args.first() {
            id = from;
        }
        let name = if let Op::Source(key, _) = &self.graph[id].op { key } else { "indices" };
        let Data::Int(integers) = &self.source(id).stored.data else {
            unreachable!("not integers")
        };
        (name, integers)
    }

    /// The integers of `id`, if each is below `count` or is the `ignored` one.
    pub(super) fn indices(&self, id: NodeId, count: usize, ignored: Option<i64>) -> Result<&[i64]> {
        let (name, indices) = self.integers(id);
        let is_valid =
            |index| Some(index) == ignored || usize::try_from(index).is_ok_and(|i| i < count);
        match indices.iter().position(|&index| !is_valid(index)) {
            Some(position) => {
                Err(Error::Index { name: name.into(), position, found: indices[position], count })
            }
            None => Ok(indices),
        }
    }

    fn analysis(&self) -> &(Vec<Known>, bool) {
        self.analysis.get_or_init(|| {
            let is_stored =
                |&id: &NodeId| matches!(self.graph[id].op, Op::Source(..) | Op::Literal(_));
            let mut stored =
                (0..self.graph.nodes.len()).filter(is_stored).map(|id| self.source(id).stored);
            let finite =
                self.constants.iter().all(Real::is_finite) && stored.all(|x| x.data.is_finite());
            (known_of_nodes(self.graph, &self.constants), !finite)
        })
    }

    pub fn known(&self, id: NodeId) -> Known {
        self.analysis().0[id]
    }

    pub(super) fn site<D: Domain>(&self, node: &Node, args: &[NodeId]) -> Site {
        let mut site =
            Site { format: node.rounds_to(), known: [Known::NOTHING; 3], infinities: false };
        if D::ENCLOSES {
            site.infinities = self.analysis().1;
            site.known.iter_mut().zip(args).for_each(|(known, &arg)| *known = self.known(arg));
        }
        site
    }
}
