//! Looks for another profile that explains a wrong tensor.
//!
//! A coarser profile allows many a real fault too, so errors of its size are not enough. But a number
//! is rounded to a narrow format alike on any backend, so a literal run gives the very errors.

use std::collections::HashMap;

use super::question::Question;
use super::usual::{Habits, Simulation};
use crate::ball::Ball;
use crate::data::Buffer;
use crate::error::Result;
use crate::profile::{Profile, Underflow};

/// A run explains a tensor if it leaves no more than this share of its errors.
const LEFT_OVER: f64 = 0.1;
/// In a deep network only the first roundings and those of the weights are alike. It is then enough
/// that the errors have the same size within a factor of 2, and share this much of their noise.
const SHARED: f64 = 0.15;
/// By chance, N elements share about 1/√N. This many times that is no chance.
const BEYOND_CHANCE: f64 = 6.0;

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
        let simulation = Simulation::new(question, &other, &HashMap::new());
        let run = |habits| Ok(errors(&simulation.run(habits)?[0].rounded()));
        let literal = run(Habits::literal())?;
        if !(0.5..=2.0).contains(&(norm(&literal) / norm(&theirs))) {
            continue;
        }
        let left_over = norm(&less(&theirs, &literal)) / norm(&theirs);
        let is_stored = other.storage.binary().filter(|_| other.storage != profile.storage);
        let is_stored = is_stored.is_some_and(|own| values.iter().all(|&x| own.round(x) == x));
        let explains = if other.operands == profile.operands {
            left_over <= LEFT_OVER
        } else {
            let [first, second]: [Result<_>; 2] =
                [0, 1].map(|own| run(Habits::literal().on_another_grid(own)));
            is_stored && values.len() as f64 > BEYOND_CHANCE.powi(2)
                || shares_noise([&theirs, &literal], [&first?, &second?])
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
    let shipped =
        [Profile::tf32, Profile::tf32_nearest, Profile::cuda, Profile::bf16, Profile::f16];
    let shipped = shipped.map(|make| make()).into_iter().chain([Profile::any_order()]);
    let others = shipped.filter(|other| {
        other.operands.precision() < profile.operands.precision()
            || other.operands.precision() == profile.operands.precision()
                && other.operands != profile.operands
    });
    (profile.underflow == Underflow::Gradual).then_some(flushing).into_iter().chain(others)
}

/// Whether `theirs` has the noise of the `literal` run. What runs on `other` grids have too does not
/// count: cutting operands short shrinks a result, and so does many a fault.
fn shares_noise([theirs, literal]: [&[f64]; 2], other: [&[f64]; 2]) -> bool {
    let (their_noise, noise) = (less(theirs, other[0]), less(literal, other[1]));
    if norm(&less(theirs, literal)) <= LEFT_OVER * norm(&noise).min(norm(theirs)) {
        return true;
    }
    let common: f64 = their_noise.iter().zip(&*noise).map(|(a, b)| a * b).sum();
    let share = common / norm(&their_noise) / norm(&noise);
    share >= SHARED.max(BEYOND_CHANCE / elements_that_matter(&noise).sqrt())
}

/// Of equal size they would all count. Of normal numbers, a third does.
fn elements_that_matter(errors: &[f64]) -> f64 {
    let all = norm(errors);
    3.0 / errors.iter().map(|own| (own / all).powi(4)).sum::<f64>()
}

fn less(a: &[f64], b: &[f64]) -> Buffer<f64> {
    Buffer::collect(a.len(), a.iter().zip(b).map(|(a, b)| a - b))
}

fn norm(errors: &[f64]) -> f64 {
    errors.iter().map(|own| own * own).sum::<f64>().sqrt()
}
