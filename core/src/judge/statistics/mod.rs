//! Tests a candidate's signed errors against those of sound runs.
//!
//! Each error is standardised by its element's deviation. [`regions`] tests how large those scores
//! are, and [`patterns`] whether they lean one way: as a bias, or as some node's [gain](gains).

mod gains;
mod limits;
mod patterns;
mod regions;

use self::gains::Gains;
use self::limits::FAINTEST;
use self::patterns::{Fit, Pattern, dot};
use self::regions::Regions;
use super::evidence::{Sensitivity, Statistic, Test};
use super::question::Question;
use super::usual::{Deviations, RUNS, Usual};
use crate::data::Buffer;
use crate::error::Result;
use crate::graph::NodeId;

/// A gain says where the fault is if it explains this share of what the errors have beyond noise.
const EXPLAINS: f64 = 0.75;
/// One that changes only the results' scales explains no more than those do.
const BETTER_THAN_SCALES: f64 = 1.02;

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

/// Tests the standardised errors `scores` of each result of `question`.
pub(super) fn test(
    question: &Question,
    usual: &Usual,
    scores: &[Buffer<f32>],
) -> Result<(Vec<Tested>, Option<Rescaled>)> {
    let count = scores.len();
    let mut regions =
        Vec::from_iter(question.results.iter().map(|&id| Regions::new(&question.graph[id].dims)));
    let mut biases =
        Vec::from_iter(usual.deviations.iter().enumerate().map(|(i, own)| biases(i, own)));
    let energies = Vec::from_iter(scores.iter().map(|own| dot(own, own)));
    let is_faint =
        |(energy, own): (&f64, &Buffer<f32>)| *energy < FAINTEST.powi(2) * own.len() as f64;
    let gains = (!energies.iter().zip(scores).all(is_faint)).then(|| Gains::new(question, usual));
    let mut suspects = Vec::new();
    for (node, changes) in
        gains.as_ref().map(|own| own.suspects(scores)).transpose()?.unwrap_or_default()
    {
        let parts =
            usual.deviations.iter().zip(changes).map(|(own, change)| own.in_deviations(&change));
        suspects.extend(Pattern::new(parts.enumerate()).map(|pattern| (node, pattern)));
    }

    for number in 0..RUNS {
        let sound = usual.scores(number)?;
        regions.iter_mut().zip(&sound).for_each(|(regions, scores)| regions.see(scores));
        let patterns = biases.iter_mut().flatten().map(|own| &mut own.1);
        patterns.chain(suspects.iter_mut().map(|own| &mut own.1)).for_each(|own| own.see(&sound));
    }

    let patterns = 3 * count + gains.map_or(0, |own| own.count());
    let (mut tested, mut by_scales) = (Vec::new(), 0.0);
    for (index, (regions, biases)) in regions.iter().zip(biases).enumerate() {
        let own = &scores[index];
        let worst = (0..own.len())
            .fold(0, |worst, at| if own[at].abs() > own[worst].abs() { at } else { worst });
        let mut tests = regions.test(own, worst, count);
        let element_limit = tests[tests.len() - 1].limit;
        let fits = Vec::from_iter(
            biases.iter().map(|(kind, pattern)| (*kind, pattern.fit(scores, patterns))),
        );
        tests.extend(fits.iter().map(|&(statistic, fit)| fit.as_test(statistic)));
        let scale = fits.iter().find(|own| own.0 == Statistic::Scale).map(|own| own.1);
        by_scales += scale.map_or(0.0, |fit| fit.explained);
        let sensitivity = Sensitivity {
            scale: scale.map_or(f64::INFINITY, |fit| fit.limit),
            element: element_limit * usual.deviations[index].typical,
        };
        let rescaled =
            scale.filter(|fit| fit.explains(energies[index], own.len())).map(|fit| fit.amount);
        tested.push(Tested { tests, worst, element_limit, sensitivity, rescaled });
    }

    let fits =
        suspects.iter().map(|(node, own)| (*node, own.strongest.0, own.fit(scores, patterns)));
    // Of several that are much alike, the first is where the fault begins.
    let rank = |fit: &Fit| (fit.amount.abs() > fit.limit, fit.explained);
    let best = fits.reduce(|best, next| {
        let (fires, explained) = rank(&best.2);
        if rank(&next.2) > (fires, BETTER_THAN_SCALES * explained) { next } else { best }
    });
    let Some((node, index, fit)) = best else { return Ok((tested, None)) };
    tested[index].tests.push(fit.as_test(Statistic::Gain));
    let is_placed = fit.explains(energies.iter().sum(), scores.iter().map(|own| own.len()).sum())
        && fit.explained > BETTER_THAN_SCALES * by_scales;
    Ok((tested, is_placed.then_some(Rescaled { node, share: fit.amount })))
}

impl Fit {
    fn as_test(self, statistic: Statistic) -> Test {
        let [score, limit] = [self.amount, self.limit].map(|own| own / self.deviation);
        Test { statistic, region: Vec::new(), score, limit }
    }

    /// Whether it is a fault, and most of what is wrong in `count` scores whose squares add up to `energy`.
    fn explains(self, energy: f64, count: usize) -> bool {
        self.amount.abs() > self.limit && self.explained >= EXPLAINS * (energy - count as f64)
    }
}

/// The ways in which the result at `index` may lean as a whole.
fn biases(index: usize, deviations: &Deviations) -> Vec<(Statistic, Pattern)> {
    let values = deviations.in_deviations(&deviations.centres);
    let each = [
        (Statistic::Offset, Buffer::mapped(&values, |_| 1.0)),
        (
            Statistic::Magnitude,
            Buffer::mapped(&values, |&x| f32::from(x > 0.0) - f32::from(x < 0.0)),
        ),
        (Statistic::Scale, values),
    ];
    each.into_iter()
        .filter_map(|(kind, part)| Some((kind, Pattern::new([(index, part)])?)))
        .collect()
}
