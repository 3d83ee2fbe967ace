//! How wrong each result is.

use super::digits::Digits;
use super::replay::{Replay, Value, share};
use super::step_results::Outcome;
use crate::numbers::ball::power_of_two;
use crate::support::order::Map;

/// A result is cut into this many parts, and the worst element of each is looked into.
const PARTS: usize = 8;

pub(super) struct Damage<'a> {
    pub result: Outcome<'a>,
    pub digits: Digits,
    /// The largest exact value.
    pub scale: f64,
    /// The largest error, which is infinite if a computed value is wrongly so.
    pub error: f64,
    /// Whether the exact result is 0 as far as can be told, so that all that was computed is noise.
    pub is_noise: bool,
    /// Whether this is such a gradient, or an update from one. Its errors need no other explanation.
    pub is_explained: bool,
    /// Elements with notable errors.
    pub worst: Vec<usize>,
}

impl<'a> Damage<'a> {
    /// The parameters whose gradients are noise.
    pub fn noise(all: &[Self]) -> Map<&'a str, ()> {
        let noise = all.iter().filter(|own| own.is_noise);
        noise.filter_map(|own| Some((own.result.gradient_of()?, ()))).collect()
    }

    pub fn of_all(replay: &Replay, results: &[Outcome<'a>]) -> Vec<Self> {
        let mut all: Vec<Self> = results.iter().map(|&result| Self::of(replay, result)).collect();
        let noise = Self::noise(&all);
        for own in &mut all {
            let name = own.result.gradient_of().or(own.result.updates());
            own.is_explained = name.is_some_and(|name| noise.get(name).is_some());
        }
        all
    }

    fn of(replay: &Replay, result: Outcome<'a>) -> Self {
        let (pair, digits) = (replay.of(result.node), replay.digits[result.node]);
        let (scale, len) = (pair.scale(), pair.balls.len());
        let part = len.div_ceil(PARTS);
        let worst_from = |start: usize| {
            let errors = (start..len.min(start + part)).map(|i| (i, pair.at(i).error()));
            errors.fold((start, 0.0), |worst, own| if own.1 > worst.1 { own } else { worst })
        };
        let worst: Vec<(usize, f64)> = (0..len).step_by(part).map(worst_from).collect();
        let error = worst.iter().fold(0.0, |most, own| own.1.max(most));

        // The estimate of an exact 0 is noise too, some 2^29 times smaller than that of f32.
        let is_dwarfed = scale < error * power_of_two(-16);
        let is_silent = result.bounded.magnitude() == 0.0
            && result.bounded.error_lower() == 0.0
            && pair.balls.iter().all(|ball| ball.mid.abs() <= ball.rad);
        let is_noise = pair.is_finite() && (is_dwarfed || is_silent);
        let is_notable = |own: &&(usize, f64)| share(own.1, scale) >= digits.notable();
        let worst = worst.iter().filter(is_notable).filter(|_| !(is_noise && is_silent));
        let worst = worst.map(|own| own.0).collect();
        Self { result, digits, scale, error, is_noise, is_explained: false, worst }
    }

    /// The error of an element as a share of the largest exact value, up to 1.
    pub fn level(&self, value: Value) -> f64 {
        share(value.error(), self.scale)
    }
}
