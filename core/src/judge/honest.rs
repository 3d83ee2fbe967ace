//! What honest runs give: the heuristic behind `suspicious`.
//!
//! An element's honest error is the largest over several simulated runs. It is raised to the root
//! mean square over its tensor, since other formulas than Ulpine's lose their accuracy in the small
//! elements. Branches are treated apart: a run seldom flips the same ReLU as another one does.

use super::allowed::grid_of;
use super::question::{Question, is_comparison, stored_in};
use crate::ball::{Ball, Grid};
use crate::data::{Approx, Buffer, Shared};
use crate::error::Result;
use crate::graph::{Elementwise, Node, NodeId, Op, Pass};
use crate::model::Rng;
use crate::profile::Profile;
use crate::simulate::{simulate, simulate_with_jitter};

/// Every order of summation, and four runs with errors in the functions.
const RUNS: u64 = 8;
/// A comparison may go either way if it is no farther from a tie than this many times the spread
/// of the runs.
const CLOSE: f64 = 3.0;
/// Branches may change a tensor by this many times the most that they were seen to.
const BRANCHES: f64 = 2.0;

/// The errors of honest runs in one tensor.
pub(super) struct Honest {
    /// What errors are measured from.
    reference: Shared<Ball>,
    /// The largest that is finite, in each element.
    errors: Buffer<f64>,
    /// Where a run or the reference is not finite.
    unbounded: Vec<bool>,
    typical: f64,
    grid: Grid,
    pub branch_allowance: f64,
}

impl Honest {
    /// For each result of `question`, whose enclosures are `exact`.
    pub fn of(question: &Question, exact: &[Shared<Ball>], profile: &Profile) -> Result<Vec<Self>> {
        let references = std::iter::zip(&question.results, references(question, exact)?);
        let mut all: Vec<Self> = references
            .map(|(&id, reference)| Self {
                errors: Buffer::mapped(&reference, |_| 0.0),
                unbounded: vec![false; reference.len()],
                reference,
                typical: 0.0,
                grid: grid_of(stored_in(&question.graph[id], profile)),
                branch_allowance: 0.0,
            })
            .collect();
        let (watched, mut comparisons) = with_differences(question);
        let run = watched.run()?;
        for seed in 0..RUNS {
            let values = simulate_with_jitter(&run, profile, seed, &watched.results)?;
            let (results, differences) = values.split_at(all.len());
            all.iter_mut().zip(results).for_each(|(honest, values)| honest.see(values));
            comparisons.iter_mut().zip(differences).for_each(|(own, values)| own.see(values));
        }
        let changes = changes_by_branches(question, &comparisons, profile)?;
        for (honest, change) in all.iter_mut().zip(changes) {
            honest.typical = root_mean_square(&honest.errors);
            honest.branch_allowance = BRANCHES * change;
        }
        Ok(all)
    }

    fn see(&mut self, values: &[f64]) {
        for (index, &value) in values.iter().enumerate() {
            match error(self.reference[index], value) {
                f64::INFINITY => self.unbounded[index] = true,
                own => self.errors[index] = self.errors[index].max(own),
            }
        }
    }

    /// The error of `value` over the honest error of element `index`.
    pub fn times(&self, index: usize, value: f64) -> f64 {
        let (reference, honest) = (self.reference[index], self.errors[index]);
        let own = error(reference, value);
        let excess = own - self.branch_allowance;
        // A run that overflows excuses an overflow, and no finite error.
        if excess <= 0.0 || own == f64::INFINITY && self.unbounded[index] {
            return 0.0;
        }
        let rounding =
            if reference.mid.is_finite() { self.grid.half_ulp(reference.mid) } else { 0.0 };
        excess / honest.max(self.typical).max(rounding)
    }
}

/// How far `value` is from every point of `reference`; infinite if that means nothing.
fn error(reference: Ball, value: f64) -> f64 {
    match (value - reference.mid).abs() - reference.rad {
        _ if value == reference.mid => 0.0,
        distance if distance.is_finite() => distance.max(0.0),
        _ => f64::INFINITY,
    }
}

fn root_mean_square(errors: &[f64]) -> f64 {
    let largest = errors.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let squares: f64 = errors.iter().map(|error| (error / largest) * (error / largest)).sum();
    largest * (squares / errors.len() as f64).sqrt()
}

