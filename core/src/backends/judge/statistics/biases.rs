//! The ways in which one tensor's errors may lean as a whole.

use super::limits::Limits;
use super::patterns::{Fit, Pattern, dot};
use crate::backends::judge::evidence::Statistic;
use crate::backends::judge::usual::Deviations;
use crate::numbers::ball::Grid;
use crate::numbers::data::Buffer;

/// Rounding toward 0 errs by half an ulp on average. Half of that is a bias, and no chance.
const LEAST_TRUNCATION: f64 = 0.5;

pub(super) struct Biases {
    patterns: Vec<(Statistic, Pattern)>,
    unit: f64,
}

impl Biases {
    pub const COUNT: usize = 3;

    /// For the result at `index`.
    pub fn new(index: usize, deviations: &Deviations) -> Self {
        let values = deviations.in_deviations(&deviations.centres);
        let is_narrow = deviations.grid.precision < Grid::F32.precision;
        let truncation =
            is_narrow.then(|| (Statistic::Truncation, truncation(deviations, &values)));
        let others =
            [(Statistic::Offset, Buffer::mapped(&values, |_| 1.0)), (Statistic::Scale, values)];
        let each = others.into_iter().chain(truncation);
        let patterns = each.filter_map(|(kind, part)| Some((kind, Pattern::new([(index, part)])?)));
        Self { patterns: patterns.collect(), unit: deviations.grid.unit() }
    }

    /// How much another scale of the tensor takes from the sum of the squares of `scores`.
    pub fn explained_by_scale(&self, scores: &[Buffer<f32>]) -> f64 {
        let scale = self.patterns.iter().find(|own| own.0 == Statistic::Scale);
        scale.map_or(0.0, |(_, own)| own.explained_by(own.amount_in(scores)))
    }

    /// Takes in the standardised errors of a sound run.
    pub fn see(&mut self, scores: &[Buffer<f32>]) {
        self.patterns.iter_mut().for_each(|(_, pattern)| pattern.see(scores));
    }

    /// A fault is over so many `deviations`.
    pub fn fit(
        &self,
        scores: &[Buffer<f32>],
        limits: Limits,
        deviations: f64,
    ) -> Vec<(Statistic, &Pattern, Fit)> {
        let each = self.patterns.iter().map(|&(statistic, ref pattern)| {
            let least = match statistic {
                Statistic::Truncation => LEAST_TRUNCATION,
                Statistic::Scale => {
                    (limits.faintest / pattern.strength).max(limits.least_scale * self.unit)
                }
                _ => limits.faintest / pattern.strength,
            };
            (statistic, pattern, pattern.fit(scores, deviations, least))
        });
        each.collect()
    }
}

/// Half an ulp toward 0, less the part that a smaller scale of the `values` has too. What is left
/// jumps at each power of two, as no error before the last rounding does.
fn truncation(deviations: &Deviations, values: &[f32]) -> Buffer<f32> {
    let grid = deviations.grid;
    // Below the normal range, errors toward 0 are usual.
    let inward = |&x: &f64| {
        if grid.half_ulp(x) > grid.underflow { -grid.half_ulp(x).copysign(x) } else { 0.0 }
    };
    let mut pattern = deviations.in_deviations(&Buffer::mapped(&deviations.centres, inward));
    let shared = (dot(&pattern, values) / dot(values, values).max(f64::MIN_POSITIVE)) as f32;
    pattern.iter_mut().zip(values).for_each(|(own, value)| *own -= shared * value);
    pattern
}
