//! Blame, and the error by layer.

mod cases;
mod models;
mod origins;
mod planted;
mod reports;
mod sums;

use ulpine::prelude::*;
use ulpine::{Blame, Origin, Scalar};
use ulpine_tests::formula::{Any, Formula, vector};

/// The blame for the worst element of `function` of two vectors.
fn blame<S: Scalar>(function: fn(Any, Any) -> Any, a: &[f64], b: &[f64]) -> Blame {
    let formula = Formula::new(function);
    let context = formula.context(&(vector(a), vector(b))).unwrap();
    context.bounds::<S>(Bound::Tight).unwrap().blame("output/prediction").unwrap()
}

/// The signed shares, and the effects of the branches that jump.
fn explained(blame: &Blame) -> f64 {
    let shares = blame.shares.iter().filter(|share| share.origin != Origin::Declared);
    let jumps = blame.branches.iter().filter(|branch| branch.jumps);
    shares.map(|share| share.effect).chain(jumps.map(|jump| jump.effect)).sum()
}

/// The operation with the largest share, and the one whose cancellation exposed it.
fn culprit(blame: &Blame) -> (&str, Option<&str>) {
    let first = &blame.shares[0];
    (&first.operation, first.cancellation.as_ref().map(|by| by.operation))
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found:e} is not {expected:e}"
    );
}
