//! For each term of the rules for softmax and normalisations, an execution that uses more than half
//! of its bound.

use ndarray::Array1;
use ulpine::Scalar;
use ulpine::profile::{Accuracy, Algorithms, Function as Stated, Profile};
use ulpine_tests::formula::{Any, Formula, vector};

use crate::algorithms::{one_at_a_time, standardized};
use crate::{Function, U, as_row, at, floats, used, widened};

/// The relative error of a function that is [`sloppy`].
const SLOPPY: f64 = 1.0 / 1024.0;

fn sloppy(function: Stated) -> Profile {
    let accuracy = Accuracy { ulps: SLOPPY / f64::from(f32::EPSILON), absolute: 0.0 };
    Profile { accuracy: [(function, accuracy)].into(), ..Profile::ulpine() }
}

/// The rule for the whole row then stands alone, with nothing added to it.
fn by_rows(mut profile: Profile) -> Profile {
    profile
        .accuracy
        .extend([Stated::Softmax, Stated::LogSoftmax].map(|own| (own, Accuracy::default())));
    profile
}

#[track_caller]
fn assert_sharp(function: Function, x: &[f32], profile: &Profile, computed: &[f64]) {
    let input = (floats(x), floats(&[0.0]));
    let share = used(
        &at(function, &input, profile),
        computed,
        &Formula::new(function).exact(&input),
        "a row",
    );
    assert!(share > 0.55, "it uses {share} of its bound");
}

fn softmax<const N: usize>(x: Any, _: Any) -> Any {
    as_row::<N>(x).softmax().reshape_dyn()
}

fn log_softmax<const N: usize>(x: Any, _: Any) -> Any {
    as_row::<N>(x).log_softmax().reshape_dyn()
}

fn standardize<const N: usize>(x: Any, _: Any) -> Any {
    as_row::<N>(x).standardize(1e-5).reshape_dyn()
}

#[test]
fn one_power_may_be_too_large_while_the_others_are_too_small() {
    let x: [f32; 16] = std::array::from_fn(|i| -(i as f32) / 1024.0);
    let off = |i| [0.0, 0.99 * SLOPPY].get(i).copied().unwrap_or(-0.99 * SLOPPY);
    let powers: Vec<f64> = (0..16).map(|i| f64::from(x[i]).exp() * (1.0 + off(i))).collect();
    let (total, profile): (f64, _) = (powers.iter().sum(), by_rows(sloppy(Stated::Exp)));
    assert_sharp(
        softmax::<16>,
        &x,
        &profile,
        &Vec::from_iter(powers.iter().map(|power| power / total)),
    );
    assert_sharp(log_softmax::<16>, &x, &profile, &x.map(|x| f64::from(x) - total.ln()));
}

#[test]
fn the_logarithm_of_the_total_has_its_own_error() {
    let computed = [-4_f64.ln() * (1.0 + 0.99 * SLOPPY); 4];
    assert_sharp(log_softmax::<4>, &[0.0; 4], &by_rows(sloppy(Stated::Ln)), &computed);
}

#[test]
fn subtracting_the_peak_loses_more_the_deeper_a_logit_lies() {
    let (x, profile) = ([63.0 * U, -64.0], by_rows(Profile::ulpine()));
    assert_sharp(softmax::<2>, &x, &profile, &[1.0, Scalar::exp(&-64_f32).into()]);

    // Both the peak and the logarithm of the total are under half an ulp of 1024.
    let x = [1000.0 * U, -9.73, -1024.0];
    let ln_total = Scalar::ln_1p(&Scalar::exp(&(x[1] - x[0])));
    assert_sharp(log_softmax::<3>, &x, &profile, &widened(&x.map(|own| (own - x[0]) - ln_total)));
}

#[test]
fn a_normalised_value_moves_with_its_own_error_and_with_the_others() {
    const E: f64 = 1.0 / 4096.0;
    let signs: [f64; 64] = std::array::from_fn(|i| [-1.0, 1.0][i % 2]);
    let own = std::array::from_fn(|i| if i == 0 { E } else { 0.0 });
    let others = std::array::from_fn(|i| if i == 0 { 0.0 } else { E * signs[i] });
    for (first, errors) in [(0.0, own), (4.0, others)] {
        let x: [f64; 64] = std::array::from_fn(|i| if i == 0 { first } else { signs[i] });
        let errors: [f64; 64] = errors;
        let (formula, mut stored) = (Formula::new(standardize::<64>), vector(&x));
        stored.declare_errors(&Array1::from_iter(errors.map(f64::abs))).unwrap();
        let moved = Vec::from_iter(x.iter().zip(errors).map(|(x, error)| x + error));
        let exact = formula.exact(&(vector(&moved), vector(&[0.0])));
        let computed = formula.exact(&(vector(&x), vector(&[0.0]))).map(|y| y.to_f64());
        let ranged = at(standardize::<64>, &(stored, vector(&[0.0])), &Profile::ulpine());
        used(&ranged, computed.as_slice().unwrap(), &exact, "a declared error");
        let share = (computed[[0, 0]] - exact[[0, 0]].to_f64()).abs() / ranged.errors()[[0, 0]];
        assert!(share > 0.6, "{share}");
    }
}

#[test]
fn a_normalised_value_has_the_relative_error_of_the_root() {
    let y = 1.0 / (1.00001_f64.sqrt() * (1.0 - 0.99 * SLOPPY));
    assert_sharp(standardize::<2>, &[1.0, -1.0], &sloppy(Stated::Sqrt), &[y, -y]);
}

#[test]
fn welfords_mean_can_stall() {
    // Each step moves the mean by less than half an ulp.
    let x: [f32; 256] = std::array::from_fn(|i| 1.0 + (i / 2) as f32 * f32::EPSILON);
    let algorithms = Algorithms { welford: true, ..Algorithms::default() };
    let computed = widened(&standardized(&x, one_at_a_time(&x)));
    assert_sharp(standardize::<256>, &x, &Profile { algorithms, ..Profile::ulpine() }, &computed);
}
