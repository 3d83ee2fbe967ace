//! Where chance ends. Each limit grows with the number of tests, and is scaled by simulated runs.

/// The chance that a judgement accuses errors which are just as the simulated runs have them.
const FALSE_ALARM: f64 = 1e-4;
/// A sound rewriting may have other roundings than the runs: about twice as many.
const MISFIT: f64 = 1.4;
/// A pattern is a fault only if its root mean square is at least this share of a deviation. In a
/// large tensor, some faint pattern that the runs lack is always beyond chance.
pub(super) const FAINTEST: f64 = 0.3;

/// The largest of so many `tests` of a normal variable exceeds this with the chance [`FALSE_ALARM`]
/// at most, since each does with under exp(−q²/2).
fn quantile(tests: usize) -> f64 {
    (2.0 * crate::elementary::enclose::ln(tests as f64 / FALSE_ALARM).0).sqrt()
}

/// For the root mean squares of standardised errors, in that many `tests`. Given how far one
/// `spread`s about 1 in sound runs, it gives the limit.
pub(super) fn of_sizes(tests: usize) -> impl Fn(f64) -> f64 {
    let quantile = quantile(tests);
    move |spread| MISFIT * (1.0 + quantile * spread)
}

/// For a pattern's strength over its deviation in sound runs, in that many `tests`.
pub(super) fn of_patterns(tests: usize) -> f64 {
    MISFIT * quantile(tests)
}
