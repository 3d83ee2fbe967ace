//! Sets up one survey for a request, and reads what it found.

use super::precision::F64_BITS;
use super::survey::{Balls, Watch, survey};
use super::ties::Untied;
use super::{Bounded, Kink, Request};
use crate::execution::{Carried, Run, Sources};
use crate::graph::{Elementwise, Graph, Kind, NodeId, Op};
use crate::numbers::data::Approx;
use crate::support::error::Result;

/// A graph shallower than this is not probed in f64: the probes would cost more than they save.
const DEEP: usize = 100;
const PROBES: usize = 64;

/// What one survey found.
#[derive(Default)]
pub(super) struct Measurements {
    pub bounded: Vec<Bounded>,
    pub kept: Vec<Carried>,
    pub margins: Vec<f64>,
    pub kinks: Vec<Kink>,
    /// The comparisons that have undecided elements, and how many there are in all.
    pub doubtful: Vec<NodeId>,
    pub undecided: usize,
    /// The share of the graph's depth that the precision lasted for.
    pub reached: f64,
}

impl Request<'_> {
    /// Encloses the results at the places `open`, to `bits` bits.
    pub(super) fn attempt(
        &self,
        (sources, untied): (&Sources, Option<&Untied>),
        bits: u32,
        computed: &[Approx],
        open: &[usize],
    ) -> Result<Measurements> {
        let graph = self.run.graph;
        let mut watches = self.side_watches();
        // The margins' own ancestors would be most of the graph.
        watches.retain(|watch| {
            open.len() == computed.len() || !matches!(watch.1, Watch::Margin { .. })
        });
        watches.extend(
            open.iter().map(|&i| (self.results[i], Watch::Result(self.meter(i, &computed[i])))),
        );
        let needed = graph.ancestors(open.iter().map(|&index| self.results[index]));
        let comparisons =
            needed.iter().filter(|&&id| matches!(graph[id].op, Op::Map(Elementwise::Greater)));
        watches.extend(comparisons.map(|&id| (id, Watch::Comparison { node: id, undecided: 0 })));
        let probes = probes(graph, &needed, if bits == F64_BITS { DEEP } else { 0 });
        watches
            .extend(probes.into_iter().map(|id| (id, Watch::Probe { widest: 0.0, largest: 0.0 })));

        let moved = |id: NodeId| untied.map_or(id, |untied| untied.nodes[id]);
        watches.iter_mut().for_each(|watch| watch.0 = moved(watch.0));
        let kept: Vec<NodeId> =
            self.carried.iter().map(|&index| moved(self.results[index])).collect();
        let is_as_given =
            bits == F64_BITS && untied.is_none() && std::ptr::eq(sources, self.run.sources);
        let own;
        let run = if is_as_given {
            self.run
        } else {
            own = Run::new(untied.map_or(graph, |untied| &untied.graph), sources, bits)?;
            &own
        };
        let kept = survey(run, Balls::Tight(bits), &mut watches, &kept)?;
        Ok(Measurements { kept, ..self.collect(watches) })
    }

    /// For the margins and the kinks.
    pub(super) fn side_watches(&self) -> Vec<(NodeId, Watch)> {
        let margin =
            |&id: &NodeId| (id, Watch::Margin { known: self.run.known(id), low: f64::INFINITY });
        let kinks =
            self.run.graph.kinks.iter().map(|kink| (kink.0, Watch::Kink { hit: 0, undecided: 0 }));
        self.margins.iter().map(margin).chain(kinks).collect()
    }

    pub(super) fn collect(&self, watches: Vec<(NodeId, Watch)>) -> Measurements {
        let mut found = Measurements::default();
        let mut kinks = self.run.graph.kinks.iter();
        let (mut probes, mut exhausted) = (0, 0);
        for (_, watch) in watches {
            exhausted += u32::from(watch.is_exhausted());
            match watch {
                Watch::Result(meter) => found.bounded.push(meter.finish()),
                Watch::Margin { low, .. } => found.margins.push(low),
                Watch::Kink { hit, undecided } => {
                    if let Some((_, place)) = kinks.next().filter(|_| hit + undecided > 0) {
                        found.kinks.push(Kink { place: place.clone(), hit, undecided });
                    }
                }
                Watch::Comparison { node, undecided } => {
                    found.doubtful.extend((undecided > 0).then_some(node));
                    found.undecided += undecided;
                }
                Watch::Probe { .. } => probes += 1,
            }
        }
        found.kinks = Kink::merged(found.kinks);
        found.reached = 1.0 - f64::from(exhausted) / f64::from(probes.max(1));
        found
    }
}

/// Some of `nodes`, evenly spaced in depth; none if the graph is not deeper than `least_depth`.
fn probes(graph: &Graph, nodes: &[NodeId], least_depth: usize) -> Vec<NodeId> {
    let mut depth = vec![0; graph.nodes.len()];
    let mut first_at_depth = Vec::new();
    for &id in nodes {
        let node = &graph[id];
        let computes = node.kind == Kind::Float && matches!(node.op, Op::Map(_) | Op::MatMul(_));
        depth[id] =
            node.args.iter().map(|&arg| depth[arg]).max().unwrap_or(0) + usize::from(computes);
        if depth[id] > first_at_depth.len() {
            first_at_depth.push(id);
        }
    }
    if first_at_depth.len() <= least_depth {
        return Vec::new();
    }
    first_at_depth.iter().copied().step_by(first_at_depth.len().div_ceil(PROBES)).collect()
}
