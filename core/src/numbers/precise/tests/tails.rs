//! What the series leave out. At full precision it hides below the roundings, so these stop early.

use super::{assert_holds, reals};
use crate::numbers::precise::magnitude::Magnitude;
use crate::numbers::precise::{Arithmetic, Known, Precise};
use crate::numbers::real::Real;
use crate::numbers::real::exact::{assert_ordered, exact};

#[track_caller]
fn assert_attained(ball: Precise<4>, value: Real) {
    let share = assert_holds(&ball, &value, &String::new);
    assert!(share > 0.5, "{share} of {ball:x?}");
}

#[test]
fn the_tail_of_each_series_is_needed() {
    let (with, tiny) = (Arithmetic::<4>::new(128), crate::numbers::ball::power_of_two(-200));
    assert_attained(with.ln_1p_series((-0.5).into(), Magnitude::ONE), Real::decimal(0.5).ln());
    assert_attained(with.erf_series(&4.0.into(), 0), Real::from(4).erf());
    let (ours, value) =
        (with.function("exp_m1", &tiny.into(), Known::NOTHING), Real::from_f64(tiny));
    let (mid, rad) = reals(&ours);
    // The true remainder is x²/2 and a little more.
    assert_ordered(exact(value.with_precision(1024).exp_m1()) - mid, rad, ours);
    let (half, square) = (Magnitude::power_of_two(-1), Precise::<2>::from(0.75));
    let ones = with.series(&[Precise::ONE; 2], Magnitude::ONE, half);
    assert_attained(with.evaluate(&ones, &Precise::<2>::from(0.5)), Real::decimal(1.75));
    let (coefficients, tail) = with.growth(half, Magnitude::ONE);
    let growth = with.evaluate(&with.series(coefficients, tail, half), &Precise::<2>::from(0.5));
    assert_attained(growth, Real::decimal(0.5).exp_m1() * Real::from(2));
    let angle = Real::decimal(0.75).sqrt();
    let [sine, _] = with.waves(&with.inverse_factorials()[..3]);
    assert_attained(with.evaluate(&sine, &square), angle.sin() / &angle);
    let [_, cosine] = with.waves(&with.inverse_factorials()[..4]);
    assert_attained(with.evaluate(&cosine, &square), angle.cos());
}

#[test]
fn a_series_that_stops_early_still_holds() {
    let with = Arithmetic::<4>::new(128);
    for bits in 0..12 {
        for z in [-0.5, -0.125, 0.375] {
            let ball = with.ln_1p_series(z.into(), Magnitude::power_of_two(-i64::from(bits)));
            assert_holds(&ball, &Real::from_f64(z).ln_1p(), &|| format!("ln_1p {z}, {bits}"));
        }
        for x in [0.25, 1.0, 2.5] {
            let ball = with.erf_series(&x.into(), bits);
            assert_holds(&ball, &Real::from_f64(x).erf(), &|| format!("erf {x}, {bits}"));
            let [_, ball] = with.by_continued_fraction(&x.into(), bits);
            assert_holds(&ball, &Real::from_f64(x).erfc(), &|| format!("erfc {x}, {bits}"));
        }
    }
}

/// With n coefficients, the tail stands for max(tₙ₋₁, tₙ₋₂) / Hⁿ.
#[test]
fn the_tail_of_erfs_expansion_meets_its_formula() {
    for x in [0.0, 1.0 / 32.0, 1.5, 15.0] {
        let (coefficients, tail) = Arithmetic::<2>::new(64).expand(&x.into());
        let slope = (-exact(x) * x).exp() * 2.0 / exact(Real::pi(256)).sqrt();
        let (mut before, mut last) = (exact(0.0), slope);
        for k in 1..coefficients.len() {
            (before, last) = (last, (last * x + before) * -2.0 / k as f64);
        }
        let tail = reals(&Precise::<2>::around_zero(tail)).1;
        assert_ordered(last.abs().max(before.abs() * 63.0) * 63.0, tail, x);
    }
}
