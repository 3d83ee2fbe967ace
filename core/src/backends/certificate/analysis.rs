//! The ranges of a graph's nodes over a box.

use std::collections::{BTreeMap, HashMap};

use super::source::{Ends, Floats};
use super::subdivide::{self, Cells};
use crate::backends::profile::Profile;
use crate::backends::range::{Boxes, Span, analyse};
use crate::bounds::Cause;
use crate::execution::{Run, Sources};
use crate::graph::{Graph, Kind, NodeId, Op};
use crate::numbers::ball::larger;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::Key;
use crate::support::limits::check_memory;

/// What a certificate is about.
pub(crate) struct Computation<'a> {
    pub graph: &'a Graph,
    pub sources: &'a Sources,
    /// The sources whose values are part of the graph too, and so cannot vary.
    pub built_in: &'a [Key],
    /// The outputs that an import has computed exactly, which are not in the graph.
    pub folded: &'a BTreeMap<String, Approx>,
    /// The nodes that were asked for, by key. Some may be stored tensors.
    pub wanted: Vec<(Key, NodeId)>,
}

impl Computation<'_> {
    /// The wanted nodes that are computed, other than integers.
    pub(super) fn results(&self) -> Vec<(Key, NodeId)> {
        let is_computed = |(key, id): &&(Key, NodeId)| {
            !self.sources.stored.contains_key(key) && self.graph[*id].kind != Kind::Int
        };
        self.wanted.iter().filter(is_computed).cloned().collect()
    }

    pub(super) fn result_nodes(&self) -> Vec<NodeId> {
        self.results().into_iter().map(|(_, id)| id).collect()
    }

    /// The nodes that a certificate has a row for.
    pub(super) fn nodes(&self) -> Vec<NodeId> {
        self.graph.ancestors(self.result_nodes())
    }

    /// Refuses to hold two spans, or as many bytes, for each element of `nodes` if that is too much.
    pub(super) fn check_room(&self, nodes: &[NodeId]) -> Result<()> {
        let elements = nodes.iter().map(|&id| self.graph[id].len() as u64);
        check_memory(
            elements.fold(0, u64::saturating_add).saturating_mul(2 * size_of::<Span>() as u64),
        )
    }
}

/// A computation, a box that fits it, and a profile.
pub(super) struct BoxAnalysis<'a> {
    pub computation: &'a Computation<'a>,
    pub profile: &'a Profile,
    pub ends: BTreeMap<Key, Ends>,
    /// The computation's, in binary formats, and with no trace of the examples of those with a range.
    pub sources: Sources,
}

type Visit<'a> = &'a mut dyn FnMut(NodeId, &[Span]);

impl<'a> BoxAnalysis<'a> {
    pub fn new(
        computation: &'a Computation<'a>,
        ends: BTreeMap<Key, Ends>,
        profile: &'a Profile,
    ) -> Result<Self> {
        profile.validate()?;
        let floats = Floats::of(profile);
        let stored = computation.sources.stored.iter().map(|(key, x)| (key.clone(), x.in_binary()));
        let mut sources = Sources { stored: stored.collect(), ..Sources::default() };
        for (key, ends) in &ends {
            let refuse = |why: &str| Err(Error::Invalid(format!("{key:?} takes no range: {why}")));
            let Some(stored) = computation.sources.stored.get(key) else {
                return refuse("the model has no such tensor");
            };
            if stored.is_integer() {
                return refuse("it holds integers");
            } else if computation.built_in.contains(key) {
                return refuse("an operator reads it as a constant");
            } else if stored.error.is_some() {
                return refuse("it has a declared error, and the points of a box are exact");
            } else if ![&ends.low, &ends.high]
                .iter()
                .all(|x| [1, stored.data.len()].contains(&x.len()))
            {
                return refuse("it has another number of elements than the range");
            }
            ends.validate(key, floats)?;
            sources.stored.insert(key.clone(), ends.corner(&stored.dims, floats));
        }
        for node in &computation.graph.nodes {
            if let Op::Source(key, known) = &node.op
                && let Some(ends) = ends.get(key)
                && let Some(low) = ends.low.iter().find(|&&low| low < known.low)
            {
                let problem = format!("{key:?} is never negative, but its range starts at {low:?}");
                return Err(Error::Invalid(problem));
            }
        }
        Ok(Self { computation, profile, ends, sources })
    }

