//! What sets one simulated run apart from the others.

use super::carrier::scramble;
use crate::numbers::Rng;

/// How a run takes a comparison, a floor or a rounding to an integer.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::backends::judge) enum Branches {
    /// As its own operands say.
    Natural,
    /// The other way more often than that, so that a few runs show every flip that one run may have.
    Loosened,
    /// As exact arithmetic does. A tie in the backward pass is taken as `ties` says.
    Frozen { ties: bool },
}

#[derive(Clone, Copy)]
pub(in crate::backends::judge) struct Habits {
    pub seed: u32,
    /// Numbers are rounded as if they were this many times as large. That draws each error afresh,
    /// and keeps what is systematic in rounding: equal numbers stay equal, and a small term is lost.
    pub scale: f64,
    /// Whether anything is rounded to a narrow format.
    pub rounds: bool,
    /// The group of equal constants that is half an ulp larger.
    pub raised_constant: Option<usize>,
    /// Whether results move as other formulas for them would. If not, they may overflow.
    pub jitters: bool,
    /// Whether the steps inside a built-in are stored, as in a form of it that is written out.
    pub stores_steps: bool,
    /// Whether a function near 0 is taken as a difference from 1, as in (1 + erf)/2.
    pub flattens_tails: bool,
    pub adds_backward: bool,
    /// What each [correction](super::corrections) is multiplied by.
    pub corrections: f64,
    /// These two count only where the profile allows them.
    pub truncates: bool,
    pub flushes: bool,
    pub branches: Branches,
}

impl Habits {
    /// Run `number` of those that show what is usual.
    pub fn of_run(number: usize) -> Self {
        // Only the true grid holds the model's inputs, and so loses a small term that is added to one.
        let has_true_grid = number % 6 == 5;
        let other_grid = Self::literal().on_another_grid(number);
        Self {
            scale: if has_true_grid { 1.0 } else { other_grid.scale },
            jitters: true,
            stores_steps: true,
            flattens_tails: number % 4 < 2,
            adds_backward: number % 2 == 1,
            corrections: if number.is_multiple_of(3) { 2.0 } else { 0.0 },
            truncates: number % 8 < 4,
            flushes: number % 3 == 1,
            branches: Branches::Loosened,
            ..other_grid
        }
    }

    /// Each operation's result is rounded once, just as the profile's formats round it.
    pub fn literal() -> Self {
        Self {
            seed: 0,
            scale: 1.0,
            rounds: true,
            raised_constant: None,
            jitters: false,
            stores_steps: false,
            flattens_tails: false,
            adds_backward: false,
            corrections: 1.0,
            truncates: true,
            flushes: true,
            branches: Branches::Natural,
        }
    }

    /// The same with other rounding errors, which `number` chooses.
    pub fn on_another_grid(self, number: usize) -> Self {
        // That moves a bf16 by several ulps, and hardly changes the size of an ulp.
        let scale = 1.0 + f64::from(Rng::new(number as u64).uniform(1.0 / 16.0));
        Self { seed: number as u32 + 1, scale, ..self }
    }

    /// The same with exact arithmetic's branches, and with `ties` for each tie.
    pub fn frozen(self, ties: bool) -> Self {
        Self { branches: Branches::Frozen { ties }, ..self }
    }

    /// What the random numbers of one `stream` depend on.
    pub fn salt(&self, stream: usize) -> u32 {
        scramble(scramble(self.seed).cast_unsigned() ^ stream as u32).cast_unsigned()
    }
}
