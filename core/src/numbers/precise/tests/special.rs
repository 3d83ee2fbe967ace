//! Zeros, infinities, undefined values, known ends and the ends of the exponent range.

use super::{assert_holds, reals};
use crate::numbers::precise::magnitude::{EXPONENT_LIMIT, Magnitude};
use crate::numbers::precise::{Arithmetic, Known, Precise};
use crate::numbers::real::Real;

type Number = Precise<4>;

const ANY: Known = Known::NOTHING;
const INF: f64 = f64::INFINITY;

fn ball(mid: f64, rad: f64) -> Number {
    Number::from(mid).with_error(rad)
}

#[test]
fn infinities_and_undefined_values_behave_as_in_the_reals() {
    let with = Arithmetic::<4>::new(192);
    let values = [-INF, -2.0, 0.0, 1.0, INF, f64::NAN];
    for (x, y) in values.into_iter().flat_map(|x| values.map(|y| (x, y))) {
        let (a, b, x, y) = (x.into(), y.into(), Real::from_f64(x), Real::from_f64(y));
        let results = [
            (with.add(&a, &b), &x + &y),
            (with.sub(&a, &b), &x - &y),
            (with.mul(&a, &b), &x * &y),
            (with.div(&a, &b, ANY), &x / &y),
            (a.maximum(&b), x.maximum(&y)),
            (
                a.greater(&b),
                x.compare(&y).map_or(Real::undefined(), |o| i64::from(o.is_gt()).into()),
            ),
            (with.sqrt(&a, ANY), x.sqrt()),
            (with.function("exp", &a, ANY), x.exp()),
            (with.function("exp_m1", &a, ANY), x.exp_m1()),
            (with.function("ln", &a, ANY), x.ln()),
            (with.function("ln_1p", &a, ANY), x.ln_1p()),
            (with.function("tanh", &a, ANY), x.tanh()),
            (with.function("erf", &a, ANY), x.erf()),
            (with.function("erfc", &a, ANY), x.erfc()),
            (with.function("sin", &a, ANY), x.sin()),
            (with.function("cos", &a, ANY), x.cos()),
        ];
        for (index, (ours, exact)) in results.iter().enumerate() {
            if exact.as_rational().is_some() || !exact.is_finite() {
                assert_eq!(*ours, with.real(exact), "operation {index} of {x}, {y}");
            }
        }
    }
}

#[test]
fn a_ball_that_may_be_zero_is_no_factor_of_infinity() {
    let (with, doubtful) = (Arithmetic::<4>::new(192), ball(1.0, 1.0));
    assert_eq!(with.mul(&doubtful, &INF.into()), Number::UNBOUNDED);
    assert_eq!(with.add(&doubtful, &(-INF).into()), (-INF).into());
    assert_eq!(with.div(&doubtful, &INF.into(), ANY), Number::ZERO);
    assert_eq!(with.mul(&doubtful, &Number::ZERO), Number::ZERO);
    assert_eq!(doubtful.maximum(&(-INF).into()), doubtful);
}

#[test]
fn only_a_decided_select_ignores_an_undefined_side() {
    let undecided = ball(0.0, 1.0).greater(&Number::ZERO);
    assert_eq!(Number::ONE.select(&Number::ONE, &Number::UNBOUNDED), Number::ONE);
    assert_eq!(undecided.select(&Number::UNBOUNDED, &Number::ONE), Number::UNBOUNDED);
    assert_eq!(undecided.select(&Number::ONE, &Number::UNBOUNDED), Number::UNBOUNDED);
    assert_eq!(Number::UNBOUNDED.select(&Number::ONE, &Number::ONE), Number::UNBOUNDED);
    assert_eq!(undecided.select(&INF.into(), &INF.into()), INF.into());
    assert_eq!(ball(-1.0, 0.5).maximum(&Number::ZERO), Number::ZERO);
}

#[test]
fn known_ends_keep_roots_quotients_and_logarithms_bounded() {
    let with = Arithmetic::<4>::new(192);
    let attains = |ball: Number, value: Real| {
        assert!(ball.is_bounded() && assert_holds(&ball, &value, &String::new) > 0.6, "{value}");
    };
    let (wide, quarter) = (ball(1.0, 1.0), Known::at_least(0.25));
    assert_eq!(with.sqrt(&ball(0.0, 4.0), ANY), Number::UNBOUNDED);
    assert_eq!(with.div(&Number::ONE, &wide, ANY), Number::UNBOUNDED);
    assert_eq!(with.function("ln", &wide, ANY), Number::UNBOUNDED);
    attains(with.sqrt(&ball(0.0, 4.0), Known::NONNEGATIVE), 2.into());
    attains(with.sqrt(&ball(-0.5, 4.0), Known::NONNEGATIVE), Real::from(3).sqrt());
    attains(with.sqrt(&wide, quarter), Real::decimal(0.5));
    attains(with.div(&Number::ONE, &wide, quarter), 4.into());
    attains(with.function("ln", &wide, Known::at_least(1e-9)), Real::from_f64(1e-9).ln());
    let above_what_is_known = with.function("exp", &ball(1.0, 1.5), Known { high: 0.0, ..ANY });
    assert_holds(&above_what_is_known, &Real::from_f64(-0.5).exp(), &String::new);
    for end in [Number::ONE.scaled(200_000_000), f64::INFINITY.into()] {
        let angle = with.function("atan", &end, ANY);
        assert_holds(
            &angle,
            &Real::from_f64(f64::INFINITY).with_precision(1024).atan(),
            &String::new,
        );
        assert!(angle.rad.exponent() < -100);
    }
    // Beyond this, atan reuses its value here, and must add what that can be off by.
    let [far, beyond] = [(1 << 26) - 1, 1 << 27].map(|power| Number::ONE.scaled(power));
    assert!(with.function("atan", &beyond, ANY).rad > with.function("atan", &far, ANY).rad);
    let below_the_pole = with.function("ln_1p", &ball(-2.0, 1.5), Known::at_least(-0.75));
    assert_holds(&below_the_pole, &Real::from_f64(-0.5).ln_1p(), &String::new);
    assert!(below_the_pole.is_bounded());
    attains(with.function("exp", &ball(-50.0, 1e3), Known { high: 0.0, ..ANY }), 1.into());
}

