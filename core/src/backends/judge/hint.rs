//! Looks for another profile that explains a wrong tensor.
//!
//! A coarser profile allows many a real fault too, so errors of its size are not enough. But a number
//! is rounded to a narrow format alike on any backend, so a literal run gives the very errors.

use super::question::Question;
use super::usual::{ExactPass, Habits, Simulation};
use crate::backends::profile::{Format, Profile, Underflow};
use crate::numbers::ball::Ball;
use crate::numbers::data::Buffer;
use crate::support::error::Result;

/// A run explains a tensor if it leaves no more than this share of its errors.
const LEFT_OVER: f64 = 0.1;
/// In a deep network only the first roundings and those of the weights are alike. It is then enough
/// that the errors have the same size within a factor of 2, and share this much of their noise.
const SHARED: f64 = 0.15;
/// That must be this many times what a few runs on other grids share with them by chance.
const BEYOND_CHANCE: f64 = 6.0;
const OTHER_GRIDS: usize = 6;
/// So many numbers do not all fit a narrow format by chance.
const TOO_MANY_FOR_CHANCE: usize = 16;

/// The profile that best reproduces `values`, the candidate's for the only result of `question`.
pub(super) fn explanation(
    question: &Question,
    values: &[f64],
    exact: &[Ball],
    profile: &Profile,
) -> Result<Option<Profile>> {
    let errors = |values: &[f64]| {
        let error = |(&value, exact): (&f64, &Ball)| match value - exact.mid {
            error if error.is_finite() => error,
            _ if value == exact.mid || !exact.mid.is_finite() => 0.0,
            // It is all that matters, and matches only another that is not finite.
            _ => 1e100,
        };
        Buffer::collect(values.len(), values.iter().zip(exact).map(error))
    };
    let (theirs, mut best) = (errors(values), None);
    for other in coarser_than(profile) {
        let simulation = Simulation::new(question, &other, &ExactPass::default());
        let run = |habits| Ok(errors(&simulation.run(habits)?[0].rounded()));
        let literal = run(Habits::literal())?;
        if !have_one_size(&theirs, &literal) {
            continue;
        }
        let left_over = norm(&less(&theirs, &literal)) / norm(&theirs);
        let storage = other.storage.binary().filter(|_| other.storage != profile.storage);
        let is_stored = storage.is_some_and(|own| values.iter().all(|&x| own.round(x) == x));
        let explains = match other.operands == profile.operands {
            true => {
                let own = Simulation::new(question, profile, &ExactPass::default());
                let unflushed = errors(&own.run(Habits::literal())?[0].rounded());
                norm(&less(&theirs, &literal))
                    < LEFT_OVER * norm(&less(&theirs, &unflushed)).min(norm(&theirs))
            }
            false if is_stored && values.len() >= TOO_MANY_FOR_CHANCE => true,
            false => {
                let others =
                    (0..2 + OTHER_GRIDS).map(|own| run(Habits::literal().on_another_grid(own)));
                shares_noise([&theirs, &literal], &others.collect::<Result<Vec<_>>>()?)
            }
        };
        if explains {
            best.take_if(|(least, _)| left_over < *least);
            best.get_or_insert((left_over, other));
        }
    }
    Ok(best.map(|(_, profile)| profile))
}

/// Of two that give the same errors, the first is the one to name.
fn coarser_than(profile: &Profile) -> impl Iterator<Item = Profile> {
    let name = format!("{} with flushing", profile.name);
    let flushing = Profile { name, underflow: Underflow::Flush, ..profile.clone() };
    let shipped = [
        Profile::any_order,
        Profile::tf32,
        Profile::tf32_nearest,
        Profile::cuda,
        Profile::bf16,
        Profile::f16,
    ];
    // Results in 16 bits were not computed under a profile with another format.
    let is_wide = profile.storage.precision() >= Format::F32.precision();
    let others = shipped.map(|make| make()).into_iter().filter(move |other| {
        is_wide
            && other.operands.precision() <= profile.operands.precision()
            && (other.operands, other.storage) != (profile.operands, profile.storage)
    });
    (profile.underflow == Underflow::Gradual).then_some(flushing).into_iter().chain(others)
}

/// As a whole, and in most elements: a run that overflows in a few may give another fault's errors
/// there, but has its own in all the rest.
fn have_one_size(theirs: &[f64], literal: &[f64]) -> bool {
    let far_smaller = theirs.iter().zip(literal).filter(|(a, b)| 16.0 * a.abs() < b.abs());
    (0.5..=2.0).contains(&(norm(literal) / norm(theirs))) && 3 * far_smaller.count() <= theirs.len()
}

/// Whether `theirs` has the noise of the `literal` run. What runs on `other` grids have too does not
/// count: cutting operands short shrinks a result, and so does many a fault.
fn shares_noise([theirs, literal]: [&[f64]; 2], other: &[Buffer<f64>]) -> bool {
    let their_noise = less(theirs, &other[0]);
    let share = |run: &[f64]| {
        let noise = less(run, &other[1]);
        their_noise.iter().zip(&*noise).map(|(a, b)| a * b).sum::<f64>()
            / norm(&their_noise)
            / norm(&noise)
    };
    let by_chance = norm(&Vec::from_iter(other[2..].iter().map(|run| share(run))))
        / (OTHER_GRIDS as f64).sqrt();
    norm(&less(theirs, literal)) <= LEFT_OVER * norm(&less(literal, &other[1])).min(norm(theirs))
        || share(literal) >= SHARED.max(BEYOND_CHANCE * by_chance)
}

fn less(a: &[f64], b: &[f64]) -> Buffer<f64> {
    Buffer::collect(a.len(), a.iter().zip(b).map(|(a, b)| a - b))
}

fn norm(errors: &[f64]) -> f64 {
    errors.iter().map(|own| own * own).sum::<f64>().sqrt()
}
