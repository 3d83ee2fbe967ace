//! Updates and weight decay that rounding lost, counted step by step.

use super::decay::{Decay, decays};
use super::finding::{Finding, FindingKind};
use super::step_results::{Outcome, StepResults};
use crate::bounds::enclose;
use crate::execution::Run;
use crate::graph::{Graph, NodeId, Op, Place};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::key::Role;
use crate::support::order::Map;
use crate::support::text::quoted;

/// In a healthy step a few elements stand still. A parameter is looked into if 1 in this many do.
const RARE: usize = 100;
/// It is alarming to lose this share of the movement, or of the decay.
const ALARMING: f64 = 0.1;

/// What some steps lost.
#[derive(Clone, Default)]
pub(crate) struct Lost {
    steps: usize,
    so_far: Map<(FindingKind, String), LostSoFar>,
}

#[derive(Clone)]
struct LostSoFar {
    place: Place,
    elements: usize,
    steps: usize,
    /// The share that each step lost, summed.
    shares: f64,
}

/// A parameter in one step.
struct Moved<'a> {
    name: &'a str,
    before: &'a Approx,
    after: Outcome<'a>,
    gradient: Outcome<'a>,
}

impl Lost {
    /// These steps and one more. If all parameters moved, it costs one comparison of each.
    pub fn and(mut self, step_results: &StepResults) -> Result<Self> {
        let (graph, engine) = (&step_results.kept_step.graph, step_results.kept_step.engine);
        let parameters = parameters(step_results);
        // A batch that is only accumulated, or is skipped, has no update to lose.
        self.steps += usize::from(!parameters.is_empty());
        if parameters.is_empty() || engine == Engine::Real {
            return Ok(self);
        }
        let decays = decays(graph, engine);
        let (stalled, moving): (Vec<&Moved>, Vec<&Moved>) =
            parameters.iter().partition(|own| own.standing() * RARE >= own.before.data.len());
        for own in
            moving.into_iter().filter(|own| decays.get(own.name) == Some(&Decay::RoundsToOne))
        {
            self.count(graph, own, Some(Decay::RoundsToOne), None);
        }
        if !stalled.is_empty() {
            let (graph, sources) =
                (from_computed_gradients(graph, &parameters), step_results.stored_as_exact());
            let run = Run::new(&graph, &sources, f64::MANTISSA_DIGITS)?;
            let nodes: Vec<NodeId> = stalled.iter().map(|own| own.after.node).collect();
            for (own, exact) in stalled.iter().zip(enclose(&run, f64::MANTISSA_DIGITS, &nodes)?) {
                self.count(&graph, own, decays.get(own.name).copied(), Some(&exact));
            }
        }
        Ok(self)
    }

    /// `exact` encloses the new values, if some stood still.
    fn count(&mut self, graph: &Graph, own: &Moved, decay: Option<Decay>, exact: Option<&[Ball]>) {
        let [before, after, gradient] =
            [own.before, &own.after.bounded.computed, &own.gradient.bounded.computed]
                .map(|tensor| tensor.data.rounded::<f64>());
        let (mut updates, mut lost, mut movement) = (0, 0.0, 0.0);
        let (mut decays, mut decaying) = (0, 0);
        for i in (0..before.len()).filter(|&i| before[i].is_finite() && after[i].is_finite()) {
            // A step too small for f64 to show is in the radius.
            let step = exact.map_or(0.0, |exact| exact[i].farthest_from(before[i]));
            let step = if step.is_finite() { step } else { 0.0 };
            let is_lost = after[i] == before[i] && step > 0.0;
            let decays_here = decay.is_some() && before[i] != 0.0;
            movement += step;
            decaying += usize::from(decays_here);
            decays += usize::from(decays_here && (is_lost || decay == Some(Decay::RoundsToOne)));
            if is_lost && !(decays_here && gradient[i] == 0.0) {
                (updates, lost) = (updates + 1, lost + step);
            }
        }
        for (kind, elements, share) in [
            (FindingKind::LostUpdate, updates, lost / movement),
            (FindingKind::LostDecay, decays, decays as f64 / decaying as f64),
        ] {
            if elements > 0 {
                let place = graph[own.after.node].place.clone();
                let none = LostSoFar { place, elements: 0, steps: 0, shares: 0.0 };
                let so_far = self.so_far.entry((kind, own.name.into()), || none);
                so_far.elements += elements;
                so_far.steps += 1;
                so_far.shares += share;
            }
        }
    }