/// The exact values, except that a quantizer of stored numbers is applied: every honest run gives
/// the same codes there, so another code is wrong even if it is no farther from the exact value.
fn references(question: &Question, exact: &[Shared<Ball>]) -> Result<Vec<Shared<Ball>>> {
    let graph = &question.graph;
    let is_kernel = |node: &Node| matches!(node.op, Op::StandIn(_));
    let is_fixed = |node: &Node| {
        is_kernel(node) && node.args[1..].iter().all(|&arg| graph[graph.holder(arg)].is_stored())
    };
    if !graph.nodes.iter().any(is_fixed) {
        return Ok(exact.to_vec());
    }
    let fixed = question.rewritten(|fixed, id, node| match is_kernel(&node) {
        true if !is_fixed(&graph[id]) => node.args[0],
        _ => fixed.push(node),
    });
    let values = simulate(&fixed.run()?, &Profile::f64(), 0, &fixed.results)?;
    let recentred = |(balls, values): (&Shared<Ball>, Shared<f64>)| {
        let balls = balls.iter().zip(values.iter()).map(|(&ball, &mid)| Ball { mid, ..ball });
        Buffer::collect(values.len(), balls).into()
    };
    Ok(exact.iter().zip(values).map(recentred).collect())
}

/// The least and the greatest difference between the sides of a comparison, in each element.
struct Comparison {
    id: NodeId,
    is_backward: bool,
    differences: Vec<[f64; 2]>,
}

impl Comparison {
    fn see(&mut self, differences: &[f64]) {
        self.differences.resize(differences.len(), [f64::INFINITY, f64::NEG_INFINITY]);
        for ([least, most], &own) in self.differences.iter_mut().zip(differences) {
            (*least, *most) = (least.min(own), most.max(own));
        }
    }

    /// Whether each element may go either way. An exact tie may only where it picks a subgradient.
    fn doubts(&self) -> impl Iterator<Item = bool> {
        self.differences.iter().map(|&[least, most]| {
            let margin = CLOSE * (most - least);
            let may_differ = margin.is_finite() && (margin > 0.0 || self.is_backward);
            may_differ && least - margin <= 0.0 && 0.0 <= most + margin
        })
    }
}

/// The same question with a further result for each comparison.
fn with_differences(question: &Question) -> (Question, Vec<Comparison>) {
    let (mut watched, mut comparisons) = (question.clone(), Vec::new());
    for id in question.graph.ancestors(question.results.iter().copied()) {
        let node = &question.graph[id];
        if is_comparison(node) {
            let difference = watched.push_like(node, Op::Map(Elementwise::Sub), &node.args);
            watched.results.push(difference);
            let is_backward = node.place.pass == Pass::Backward;
            comparisons.push(Comparison { id, is_backward, differences: Vec::new() });
        }
    }
    (watched, comparisons)
}

/// The most that each result changes when the doubtful comparisons all hold, all fail, or go
/// either way at random.
fn changes_by_branches(
    question: &Question,
    comparisons: &[Comparison],
    profile: &Profile,
) -> Result<Vec<f64>> {
    let mut changes = vec![0.0_f64; question.results.len()];
    let doubtful: Vec<&Comparison> =
        comparisons.iter().filter(|own| own.doubts().any(|doubt| doubt)).collect();
    if doubtful.is_empty() {
        return Ok(changes);
    }
    // Seed 0 adds from left to right, so the new nodes change nothing else.
    let run = |question: &Question| simulate(&question.run()?, profile, 0, &question.results);
    let (usual, mut rng) = (run(question)?, Rng::new(0));
    for chance in [0.0, 1.0, 0.5] {
        let mut doubtful = doubtful.iter().peekable();
        let forced = question.rewritten(|forced, id, node| {
            let own = forced.push(node);
            let Some(comparison) = doubtful.next_if(|next| next.id == id) else { return own };
            let (node, mut doubts) = (&question.graph[id], comparison.doubts());
            let mut truths = |truth: &mut dyn FnMut() -> bool| {
                let values = Approx::from_f32(node.dims.to_vec(), || truth().into());
                forced.push_like(node, Op::Literal(values), &[])
            };
            let is_doubtful = truths(&mut || doubts.next() == Some(true));
            let outcome = truths(&mut || rng.chance(chance));
            forced.push_like(node, Op::Map(Elementwise::Select), &[is_doubtful, outcome, own])
        });
        for ((change, usual), values) in changes.iter_mut().zip(&usual).zip(run(&forced)?) {
            let differences = usual.iter().zip(values.iter()).map(|(a, b)| (a - b).abs());
            *change = differences.filter(|own| own.is_finite()).fold(*change, f64::max);
        }
    }
    Ok(changes)
}
