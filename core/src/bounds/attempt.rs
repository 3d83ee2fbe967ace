//! Sets up one survey for a request, and reads what it found.

use super::handover::Handover;
use super::precision::F64_BITS;
use super::probe::{Forecast, Probe, probed};
use super::survey::{Balls, Watch, survey, survey_from};
use super::ties::Untied;
use super::{Bounded, Kink, Request};
use crate::execution::{Carried, Run, Sources};
use crate::graph::{Elementwise, Graph, NodeId, Op};
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// A graph shallower than this is not probed in f64: the probes would cost more than they save.
const DEEP: usize = 100;
/// Most elements of a tensor are within this many bits of its largest.
const USUAL_RANGE: i64 = 12;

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
    /// Those with far more than the width of their operands explains.
    pub suspects: Vec<NodeId>,
    /// The share of the graph's depth that the precision lasted for.
    pub reached: f64,
}

/// How to enclose.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub sources: &'a Sources,
    pub untied: Option<&'a Untied>,
    pub bits: u32,
    pub may_give_up: bool,
    /// Whether an update may be [handed over](Handover) to f64.
    pub may_hand_over: bool,
}

pub(super) enum Ending {
    Finished(Measurements),
    /// The graph would lose about this many bits, which is more than there were.
    GaveUp(u32),
}

impl Request<'_> {
    /// Encloses the results at the places `open`.
    pub(super) fn attempt(
        &self,
        Attempt { sources, untied, bits, may_give_up, may_hand_over }: Attempt,
        computed: &[Approx],
        open: &[usize],
    ) -> Result<Ending> {
        let graph = self.run.graph;
        let mut watches = self.side_watches();
        // The margins' own ancestors would be most of the graph.
        watches.retain(|watch| {
            open.len() == computed.len() || !matches!(watch.1, Watch::Margin { .. })
        });
        watches.extend(
            open.iter().map(|&i| (self.results[i], Watch::Result(self.meter(i, &computed[i])))),
        );
        let mut needed = graph.ancestors(open.iter().map(|&index| self.results[index]));
        needed.iter().for_each(|&id| watch_comparison(graph, id, &mut watches));
        let mut handover =
            self.handover(bits, &needed).filter(|_| may_hand_over && untied.is_none());
        if let Some(handover) = &mut handover {
            handover.prepare(graph, &mut watches);
            needed.retain(|&id| !handover.is_late(graph, id));
        }
        let (first_probe, least_depth) = (watches.len(), if bits == F64_BITS { DEEP } else { 0 });
        let probes = probed(graph, &needed, least_depth).into_iter();
        watches.extend(probes.map(|id| (id, Watch::Depth(Probe::default()))));
        let mut forecast = Forecast::new(bits, first_probe..watches.len()).filter(|_| may_give_up);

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
        let balls = if self.is_audit() { Balls::Audited(bits) } else { Balls::Tight(bits) };
        let kept = survey(run, balls, (&mut watches, forecast.as_mut()), &kept)?;
        if let Some(loss) = forecast.and_then(|forecast| forecast.excessive_loss) {
            return Ok(Ending::GaveUp(loss));
        }
        if let Some(mut handover) = handover {
            survey_from(run, Handover::given(&mut watches), &mut handover.late)?;
            watches = handover.joined(watches);
        }
        Ok(Ending::Finished(Measurements { kept, ..self.collect(watches) }))
    }

    /// `None` if the results are as fine as f64, if a following step needs all their bits, or in an audit.
    pub(super) fn handover(&self, bits: u32, needed: &[NodeId]) -> Option<Handover> {
        let is_narrow = !matches!(self.engine, Engine::F64 | Engine::Real);
        let may = bits > F64_BITS && is_narrow && self.carried.is_empty() && !self.is_audit();
        may.then(|| Handover::of(self.run.graph, needed))?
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
        let (mut probes, mut exhausted, mut operands) = (0, 0, Vec::new());
        for (_, watch) in watches {
            match watch {
                Watch::Result(meter) => found.bounded.push(meter.finish()),
                Watch::Margin { low, .. } => found.margins.push(low),
                Watch::Kink { hit, undecided } => {
                    if let Some((_, place)) = kinks.next().filter(|_| hit + undecided > 0) {
                        found.kinks.push(Kink { place: place.clone(), hit, undecided });
                    }
                }
                Watch::Kept(_) => {}
                Watch::Operand(probe) => operands.push(probe),
                Watch::Comparison { node, undecided } => {
                    let left = operands.drain(..).filter_map(Probe::bits_left).min();
                    // Balls with that many bits left meet by chance in one case of 2^left.
                    let one_in = (self.run.graph[node].len() / undecided.max(1)).max(1);
                    let is_chance =
                        left.is_none_or(|left| left < USUAL_RANGE + one_in.ilog2() as i64);
                    found.suspects.extend((undecided > 0 && !is_chance).then_some(node));
                    found.doubtful.extend((undecided > 0).then_some(node));
                    found.undecided += undecided;
                }
                Watch::Depth(probe) => {
                    probes += 1;
                    exhausted += u32::from(probe.is_exhausted());
                }
            }
        }
        found.kinks = Kink::merged(found.kinks);
        found.reached = 1.0 - f64::from(exhausted) / f64::from(probes.max(1));
        found
    }
}

/// If `id` is a comparison, watches its operands and then the comparison itself.
fn watch_comparison(graph: &Graph, id: NodeId, watches: &mut Vec<(NodeId, Watch)>) {
    if matches!(graph[id].op, Op::Map(Elementwise::Greater)) {
        let operands = graph.operands(id).map(|arg| graph.origin(arg));
        watches.extend(operands.map(|arg| (arg, Watch::Operand(Probe::default()))));
        watches.push((id, Watch::Comparison { node: id, undecided: 0 }));
    }
}
