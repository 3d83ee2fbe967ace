//! What is usual: the errors of sound implementations, estimated from simulated runs.
//!
//! [`disturb`] says which errors those are. A profile's permission to stall a sum or to overflow
//! does not make that usual, and a rewriting that no profile lists may well be.

mod carrier;
mod corrections;
mod decisions;
mod deviation;
mod disturb;
mod errors;
mod formats;
mod habits;
mod noise;
mod numbers;
mod simulation;
mod sums;

use std::collections::HashMap;

pub(super) use self::carrier::Carrier;
pub(super) use self::decisions::Decision;
pub(super) use self::deviation::Deviations;
use self::errors::{Errors, pack};
use self::formats::Formats;
pub(super) use self::habits::Habits;
pub(super) use self::simulation::Simulation;
use super::question::Question;
use crate::backends::profile::Profile;
use crate::graph::{Node, NodeId, Op};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Buffer, Data, Shared};
use crate::support::error::Result;
use crate::support::limits::Limits;

/// They give each deviation within about 15%, and every pair of [`Habits`] occurs among them.
pub(super) const RUNS: usize = 24;
/// So many are repeated with exact arithmetic's branches. They only have to give an average.
const FROZEN_RUNS: usize = 3;

/// What a pass in f64 shows of a question's nodes. A literal run needs none of it.
#[derive(Default)]
pub(super) struct ExactPass {
    pub decisions: HashMap<NodeId, Decision>,
    corrections: HashMap<NodeId, corrections::Correction>,
    numbers: HashMap<NodeId, numbers::FixedNumber>,
}

/// The simulated runs of a question.
pub(super) struct Usual {
    pub simulation: Simulation,
    pub exact_pass: ExactPass,
    /// For each result.
    pub deviations: Vec<Deviations>,
    /// The same without other branches, if there are ties. A tie is worth a whole gradient.
    pub without_ties: Vec<Deviations>,
    pub branches: Vec<BranchEffect>,
    /// For each result. The runs that it has not kept are computed again.
    errors: Vec<Errors>,
}

/// What other branches than exact arithmetic's do to a result.
#[derive(Clone, Copy, Default)]
pub(super) struct BranchEffect {
    /// The most that they were seen to change an element.
    pub largest: f64,
    /// The norm of the change when every tie picks another subgradient.
    pub of_ties: f64,
}

impl Usual {
    /// `exact` encloses each result of `question`.
    pub fn of(question: &Question, exact: &[Shared<Ball>], profile: &Profile) -> Result<Self> {
        let exact_pass = ExactPass {
            decisions: decisions::decisions(question)?,
            corrections: corrections::corrections(question)?,
            numbers: numbers::numbers(question)?,
        };
        let simulation = Simulation::new(question, profile, &exact_pass);
        let centres = centres(question, exact)?;
        let elements: usize = centres.iter().map(|own| own.len()).sum();
        // Half of what a run leaves of the memory, at two bytes an element.
        let running = question.run()?.memory(&question.results, size_of::<[f64; 2]>());
        let free = Limits::current().memory.saturating_sub(running);
        let room = (free / 4 / elements.max(1) as u64).min(RUNS as u64) as usize;
        let empty = |room| Vec::from_iter(centres.iter().map(|_| Errors::new(room)));
        let add = |all: &mut [Errors], run: &[Data]| {
            all.iter_mut().zip(&centres).zip(run).for_each(|((own, at), run)| own.add(at, run));
        };

        let (mut all, mut flipping, mut ties) = (empty(room), Vec::new(), false);
        simulation.each_run(RUNS, &mut |number, results, flips| {
            add(&mut all, &results);
            flipping.extend(flips.any.then_some(number));
            ties |= flips.ties;
        })?;
        let mut branches = vec![BranchEffect::default(); centres.len()];
        let mut smooth = (!flipping.is_empty()).then(|| empty(0));
        if let Some(smooth) = &mut smooth {
            let numbers = Vec::from_iter(flipping.iter().copied().chain(0..RUNS).take(FROZEN_RUNS));
            for &number in &numbers {
                let frozen = simulation.run(Habits::of_run(number).frozen(false))?;
                add(smooth, &frozen);
                if number == numbers[0] {
                    branches = BranchEffect::of(&simulation, number, &frozen, ties)?;
                }
            }
        }

        let (formats, graph) = (Formats::new(&question.graph, profile), &question.graph);
        let (mut deviations, mut without_ties) = (Vec::new(), Vec::new());
        for (index, centres) in centres.into_iter().enumerate() {
            let grid = formats.grid_of(&graph[graph.origin(question.results[index])]);
            let (exact, smooth) = (&exact[index], smooth.as_ref().map(|all| &all[index]));
            without_ties.extend(smooth.filter(|_| ties).map(|smooth| {
                Deviations::new((Buffer::mapped(&centres, |&x| x), exact), smooth, None, grid)
            }));
            deviations.push(Deviations::new((centres, exact), &all[index], smooth, grid));
        }
        Ok(Self { simulation, exact_pass, deviations, without_ties, branches, errors: all })
    }

