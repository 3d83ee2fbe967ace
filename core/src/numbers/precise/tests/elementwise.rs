//! Every rule holds, loses few bits, and is nearly attained, so that half of it would not hold.

use std::ops::Range;

use rand::RngExt;

use super::{Draw, assert_holds, at_each_precision};
use crate::numbers::precise::{Arithmetic, Known, Precise};
use crate::numbers::real::Real;

const ANY: Known = Known::NOTHING;

struct Rule<const N: usize> {
    name: &'static str,
    on_balls: fn(&Arithmetic<N>, &Precise<N>, &Precise<N>) -> Precise<N>,
    on_reals: fn(&Real, &Real) -> Real,
}

macro_rules! rules {
    ($($name:literal: |$with:pat, $a:ident, $b:pat_param| $on_balls:expr, $on_reals:expr;)*) => {
        [$(Rule {
            name: $name,
            on_balls: |$with, $a, $b| $on_balls,
            on_reals: |$a, $b| $on_reals,
        }),*]
    };
}

/// The largest share of a radius that a drawn point took.
#[derive(Default, Debug)]
struct Attained {
    rounding: f64,
    spread: f64,
}

impl<const N: usize> Rule<N> {
    fn check(
        &self,
        draw: &mut Draw<N>,
        [a, b]: [Precise<N>; 2],
        most: &mut Attained,
    ) -> Precise<N> {
        let result = (self.on_balls)(&draw.arithmetic, &a, &b);
        let value = (self.on_reals)(&draw.point(&a), &draw.point(&b));
        let what = || format!("{} of {a:x?}, {b:x?}", self.name);
        let share = assert_holds(&result, &value, &what);
        if a.is_exact() && b.is_exact() {
            assert_eq!(result.is_bounded(), value.is_finite(), "{}", what());
            most.rounding = most.rounding.max(share);
        } else if result.rad.exponent() > result.exponent() - draw.bits() + 24 {
            most.spread = most.spread.max(share);
        }
        result
    }
}

/// The bits by which the radius exceeds the midpoint's last place.
fn lost_bits<const N: usize>(draw: &Draw<N>, x: &Precise<N>) -> i64 {
    if x.is_exact() || !x.is_bounded() { 0 } else { x.rad.exponent() - x.exponent() + draw.bits() }
}

/// Two operands: of one size, far apart, or so close that they cancel.
fn pair<const N: usize>(draw: &mut Draw<N>) -> [Precise<N>; 2] {
    let (exponent, reach) = (draw.rng.random_range(-3000..3000), draw.bits() + 140);
    let a = draw.ball(exponent);
    let gap = if draw.rng.random() { 0..3 } else { 0..reach };
    let gap = draw.rng.random_range(gap);
    let mut b = draw.ball(exponent - gap);
    if draw.rng.random_ratio(1, 4) {
        b = draw.arithmetic.add(&a.midpoint(), &b).midpoint().widened(b.rad);
        b = if draw.rng.random() { b } else { -b };
    }
    if draw.rng.random() { [a, b] } else { [b, a] }
}

#[test]
fn arithmetic_holds_and_is_attained() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let rules: [Rule<N>; _] = rules! {
            "add": |with, a, b| with.add(a, b), a + b;
            "sub": |with, a, b| with.sub(a, b), a - b;
            "mul": |with, a, b| with.mul(a, b), a * b;
            "div": |with, a, b| with.div(a, b, ANY), a / b;
            "sqrt": |with, a, _| with.sqrt(a, ANY), a.sqrt();
        };
        for rule in rules {
            let mut most = Attained::default();
            for _ in 0..if N > 16 { 150 } else { 600 } {
                let operands = pair(draw);
                let result = rule.check(draw, operands, &mut most);
                let is_exact = operands.iter().all(|x| x.is_exact());
                assert!(!is_exact || lost_bits(draw, &result) <= 2, "{} {operands:x?}", rule.name);
            }
            assert!(most.rounding > 0.6 && most.spread > 0.99, "{}: {most:?}", rule.name);
        }
    }
    at_each_precision!(check);
}

#[test]
fn branches_hold_and_are_attained() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let rules: [Rule<N>; _] = rules! {
            "abs": |_, a, _| a.abs(), a.abs();
            "max": |_, a, b| a.maximum(b), a.maximum(b);
            "relu": |_, a, _| a.maximum(&Precise::ZERO), a.maximum(&Real::default());
            "greater": |_, a, b| a.greater(b), i64::from(a.compare(b).unwrap().is_gt()).into();
            "select": |_, a, b| a.greater(b).select(b, a),
                if a.compare(b).unwrap().is_gt() { b.clone() } else { a.clone() };
        };
        for rule in rules {
            let mut most = Attained::default();
            for _ in 0..400 {
                let operands = pair(draw);
                let result = rule.check(draw, operands, &mut most);
                assert!(result.is_exact() || !operands.iter().all(|x| x.is_exact()));
            }
            assert!(most.spread > 0.99, "{}: {most:?}", rule.name);
        }
    }
    at_each_precision!(check);
}

