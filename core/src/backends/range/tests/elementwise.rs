//! The elementwise rules, on executions at the ends and in the middle of their spans.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::graph::Elementwise::{self, *};
use crate::numbers::float::{BinaryFormat, power_of_two};
use crate::numbers::real::Real;

/// Numbers of f16, with a subnormal one and two whose doubles overflow.
const ENDS: [f64; 12] =
    [-4e4, -3.0, -1.0, -0.5, 0.0, 3.0 * power_of_two(-24), 0.25, 0.5, 1.0, 2.0, 3.5, 4e4];

/// A span, with an exact value and a computed one that it holds.
fn operand(rng: &mut ChaCha8Rng) -> (Span, [Real; 2]) {
    let first = rng.random_range(0..ENDS.len());
    let last = (first + [0, 0, 1, 2, 3, 7][rng.random_range(0..6)]).min(ENDS.len() - 1);
    let (low, high, computed) = (ENDS[first], ENDS[last], ENDS[rng.random_range(first..=last)]);
    let error = (high - low) * [0.0, 1.0 / 1024.0, 1.0][rng.random_range(0..3)];
    let value = (computed + if rng.random() { error } else { -error }).clamp(low, high);
    (Span::new(low, high, error), [value, computed].map(|x| Real::from_f64(x).with_precision(64)))
}

type Operation = (Elementwise, usize, fn(&[Real]) -> Real);

const OPERATIONS: &[Operation] = &[
    (Add, 2, |x| &x[0] + &x[1]),
    (Sub, 2, |x| &x[0] - &x[1]),
    (Mul, 2, |x| &x[0] * &x[1]),
    (Div, 2, |x| &x[0] / &x[1]),
    (Max, 2, |x| x[0].maximum(&x[1])),
    (Greater, 2, |x| i64::from(x[0].to_f64() > x[1].to_f64()).into()),
    (Select, 3, |x| x[if x[0].to_f64() > 0.5 { 1 } else { 2 }].clone()),
    (Neg, 1, |x| -&x[0]),
    (Abs, 1, |x| x[0].abs()),
    (RoundEven, 1, |x| x[0].round_even()),
    (Floor, 1, |x| x[0].floor()),
    (Square, 1, |x| x[0].square()),
    (Sqrt, 1, |x| x[0].sqrt()),
    (Exp, 1, |x| x[0].exp()),
    (ExpM1, 1, |x| x[0].exp_m1()),
    (Ln, 1, |x| x[0].ln()),
    (Ln1p, 1, |x| x[0].ln_1p()),
    (Tanh, 1, |x| x[0].tanh()),
    (Erf, 1, |x| x[0].erf()),
    (Erfc, 1, |x| x[0].erfc()),
    (Sin, 1, |x| x[0].sin()),
    (Cos, 1, |x| x[0].cos()),
    (Atan, 1, |x| x[0].atan()),
];

fn check(operations: &[Operation], cases: usize) {
    let (format, mut rng) = (BinaryFormat::F16, ChaCha8Rng::seed_from_u64(1));
    let accuracy = [(Function::Divide, Accuracy { ulps: 4.0, absolute: 0.0 })].into();
    let profiles = [Profile::ulpine(), Profile { accuracy, ..Profile::ulpine() }];
    for &(op, arity, function) in operations {
        for case in 0..cases {
            let own = Rounder::new(Some(format), Underflow::Gradual);
            let is_sloppy = op == Div && case % 2 == 1;
            let backend = Backend { profile: &profiles[usize::from(is_sloppy)], own };
            let (spans, points): (Vec<_>, Vec<_>) = (0..arity).map(|_| operand(&mut rng)).unzip();
            let [value, unrounded] = [0, 1]
                .map(|side| function(&Vec::from_iter(points.iter().map(|x| x[side].clone()))));
            let rounded = exact(f64::from(format.round_real(&unrounded)));
            let off = if is_sloppy { 1.0 + 4.0 * own.unit() } else { 1.0 };
            let (span, value) = (backend.map(op, &spans), exact(value));
            for computed in [rounded, exact(unrounded) * off] {
                assert_holds(span, [value, computed], (op, &spans, &points));
            }
        }
    }
}

#[test]
fn arithmetic_and_branches_hold_every_execution() {
    check(&OPERATIONS[..7], 1500);
}

#[test]
fn functions_hold_every_execution() {
    check(&OPERATIONS[7..], 300);
}

#[test]
fn an_unbounded_condition_leaves_no_bound() {
    each_backend(|backend| {
        let spans = [Span::UNBOUNDED, Span::point(1.0), Span::point(1.0)];
        assert_eq!(backend.map(Select, &spans), Span::UNBOUNDED);
    });
}

#[test]
fn a_result_beside_an_infinity_is_that_of_every_point() {
    const INFINITY: f64 = f64::INFINITY;
    let points = [-INFINITY, -2.0, 0.0, 3.0, INFINITY];
    let runs = || (0..5).flat_map(|first| (first..5).map(move |last| (first, last)));
    let (profile, own) = (Profile::ulpine(), Rounder::new(None, Underflow::Gradual));
    for (a, b) in runs().flat_map(|a| runs().map(move |b| (a, b))) {
        let [a, b] = [a, b].map(|(first, last)| &points[first..=last]);
        let spans = [a, b].map(|run| Span::new(run[0], run[run.len() - 1], 0.0));
        for &(op, _, function) in &OPERATIONS[..4] {
            let span = Backend { profile: &profile, own }.map(op, &spans);
            let results = a.iter().flat_map(|&a| b.iter().map(move |&b| [a, b]));
            let results =
                Vec::from_iter(results.map(|x| function(&x.map(Real::from_f64)).to_f64()));
            let holds = results.iter().all(|y| (span.low..=span.high).contains(y));
            let is_decided = results.len() == 1 && !results[0].is_nan();
            assert!(if span.is_bounded() { holds } else { !is_decided }, "{op:?} of {spans:?}");
        }
    }
}

#[test]
fn a_wave_is_steepest_between_its_ends() {
    let (profile, own) = (Profile::ulpine(), Rounder::new(None, Underflow::Gradual));
    for (op, function) in [(Sin, Real::sin as fn(&Real) -> Real), (Cos, Real::cos)] {
        for middle in [0.0, 1.5, 3.125, 4.75] {
            let x = Span::new(middle - 1.0, middle + 1.0, 0.125);
            let points = [middle, middle + x.error].map(|x| exact(x).apply(function));
            assert_holds(Backend { profile: &profile, own }.map(op, &[x]), points, (op, middle));
        }
    }
}

#[test]
fn a_doubled_subnormal_may_be_flushed() {
    let (profile, own) =
        (Profile::ulpine(), Rounder::new(Some(BinaryFormat::F16), Underflow::Flush));
    let span = Backend { profile: &profile, own }.map(Mul, &[2.0, ENDS[5]].map(Span::point));
    assert_holds(span, [2.0 * ENDS[5], 0.0].map(exact), "a product");
}

#[test]
fn an_infinity_may_meet_a_reciprocal_that_was_flushed() {
    let algorithms = Algorithms { reciprocal: true, ..Algorithms::default() };
    let profile = Profile { algorithms, underflow: Underflow::Flush, ..Profile::ulpine() };
    let own = Rounder::new(Some(BinaryFormat::F16), Underflow::Flush);
    let quotient =
        |b| Backend { profile: &profile, own }.map(Div, &[f64::NEG_INFINITY, b].map(Span::point));
    assert_eq!(quotient(3.0), Span::point(f64::NEG_INFINITY));
    assert!(!quotient(24576.0).is_bounded());
}
