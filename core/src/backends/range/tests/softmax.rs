//! The rules for softmax, against the inequalities that `softmax.rs` derives.

use super::*;
use crate::backends::range::softmax::{log_softmax, softmax};
use crate::numbers::elementary::enclose;

fn shares(x: &[f64]) -> Vec<Exact> {
    let powers: Vec<Exact> = x.iter().map(|&x| exact(x).exp()).collect();
    let total = powers.iter().fold(exact(0.0), |total, &power| total + power);
    powers.into_iter().map(|power| power / total).collect()
}

/// What a power is off by for each unit of depth, relatively and absolutely; and τ.
fn powers(backend: Backend, count: usize) -> [Exact; 4] {
    let ((u, eta), algorithms) = (constants(backend.own), backend.profile.algorithms);
    let (exp, cutoff) = (backend.accuracy(Function::Exp), -enclose::ln(eta.to_f64()).0);
    let kappa = u.times(if algorithms.folded_scales { 3 } else { 1 });
    let rescalings = if algorithms.online_softmax { count - 1 } else { 0 };
    let alpha = u.and(exp.relative).times(rescalings).and(exp.relative);
    let per_depth = kappa * (kappa * cutoff).exp() * (alpha + 1.0);
    let carried = (eta * 4.0 + exp.absolute).times(rescalings + 1);
    let absolute = (carried + ((kappa - 1.0) * cutoff).exp()) * (alpha + 1.0);
    let of_terms = per_depth * exact(count as f64).ln() + alpha + absolute * count as f64;
    [per_depth, alpha, absolute, of_terms.and(u.times(backend.depth(count).max(rescalings) + 1))]
}

#[test]
fn what_rounding_does_to_a_row_meets_its_formula() {
    let x = [0.0, 0.25, 1.5, -0.5, -7.0];
    let (spans, shares) = (x.map(Span::point), shares(&x));
    let logarithms: Vec<Exact> = shares.iter().map(|y| y.ln()).collect();
    each_backend(|backend| {
        let ((u, eta), case) = (constants(backend.own), &backend.profile.name);
        let [per_depth, alpha, absolute, tau] = powers(backend, x.len());
        let division = backend.division((tau + 1.0).to_f64());
        let ours = softmax(backend, &spans).unwrap();
        for ((ours, &y), &logarithm) in ours.iter().zip(&shares).zip(&logarithms) {
            let depth = if logarithm.to_f64() < -1.0 { -y * logarithm } else { exact(-1.0).exp() };
            let moved = (y * (alpha + tau) + per_depth * depth + absolute) / (-tau + 1.0);
            let error = moved + (y + moved) * division.relative + division.absolute;
            assert_rounded_up(ours.error, error, case);
            assert_rounded_up(ours.high, y + error, case);
        }

        let [exp_m1, ln, ln_1p] =
            [Function::ExpM1, Function::Ln, Function::Ln1p].map(|own| backend.accuracy(own));
        let tau = tau + (exact(exp_m1.relative) + exp_m1.absolute) * (u + 1.0);
        let shift = tau / (-tau + 1.0);
        let of_ln = (exact(x.len() as f64).ln() + shift) * ln.relative.max(ln_1p.relative)
            + ln.absolute.max(ln_1p.absolute);
        for (ours, &logarithm) in log_softmax(backend, &spans).unwrap().iter().zip(&logarithms) {
            let absolute = (shift + of_ln + eta * 3.0) * (u.times(2) + 1.0);
            assert_rounded_up(ours.error, absolute - logarithm * u.times(2), case);
        }
    });
}

#[test]
fn only_a_plain_quotient_stays_below_one() {
    each_backend(|backend| {
        let Algorithms { online_softmax, reciprocal, .. } = backend.profile.algorithms;
        let high = softmax(backend, &[0.0, -30.0].map(Span::point)).unwrap()[0].high;
        assert_eq!(high > 1.0, online_softmax || reciprocal, "{}", backend.profile.name);
    });
}

#[test]
fn a_row_with_no_finite_peak_has_no_bound() {
    let [masked, zero, infinite] = [f64::NEG_INFINITY, 0.0, f64::INFINITY].map(Span::point);
    for row in [[masked, masked], [zero, infinite], [zero, Span::UNBOUNDED]] {
        each_backend(|backend| assert_eq!(softmax(backend, &row), None));
    }
}

/// One logit is off upward and the others downward, at each place in the box that is tried.
#[test]
fn the_errors_of_a_row_pass_through_in_full() {
    const E: f64 = 1.0 / 1024.0;
    let profile = Profile::ulpine();
    let backend = Backend { profile: &profile, own: Rounder::new(None, Underflow::Gradual) };
    let lows = [0.0, 0.75, -1.0];
    for (width, errors) in [(E, [E; 3]), (E, [0.0, E, E / 4.0]), (1.5, [E; 3]), (2.0, [2.0; 3])] {
        let x = [0, 1, 2].map(|i| Span::new(lows[i], lows[i] + width, errors[i]));
        let (ours, logarithms) = (softmax(backend, &x).unwrap(), log_softmax(backend, &x).unwrap());
        for corner in 0..8 {
            let is_high = |i: usize| corner >> i & 1 == 1;
            let end = |i: usize| if is_high(i) { x[i].high } else { x[i].low };
            let inside = |i: usize| end(i) + if is_high(i) { -errors[i] } else { errors[i] };
            let [value, computed] = [[0, 1, 2].map(end), [0, 1, 2].map(inside)].map(|x| shares(&x));
            for i in 0..3 {
                let pair = [value[i], computed[i]];
                assert_holds(ours[i], pair, (x, corner));
                assert_holds(logarithms[i], pair.map(Exact::ln), (x, corner));
            }
        }
    }
}
