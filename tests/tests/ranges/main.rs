//! The range rules, against exact values and executions that share no code with them.

mod algorithms;
mod fields;
mod natural;
mod random;
mod row_witnesses;
mod storage;
mod stored_parts;
mod windows;
mod witnesses;

use ndarray::{ArrayD, aview1};
use ulpine::certificate::{InputBox, Ranged};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::audit::distance;
use ulpine_tests::formula::{Any, Formula};

type Function = fn(Any, Any) -> Any;

/// Half an ulp of 1 in f32.
const U: f32 = f32::EPSILON / 2.0;

fn floats(values: &[f32]) -> Approx {
    Approx::new(&aview1(values))
}

fn as_row<const N: usize>(x: Any) -> Tensor![1; N] {
    x.reshape_dyn()
}

/// The spans of `function` at one input.
fn at(function: Function, input: &(Approx, Approx), profile: &Profile) -> Ranged {
    over(function, input, InputBox::new(), profile)
}

/// The same over a box, which is not subdivided.
fn over(
    function: Function,
    input: &(Approx, Approx),
    inputs: InputBox,
    profile: &Profile,
) -> Ranged {
    let formula = Formula::new(function);
    let ranges = formula.context(input).unwrap().ranges(&inputs.cells(1), profile).unwrap();
    ranges.output.clone()
}

/// Checks one execution, and returns the largest share of its bound that any element used.
#[track_caller]
fn used(ranged: &Ranged, computed: &[f64], exact: &ArrayD<Real>, case: &str) -> f64 {
    let (lows, highs, errors) = (ranged.lows(), ranged.highs(), ranged.errors());
    assert_eq!(computed.len(), exact.len(), "{case}");
    let ends = lows.iter().zip(&highs).zip(&errors);
    let shares =
        ends.zip(computed.iter().zip(exact)).map(|(((&low, &high), &bound), (&value, exact))| {
            let is_above = |a: &Real, b: &Real| a.compare(b).is_some_and(|order| order.is_gt());
            let error = distance(value, exact);
            let is_outside = !(low..=high).contains(&value)
                || is_above(&Real::from_f64(low), exact)
                || is_above(exact, &Real::from_f64(high));
            assert!(
                !is_outside && !error.is_undefined() && !is_above(&error, &Real::from_f64(bound)),
                "{case}: {value:e} for {:e}, against [{low:e}, {high:e}] and {bound:e}",
                exact.to_f64()
            );
            if bound > 0.0 { error.to_f64() / bound } else { 0.0 }
        });
    shares.fold(0.0, f64::max)
}

fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&x| x.into()).collect()
}
