//! What a built-in gets back from 16-bit storage, on executions and against the derivations.

use super::*;
use crate::graph::Elementwise;

/// Calls `check` with each 16-bit backend, what it stores with, and that format's u and η.
fn each_storage(check: impl Fn(Backend, &dyn Fn(f64) -> f64, (Exact, Exact))) {
    for profile in [Profile::bf16(), Profile::f16()] {
        let backend = Backend::computing_in(&profile, profile.accumulator);
        let format = profile.storage.binary().unwrap();
        check(backend, &|x| format.round(x), constants(backend.rounder(profile.storage)));
    }
}

/// Many numbers from `low` to twice that, few of which a format holds.
fn binade(low: f64) -> impl Iterator<Item = f64> + Clone {
    (0..128).map(move |at| low * (1.0 + (f64::from(at) * 0.618).fract()))
}

fn ln(x: f64) -> f64 {
    exact(x).ln().to_f64()
}

/// Checks that each span holds its exact and its computed value, and that one needs most of its error.
#[track_caller]
fn assert_attained(cases: impl Iterator<Item = (Span, [Exact; 2])>) {
    let shares = cases.map(|(span, [value, computed])| {
        assert_holds(span, [value, computed], ());
        (value - computed).abs().to_f64() / span.error
    });
    let largest = shares.fold(0.0, f64::max);
    assert!(largest > 0.6, "no execution uses more than {largest} of its bound");
}

#[test]
fn a_rounding_at_another_scale_moves_a_number_of_the_format() {
    each_storage(|backend, store, (u, _)| {
        let span = backend.rounder(backend.profile.storage).round_at_any_scale(Span::point(1.5));
        assert_rounded_up(span.error, u * 1.5, span);
        assert_attained(binade(1.0).map(|c| (span, [exact(1.5), exact(store(1.5 * c)) / c])));
    });
}

#[test]
fn a_deviation_comes_back_from_its_stored_reciprocal() {
    each_storage(|backend, store, (u, eta)| {
        // In f16, the reciprocals of the last are subnormal.
        for low in [0.01, 1.0, 1e5] {
            assert_attained(binade(low).map(|d| {
                let span = backend.by_stored_reciprocal(Span::point(d));
                (span, [exact(d), exact(1.0) / store(1.0 / d)])
            }));
            let (span, high) = (Span::new(low, 2.0 * low, 0.0), 2.0 * low);
            let rho = u + eta * high;
            let error = rho / (-rho + 1.0) * high;
            assert_rounded_up(backend.by_stored_reciprocal(span).error, error, span);
        }
    });
}

#[test]
fn a_statistic_that_storage_may_lose_gives_no_bound() {
    let profile = Profile::f16();
    let (backend, one) = (Backend::computing_in(&profile, Format::F32), Span::point(1.0));
    for deviation in [Span::new(1e-5, 1.0, 0.0), Span::new(0.0, 1.0, 0.0), Span::UNBOUNDED] {
        assert_eq!(backend.by_stored_reciprocal(deviation), Span::UNBOUNDED);
        assert_eq!(backend.by_stored_statistics(one, one, deviation), Span::UNBOUNDED);
    }
    assert_eq!(backend.by_stored_reciprocal(Span::point(1e8)), Span::UNBOUNDED);
    assert_eq!(backend.by_stored_statistics(one, Span::point(7e4), one), Span::UNBOUNDED);
}

#[test]
fn a_normalised_value_moves_with_its_stored_mean_and_scale() {
    each_storage(|backend, store, (u, eta)| {
        let normalised = |x: f64, mean: f64, d: f64| {
            let y = (Span::point(x) + Span::point(-mean)) / Span::point(d);
            let span = backend.by_stored_statistics(y, Span::point(mean), Span::point(d));
            (span, [(exact(x) - mean) / d, (exact(x) - store(mean)) * store(1.0 / d)])
        };
        assert_attained(binade(32.0).map(|mean| normalised(mean, mean, 0.25)));
        assert_attained(binade(1.0).map(|d| normalised(3.0, 0.0, d)));

        let (y, deviation) = (Span::new(-1.0, 2.0, 0.125), Span::new(0.5, 4.0, 0.0));
        let span = backend.by_stored_statistics(y, Span::new(-48.0, 1.0, 0.0), deviation);
        let shift = u * 32.0 / 0.5;
        assert_rounded_up(span.error, shift + (u + eta * 4.0) * (shift + 2.0) + 0.125, span);
    });
}

