//! Where chance ends. Each limit grows with the number of tests, and is scaled by simulated runs.

use crate::numbers::elementary::enclose::ln;

/// The chance that a judgement accuses errors which are just as the simulated runs have them.
const FALSE_ALARM: f64 = 1e-4;

/// The root mean square of a sound rewriting's errors may be this many times that of the runs. They
/// are the least accurate form already, but it may have half as many roundings again.
const REWRITTEN: f64 = 1.2;

/// How much a sound implementation may differ from the simulated runs.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Every limit is multiplied by this.
    slack: f64,
    /// A pattern is a fault only if its root mean square is at least this share of a deviation. In
    /// a large tensor, some faint pattern that the runs lack is always beyond chance.
    pub faintest: f64,
    /// A scale that is off by less than this many unit roundoffs is no fault: constants that were
    /// folded into one leave that much. In a narrow format, the others are [fitted](super::constants).
    pub least_scale: f64,
}

impl Limits {
    /// Where storage makes the errors, every implementation has much the same ones.
    pub const NARROW: Self = Self { slack: 1.0, faintest: 0.15, least_scale: 0.25 };
    /// Elsewhere the order of sums and the accuracy of functions make them, and those vary more.
    pub const WIDE: Self = Self { slack: 2.0, faintest: 0.5, least_scale: 2.0 };

    /// For the root mean squares of standardised errors, in that many `tests`. Given how far one
    /// `spread`s about 1 in sound runs, it gives the limit.
    pub fn of_sizes(self, tests: usize) -> impl Fn(f64) -> f64 {
        let quantile = quantile(tests);
        // One that spreads far has few independent errors in it, and a longer tail than a normal.
        move |spread| self.slack * (REWRITTEN + quantile * spread * (1.0 + spread / 2.0))
    }

    /// For a pattern's strength over its deviation in sound runs, in that many `tests`. It has `count`
    /// elements: over a few, errors do not average to a normal one.
    pub fn of_patterns(self, tests: usize, count: usize) -> f64 {
        self.slack * quantile(tests) * (1.0 + 0.5 / (count as f64).sqrt())
    }
}

/// The largest of so many `tests` of a normal variable exceeds this with the chance [`FALSE_ALARM`]
/// at most, since each does with under exp(−q²/2).
fn quantile(tests: usize) -> f64 {
    (2.0 * ln(tests as f64 / FALSE_ALARM).0).sqrt()
}
