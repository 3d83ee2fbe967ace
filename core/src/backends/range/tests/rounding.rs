//! One rounding, and the accuracy of one operation.

use super::*;
use crate::backends::profile::Direction;
use crate::backends::range::outward;
use crate::numbers::ball::EXACT_RESIDUALS;
use crate::numbers::float::{BinaryFormat, power_of_two};

#[test]
fn outward_ends_are_the_neighbours_of_the_exact_result() {
    let sizes = [5e-324, 3e-310, 1e-300, 1e-160, 1e-20, 0.1, 0.7, 1.0, 3.0, 1e20, 1e160, f64::MAX];
    let operands = || sizes.into_iter().flat_map(|x| [x, -x]).chain([0.0]);
    let check = |[low, high]: [f64; 2], value: Exact, case: (&str, f64, f64)| {
        assert_ordered(low, value, case);
        assert_ordered(value, high, case);
        let is_ordinary = |x: f64| (EXACT_RESIDUALS..f64::MAX).contains(&x.abs());
        assert!(!is_ordinary(low) || !is_ordinary(case.1) || high <= low.next_up(), "{case:?}");
    };
    for a in operands() {
        let [low, high] = outward::ends((a, 0.3 * a.abs()));
        assert_ordered(low, exact(a) - 0.3 * a.abs(), a);
        assert_ordered(exact(a) + 0.3 * a.abs(), high, a);
        check(outward::root(a.abs()), exact(a.abs()).sqrt(), ("root", a, 0.0));
        for b in operands() {
            check(outward::sum(a, b), exact(a) + b, ("sum", a, b));
            check(outward::product(a, b), exact(a) * b, ("product", a, b));
            if b != 0.0 {
                check(outward::quotient(a, b), exact(a) / b, ("quotient", a, b));
            }
        }
    }
}

/// All that may become of `x`, which has few enough digits for this to be exact.
fn executions(x: f64, format: BinaryFormat, direction: Direction, flushes: bool) -> Vec<f64> {
    let mut spacing = format.min_positive();
    while x.abs() >= spacing * power_of_two(format.precision() as i32) {
        spacing *= 2.0;
    }
    let reach = if direction == Direction::Nearest { spacing / 2.0 } else { x.abs() % spacing };
    let max = format.max_finite();
    let in_range = |y: f64| match y {
        _ if y.abs() <= max => y,
        _ if format.saturates() || direction == Direction::TowardZero => max.copysign(y),
        _ => f64::INFINITY,
    };
    let neighbours = [(x / spacing).floor(), (x / spacing).ceil()].map(|steps| steps * spacing);
    let rounded = neighbours.into_iter().filter(|y| (y - x).abs() <= reach).map(in_range);
    rounded.chain([x]).chain((flushes && x.abs() < format.min_normal()).then_some(0.0)).collect()
}

#[test]
fn a_rounded_span_holds_every_execution() {
    let small = BinaryFormat::E4M3;
    let subnormals = [0.0, 0.25, 0.5, 1.0, 2.75, 7.75, 8.0].map(|steps| steps / 512.0);
    let sizes = [0.875, 1.0, 1.031_25, 1.093_75, 1.125, 1.937_5, 440.0, 450.0, 464.0, 512.0];
    let ends: Vec<f64> = subnormals.iter().chain(&sizes).flat_map(|&x| [x, -x]).collect();
    let formats = [
        (small, Underflow::Gradual),
        (small, Underflow::Flush),
        (small.flushing_results(true), Underflow::Gradual),
        (small.saturating(true), Underflow::Flush),
    ];
    for (format, underflow) in formats {
        let flushes = underflow == Underflow::Flush || format.flushes_results();
        for direction in [Direction::Nearest, Direction::TowardZero] {
            let rounder = Rounder::new(Some(format), underflow).toward(direction);
            for &x in &ends {
                let all = executions(x, format, direction, flushes);
                let loss = all.iter().fold(0.0, |loss: f64, y| loss.max((y - x).abs()));
                if x.abs() <= format.max_finite() {
                    assert!(loss <= rounder.unit() * x.abs() + rounder.underflow(), "{x}");
                    assert!(loss <= rounder.loss(x.abs()), "{x}");
                }
                // The exact value is at one end, and the computed one is `x`.
                for &other in &ends {
                    for (value, error) in [(x, 0.0), (other, (other - x).abs())] {
                        let span = rounder.round(Span::new(x.min(other), x.max(other), error));
                        let holds = |&y: &f64| {
                            (span.low..=span.high).contains(&y) && (y - value).abs() <= span.error
                        };
                        assert!(all.iter().all(holds), "{rounder:?}: {x}, {other}: {span:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn only_a_format_that_keeps_an_infinity_passes_it_on() {
    let (plain, mask) = (BinaryFormat::E5M2, Span::point(f64::NEG_INFINITY));
    let round = |format| Rounder::new(Some(format), Underflow::Gradual).round(mask);
    let rounded = [plain, plain.saturating(true), BinaryFormat::E4M3].map(round);
    assert_eq!(rounded, [mask, Span::UNBOUNDED, Span::UNBOUNDED]);
}

#[test]
fn a_perturbed_span_holds_each_value_moved_either_way() {
    for (relative, absolute) in [(0.25, 0.25), (0.0, 0.5), (0.75, 0.0), (3.0, 0.0)] {
        for (low, high) in [(1.0, 8.0), (-8.0, -1.0), (-1.0, 8.0)] {
            let span = Span::new(low, high, 0.0).perturbed(relative, absolute);
            for x in [low, high] {
                let shift = relative * f64::abs(x) + absolute;
                assert_holds(span, [x, x + shift].map(exact), (relative, absolute));
                assert_holds(span, [x, x - shift].map(exact), (relative, absolute));
            }
        }
    }
}

#[test]
fn an_overflow_of_f64_is_no_stored_infinity() {
    let largest = Span::new(0.0, f64::MAX, 0.0);
    assert_eq!([largest + largest, -largest + -largest], [Span::UNBOUNDED; 2]);
}

#[test]
fn f64_has_an_underflow_too() {
    let rounder = Rounder::new(None, Underflow::Gradual);
    let half_a_step = exact(5e-324) / 2.0;
    for size in [5e-324, f64::MIN_POSITIVE, 1.9 * f64::MIN_POSITIVE] {
        assert_ordered(half_a_step, rounder.underflow(), size);
        assert_ordered(half_a_step, rounder.loss(size), size);
    }
}

#[test]
fn accuracies_meet_their_formulas() {
    each_backend(|backend| {
        let ((u, eta), case) = (constants(backend.own), &backend.profile.name);
        assert_rounded_up(backend.roundings(5), u.times(5), case);
        let (relative, absolute) = match backend.profile.accuracy.get(&Function::Divide) {
            Some(own) => (u * 2.0 * own.ulps, eta * 2.0 * own.ulps + own.absolute),
            None => (u, eta),
        };
        for size in [0.5, 37.0] {
            let division = backend.division(size);
            let expected = if backend.profile.algorithms.reciprocal {
                [relative.and(u), absolute * size.max(1.0) * (u + 1.0) + eta]
            } else {
                [relative, absolute]
            };
            assert_rounded_up(division.relative, expected[0], case);
            assert_rounded_up(division.absolute, expected[1], case);
        }
        // Sums of 3, and then a sum of 5 of those, take 2 + 3 levels.
        let depth = if backend.profile.order == Order::Ulpine { 5 } else { 14 };
        assert_eq!(backend.depth(15), depth, "{case}");
    });
}
