//! Directed arithmetic against rationals. Whole bounds have too much slack to show a lost ulp.

use super::{Ball, Grid, down, power_of_two, taint, up};
use crate::numbers::real::exact::{assert_ordered, exact};

/// Nonnegative numbers at the edges of the range, and some whose results round either way.
fn operands() -> Vec<f64> {
    let edges =
        [5e-324, 1e-310, f64::MIN_POSITIVE, 1e-160, f64::EPSILON / 2.0, 1.0, 1e160, f64::MAX];
    let neighbours = edges.into_iter().flat_map(|x| [x.next_down(), x, x.next_up().min(f64::MAX)]);
    neighbours.chain((1..24).map(|i| f64::from(i) / 7.0)).collect()
}

#[test]
fn directed_operations_bracket_the_exact_result() {
    for a in operands() {
        assert_ordered(down::sqrt(a), exact(a).sqrt(), a);
        assert_ordered(exact(a).sqrt(), up::sqrt(a), a);
        for b in operands() {
            assert_ordered(exact(a) + b, up::add(a, b), (a, b));
            assert_ordered(exact(a) * b, up::mul(a, b), (a, b));
            if b > 0.0 {
                assert_ordered(exact(a) / b, up::div(a, b), (a, b));
            }
            for (a, b) in [(a, b), (a, -b), (-a, b)] {
                let difference = exact(a) - b;
                assert_ordered(down::distance(a, b), difference.abs(), (a, b));
                assert_ordered(difference.abs(), up::distance(a, b), (a, b));
                assert_ordered(down::sub(a, b), difference, (a, b));
            }
        }
    }
}

#[test]
fn a_rounded_sum_is_bracketed() {
    for (a, b) in [(1.0, 1e-20), (1.0, -1e-20), (0.1, 0.2), (5e-324, 5e-324)] {
        assert_ordered(down::rounded(a + b), exact(a) + b, (a, b));
        assert_ordered(exact(a) + b, up::rounded(a + b), (a, b));
    }
}

#[test]
fn a_grid_has_digits_for_just_its_own_numbers() {
    for (x, fits) in
        [(1.0, true), (1.0 + power_of_two(-23), true), (1.0 + power_of_two(-24), false)]
    {
        assert_eq!(Grid::F32.has_digits_for(x), fits, "{x}");
    }
}

#[test]
fn zero_stays_zero_and_an_unbounded_radius_stays_unbounded() {
    assert_eq!([up::add(0.0, 0.0), up::mul(0.0, 3.0), up::div(0.0, 3.0), up::sqrt(0.0)], [0.0; 4]);
    for unbounded in [f64::INFINITY, f64::NAN] {
        assert!(!Ball { mid: 0.0, rad: unbounded }.is_bounded() && taint(unbounded).is_nan());
        for other in [0.0, 1.0] {
            let results = [up::add, up::mul, up::div].map(|operation| operation(unbounded, other));
            assert!(!results.into_iter().any(f64::is_finite));
            assert!(!up::mul(other, unbounded).is_finite() && !up::div(other, 0.0).is_finite());
        }
    }
}

#[test]
fn compounded_roundings_are_bounded_closely() {
    for unit in [Grid::F32.unit(), Grid::F64.unit(), power_of_two(-8)] {
        for count in [1, 2, 3, 64, 127, 784, 50_257] {
            let (bound, formula) = (up::compounded(unit, count), exact(unit).times(count));
            assert_ordered(bound * (1.0 - 1e-10), formula, count);
            assert_ordered(formula, bound, count);
        }
    }
}
