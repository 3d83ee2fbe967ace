//! Conversions, and the arithmetic of radii.

use rand::RngExt;

use super::{Draw, assert_holds, at_each_precision, reals};
use crate::numbers::ball::Ball;
use crate::numbers::precise::magnitude::Magnitude;
use crate::numbers::precise::{Arithmetic, Precise};
use crate::numbers::real::Real;
use crate::numbers::upward::Upward;

#[test]
fn magnitudes_round_the_right_way_and_by_little() {
    let mut draw = Draw::<2>::new(128);
    let real = |x: Magnitude| reals(&Precise::<2>::around_zero(x)).1.with_precision(128);
    let at_most = |a: &Real, b: &Real| a.compare(b).is_some_and(|order| order.is_le());
    let near = |low: Real, high: Real| {
        assert!(at_most(&low, &high) && at_most(&high, &(&low * Real::decimal(1.000_000_001))));
    };
    for _ in 0..2000 {
        let [a, b] = [0; 2].map(|_| draw.rng.random_range(-40..40)).map(|e| draw.radius(e));
        let (x, y) = (real(a), real(b));
        near(&x + &y, real(a + b));
        near(&x * &y, real(a * b));
        near(&x / &y, real(a / b));
        near(real(a.sum_below(b)), &x + &y);
        near(x.sqrt(), real(a.root()));
        near(real(a.square_below()), x.square());
        let excess = (&x - &y).maximum(&Real::default());
        near(excess.clone(), real(a.excess_above(b)));
        near(real(a.excess_below(b)), excess);
    }
}

#[test]
fn every_f64_survives_the_round_trip() {
    let mut draw = Draw::<2>::new(64);
    let ends = [0.0, 5e-324, 1e-310, f64::MIN_POSITIVE, f64::MAX, f64::NEG_INFINITY];
    for x in (0..5000).map(|_| f64::from_bits(draw.rng.random())).chain(ends) {
        let ball = Precise::<2>::from(x).to_ball();
        assert!(if x.is_nan() { !ball.is_bounded() } else { (ball.mid, ball.rad) == (x, 0.0) });
        let offset = Precise::<2>::from(x).offset_from(x);
        assert!(x.is_nan() || (offset.mid, offset.rad) == (0.0, 0.0));
    }
}

#[test]
fn conversions_hold_every_point() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let (narrow, mut attained) = (Arithmetic::<2>::new(64), 0.0_f64);
        for _ in 0..300 {
            let edge = [-1100, -1074, -1022, 0, 1024][draw.rng.random_range(0..5)];
            let exponent = edge + draw.rng.random_range(-3..3);
            let x = draw.ball(exponent);
            let (point, what) = (draw.point(&x), || format!("{x:x?}"));
            let holds =
                |ball: Ball, value: &Real| assert_holds(&Precise::<2>::from(ball), value, &what);
            let share = holds(x.to_ball(), &point);
            attained = attained.max(if x.is_exact() { share } else { 0.0 });
            assert_holds(&narrow.convert(&x), &point, &what);
            for value in [&point / Real::from(3), point.abs().with_precision(80).sqrt()] {
                let (ball, (low, high)) = (draw.arithmetic.real(&value), value.bounds().unwrap());
                assert_holds(&ball, &low.into(), &what);
                assert_holds(&ball, &high.into(), &what);
            }
            if edge == 0 {
                let offset = x.offset_from(x.estimate());
                holds(offset, &(point - Real::from_f64(x.estimate())));
                assert!(!x.is_exact() || offset.rad <= offset.mid.abs() * f64::EPSILON);
            }
        }
        assert!(attained > 0.99);
    }
    at_each_precision!(check);
}

#[test]
fn an_exponential_of_any_size_is_bounded_closely() {
    for x in [0.0, 1e-30, -0.3, 1.0, 699.9, -700.5, 745.3, -12_345.678, 600_000.25] {
        let (ours, exact) =
            (Magnitude::exp(x), Real::from_f64(x).with_precision(Real::MAX_PRECISION).exp());
        let share = (exact / reals(&Precise::<2>::around_zero(ours)).1).to_f64();
        assert!((1.0 - 1e-8..=1.0).contains(&share), "{x}: {share}");
    }
    assert!(Magnitude::exp(1e9).is_infinite() && Magnitude::exp(f64::NAN).is_infinite());
    assert!(!Magnitude::exp(f64::NEG_INFINITY).is_zero());
}