#[test]
fn rounding_to_an_integer_holds_and_is_attained() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let rules: [Rule<N>; _] = rules! {
            "round": |_, a, _| a.round_even(), a.round_even();
            "floor": |_, a, _| a.floor(ANY), a.floor();
        };
        let mut most = [0.0_f64; 2];
        for which in [0, 1].repeat(400) {
            let (rule, most) = (&rules[which], &mut most[which]);
            // Near an integer or a tie, on one, or anywhere.
            let grid = Precise::from(f64::from(draw.rng.random_range(-9..9)) / 2.0);
            let exponent = [-draw.bits() + 8, -60, -3, 2, 60][draw.rng.random_range(0..5)];
            let offset = draw.ball(exponent);
            let a = draw.arithmetic.add(&grid, &offset);
            let (result, value) = ((rule.on_balls)(&draw.arithmetic, &a, &a), draw.point(&a));
            let value = (rule.on_reals)(&value, &value);
            *most = most.max(assert_holds(&result, &value, &|| format!("{} of {a:x?}", rule.name)));
            assert!(result.is_exact() || !a.is_exact() || exponent == 60, "{a:x?}");
        }
        assert!(most.iter().all(|&most| most > 0.9), "{most:?}");
    }
    at_each_precision!(check);
}

#[test]
fn a_floor_is_open_only_near_an_integer() {
    let floor = |mid: f64, rad, known| Precise::<2>::from(mid).with_error(rad).floor(known);
    assert_eq!([2.5, -2.5].map(|mid| floor(mid, 0.25, ANY)), [2.0, -3.0].map(Precise::from));
    assert_eq!(floor(0.0, 0.25, Known::NONNEGATIVE), Precise::ZERO);
    assert_eq!(floor(0.0, 0.25, ANY), Precise::ZERO.with_error(1.0));
    // 0.75 + 1.25 has the floor 2.
    assert_eq!(floor(0.75, 1.25, ANY), Precise::ZERO.with_error(2.25));
}

#[test]
fn functions_hold_and_are_attained() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        let rules: [Rule<N>; _] = rules! {
            "exp": |with, a, _| with.function("exp", a, ANY), a.exp();
            "exp_m1": |with, a, _| with.function("exp_m1", a, ANY), a.exp_m1();
            "ln": |with, a, _| with.function("ln", a, ANY), a.ln();
            "ln_1p": |with, a, _| with.function("ln_1p", a, ANY), a.ln_1p();
            "tanh": |with, a, _| with.function("tanh", a, ANY), a.tanh();
            "erf": |with, a, _| with.function("erf", a, ANY), a.erf();
            "erfc": |with, a, _| with.function("erfc", a, ANY), a.erfc();
            "sin": |with, a, _| with.function("sin", a, ANY), a.sin();
            "cos": |with, a, _| with.function("cos", a, ANY), a.cos();
            "atan": |with, a, _| with.function("atan", a, ANY), a.atan();
        };
        let exponents: [Range<i64>; _] = [-2..3, -2..3, 2..6, -12..-2, -2 * draw.bits()..0];
        let rounds =
            [(4, 40), (8, 12), (16, 4), (64, 1)].iter().find(|size| N <= size.0).unwrap().1;
        for rule in rules {
            let mut most = Attained::default();
            for exponent in (0..rounds).flat_map(|_| exponents.clone()) {
                let exponent = draw.rng.random_range(exponent);
                let a = draw.ball(exponent);
                let result = rule.check(draw, [a, Precise::ZERO], &mut most);
                // A rounded x² moves erfc, and its series cancels up to 1.44/32 of the bits.
                let allowed = if rule.name == "erfc" { 18 + draw.bits() / 22 } else { 12 };
                let lost = lost_bits(draw, &result);
                assert!(!a.is_exact() || lost <= allowed, "{} {a:x?}: {lost} bits", rule.name);
            }
            assert!(N > 4 || most.spread > 0.9, "{}: {most:?}", rule.name);
        }
    }
    at_each_precision!(check);
}

#[test]
fn results_that_fit_are_exact() {
    fn check<const N: usize>(draw: &mut Draw<N>) {
        for _ in 0..200 {
            // Each has at most half of the limbs.
            let half = Arithmetic::<N>::new(draw.arithmetic.bits() / 128 * 64);
            let [a, b] = [40, -7].map(|exponent| half.convert(&draw.exact(exponent)).midpoint());
            let with = &draw.arithmetic;
            let product = with.mul(&a, &b);
            assert!(product.is_exact());
            assert_eq!(with.div(&product, &b, ANY), a);
            assert_eq!(with.sqrt(&with.mul(&b, &b), ANY), b.abs());
            assert_eq!(with.sub(&with.add(&a, &b), &a), b);
            assert_eq!(with.sub(&a, &a), Precise::ZERO);
        }
    }
    check(&mut Draw::<2>::new(128));
    check(&mut Draw::<4>::new(256));
    check(&mut Draw::<8>::new(384));
    check(&mut Draw::<64>::new(4096));
}
