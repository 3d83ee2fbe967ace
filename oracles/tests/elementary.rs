//! `Real` and the `f64` enclosures against MPFR.

#[path = "../../tests/tests/elementary/functions.rs"]
mod functions;

use functions::{EDGES, FUNCTIONS, argument, ulps};
use num_rational::BigRational;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rug::float::Round;
use rug::{Float, Rational};
use ulpine::real::Real;

/// Bounds on a function's value, one unit in the last place of `x` apart at most.
fn mpfr_bounds(name: &str, x: &Float) -> [Float; 2] {
    let function = match name {
        "exp" => Float::exp_round,
        "exp_m1" => Float::exp_m1_round,
        "tanh" => Float::tanh_round,
        "ln" => Float::ln_round,
        "ln_1p" => Float::ln_1p_round,
        "erf" => Float::erf_round,
        "erfc" => Float::erfc_round,
        "sin" => Float::sin_round,
        "cos" => Float::cos_round,
        "atan" => Float::atan_round,
        _ => unreachable!("{name} is not one of the functions"),
    };
    let mut lower = x.clone();
    let inexact = function(&mut lower, Round::Down).is_ne();
    let mut upper = lower.clone();
    if inexact {
        upper.next_up();
    }
    [lower, upper]
}

fn to_gmp(x: &BigRational) -> Rational {
    let integer =
        |n: &num_bigint::BigInt| rug::Integer::from_str_radix(&n.to_str_radix(16), 16).unwrap();
    Rational::from((integer(x.numer()), integer(x.denom())))
}

/// Set `ULPINE_SAMPLES` for a longer run.
#[test]
fn enclosures_contain_mpfr_and_are_narrow() {
    let samples = std::env::var("ULPINE_SAMPLES").map_or(20_000, |count| count.parse().unwrap());
    for function in FUNCTIONS {
        let (name, mut random) = (function.name, ChaCha8Rng::seed_from_u64(1));
        let arguments = (0..samples).map(|_| argument(&mut random));
        let (mut widest, mut worst) = (0f64, 0f64);
        for x in arguments.chain(EDGES).chain(EDGES.map(|x| -x)) {
            let (value, error) = (function.enclose)(x);
            let [lower, upper] = mpfr_bounds(name, &Float::with_val(128, x));
            if !value.is_finite() {
                assert_eq!(value.to_string(), lower.to_f64().to_string(), "{name}({x:e})");
                assert_eq!(error, f64::INFINITY, "{name}({x:e})");
                continue;
            }
            let distance = (lower - value).abs().max(&(upper - value).abs());
            assert!(distance <= error, "{name}({x:e}) is {distance:e} from {value:e} ± {error:e}");
            assert!(
                ulps((value, error)) <= function.max_ulps,
                "{name}({x:e}) = {value:e} ± {error:e}"
            );
            widest = widest.max(ulps((value, error)));
            worst = worst.max((distance * ulps((value, 1e-300)) / 1e-300f64).to_f64());
        }
        println!("{name}: largest bound {widest:.2} ulp, largest true error {worst:.2} ulp");
    }
}

#[test]
fn real_contains_mpfr_and_is_narrow_at_every_precision() {
    for (precision, samples) in
        [(32, 400), (53, 400), (256, 400), (1000, 60), (8192, 6), (16_384, 2)]
    {
        for function in FUNCTIONS {
            let mut random = ChaCha8Rng::seed_from_u64(precision.into());
            for _ in 0..samples {
                let x = argument(&mut random);
                let case = format!("{}({x:e}) at {precision} bits", function.name);
                let result = (function.real)(&Real::from_f64(x).with_precision(precision));
                let [below, above] =
                    mpfr_bounds(function.name, &Float::with_val(precision + 1200, x));
                let Some((lower, upper)) = result.bounds() else {
                    assert!(!below.is_finite() || below.get_exp() > Some(1 << 20), "{case}");
                    continue;
                };
                let (lower, upper) = (to_gmp(&lower), to_gmp(&upper));
                assert!(lower <= below && above <= upper, "{case}");
                // Four units in the last place, or the cutoff of the exponential.
                let allowed =
                    (above.abs() >> (precision - 3)) + (Float::with_val(2, 1) >> (64 * precision));
                assert!(upper - lower <= allowed, "{case} is wide");
            }
        }
    }
}

#[test]
fn the_image_of_an_enclosure_contains_that_of_its_members() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for function in FUNCTIONS {
        for _ in 0..300 {
            let start = random.random_range(-9.0..9.0);
            let end = start + 2f64.powi(random.random_range(-40..4));
            let image = (function.real)(&Real::from_f64(start).hull(&Real::from_f64(end)));
            let Some((lower, upper)) = image.bounds() else {
                assert!(mpfr_bounds(function.name, &Float::with_val(64, start))[0].is_nan());
                continue;
            };
            for x in [start, random.random_range(start..end), end] {
                let [below, above] = mpfr_bounds(function.name, &Float::with_val(600, x));
                assert!(
                    to_gmp(&lower) <= below && above <= to_gmp(&upper),
                    "{}({x:e})",
                    function.name
                );
            }
        }
    }
}