#[test]
fn masks_and_huge_arguments_saturate() {
    let with = Arithmetic::<4>::new(192);
    let cutoff = 1 - EXPONENT_LIMIT / 2;
    assert_eq!(with.function("exp", &f64::from(f32::MIN).into(), ANY).rad.exponent(), cutoff);
    assert!(with.function("exp", &ball(-1e300, 1e200), ANY).rad.exponent() <= cutoff + 1);
    let far = with.function("exp", &(-1e5).into(), ANY);
    assert_holds(&with.mul(&far, &with.function("exp", &1e5.into(), ANY)), &1.into(), &String::new);
    assert!(far.rad < far.mid_below().scaled(-160));
    assert!(!with.function("exp", &1e9.into(), ANY).is_bounded());
    for x in [1e3, 1e7, 1e300].map(Number::from) {
        for one in [
            with.function("tanh", &x, ANY),
            with.function("erf", &x, ANY),
            with.function("erfc", &-x, ANY).scaled(-1),
        ] {
            assert!(one.rad.exponent() < -180);
            assert_holds(&one, &1.into(), &String::new);
        }
        assert!(with.function("erfc", &x, ANY).greatest_size() < Magnitude::power_of_two(-10_000));
    }
}

#[test]
fn the_ends_of_the_exponent_range_round_outward() {
    let with = Arithmetic::<4>::new(192);
    let [tiny, huge] = [-1, 1].map(|sign| Number::ONE.scaled(sign * (EXPONENT_LIMIT - 5)));
    assert_eq!(with.mul(&tiny, &huge), Number::ONE);
    assert_eq!(with.mul(&huge, &huge), Number::UNBOUNDED);
    let vanished = with.mul(&tiny, &tiny);
    assert!(vanished.is_centred() && !vanished.is_exact() && vanished.rad < tiny.mid_below());
    for x in [
        with.function("exp_m1", &tiny, ANY),
        with.function("ln_1p", &tiny, ANY),
        with.function("sin", &tiny, ANY),
        with.function("tanh", &tiny, ANY),
    ] {
        assert_holds(&with.mul(&x, &huge), &1.into(), &String::new);
    }
    let ln = Real::from(2).ln() * Real::from(EXPONENT_LIMIT - 5);
    assert_holds(&with.function("ln", &huge, ANY), &ln, &String::new);
    assert_eq!(reals(&with.function("cos", &huge, ANY)).0, Real::default());
}

#[test]
fn a_wide_ball_keeps_few_limbs() {
    let with = Arithmetic::<16>::new(1024);
    let third = with.div(&Precise::ONE, &3.0.into(), ANY);
    assert_eq!(third.digits().0.len(), 16);
    assert_eq!(with.mul(&third, &third.with_error(1e-20)).digits().0.len(), 2);
}

#[test]
fn a_vast_number_can_be_divided_by_and_is_otherwise_unbounded() {
    let with = Arithmetic::new(192);
    let (vast, power) = (with.function("exp", &ball(1e9, 1e8), ANY), EXPONENT_LIMIT / 2);
    let size_of_third = |b: &Number| with.div(&3.0.into(), b, ANY).rad;
    assert_eq!(size_of_third(&vast), Magnitude::above(3, -power));
    // All that is known of it allows the sum to be half as large.
    let half = Number::ONE.scaled(power - 2).widened(Magnitude::power_of_two(power - 3));
    assert_eq!(size_of_third(&with.sub(&half, &vast)), Magnitude::above(3, 1 - power));
    assert!(with.sub(&half, &vast).negative);
    let may_be_small = with.function("exp", &ball(1e9, 0.9e9), ANY);
    for unknown in [
        may_be_small,
        with.sub(&vast, &vast),
        with.sub(&vast, &half.scaled(1)),
        with.add(&vast, &f64::NEG_INFINITY.into()),
        with.mul(&vast, &0.5.into()),
        with.sqrt(&vast, ANY),
        with.div(&vast, &vast, ANY),
        with.function("ln", &vast, ANY),
        vast.maximum(&Number::ONE),
        vast.hull(&Number::ONE),
        Number::ONE.hull(&vast),
    ] {
        assert_eq!(unknown, Number::UNBOUNDED);
    }
}
