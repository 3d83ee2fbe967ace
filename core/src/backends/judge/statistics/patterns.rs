//! Tests how much of a given pattern the signed errors hold.
//!
//! A fault that is coherent over N elements shows at about 1/√N of the noise. The runs say how much
//! of the pattern sound errors hold, so that noise which is coherent too accuses nobody.

use crate::backends::judge::usual::Usual;
use crate::numbers::data::{Buffer, sum_in_lanes};

/// A change of some results, in deviations, and how much of it sound runs have.
pub(super) struct Pattern {
    /// For each result that it changes: its place among the results, and the change.
    parts: Vec<(usize, Buffer<f32>)>,
    /// The sum of its squares.
    energy: f64,
    /// Its root mean square in the result where that is highest.
    pub strength: f64,
    /// The square of its inner product with each run.
    seen: Vec<f64>,
}

/// The multiple of a pattern that fits some errors best.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub amount: f64,
    /// A larger amount is a fault.
    pub limit: f64,
    /// The amount's deviation in sound runs.
    pub deviation: f64,
    /// How much it takes from the sum of the errors' squares.
    pub explained: f64,
}

impl Pattern {
    /// `None` if it changes nothing.
    pub fn new(parts: impl IntoIterator<Item = (usize, Buffer<f32>)>) -> Option<Self> {
        let mut pattern = Self { parts: Vec::new(), energy: 0.0, strength: 0.0, seen: Vec::new() };
        for (index, part) in parts {
            let energy = dot(&part, &part);
            pattern.strength = pattern.strength.max((energy / part.len() as f64).sqrt());
            pattern.energy += energy;
            pattern.parts.extend((energy > 0.0).then_some((index, part)));
        }
        (pattern.energy > 0.0).then_some(pattern)
    }

    /// From a change of each result.
    pub fn of_changes(usual: &Usual, changes: &[Buffer<f64>]) -> Option<Self> {
        let each = usual.deviations.iter().zip(changes);
        Self::new(each.map(|(own, change)| own.in_deviations(change)).enumerate())
    }

    /// The multiple of it that fits `scores` best.
    pub fn amount_in(&self, scores: &[Buffer<f32>]) -> f64 {
        self.along(scores) / self.energy
    }

    /// How much the best multiple, which is `amount`, takes from the sum of their squares.
    pub fn explained_by(&self, amount: f64) -> f64 {
        amount * amount * self.energy
    }

    /// The multiple of it that fits `other` best.
    pub fn amount_in_pattern(&self, other: &Self) -> f64 {
        let shared = self.parts.iter().filter_map(|(index, own)| {
            let at = other.parts.binary_search_by_key(index, |own| own.0).ok()?;
            Some(dot(own, &other.parts[at].1))
        });
        shared.sum::<f64>() / self.energy
    }

    /// The result whose `scores` hold the most of it.
    pub fn strongest_in(&self, scores: &[Buffer<f32>]) -> usize {
        let each =
            self.parts.iter().map(|(index, part)| (dot(part, &scores[*index]).abs(), *index));
        each.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |own| own.1)
    }

    pub fn take_from(&self, scores: &mut [Buffer<f32>], amount: f64) {
        for (index, part) in &self.parts {
            let pairs = scores[*index].iter_mut().zip(part.iter());
            pairs.for_each(|(z, own)| *z -= amount as f32 * own);
        }
    }

    fn along(&self, scores: &[Buffer<f32>]) -> f64 {
        self.parts.iter().map(|(index, part)| dot(part, &scores[*index])).sum()
    }

    /// Takes in the standardised errors of a sound run.
    pub fn see(&mut self, scores: &[Buffer<f32>]) {
        self.seen.push(self.along(scores).powi(2));
    }

    /// A fault is an amount of over so many `deviations`, and of at least the `least`.
    pub fn fit(&self, scores: &[Buffer<f32>], deviations: f64, least: f64) -> Fit {
        let amount = self.amount_in(scores);
        // Independent errors of one deviation each would give the energy.
        let variance = (self.seen.iter().sum::<f64>() / self.seen.len() as f64).max(self.energy);
        let deviation = variance.sqrt() / self.energy;
        let limit = (deviations * deviation).max(least);
        Fit { amount, limit, deviation, explained: self.explained_by(amount) }
    }
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    sum_in_lanes(a, b, |a, b| f64::from(a) * f64::from(b))
}
