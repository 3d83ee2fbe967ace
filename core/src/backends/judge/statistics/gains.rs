//! Finds the nodes whose scale would best explain the errors, and what a change of it does.
//!
//! Each node is multiplied by a gain of 1. One backward pass, with the cotangent z/σ, then says for
//! all gains at once how much the standardised errors z look like a change of each.

use std::sync::Arc;

use super::patterns::Pattern;
use crate::backends::judge::question::Question;
use crate::backends::judge::usual::{Carrier, Usual};
use crate::graph::differentiate::differentiate;
use crate::graph::trace::record;
use crate::graph::{Elementwise, Kind, Node, NodeId, Op, Reduction, Role, Var};
use crate::numbers::data::{Approx, Buffer, Data};
use crate::support::error::Result;
use crate::support::key::{self, Key};

/// So many sound runs say roughly what is usual of each gain. That only has to rank them.
const RANKING_RUNS: usize = 6;
/// A gain is looked at closely if it is this many times what is usual, and among the first few.
const WORTH_A_LOOK: f64 = 3.0;
const MOST_LOOKS: usize = 4;

/// A node of the question, and the change of the results per unit of its gain.
pub(super) type Effect = (NodeId, Pattern);

/// A question with exact arithmetic's branches, no roundings, and a gain on some nodes.
pub(super) struct Gains<'a> {
    usual: &'a Usual,
    gained: Question,
    sites: Vec<Site>,
}

struct Site {
    /// In the question that was asked.
    node: NodeId,
    gain: NodeId,
    /// The change of the gain that shows its effect.
    step: f32,
}

impl<'a> Gains<'a> {
    pub fn new(question: &Question, usual: &'a Usual) -> Self {
        let plain = question.without_casts();
        let (is_site, mut sites) = (sites(&plain), Vec::new());
        let gained = plain.rewritten(|to, id, node| {
            let own = match (&node.op, usual.exact_pass.decisions.get(&id)) {
                (_, Some(decision)) => {
                    let outcomes = Data::F64(decision.exact_outcomes().into()).narrowest();
                    let op = Op::Literal(Approx::exact(node.dims.to_vec(), outcomes));
                    to.push(Node { op, args: Default::default(), ..node })
                }
                // A composite's own derivative would pass by the gains inside it.
                (Op::Composite(own), _) if !matches!(own.role, Role::RunningSum { .. }) => {
                    node.args[0]
                }
                (Op::StandIn(_), _) => node.args[0],
                _ => to.push(node),
            };
            if !is_site[id] {
                return own;
            }
            let like = &plain.graph[id];
            let gain = to.store(like, key_of("gain", id), Approx::from_f32(vec![], || 1.0));
            // A term such as ε is too small for a small step to show in f32.
            let step = if like.args.is_empty() { 0.5 } else { 1.0 / 128.0 };
            sites.push(Site { node: id, gain, step });
            let gains = to.push_like(like, Op::Broadcast, &[gain]);
            to.push_like(like, Op::Map(Elementwise::Mul), &[own, gains])
        });
        Self { usual, gained, sites }
    }

    /// The number of gains.
    pub fn count(&self) -> usize {
        self.sites.len()
    }

    /// The effects of the few gains that the standardised errors `scores` point to most.
    pub fn suspects(&self, scores: &[Buffer<f32>]) -> Result<Vec<Effect>> {
        if self.usual.simulation.is_in_f64 {
            self.suspects_in::<f64>(scores)
        } else {
            self.suspects_in::<f32>(scores)
        }
    }