#[test]
fn a_variance_about_the_stored_mean_is_larger_and_shrinks_the_result() {
    each_storage(|backend, store, (u, _)| {
        let about = |mean: f64| {
            let span = backend.about_stored_mean(Span::point(1.0), &[Span::point(mean)]);
            let mu = exact(store(mean)) - mean;
            (span, [exact(1.0), mu * mu + 1.0])
        };
        assert_attained(binade(32.0).map(about));
        let d = 128.0 * u.to_f64();
        assert_attained(binade(32.0).map(|mean| {
            let [y, centre, deviation] = [3.0, mean, d].map(Span::point);
            let t = (exact(store(mean)) - mean) / d;
            let span = backend.by_variance_about_stored_mean(y, centre, deviation);
            (span, [exact(3.0), exact(3.0) / (t * t + 1.0).sqrt()])
        }));
    });
}

#[test]
fn a_projection_keeps_the_mean_of_the_errors_that_it_does_not_centre() {
    each_storage(|backend, _, _| {
        // Every y is too large by its whole error, and g is 3 throughout.
        let y = [(-1.0, 0.5), (0.25, 0.125), (0.75, 0.125)];
        let spans = y.map(|(y, error)| Span::new(y, y + error, error));
        let span = backend.uncentred(Span::point(0.0), Span::point(3.0), &spans);
        let computed: f64 = y.iter().map(|(y, error)| y + error).sum();
        assert_holds(span, [exact(0.0), exact(computed)], y);
        assert_rounded_up(span.error, computed, span);
    });
}

#[test]
fn a_log_softmax_moves_with_its_stored_total_and_logarithm() {
    each_storage(|backend, store, (u, _)| {
        let of_peak = |total: f64| {
            let y = -ln(total);
            (
                backend.by_stored_total(&[Span::point(0.0)])(Span::point(y)),
                [y, -store(ln(store(total)))].map(exact),
            )
        };
        assert_attained(binade(1.0).map(of_peak));
        // Just above 8, storing the logarithm loses the most.
        assert_attained(binade(3000.0).map(of_peak));
        assert_rounded_up(of_peak(20.0).0.error, u * (u + 1.0 + ln(20.0)), "20");
    });
}

#[test]
fn a_stored_total_has_to_fit() {
    let profile = Profile::f16();
    let backend = Backend::computing_in(&profile, Format::F32);
    let fits = |count: usize, rest: Span| {
        let x = [vec![Span::point(0.0)], vec![rest; count]].concat();
        backend.by_stored_total(&x)(Span::point(-1.0)).is_bounded()
    };
    let (wide, masked) = (Span::new(-9.0, 9.0, 0.0), Span::point(f64::NEG_INFINITY));
    assert!(fits(60_000, wide) && !fits(65_500, wide));
    assert!(fits(70_000, Span::point(-1.0)) && fits(70_000, masked));
}

#[test]
fn a_log_sum_exp_rounds_its_logarithm_three_times() {
    each_storage(|backend, store, (u, _)| {
        for total in binade(3000.0) {
            let span = backend.by_stored_log_sum(Span::point(total));
            assert_holds(span, [exact(total), exact(store(ln(total))).exp()], total);
            let t = u.times(3) * backend.map(Elementwise::Ln, &[Span::point(total)]).size();
            assert_rounded_up(span.error, t / (-t + 1.0) * total, total);
        }
    });
}

#[test]
fn a_base_takes_the_rounding_of_an_exponent_near_minus_one() {
    each_storage(|backend, store, _| {
        let (base, unit) = (1000.0, backend.rounder(backend.profile.storage).unit());
        assert_attained(binade(-unit / 2.0).map(|n| {
            let moved = (exact(base).ln() * (n - store(n - 1.0))).exp();
            (backend.by_stored_exponent(Span::point(base)), [exact(base), moved])
        }));
    });
}
