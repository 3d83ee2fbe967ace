//! Tests a candidate's signed errors against those of sound runs.
//!
//! Each error is standardised by its element's deviation. [`regions`] tests how large those scores
//! are, and [`patterns`] whether they lean one way: as a bias, or as some node's [gain](gains).

mod biases;
mod constants;
mod gains;
mod limits;
mod partitions;
mod patterns;
mod regions;

use self::biases::Biases;
use self::constants::Constants;
use self::gains::Gains;
use self::limits::Limits;
use self::patterns::{Fit, dot};
use self::regions::Regions;
use super::evidence::{Sensitivity, Statistic, Test};
use super::question::Question;
use super::usual::{RUNS, Usual};
use crate::graph::NodeId;
use crate::numbers::data::Buffer;
use crate::support::error::Result;

/// A gain says where the fault is if it explains this share of what the errors have beyond noise.
const EXPLAINS: f64 = 0.75;
/// To be a better explanation than another, one must explain this many times as much.
const CLEARLY_MORE: f64 = 1.02;

/// What the tests say of one result.
pub(super) struct Tested {
    pub tests: Vec<Test>,
    /// The row-major index of the element with the largest score.
    pub worst: usize,
    /// No element of a sound result has a larger score.
    pub element_limit: f64,
    pub sensitivity: Sensitivity,
    /// The change of its scale, as a share, if that is what the errors are.
    pub rescaled: Option<f64>,
}

/// The errors are as if the result of `node` had changed by `share` of itself.
#[derive(Clone, Copy)]
pub(super) struct Rescaled {
    pub node: NodeId,
    pub share: f64,
}

/// Tests the standardised `errors` of each result of `question`.
pub(super) fn test(
    question: &Question,
    usual: &Usual,
    errors: &[Buffer<f32>],
) -> Result<(Vec<Tested>, Option<Rescaled>)> {
    let are_narrow = usual.simulation.has_narrow_formats().into_iter();
    let limits =
        Vec::from_iter(are_narrow.map(|own| if own { Limits::NARROW } else { Limits::WIDE }));
    let constants = Constants::of(usual)?;
    let scores = &constants.left_of(errors)[..];
    let energies = Vec::from_iter(scores.iter().map(|own| dot(own, own)));
    let is_faint = |at: usize| energies[at] < limits[at].faintest.powi(2) * scores[at].len() as f64;
    let mut biases =
        Vec::from_iter(usual.deviations.iter().enumerate().map(|(at, own)| Biases::new(at, own)));
    let by_scales: f64 = biases.iter().map(|own| own.explained_by_scale(scores)).sum();
    let may_be_a_gain =
        !(0..scores.len()).all(is_faint) && CLEARLY_MORE * by_scales < energies.iter().sum();
    let gains = may_be_a_gain.then(|| Gains::new(question, usual));
    let mut suspects = gains.as_ref().map_or(Ok(Vec::new()), |own| own.suspects(scores))?;
    let shaped = question.results.iter().zip(&usual.deviations);
    let mut regions =
        Vec::from_iter(shaped.map(|(&id, own)| Regions::new(&question.graph[id].dims, own)));
    for number in 0..RUNS {
        let sound = usual.scores(number)?;
        regions.iter_mut().zip(&sound).for_each(|(regions, scores)| regions.see(scores));
        biases.iter_mut().for_each(|own| own.see(&sound));
        suspects.iter_mut().for_each(|own| own.1.see(&sound));
    }

    let patterns = Biases::COUNT * scores.len() + gains.map_or(0, |own| own.count());
    let elements = scores.iter().map(|own| own.len()).sum();
    let mut tested = Vec::new();
    for (index, (regions, biases)) in regions.iter().zip(&biases).enumerate() {
        let (own, limits) = (&scores[index], limits[index]);
        let worst = (0..own.len())
            .fold(0, |worst, at| if own[at].abs() > own[worst].abs() { at } else { worst });
        let mut tests = regions.test(own, worst, (limits, scores.len()));
        let element_limit = tests[tests.len() - 1].limit;
        let mut sensitivity = Sensitivity {
            scale: f64::INFINITY,
            element: element_limit * usual.deviations[index].typical,
        };
        let mut rescaled = None;
        for (statistic, pattern, fit) in
            biases.fit(scores, limits, limits.of_patterns(patterns, own.len()))
        {
            tests.push(fit.as_test(statistic));
            if statistic == Statistic::Scale {
                sensitivity.scale = fit.limit + constants.hidden(pattern);
                rescaled =
                    fit.explains(energies[index], own.len()).then(|| pattern.amount_in(errors));
            }
        }
        tested.push(Tested { tests, worst, element_limit, sensitivity, rescaled });
    }

    let fits = suspects.iter().map(|(node, own)| {
        let index = own.strongest_in(scores);
        let (unit, limits) = (usual.deviations[index].grid.unit(), limits[index]);
        let least = (limits.faintest / own.strength).max(limits.least_scale * unit);
        (*node, own, own.fit(scores, limits.of_patterns(patterns, elements), least))
    });
    // Of several that are much alike, the first is where the fault begins.
    let best = fits.reduce(|best, next| {
        let is_better = (next.2.is_fault(), next.2.explained)
            > (best.2.is_fault(), CLEARLY_MORE * best.2.explained);
        if is_better { next } else { best }
    });
    let Some((node, pattern, fit)) = best else { return Ok((tested, None)) };
    let is_placed =
        fit.explains(energies.iter().sum(), elements) && fit.explained > CLEARLY_MORE * by_scales;
    // Gross errors hold some of any pattern, which then says nothing of its own.
    if is_placed || tested.iter().flat_map(|own| &own.tests).all(|test| test.excess() <= 1.0) {
        tested[pattern.strongest_in(scores)].tests.push(fit.as_test(Statistic::Gain));
    }
    Ok((tested, is_placed.then(|| Rescaled { node, share: pattern.amount_in(errors) })))
}

impl Fit {
    fn is_fault(self) -> bool {
        self.amount.abs() > self.limit
    }

    fn as_test(self, statistic: Statistic) -> Test {
        let [score, limit] = [self.amount, self.limit].map(|own| own / self.deviation);
        Test { statistic, region: Vec::new(), score, limit }
    }

    /// Whether it is a fault, and most of what is wrong in `count` scores whose squares add up to `energy`.
    fn explains(self, energy: f64, count: usize) -> bool {
        self.is_fault() && self.explained >= EXPLAINS * (energy - count as f64)
    }
}
