//! What is usual: the errors of sound implementations, estimated from simulated runs.
//!
//! [`disturb`] says which errors those are. A profile's permission to stall a sum or to overflow
//! does not make that usual, and a rewriting that no profile lists may well be.

mod carrier;
mod corrections;
mod decisions;
mod deviation;
mod disturb;
mod formats;
mod habits;
mod noise;
mod numbers;
mod simulation;
mod sums;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

pub(super) use self::carrier::Carrier;
pub(super) use self::decisions::Decision;
pub(super) use self::deviation::Deviations;
use self::deviation::Squares;
use self::formats::Formats;
use self::habits::Branches;
pub(super) use self::habits::Habits;
pub(super) use self::simulation::Simulation;
use super::question::Question;
use crate::ball::Ball;
use crate::data::{Buffer, Data, Shared};
use crate::error::Result;
use crate::graph::{Node, NodeId, Op};
use crate::limits::Limits;
use crate::profile::Profile;

/// They give each deviation within about 15%, and every pair of [`Habits`] occurs among them.
pub(super) const RUNS: usize = 24;
/// So many are repeated with exact arithmetic's branches. They only have to give an average.
const FROZEN_RUNS: usize = 3;

/// What a pass in f64 shows of a question's nodes. A literal run needs none of it.
#[derive(Default)]
pub(super) struct Survey {
    pub decisions: HashMap<NodeId, Decision>,
    corrections: HashSet<NodeId>,
    numbers: HashMap<NodeId, numbers::Number>,
}

/// The simulated runs of a question.
pub(super) struct Usual {
    pub simulation: Simulation,
    pub survey: Survey,
    /// For each result.
    pub deviations: Vec<Deviations>,
    /// The same without other branches, if there are ties. A tie is worth a whole gradient.
    pub without_ties: Vec<Deviations>,
    pub branches: Vec<BranchEffect>,
    /// The results of the first runs. Those that do not fit in memory are computed again.
    kept: Vec<Vec<Data>>,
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
        let survey = Survey {
            decisions: decisions::decisions(question)?,
            corrections: corrections::corrections(question)?,
            numbers: numbers::numbers(question)?,
        };
        let simulation = Simulation::new(question, profile, &survey);
        let centres = centres(question, exact)?;
        let bytes = centres.iter().map(|own| size_of_val(&own[..]) as u64).sum::<u64>();
        let room = (Limits::current().memory / 8 / bytes.max(1)) as usize;
        let empty = || Vec::from_iter(centres.iter().map(|own| Squares::new(own)));
        let add = |all: &mut [Squares], run: &[Data]| {
            all.iter_mut().zip(&centres).zip(run).for_each(|((own, at), run)| own.add(at, run));
        };

        let (mut all, mut kept, mut flips, mut ties) = (empty(), Vec::new(), Vec::new(), false);
        for number in 0..RUNS {
            let (results, flipped) = simulation.run_with_flips(Habits::of_run(number))?;
            add(&mut all, &results);
            kept.extend((number < room).then_some(results));
            flips.extend(flipped.any.then_some(number));
            ties |= flipped.ties;
        }
        let branches = vec![BranchEffect::default(); centres.len()];
        let mut usual = Self {
            simulation,
            survey,
            deviations: Vec::new(),
            without_ties: Vec::new(),
            branches,
            kept,
        };
        let mut smooth = (!flips.is_empty()).then(empty);
        if let Some(smooth) = &mut smooth {
            for (turn, number) in flips.into_iter().chain(0..RUNS).take(FROZEN_RUNS).enumerate() {
                add(smooth, &usual.freeze(number, ties && turn == 0)?);
            }
        }
        let formats = Formats::new(&question.graph, profile);
        for (index, centres) in centres.into_iter().enumerate() {
            let grid =
                formats.grid_of(&question.graph[question.graph.origin(question.results[index])]);
            let smooth = smooth.as_ref().map(|all| &all[index]);
            if let Some(smooth) = smooth.filter(|_| ties) {
                let centres = Buffer::mapped(&centres, |&x| x);
                usual.without_ties.push(Deviations::new(
                    (centres, &exact[index]),
                    smooth,
                    None,
                    grid,
                ));
            }
            usual.deviations.push(Deviations::new(
                (centres, &exact[index]),
                &all[index],
                smooth,
                grid,
            ));
        }
        Ok(usual)
    }

    fn results(&self, number: usize) -> Result<Cow<'_, [Data]>> {
        match self.kept.get(number) {
            Some(kept) => Ok(kept.into()),
            None => Ok(self.simulation.run(Habits::of_run(number))?.into()),
        }
    }

    /// The standardised errors of each result in run `number`.
    pub fn scores(&self, number: usize) -> Result<Vec<Buffer<f32>>> {
        let results = self.results(number)?;
        Ok(self.deviations.iter().zip(&*results).map(|(own, x)| own.standardise(x, true)).collect())
    }

    /// Gives run `number` with exact arithmetic's branches, and notes what its own did.
    fn freeze(&mut self, number: usize, tries_ties: bool) -> Result<Vec<Data>> {
        let frozen = |ties| {
            self.simulation
                .run(Habits { branches: Branches::Frozen { ties }, ..Habits::of_run(number) })
        };
        let (results, tied) = (frozen(false)?, tries_ties.then(|| frozen(true)).transpose()?);
        let loosened = self.results(number)?.into_owned();
        for (index, effect) in self.branches.iter_mut().enumerate() {
            let others = [Some(&loosened), tied.as_ref()].into_iter().flatten();
            let changes = others.map(|other| distances(&results[index], &other[index]));
            for (is_of_ties, [largest, norm]) in [false, true].into_iter().zip(changes) {
                effect.largest = effect.largest.max(largest);
                effect.of_ties = if is_of_ties { norm } else { effect.of_ties };
            }
        }
        Ok(results)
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
