//! Series in fixed point, and the functions that reduce their arguments to them.

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;

use super::{Draw, assert_holds, at_each_precision};
use crate::numbers::precise::magnitude::Magnitude;
use crate::numbers::precise::series::Series;
use crate::numbers::precise::{Arithmetic, Known, LongBall, Precise};
use crate::numbers::real::Real;

/// The share of the radius that points of the balls take, with sums of at most `limbs` limbs.
fn share<const N: usize>(
    draw: &mut Draw<N>,
    coefficients: &[Precise<N>],
    x: &Precise<N>,
    (limbs, negligible): (usize, Magnitude),
) -> f64 {
    let terms: Vec<&LongBall> = coefficients.iter().map(|own| &**own).collect();
    let series = Series::new(&terms, [Magnitude::ZERO, x.greatest_size(), negligible], limbs);
    let (ours, point) = (draw.arithmetic.evaluate(&series, x), draw.point(x));
    let step = |sum: Real, own| sum * &point + draw.point(own);
    let exact = coefficients.iter().rev().fold(Real::default(), step);
    assert_holds(&ours, &exact, &|| format!("{coefficients:x?} at {x:x?}"))
}

#[test]
fn series_hold_at_any_scale_and_width() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        for _ in 0..if N > 16 { 20 } else { 200 } {
            let scale = draw.rng.random_range(-3000..3000);
            let reach = [1, 40, 300][draw.rng.random_range(0..3)];
            let coefficient = |draw: &mut Draw<N>| {
                let exponent = scale - draw.rng.random_range(0..reach);
                if draw.rng.random() { draw.exact(exponent) } else { draw.ball(exponent) }
            };
            let count = draw.rng.random_range(1..8);
            let mut coefficients: Vec<_> = (0..count).map(|_| coefficient(draw)).collect();
            coefficients[0] = draw.exact(scale);
            let exponent = -3 - draw.rng.random_range(0..reach);
            let x = draw.ball(exponent);
            if count > 1 && draw.rng.random() {
                // The first two terms cancel.
                coefficients[0] = -draw.arithmetic.mul(&x, &coefficients[1]).midpoint();
            }
            let limbs = draw.rng.random_range(1..=draw.arithmetic.limbs + 1);
            let negligible = Magnitude::power_of_two(scale - draw.rng.random_range(0..draw.bits()));
            share(draw, &coefficients, &x, (limbs, negligible));
        }
    }
    at_each_precision!(check);
}

#[test]
fn what_a_step_cuts_off_is_attained() {
    let mut draw = Draw::<8>::new(512);
    let mut positive = |exponent| draw.exact(exponent).abs();
    let cases: Vec<_> = (0..2000).map(|_| ([positive(-1), positive(0)], positive(-8))).collect();
    for limbs in [1, 2, 5] {
        let each = |(terms, x): &([_; 2], _)| share(&mut draw, terms, x, (limbs, Magnitude::ZERO));
        let most = cases.iter().map(each).fold(0.0, f64::max);
        assert!(most > 0.55, "{most} with {limbs} limbs");
    }
}

#[test]
fn the_radii_of_the_coefficients_and_of_the_argument_are_attained() {
    let mut draw = Draw::<2>::new(128);
    let [one, half] = [1.0, 0.5].map(Precise::from);
    for (terms, x) in [([one.with_error(1e-9); 3], half), ([one; 3], half.with_error(1e-9))] {
        let shares = (0..100).map(|_| share(&mut draw, &terms, &x, (3, Magnitude::ZERO)));
        assert!(shares.fold(0.0, f64::max) > 0.99);
    }
}

#[test]
fn waves_keep_their_digits_near_their_zeros_and_far_out() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        for scale in (0..44).step_by(if N > 8 { 13 } else { 1 }) {
            let quarters = draw.rng.random_range(-2_i64 << scale..2 << scale) as f64;
            for x in [quarters, quarters + 0.5].map(|turned| Precise::from(turned * FRAC_PI_2)) {
                let point = draw.point(&x);
                for (name, exact) in [("sin", point.sin()), ("cos", point.cos())] {
                    let ours = draw.arithmetic.function(name, &x, Known::NOTHING);
                    assert_holds(&ours, &exact, &|| format!("{name} of {x:x?}"));
                    let allowed = ours.mid_above().scaled(24 - draw.bits());
                    assert!(ours.rad <= allowed, "{name} of {x:x?} is {ours:x?}");
                }
            }
        }
    }
    at_each_precision!(check);
}

#[test]
fn a_wide_ball_keeps_its_precision_where_the_function_is_flat() {
    let (with, x) = (Arithmetic::<8>::new(512), Precise::from(100.0).with_error(1e-3));
    assert!(with.function("tanh", &x, Known::NOTHING).rad.exponent() < -280);
}
