//! Operands that random balls seldom are, each of which needs one small term of a rule.

use super::{assert_holds, reals};
use crate::kernel::Matrix;
use crate::numbers::ball::power_of_two;
use crate::numbers::precise::magnitude::{EXPONENT_LIMIT, Magnitude};
use crate::numbers::precise::{Arithmetic, Factor, Known, Precise};
use crate::numbers::real::Real;
use crate::numbers::real::exact::{assert_ordered, exact};

type Number = Precise<4>;

const ANY: Known = Known::NOTHING;

fn ball(mid: f64, rad: f64) -> Number {
    Number::from(mid).with_error(rad)
}

fn real(x: f64) -> Real {
    Real::from_f64(x).with_precision(1024)
}

/// 1 + 2^`exponent`.
fn above_one(exponent: i32) -> Number {
    Arithmetic::new(256).add(&Number::ONE, &power_of_two(exponent).into())
}

#[test]
fn each_of_these_results_holds_its_value() {
    let (with, tiny) = (Arithmetic::<4>::new(64), power_of_two(-200));
    let root = |x: Number| (with.sqrt(&x, ANY), reals(&x).0.with_precision(512).sqrt());
    let cases = [
        (with.add(&Number::ONE, &ball(0.0, 0.5)), real(1.5)),
        (with.sub(&ball(0.0, 0.5), &Number::ONE), real(-1.5)),
        (with.add(&1e30.into(), &1e-200.into()), real(1e30) + real(1e-200)),
        root(above_one(-127)),
        root(above_one(-255)),
        (ball(1.0, 1.0).greater(&Number::ZERO), real(0.0)),
        (with.function("ln", &ball(3.0, 1.95), ANY), (real(3.0) - real(1.95)).ln()),
        (with.function("erfc", &ball(1.0, 0.125), ANY), real(0.875).erfc()),
        (with.function("sin", &ball(0.5, 0.125), ANY), real(0.375).sin()),
        (with.function("cos", &tiny.into(), ANY), real(tiny).cos()),
    ];
    for (index, (ball, value)) in cases.iter().enumerate() {
        assert!(ball.is_finite(), "case {index}");
        assert_holds(ball, value, &|| format!("case {index}"));
    }
    let one_limb = Arithmetic::<8>::new(64).add(&1.5.into(), &1.5.into());
    assert_eq!(one_limb, 3.0.into());
    assert!(!with.function("erf", &1e3.into(), ANY).is_exact());
}

#[test]
fn magnitudes_round_the_right_way_at_their_ends() {
    assert!(above_one(-100).mid_above() > Magnitude::ONE);
    let least = Magnitude::power_of_two(-EXPONENT_LIMIT - 1);
    assert!(Magnitude::above(3, -EXPONENT_LIMIT - 2) > least);
    assert!(Magnitude::below(1, -EXPONENT_LIMIT - 9).is_zero());
    assert!(!Magnitude::below(1, EXPONENT_LIMIT + 9).is_infinite());
    for unit in [-1200, -1030, -1023, -1022, -5, 1022, 1023, 1200] {
        let size = Magnitude::above(3, unit);
        assert_ordered(reals(&Number::around_zero(size)).1, size.to_f64(), unit);
    }
}

fn dot(row: &[Number], column: Factor<Number>) -> Number {
    let (row, mut out) = (Matrix::row_major(row, 1, row.len()), [Number::ZERO]);
    Arithmetic::new(64).product(Factor::Elements(row), column, &mut out);
    out[0]
}

fn column(balls: &[Number]) -> Factor<'_, Number> {
    Factor::Elements(Matrix::row_major(balls, balls.len(), 1))
}

#[test]
fn each_of_these_products_holds_its_value() {
    let (zero, one, small) = (Number::ZERO, Number::ONE, power_of_two(-40));
    let stored = Factor::F32(Matrix::row_major(&[1.0, 1.0, f32::MIN_POSITIVE], 3, 1));
    let cases = [
        // The only slice that matters is skipped, or cut off.
        (dot(&[zero, ball(1.0, 1.0 / 256.0)], column(&[one, small.into()])), real(small)),
        (dot(&[zero, zero, one], stored), real(f32::MIN_POSITIVE.into())),
        // The sum of the radii is rounded down.
        (dot(&[ball(0.0, 1.0), ball(0.0, 1e-20)], column(&[one; 2])), real(1.0) + real(1e-20)),
    ];
    for (index, (ball, value)) in cases.iter().enumerate() {
        assert_holds(ball, value, &|| format!("case {index}"));
    }
    let huge = one.scaled(EXPONENT_LIMIT - 1).widened(Magnitude::above(3, EXPONENT_LIMIT - 2));
    assert_eq!(dot(&[huge], column(&[ball(0.0, small)])), Number::UNBOUNDED);
}

#[test]
fn a_sum_of_radii_regains_the_roundings_of_the_longest_sum() {
    let (last, u) = (power_of_two(-32), f64::EPSILON / 2.0);
    let radii = [1.0 - last, last - 3000.0 * u];
    let sum = dot(&radii.map(|rad| ball(0.0, rad)), column(&[Number::ONE; 2]));
    assert_ordered((exact(radii[0]) + radii[1]) * (1.0 + 2.0 * 2048.0 * u), reals(&sum).1, sum);
}

#[test]
fn a_long_column_is_read_with_its_stride() {
    let weights: Vec<f64> = (0..2 * 40).map(f64::from).collect();
    let (row, mut out) = ([Number::ONE; 40], [Number::ZERO; 2]);
    let (row, columns) = (Matrix::row_major(&row, 1, 40), Matrix::row_major(&weights, 40, 2));
    Arithmetic::new(64).product(Factor::Elements(row), Factor::F64(columns), &mut out);
    assert_eq!(out, [1560.0, 1600.0].map(Number::from));
}
