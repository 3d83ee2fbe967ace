//! Looks for another profile that explains a wrong tensor.
//!
//! A coarser profile allows many a real fault too, so allowing the errors is not enough. But a
//! number is rounded to a narrow format alike on any backend, so a simulation gives the very errors.

use super::question::Question;
use crate::ball::Ball;
use crate::error::Result;
use crate::profile::{Profile, Underflow};
use crate::simulate::simulate;

/// Neither has errors in its functions, and only the second rounds a product before its bias.
const SEEDS: [u64; 2] = [0, 2];
/// A simulation explains a tensor if it leaves no more than this share of its errors.
const LEFT_OVER: f64 = 0.1;
/// In a deep network only the weights round alike. In a tensor too large for chance, it is enough
/// that the errors have this correlation, and the same size within a factor of 2.
const CORRELATION: f64 = 0.4;
const TOO_LARGE_FOR_CHANCE: usize = 100;

/// The profile that best reproduces `values`, the candidate's for result `index`.
pub(super) fn explanation(
    question: &Question,
    index: usize,
    values: &[f64],
    exact: &[Ball],
    profile: &Profile,
) -> Result<Option<Profile>> {
    let name = format!("{} with flushing", profile.name);
    let flushing = Profile { name, underflow: Underflow::Flush, ..profile.clone() };
    let is_coarser = |other: &Profile| {
        // In these seeds, a profile with f32 sums runs as the one that may store them does.
        let has_twin = other.storage != other.accumulator && other.stored_parts.is_none();
        other != profile && !has_twin && other.operands.precision() <= profile.operands.precision()
    };
    let others = (profile.underflow == Underflow::Gradual).then_some(flushing).into_iter();
    let (run, mut best) = (question.run()?, None);
    for other in others.chain(Profile::shipped().into_iter().filter(is_coarser)) {
        for seed in SEEDS {
            let simulated = simulate(&run, &other, seed, &question.results[index..=index])?;
            if let Some(share) = left_over(values, &simulated[0], exact) {
                best.take_if(|(least, _)| share < *least);
                best.get_or_insert((share, other.clone()));
            }
        }
    }
    Ok(best.map(|(_, profile)| profile))
}

/// The share of the errors of `values` that `simulated` leaves, if it explains them.
fn left_over(values: &[f64], simulated: &[f64], exact: &[Ball]) -> Option<f64> {
    let (mut theirs, mut ours, mut common, mut apart) = (0.0, 0.0, 0.0, 0.0);
    for ((value, simulated), exact) in values.iter().zip(simulated).zip(exact) {
        if exact.mid.is_finite() {
            let (a, b) = (value - exact.mid, simulated - exact.mid);
            (theirs, ours) = (theirs + a * a, ours + b * b);
            (common, apart) = (common + a * b, apart + (a - b) * (a - b));
        }
    }
    let (theirs, ours, apart) = (f64::sqrt(theirs), f64::sqrt(ours), f64::sqrt(apart));
    let is_alike = values.len() >= TOO_LARGE_FOR_CHANCE
        && common / theirs / ours >= CORRELATION
        && (0.5..=2.0).contains(&(ours / theirs));
    (apart / theirs <= LEFT_OVER || is_alike).then_some(apart / theirs)
}
