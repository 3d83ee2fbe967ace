//! The rules for normalisations, against the inequalities that `normalise.rs` derives.

use super::*;
use crate::backends::range::normalise::{mean, narrow, variance};
use crate::numbers::real::Real;

const COUNTS: [usize; 8] = [2, 3, 4, 7, 12, 30, 50, 80];

/// Values that differ by `spread`, each with its own error.
fn row(count: usize, spread: f64, error: f64) -> Vec<Span> {
    let each = |i| Span::new(3.0, 3.0 + spread, error * (1.0 + (i % 3) as f64));
    (0..count).map(each).collect()
}

/// γ₄.
fn shift_error(backend: Backend) -> Exact {
    exact(backend.own.unit()).times(2).and(backend.division(1.0).relative)
}

/// What Welford's mean and deviation may be off by, if the backend uses them.
fn welford(backend: Backend, x: &[Span]) -> Option<[Exact; 2]> {
    let ((u, eta), n, spread) = (constants(backend.own), x.len() as f64, x[0].width());
    let is_stable = shift_error(backend).to_f64() * n < 0.5;
    let fits = !backend.own.overflows(spread * spread * n * n / 2.0);
    let rho = u * x[0].high + shift_error(backend) * spread + eta * 4.0;
    let rho = if is_stable && fits { rho } else { exact(f64::INFINITY) };
    let levels = f64::from(x.len().next_power_of_two().ilog2());
    let norm = exact(n) / exact(12.0).sqrt() + exact(levels).sqrt() + 2.0;
    backend.profile.algorithms.welford.then(|| [rho * (n + 1.0) / 2.0, rho * norm])
}

fn variance_error(backend: Backend, count: usize) -> Exact {
    let (algorithms, division) = (backend.profile.algorithms, backend.division(1.0));
    let additions = if algorithms.welford { count + 4 } else { backend.depth(count) };
    let roundings = additions + 4 + if algorithms.folded_scales { 4 } else { 0 };
    let division = exact(division.absolute) * count as f64 + division.relative;
    exact(backend.own.unit()).times(roundings).and(division.times(2))
}

/// θ.
fn relative_error(backend: Backend, count: usize, least: f64) -> Exact {
    let (of_variance, sqrt) = (variance_error(backend, count), backend.accuracy(Function::Sqrt));
    let underflows = exact(backend.division(1.0).absolute) * 8.0 * (count + 1) as f64;
    let absolute = underflows / least + underflows + sqrt.absolute;
    (of_variance / 2.0 / (-of_variance + 1.0)).and(sqrt.relative).and(absolute * 2.0 / least)
}

#[test]
fn welfords_mean_and_variance_meet_their_formulas() {
    each_backend(|backend| {
        for (count, spread) in COUNTS.into_iter().flat_map(|n| [(n, 0.75), (n, 14.0), (n, 96.0)]) {
            let (x, case) = (row(count, spread, 0.0), (&backend.profile.name, count, spread));
            let Some([of_mean, deviation]) = welford(backend, &x) else { continue };
            assert_rounded_up(mean(backend, &x, Span::point(3.0)).error, of_mean, case);
            let moved = (exact(5.0).sqrt() + deviation).apply(Real::square);
            let high = moved * (variance_error(backend, count) + 1.0)
                + exact(backend.own.underflow()) * 8.0;
            assert_rounded_up(variance(backend, &x, Span::point(5.0)).high, high, case);
        }
    });
}

#[test]
fn a_normalised_value_meets_its_formula() {
    // The errors of the values and of the mean, the least deviation, and a known size of y.
    let cases = [(1e-3, 2e-3, 0.75, 1.25), (0.125, 0.25, 0.125, 1e9), (8.0, 0.5, 2.0, 1e9)];
    each_backend(|backend| {
        for (count, case) in COUNTS.into_iter().flat_map(|n| cases.map(|case| (n, case))) {
            let ((u, eta), (error, mu, least, size)) = (constants(backend.own), case);
            let (x, n) = (row(count, 3.0 * error, error), count as f64);
            let (deviation, epsilon) = (Span::new(least, 7.0, 1.0), Span::new(0.0, 1.0, 1e-4));
            let before = Span::new(-size, size, 2.0 * size);
            let mut y = vec![before; count];
            narrow(backend, &x, [deviation, epsilon], Some(Span::new(0.0, 9.0, mu)), &mut y);

            let case = (&backend.profile.name, count, case);
            let (theta, welford) = (relative_error(backend, count, least), welford(backend, &x));
            if theta.to_f64() >= 0.5 || welford.is_some_and(|own| own[1].to_f64().is_infinite()) {
                assert!(y[1] == before || !y[1].is_bounded(), "{case:?}");
                continue;
            }
            let squares = x.iter().fold(exact(0.0), |sum, x| sum + exact(x.error) * x.error);
            let delta = (squares / n).sqrt()
                + (exact(mu) * mu / 2.0 / least).min(mu)
                + exact(epsilon.error) / 2.0 / least
                + welford.map_or(exact(0.0), |own| own[1]);
            let (drift, natural) = (theta / (-theta + 1.0), exact(n).sqrt());
            let division = backend.division((natural * 3.0 * deviation.high).to_f64());
            let rounded =
                |y: Exact| y * u.and(division.relative) + division.absolute + eta * 2.0 / least;

            let exact_size = natural.min(size);
            let moved = (exact(x[1].error) + mu + exact_size * delta) / least + exact_size * drift;
            let error = moved + rounded(exact_size + moved);
            let is_settled = theta.and(shift_error(backend) * (n + 4.0)).to_f64() <= 1.0 / 64.0;
            let ceiling = match welford {
                None => natural * (drift + 1.0),
                Some(_) if is_settled => natural * 3.0 + u * 4.0 * x[0].high / least,
                Some(_) => exact(f64::INFINITY),
            };
            let reach = (exact_size + error).min(ceiling + rounded(ceiling)).min(size);
            assert_rounded_up(y[1].high, reach, case);
            assert_rounded_up(-y[1].low, reach, case);
            assert_rounded_up(y[1].error, error.min(reach * 2.0), case);
        }
    });
}