    /// Nothing is lost with the update of a parameter whose gradient is `noise`.
    pub(super) fn findings(self, noise: &Map<&str, ()>) -> Vec<Finding> {
        let all = self.steps;
        let describe = |((kind, name), so_far): ((FindingKind, String), LostSoFar)| {
            let (share, key) = (so_far.shares / all as f64, Role::Updated.key(&name).to_string());
            let (what, of) = match kind {
                FindingKind::LostUpdate if noise.get(&*name).is_some() => return None,
                FindingKind::LostUpdate => ("update", "of its movement"),
                _ => ("weight decay", "of its elements"),
            };
            let extent = match share {
                1.0.. => "entirely".into(),
                ..0.01 => format!("for under 1% {of}"),
                _ => format!("for {:.0}% {of}", (100.0 * share).min(99.0)),
            };
            let mut finding = Finding::new(kind, so_far.elements);
            finding.summary = format!(
                "Rounding lost the {what} of {} {extent}, in {} of {all} steps: {}{}.",
                quoted(&name),
                so_far.steps,
                finding.elements(),
                if so_far.steps > 1 { ", summed over those steps" } else { "" },
            );
            (finding.operation, finding.place) = (key.clone(), Some(so_far.place));
            (finding.is_alarming, finding.is_certain) = (share >= ALARMING, true);
            finding.affects = vec![key];
            Some(finding)
        };
        self.so_far.into_entries().into_iter().filter_map(describe).collect()
    }
}

impl Moved<'_> {
    /// How many elements are as they were.
    fn standing(&self) -> usize {
        fn equal<T: PartialEq>(a: &[T], b: &[T]) -> usize {
            a.iter().zip(b).filter(|(a, b)| a == b).count()
        }
        match (&self.before.data, &self.after.bounded.computed.data) {
            (Data::F32(before), Data::F32(after)) => equal(before, after),
            (before, after) => {
                let [before, after]: [Buffer<f64>; 2] = [before, after].map(Data::rounded);
                equal(&before, &after)
            }
        }
    }
}

fn parameters<'a>(step_results: &StepResults<'a>) -> Vec<Moved<'a>> {
    let gradients = step_results.gradients();
    let moved = |&after: &Outcome<'a>| {
        // Stochastic rounding leaves most elements as they were, and loses nothing on average.
        let graph = &step_results.kept_step.graph;
        let is_stochastic =
            matches!(&graph[graph.holder(after.node)].op, Op::StandIn(own) if own.is_unbiased());
        let name = after.key.name_as(Role::Updated).filter(|_| !is_stochastic)?;
        let before = step_results.kept_step.sources.stored.get(&after.key.replaced()?)?;
        Some(Moved { name, before, after, gradient: *gradients.get(name)? })
    };
    step_results.results.iter().filter_map(moved).collect()
}

/// The same graph with its gradients given, so that an update is evaluated alone.
fn from_computed_gradients(graph: &Graph, parameters: &[Moved]) -> Graph {
    let mut cut = graph.clone();
    for own in parameters {
        let node = &mut cut.nodes[graph.holder(own.gradient.node)];
        let values = own.gradient.bounded.computed.data.clone();
        node.op = Op::Literal(Approx::exact(node.dims.to_vec(), values));
        node.args.clear();
    }
    cut
}
