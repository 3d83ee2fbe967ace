//! Takes out of the errors what the rounding of the model's constants can explain.
//!
//! One side may have had 0.1 in f32, and the other in bf16. That error is coherent and bounded. As
//! noise, it would hide a fault several times its size.

use super::patterns::Pattern;
use crate::backends::judge::usual::Usual;
use crate::numbers::data::Buffer;
use crate::support::error::Result;

/// The constants are fitted one at a time, and so many times each.
const ROUNDS: usize = 4;

/// For each constant, what half an ulp of it does to the results.
pub(in crate::backends::judge) struct Constants(Vec<Pattern>);

impl Constants {
    pub fn of(usual: &Usual) -> Result<Self> {
        let effects = usual.simulation.effects_of_constants()?.into_iter();
        Ok(Self(effects.filter_map(|changes| Pattern::of_changes(usual, &changes)).collect()))
    }

    /// `scores` less the nearest errors that the constants can make.
    pub fn left_of(&self, scores: &[Buffer<f32>]) -> Vec<Buffer<f32>> {
        let mut left = Vec::from_iter(scores.iter().map(|own| Buffer::mapped(own, |&z| z)));
        let mut amounts = vec![0.0; self.0.len()];
        for _ in 0..ROUNDS.min(self.0.len()) {
            for (pattern, amount) in self.0.iter().zip(&mut amounts) {
                let better = (*amount + pattern.amount_in(&left)).clamp(-1.0, 1.0);
                pattern.take_from(&mut left, better - std::mem::replace(amount, better));
            }
        }
        left
    }

    /// The most of `pattern` that they can hide.
    pub fn hidden(&self, pattern: &Pattern) -> f64 {
        self.0.iter().map(|own| pattern.amount_in_pattern(own).abs()).sum()
    }
}
