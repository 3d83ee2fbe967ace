//! Enclosures with so few bits that a lost bit or a dropped tail shows.

use super::dyadic::Dyadic;
use super::exact::{Exact, assert_ordered, exact};
use super::interval::Interval;
use super::{EXPONENT_LIMIT, Real, error_function, series, trigonometric};

fn dyadic(mantissa: i64, exponent: i64) -> Dyadic {
    Dyadic::new(mantissa.into(), exponent)
}

fn value(x: &Dyadic) -> Exact {
    Real::from(x.to_rational()).into()
}

#[track_caller]
fn assert_encloses(interval: Interval, member: Exact) {
    assert_ordered(value(interval.lower()), member, &interval);
    assert_ordered(member, value(interval.upper()), &interval);
}

#[test]
fn sums_quotients_and_roots_of_few_bits_round_outward() {
    let operands =
        || [1, 3, -3, 7, 31].into_iter().flat_map(|m| (-9..2).map(move |e| dyadic(m, e)));
    for a in [1, -5, 15].map(Dyadic::from) {
        for b in operands() {
            let [x, y] = [&a, &b].map(|own| Interval::point(own.clone(), 4));
            assert_encloses(&x + &y, value(&a) + value(&b));
            assert_encloses(&x / &y, value(&a) / value(&b));
            assert_encloses(y.abs().sqrt(), value(&b).abs().sqrt());
        }
    }
}

#[test]
fn a_series_covers_its_tail_and_stops_only_where_the_terms_halve() {
    let point = |x| Interval::point(x, 8);
    let geometric = series::sum(point(1.into()), |_| point(dyadic(1, -20)));
    assert_encloses(geometric, exact(1.0) / (1.0 - 1.0 / 1_048_576.0));

    // The terms halve until they are negligible, and then stay as they are.
    let ratio = |k| match k {
        ..=12 => dyadic(1, -1),
        13..=1036 => dyadic(1, 0),
        _ => dyadic(0, 0),
    };
    assert_encloses(series::sum(point(1.into()), |k| point(ratio(k))), exact(2.25) - 1.0 / 4096.0);
}

/// With few bits these arguments take the asymptotic series, and with many they do not.
#[test]
fn both_series_of_erfc_agree() {
    for x in [8, 12] {
        assert_encloses(error_function::erfc(&x.into(), 32), Real::from(x).erfc().into());
    }
}

#[test]
fn the_sine_of_an_interval_holds_that_of_its_ends() {
    let x = Interval::new(dyadic(1, -1), dyadic(3, -2), 32);
    for end in [x.lower(), x.upper()] {
        assert_encloses(trigonometric::turned_sine(&x, 0), value(end).apply(Real::sin));
    }
}

#[test]
fn an_end_beyond_the_exponent_limit_moves_outward() {
    for tiny in [1, -1].map(|sign| dyadic(sign, -2 * EXPONENT_LIMIT)) {
        let limited = Interval::point(tiny.clone(), 32).within_exponent_limit().unwrap();
        assert!(*limited.lower() <= tiny && tiny <= *limited.upper(), "{limited:?}");
    }
}
