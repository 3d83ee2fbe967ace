//! The rules for short balls with a radius.

use rand::RngExt;

use super::{Draw, assert_holds, reals};
use crate::numbers::precise::Precise;
use crate::numbers::precise::magnitude::{EXPONENT_LIMIT, Magnitude};
use crate::numbers::real::Real;

/// The largest share of the radius of a sum, and of a product, that a point takes if the operands'
/// radii are about `narrowness` bits below them.
fn shares<const N: usize>(draw: &mut Draw<N>, narrowness: i64) -> [f64; 2] {
    let mut most = [0.0_f64; 2];
    for round in 0..1500 {
        let exponent = draw.rng.random_range(-3000..3000);
        let gap = draw.rng.random_range(0..[1, 3, 70, 400][round % 4]);
        let (a, mut b) = (draw.exact(exponent), draw.exact(exponent - gap));
        if round % 3 == 0 {
            b = draw.arithmetic.add(&a, &b).midpoint();
        }
        let a = a.widened(draw.radius(exponent - narrowness));
        if draw.rng.random() {
            b = b.widened(draw.radius(b.exponent() - narrowness));
        }
        let (x, y, what) = (draw.point(&a), draw.point(&b), || format!("{a:x?} and {b:x?}"));
        let results = [
            (0, a.inexact_sum(&b, false), &x + &y),
            (0, b.inexact_sum(&a, true), &y - &x),
            (1, a.inexact_product(&b), &x * &y),
        ];
        for (kind, ours, exact) in results {
            most[kind] = most[kind].max(ours.map_or(0.0, |own| assert_holds(&own, &exact, &what)));
        }
    }
    most
}

#[test]
fn the_spread_and_the_last_place_are_attained() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        for narrowness in [-200, 0, 40, draw.bits(), draw.bits() + 5] {
            let most = shares(draw, narrowness);
            assert!(most.iter().all(|&most| most > 0.9), "{most:?} at {narrowness} bits");
        }
    }
    check(&mut Draw::<2>::new(128));
    check(&mut Draw::<4>::new(256));
}

#[test]
fn a_far_finer_radius_is_kept() {
    let (with, fine) = (Draw::<2>::new(128).arithmetic, Precise::ONE.with_error(1e-200));
    for result in [with.add(&fine, &2.0.into()), with.mul(&fine, &3.0.into())] {
        assert!(result.rad < Magnitude::above_f64(1e-199));
    }
}

#[test]
fn radii_go_to_f64_and_back_without_shrinking() {
    let mut draw = Draw::<2>::new(128);
    let real = |rad| reals(&Precise::<2>::around_zero(rad)).1;
    for exponent in -1200..1200 {
        let rad = draw.radius(exponent + 77);
        let Some(relative) = rad.over(77) else {
            assert!(exponent > 400);
            continue;
        };
        let ours = Real::from_f64(relative.0) * Real::from_f64(2_f64.powi(77));
        assert!(ours.compare(&real(rad)).unwrap().is_ge());
        let between = crate::numbers::upward::Up(relative.0.next_up());
        assert!(Magnitude::in_units(between, 77) > rad);
    }
    assert!(Magnitude::INFINITY.over(EXPONENT_LIMIT / 4).is_none());
}
