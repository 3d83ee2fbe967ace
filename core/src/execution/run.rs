//! A graph with what it reads.

use std::sync::OnceLock;

use super::plan::{Plan, Shortcuts};
use super::{AnyDomain, Site, Source, Sources};
use crate::graph::primitive::known_of_nodes;
use crate::graph::{Graph, Node, NodeId, Op};
use crate::kernel::{Slice, default_float_mode};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::{AnyBuffer, Data};
use crate::numbers::real::Real;
use crate::support::error::{Error, Result};
use crate::support::monitor::Monitor;

/// A graph with its sources and constants, ready to be evaluated in any domain.
pub(crate) struct Run<'a> {
    pub graph: &'a Graph,
    pub sources: &'a Sources,
    constants: Vec<Real>,
    /// That of the thread that asked, which may not be the one that evaluates.
    pub(super) monitor: Option<Monitor>,
    /// What only enclosures need: each node's [`Known`], and whether anything stored is infinite.
    analysis: OnceLock<(Vec<Known>, bool)>,
}

/// The values that are alive, by node.
pub(super) struct Slots(pub Vec<Option<AnyBuffer>>);

impl Slots {
    pub fn buffer(&self, id: NodeId) -> &AnyBuffer {
        self.0[id].as_ref().expect("the plan evaluates an operand before its reader")
    }

    pub fn get(&self, id: NodeId) -> Slice<'_> {
        self.buffer(id).all()
    }
}

impl<'a> Run<'a> {
    /// Irrational constants are enclosed to more than `bits` bits.
    pub fn new(graph: &'a Graph, sources: &'a Sources, bits: u32) -> Result<Self> {
        if !default_float_mode() {
            return Err(Error::FloatMode);
        }
        let constants = graph.constants.values(bits);
        Ok(Self {
            graph,
            sources,
            constants,
            monitor: Monitor::current(),
            analysis: OnceLock::new(),
        })
    }

    /// A run of a `graph` that is given all that it reads.
    pub(super) fn of_part(&self, graph: &'a Graph) -> Self {
        let (sources, monitor) = (self.sources, self.monitor.clone());
        Self { graph, sources, constants: Vec::new(), monitor, analysis: OnceLock::new() }
    }

    /// The most bytes that evaluating `watched` would hold at once, at `element_size` bytes each.
    /// That includes the stored tensors.
    pub fn memory(&self, watched: &[NodeId], element_size: usize) -> u64 {
        let ready = |id| matches!(self.graph[id].op, Op::Constant(_));
        let encloses = element_size >= size_of::<Ball>();
        let in_place = |id| encloses && self.exact_floats(id).is_some();
        let shortcuts = Shortcuts { in_place: &in_place, skips_operands: true, skips_exact: false };
        let peak =
            Plan::new(self.graph, &[], watched, &ready, shortcuts).peak(self.graph, encloses);
        peak * element_size as u64 + self.stored_bytes()
    }

    /// What the sources and the literals take.
    pub fn stored_bytes(&self) -> u64 {
        let stored = (0..self.graph.nodes.len()).filter(|&id| self.graph[id].is_stored());
        stored.map(|id| self.source(id).stored.bytes()).sum()
    }

    /// The constants, and the stored tensors that need no conversion.
    pub(super) fn ready(&self, domain: &dyn AnyDomain) -> Slots {
        let mut slots = vec![None; self.graph.nodes.len()];
        // Each parameter's update has nodes of its own for the same few constants.
        let mut latest: Vec<Option<NodeId>> = vec![None; self.constants.len()];
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let format = node.rounds_to();
            slots[id] = match node.op {
                Op::Source(..) | Op::Literal(_) => domain.share(format, self.source(id)),
                Op::Constant(index) => match latest[index].replace(id) {
                    Some(same) if self.graph[same].rounds_to() == format => slots[same].clone(),
                    _ => Some(domain.constant(format, Some(&self.constants[index]))),
                },
                _ => continue,
            };
        }
        Slots(slots)
    }

    /// The exact value of an entry of [`Graph::constants`].
    pub fn constant(&self, index: usize) -> &Real {
        &self.constants[index]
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

    /// The stored floats that a matrix product reads in place of the holder `id`.
    pub(super) fn factor_in_place(&self, domain: &dyn AnyDomain, id: NodeId) -> Option<&'a Data> {
        self.exact_floats(id).filter(|data| domain.reads_in_place(self.graph[id].rounds_to(), data))
    }

    /// Whether `id` is stored, and finite in every domain.
    pub(super) fn is_stored_finite(&self, id: NodeId) -> bool {
        let is_finite = |data: &Data| matches!(data, Data::F32(_)) && data.is_finite();
        self.graph[id].rounds_to().is_none() && self.exact_floats(id).is_some_and(is_finite)
    }

    /// The f32s or f64s that are the exact values of `id`, if it is stored so.
    fn exact_floats(&self, id: NodeId) -> Option<&'a Data> {
        let Source { stored, carried } = self.graph[id].is_stored().then(|| self.source(id))?;
        let is_exact = carried.is_none() && stored.error.is_none();
        (is_exact && matches!(stored.data, Data::F32(_) | Data::F64(_))).then_some(&stored.data)
    }

    /// The name and the elements of an integer node, which is a reshape of stored integers.
    pub fn integers(&self, mut id: NodeId) -> (&'a str, &'a [i64]) {
        while let Some(&from) = self.graph[id].args.first() {
            id = from;
        }
        let name =
            if let Op::Source(key, _) = &self.graph[id].op { key.as_str() } else { "indices" };
        let Data::Int(integers) = &self.source(id).stored.data else {
            unreachable!("not integers")
        };
        (name, integers)
    }

    /// The integers of `id`, if each is below `count` or is the `ignored` one.
    pub fn indices(&self, id: NodeId, count: usize, ignored: Option<i64>) -> Result<&[i64]> {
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
            let is_stored = |&id: &NodeId| self.graph[id].is_stored();
            let mut stored =
                (0..self.graph.nodes.len()).filter(is_stored).map(|id| self.source(id).stored);
            let finite =
                self.constants.iter().all(Real::is_finite) && stored.all(|x| x.data.is_finite());
            (known_of_nodes(self.graph, &self.constants, |id| self.exact_floats(id)), !finite)
        })
    }

    pub fn known(&self, id: NodeId) -> Known {
        self.analysis().0[id]
    }

    pub fn site(&self, node: &Node, args: &[NodeId], encloses: bool) -> Site {
        let mut site =
            Site { format: node.rounds_to(), known: [Known::NOTHING; 3], infinities: false };
        if encloses {
            site.infinities = self.analysis().1;
            site.known.iter_mut().zip(args).for_each(|(known, &arg)| *known = self.known(arg));
        }
        site
    }
}
