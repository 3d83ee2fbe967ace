//! The `f64` enclosures.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use ulpine::elementary::enclose;
use ulpine::real::Real;

use crate::functions::{EDGES, FUNCTIONS, Function, argument, ulps};

fn exact(function: &Function, x: f64) -> Real {
    (function.real)(&Real::from_f64(x).with_precision(96))
}

/// Whether |value − exact| ≤ error; `None` if the enclosure of `exact` is too wide to tell.
fn contains(value: f64, error: f64, exact: &Real) -> Option<bool> {
    (Real::from_f64(value) - exact).abs().compare(&Real::from_f64(error)).map(|order| order.is_le())
}

fn arguments(count: usize) -> impl Iterator<Item = f64> {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let edges =
        EDGES.into_iter().flat_map(|x| [x.next_down(), x, x.next_up()]).flat_map(|x| [x, -x]);
    edges.chain(std::iter::repeat_with(move || argument(&mut random)).take(count))
}

#[test]
fn every_enclosure_contains_the_exact_value() {
    for function in &FUNCTIONS {
        for x in arguments(600) {
            let ((value, error), exact) = ((function.enclose)(x), exact(function, x));
            let case = format!("{}({x:e}) = {value:e} ± {error:e}", function.name);
            if value.is_finite() {
                assert_eq!(contains(value, error, &exact), Some(true), "{case}");
            } else {
                assert!(!exact.to_f64().is_finite() && error == f64::INFINITY, "{case}");
            }
        }
    }
}

#[test]
fn every_enclosure_is_a_few_ulps_wide() {
    for function in &FUNCTIONS {
        for x in arguments(30_000) {
            let (value, error) = (function.enclose)(x);
            let narrow = !value.is_finite() || ulps((value, error)) <= function.max_ulps;
            assert!(narrow, "{}({x:e}) = {value:e} ± {error:e}", function.name);
        }
    }
}

/// So [`every_enclosure_contains_the_exact_value`] would catch an error that is half as large.
#[test]
fn no_enclosure_survives_halving_its_error() {
    for function in &FUNCTIONS {
        let breaks = |x: &f64| {
            let (value, error) = (function.enclose)(*x);
            value.is_normal() && contains(value, error / 2.0, &exact(function, *x)) == Some(false)
        };
        assert_eq!(arguments(600).filter(breaks).take(10).count(), 10, "{}", function.name);
    }
}

#[test]
fn the_error_is_zero_exactly_where_the_value_is_exact() {
    for function in &FUNCTIONS {
        for x in [f64::NEG_INFINITY, -1e300, -1.0, -0.0, 0.0, 5e-324, 1.0, 1e300, f64::INFINITY] {
            let is_exact = exact(function, x).as_rational().is_some();
            assert_eq!((function.enclose)(x).1 == 0.0, is_exact, "{}({x:e})", function.name);
        }
    }
}

#[test]
fn odd_functions_keep_the_sign_of_zero() {
    for function in
        [enclose::exp_m1, enclose::tanh, enclose::ln_1p, enclose::erf, enclose::sin, enclose::atan]
    {
        for zero in [0.0f64, -0.0] {
            assert_eq!(function(zero).0.to_bits(), zero.to_bits());
        }
    }
}

#[test]
fn overflow_poles_and_invalid_arguments_have_an_infinite_error() {
    const INFINITY: f64 = f64::INFINITY;
    assert_eq!(enclose::exp(710.0), (INFINITY, INFINITY));
    assert_eq!(enclose::exp_m1(f64::MAX), (INFINITY, INFINITY));
    assert_eq!(enclose::ln(0.0), (-INFINITY, INFINITY));
    assert_eq!(enclose::ln_1p(-1.0), (-INFINITY, INFINITY));

    let invalid =
        [enclose::ln(-1.0), enclose::ln_1p(-2.0), enclose::sin(INFINITY), enclose::cos(-INFINITY)];
    for (value, error) in
        FUNCTIONS.map(|function| (function.enclose)(f64::NAN)).into_iter().chain(invalid)
    {
        assert!(value.is_nan() && error == INFINITY);
    }
}