    /// The standardised errors of each result in run `number`.
    pub fn scores(&self, number: usize) -> Result<Vec<Buffer<f32>>> {
        let each = || self.deviations.iter().zip(&self.errors);
        if self.errors.iter().all(|own| number < own.kept.len()) {
            return Ok(each()
                .map(|(own, errors)| own.standardise_packed(&errors.kept[number]))
                .collect());
        }
        let again = each().zip(self.simulation.run(Habits::of_run(number))?);
        let standardise = |((own, errors), run): ((&Deviations, &Errors), Data)| {
            own.standardise_packed(&pack(&own.centres, &run, errors.unit).0)
        };
        Ok(again.map(standardise).collect())
    }
}

impl BranchEffect {
    /// For each result, from run `number`, which gives `frozen` with exact arithmetic's branches.
    fn of(
        simulation: &Simulation,
        number: usize,
        frozen: &[Data],
        has_ties: bool,
    ) -> Result<Vec<Self>> {
        let loosened = simulation.run(Habits::of_run(number))?;
        let tied =
            has_ties.then(|| simulation.run(Habits::of_run(number).frozen(true))).transpose()?;
        let each = frozen.iter().zip(&loosened).enumerate().map(|(index, (frozen, loosened))| {
            let [by_ties, of_ties] =
                tied.as_ref().map_or([0.0; 2], |tied| distances(frozen, &tied[index]));
            Self { largest: distances(frozen, loosened)[0].max(by_ties), of_ties }
        });
        Ok(each.collect())
    }
}

/// `a` − `b`.
pub(super) fn difference(a: &Data, b: &Data) -> Buffer<f64> {
    let mut changes = a.rounded::<f64>();
    changes.iter_mut().zip(&*b.rounded::<f64>()).for_each(|(a, b)| *a -= b);
    changes
}

/// The largest difference that is finite, and the norm of those.
fn distances(a: &Data, b: &Data) -> [f64; 2] {
    let changes = difference(a, b);
    let each = changes.iter().map(|own| own.abs()).filter(|own| own.is_finite());
    let (largest, squares) = each.fold((0.0, 0.0), |(most, sum), x| (x.max(most), sum + x * x));
    [largest, squares.sqrt()]
}

/// The exact values, except that a quantizer of stored numbers is applied: every sound run gives
/// the same codes there, so another code is wrong even if it is no farther from the exact value.
fn centres(question: &Question, exact: &[Shared<Ball>]) -> Result<Vec<Buffer<f64>>> {
    let graph = &question.graph;
    let is_kernel = |node: &Node| matches!(node.op, Op::StandIn(_));
    let is_fixed = |node: &Node| {
        is_kernel(node) && node.args[1..].iter().all(|&arg| graph[graph.holder(arg)].is_stored())
    };
    if !graph.nodes.iter().any(is_fixed) {
        return Ok(exact.iter().map(|balls| Buffer::mapped(balls, |ball| ball.mid)).collect());
    }
    let fixed = question.without_casts().rewritten(|fixed, id, node| match is_kernel(&node) {
        true if !is_fixed(&graph[id]) => node.args[0],
        _ => fixed.push(node),
    });
    Ok(fixed.values::<f64>()?.iter().map(|values| Buffer::mapped(values, |&x| x)).collect())
}
