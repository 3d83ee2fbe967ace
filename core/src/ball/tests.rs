//! Directed arithmetic against rationals. Whole bounds have too much slack to show a lost ulp.

use super::{Grid, down, power_of_two, up};
use crate::real::Real;

/// Nonnegative numbers at the edges of the range, and some whose results round either way.
fn operands() -> Vec<f64> {
    let edges =
        [5e-324, 1e-310, f64::MIN_POSITIVE, 1e-160, f64::EPSILON / 2.0, 1.0, 1e160, f64::MAX];
    let neighbours = edges.into_iter().flat_map(|x| [x.next_down(), x, x.next_up().min(f64::MAX)]);
    neighbours.chain((1..24).map(|i| f64::from(i) / 7.0)).collect()
}

#[track_caller]
fn assert_ordered(low: impl Into<Exact>, high: impl Into<Exact>) {
    let (Exact(low), Exact(high)) = (low.into(), high.into());
    assert!(low.compare(&high).unwrap().is_le(), "{:e} > {:e}", low.to_f64(), high.to_f64());
}

struct Exact(Real);

impl From<f64> for Exact {
    fn from(x: f64) -> Self {
        Self(Real::from_f64(x))
    }
}

impl From<Real> for Exact {
    fn from(x: Real) -> Self {
        Self(x)
    }
}

#[test]
fn directed_operations_bracket_the_exact_result() {
    for a in operands() {
        let x = Real::from_f64(a);
        assert_ordered(down::sqrt(a), x.sqrt());
        assert_ordered(x.sqrt(), up::sqrt(a));
        for b in operands() {
            assert_ordered(&x + Real::from_f64(b), up::add(a, b));
            assert_ordered(&x * Real::from_f64(b), up::mul(a, b));
            if b > 0.0 {
                assert_ordered(&x / Real::from_f64(b), up::div(a, b));
            }
            for (a, b) in [(a, b), (a, -b), (-a, b)] {
                let difference = Real::from_f64(a) - Real::from_f64(b);
                assert_ordered(down::distance(a, b), difference.abs());
                assert_ordered(difference.abs(), up::distance(a, b));
                assert_ordered(down::sub(a, b), difference);
            }
        }
    }
}

#[test]
fn zero_stays_zero_and_an_unbounded_radius_stays_unbounded() {
    assert_eq!([up::add(0.0, 0.0), up::mul(0.0, 3.0), up::div(0.0, 3.0), up::sqrt(0.0)], [0.0; 4]);
    for unbounded in [f64::INFINITY, f64::NAN] {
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
            let exact = (Real::from(1) + Real::from_f64(unit)).powi(count) - Real::from(1);
            let bound = up::compounded(unit, count as usize);
            assert_ordered(bound * (1.0 - 1e-10), exact.clone());
            assert_ordered(exact, bound);
        }
    }
}