    /// Shows `visit` the ranges of each ancestor of `wanted`, in order, over a box of at most
    /// `cells` cells. Returns how many it took.
    pub fn sweep(&self, cells: Option<usize>, wanted: &[NodeId], visit: Visit) -> Result<usize> {
        let graph = self.computation.graph;
        let run = Run::new(graph, &self.sources, f64::MANTISSA_DIGITS)?;
        let whole = self.whole_box()?;
        let cells =
            Cells::cut(&run, &whole, self.profile, &self.computation.result_nodes(), cells)?;
        // The first node on the way to `wanted` that has no bound over `boxes`.
        let hazard_in = |boxes: &Boxes, visit: Visit| {
            analyse(&run, boxes, self.profile, wanted, visit).map(|analysis| analysis.hazard)
        };
        if cells.len() == 1 {
            return hazard_in(&whole, visit)?.map(refusal).map_or(Ok(1), Err);
        }
        let nodes = graph.ancestors(wanted.iter().copied());
        self.computation.check_room(&nodes)?;
        let mut hulls: HashMap<NodeId, Vec<Span>> = HashMap::new();
        let mut of_whole = Vec::new();
        let whole_hazard = hazard_in(&whole, &mut |_, spans| of_whole.push(spans.to_vec()))?;
        for cell in cells.boxes() {
            let hazard = hazard_in(&cell, &mut |id, spans| {
                let hull = hulls.entry(id).or_insert_with(|| spans.into());
                hull.iter_mut().zip(spans).for_each(|(hull, &span)| *hull = hull.join(span));
            })?;
            if let Some(hazard) = hazard {
                // Beside a pole a cell sees only an overflow. The whole box sees the pole.
                return Err(refusal(
                    whole_hazard.filter(|own| own.0 == hazard.0).unwrap_or(hazard),
                ));
            }
        }
        for (id, of_whole) in nodes.into_iter().zip(of_whole) {
            let mut hull = hulls.remove(&id).expect("each cell has the same nodes");
            // A rule need not give less for a smaller box, and cutting should never lose anything.
            if whole_hazard.is_none() {
                hull.iter_mut().zip(of_whole).for_each(|(hull, span)| *hull = hull.meet(span));
            }
            visit(id, &hull);
        }
        Ok(cells.len())
    }

    /// The most cells that this box may be cut into.
    pub fn cell_limit(&self) -> Result<usize> {
        let (graph, results) = (self.computation.graph, self.computation.result_nodes());
        Ok(subdivide::limit(graph, &self.whole_box()?, &results))
    }

    fn whole_box(&self) -> Result<Boxes> {
        let len = |key: &Key| self.sources.stored[key].data.len();
        check_memory(self.ends.keys().map(|key| (len(key) * size_of::<Span>()) as u64).sum())?;
        let spans = |key, ends: &Ends| ends.spans(len(key), Floats::of(self.profile));
        Ok(self.ends.iter().map(|(key, ends)| (key.clone(), spans(key, ends))).collect())
    }
}

fn refusal((node, cause): (NodeId, Cause)) -> Error {
    Error::Hazard { node, cause: cause.to_string() }
}

/// What holds of every one of `spans`.
pub(super) fn hull(spans: &[Span]) -> Span {
    spans.iter().copied().reduce(Span::join).unwrap_or_default()
}

pub(super) fn widest(spans: &[Span]) -> f64 {
    spans.iter().fold(0.0, |widest, span| larger(span.width(), widest))
}
