//! The shared inequalities and their arithmetic, against exact numbers.

use super::{Up, Upward, spread};
use crate::numbers::ball::Ball;
use crate::numbers::real::exact::{assert_ordered, exact};

#[test]
fn the_spread_of_a_product_covers_its_roundings_and_underflows() {
    let sizes = [0.0, 1e-170, 0.1, 0.7];
    let balls = || sizes.into_iter().flat_map(|mid| sizes.map(|rad| Ball { mid: -mid, rad }));
    for (a, b) in balls().flat_map(|a| balls().map(move |b| (a, b))) {
        let least = exact(a.mid.abs()) * b.rad + (exact(b.mid.abs()) + b.rad) * a.rad;
        assert_ordered(least, spread::product_of_balls(a, b), (a, b));
    }
}

#[test]
fn the_end_of_an_enclosure_is_the_least_f64_that_is_not_below_it() {
    for (value, error) in [(1.0, 1e-20), (1.0, 0.0), (0.1, 1.3e-16), (0.0, 5e-324), (0.7, 1e-16)] {
        let end = Up::end((value, error)).0;
        assert_ordered(exact(value) + error, end, (value, error));
        assert_ordered(end.next_down(), exact(value) + error, (value, error));
    }
    assert_eq!(Up::end((f64::INFINITY, f64::INFINITY)).0, f64::INFINITY);
    assert!(Up(f64::MAX).doubled().decay().0 > 0.0);
}