    fn suspects_in<S: Carrier>(&self, scores: &[Buffer<f32>]) -> Result<Vec<Effect>> {
        if self.sites.is_empty() {
            return Ok(Vec::new());
        }
        let (mut backward, reached) = self.backward()?;
        let own = self.slopes::<S>(&mut backward, scores)?;
        let mut usual = vec![0.0; own.len()];
        for number in 0..RANKING_RUNS {
            let slopes = self.slopes::<S>(&mut backward, &self.usual.scores(number)?)?;
            usual.iter_mut().zip(slopes).for_each(|(sum, x)| *sum += x * x / RANKING_RUNS as f64);
            // Further runs only raise what is usual.
            if own.iter().zip(&usual).all(|(own, usual)| own.abs() <= WORTH_A_LOOK * usual.sqrt()) {
                return Ok(Vec::new());
            }
        }
        let times = own.iter().zip(usual).map(|(own, usual)| own.abs() / usual.sqrt());
        let mut ranked: Vec<(f64, &Site)> =
            times.zip(reached).filter(|own| own.0 > WORTH_A_LOOK).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(MOST_LOOKS);
        ranked.sort_by_key(|(_, site)| site.node);
        if ranked.is_empty() {
            return Ok(Vec::new());
        }
        let before = self.gained.values::<S>()?;
        let effect = |(_, site): (f64, &Site)| {
            let mut moved = self.gained.clone();
            let gain = Approx::from_f32(vec![], || 1.0 + site.step);
            moved.sources.stored.insert(key_of("gain", site.node), gain);
            let changes = std::iter::zip(moved.values::<S>()?, &before).map(|(after, before)| {
                let change = |(&a, &b): (&S, &S)| (a - b).into() / f64::from(site.step);
                Buffer::collect(after.len(), after.iter().zip(before.iter()).map(change))
            });
            Ok(Pattern::of_changes(self.usual, &Vec::from_iter(changes))
                .map(|own| (site.node, own)))
        };
        ranked.into_iter().map(effect).filter_map(Result::transpose).collect()
    }

    /// A question whose results are the slopes of the gains that it lists.
    fn backward(&self) -> Result<(Question, Vec<&Site>)> {
        let mut backward = self.gained.clone();
        let results = self.gained.results.iter().enumerate();
        let floats = results.filter(|&(_, &id)| self.gained.graph[id].kind == Kind::Float);
        let seeds = Vec::from_iter(floats.map(|(index, &id)| {
            let like = &self.gained.graph[id];
            let zeros = Approx::from_f32(like.dims.to_vec(), || 0.0);
            (id, backward.store(like, key_of("cotangent", index), zeros))
        }));
        let slopes = record(&mut backward.graph, &Arc::default(), || {
            let cotangents =
                differentiate(&Vec::from_iter(seeds.iter().map(|&(id, g)| (id, Var::of(g)))));
            let slope = |site: &'_ Site| cotangents[site.gain].map(Var::id);
            Ok(Vec::from_iter(self.sites.iter().filter_map(|site| Some((slope(site)?, site)))))
        })?;
        let reached;
        (backward.results, reached) = slopes.into_iter().unzip();
        Ok((backward, reached))
    }

    fn slopes<S: Carrier>(
        &self,
        backward: &mut Question,
        scores: &[Buffer<f32>],
    ) -> Result<Vec<f64>> {
        // With no σ far below the typical ones, the cotangents stay within the carrier's range.
        let typical = self.usual.deviations.iter().map(|own| own.typical).filter(|&own| own > 0.0);
        let unit = typical.reduce(f64::min).unwrap_or(1.0);
        for (index, (scores, own)) in scores.iter().zip(&self.usual.deviations).enumerate() {
            let Some(seed) = backward.sources.stored.get_mut(&key_of("cotangent", index)) else {
                continue;
            };
            let each = scores.iter().zip(&*own.weights);
            let each =
                each.map(|(&z, weight)| S::from_f64(f64::from(z) * (weight * unit).min(1e12)));
            seed.data = S::into_data(Buffer::collect(scores.len(), each).into());
        }
        Ok(backward.values::<S>()?.iter().map(|slope| slope[0].into()).collect())
    }
}

fn key_of(kind: &str, number: usize) -> Key {
    key::Role::Other.key(&format!("{kind} {number}"))
}

/// For each node, whether it gets a gain. One that its only reader scales with has that reader's,
/// and a result that nothing reads has the test of its own scale.
fn sites(question: &Question) -> Vec<bool> {
    use Elementwise::{Abs, Add, Div, Mul, Neg, Relu, Select, Sqrt, Square, Sub};
    let (graph, readers) = (&question.graph, question.readers());
    let adds = |&reader: &NodeId| matches!(graph[reader].op, Op::Map(Add | Sub));
    let scales_with = |reader: NodeId| match graph[reader].op {
        Op::Map(op) => matches!(op, Mul | Div | Neg | Abs | Relu | Square | Sqrt | Select),
        Op::Concat(_) => false,
        _ => true,
    };
    let is_site = |(node, readers): (&Node, &[NodeId])| match readers {
        _ if node.kind != Kind::Float || matches!(node.op, Op::Reduce(Reduction::Peak, _)) => false,
        [] => false,
        // A weight's gain would cost as much as its gradient, and is that of its product.
        _ if node.args.is_empty() => readers.iter().all(adds),
        &[only] => !scales_with(only),
        _ => true,
    };
    graph.nodes.iter().zip(readers.iter().map(|own| &own[..])).map(is_site).collect()
}
