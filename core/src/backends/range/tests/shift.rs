//! The terms of a normalisation with a folded shift, against the formulas of `shift.rs`.

use super::*;
use crate::backends::range::composite::Shaped;
use crate::backends::range::sums::OpenSums;
use crate::graph::Elementwise;

const X: f64 = 40.0;
const MEAN: f64 = 38.0;
const DEVIATION: f64 = 0.5;

/// The terms of (`X` − `MEAN`) / `DEVIATION`, and its span.
fn shifted(backend: Backend, are_stored: bool) -> (OpenSums, Span) {
    let spans = [X, DEVIATION, 0.0, MEAN].map(|x| [Span::point(x)]);
    let operands = spans.each_ref().map(|own| -> Shaped { (own, &[1]) });
    let mut y = [Span::point((X - MEAN) / DEVIATION)];
    (backend.shifted(&operands, are_stored, (&mut y, &[1])), y[0])
}

fn each_folding_backend(mut check: impl FnMut(Backend)) {
    each_backend(|backend| {
        if backend.profile.algorithms.folded_scales {
            check(backend);
        }
    });
}

#[test]
fn the_values_and_the_mean_are_two_terms_that_round_once_each() {
    each_folding_backend(|backend| {
        let ((open, y), (u, eta)) = (shifted(backend, false), constants(backend.own));
        let (terms, case) = (open.terms[0], &backend.profile.name);
        let reciprocal = backend.map(Elementwise::Div, &[1.0, DEVIATION].map(Span::point)).high;
        assert_eq!((terms.count, terms.sum), (2.0, Span::point(4.0)));
        assert_rounded_up(terms.above, exact(X) * reciprocal, case);
        assert_rounded_up(terms.below, exact(MEAN) * reciprocal, case);
        assert_rounded_up(open.summing.relative, u, case);
        assert_rounded_up(open.summing.folded_underflow.unwrap(), eta, case);
        assert_ordered(u * (X + MEAN) / DEVIATION, y.error, case);
    });
}

#[test]
fn a_weight_rounds_each_term_once_more() {
    each_folding_backend(|backend| {
        let ((open, y), (u, eta)) = (shifted(backend, false), constants(backend.own));
        let (spans, open) = backend.weighted(open, [&[y], &[Span::point(3.0)]]);
        let case = &backend.profile.name;
        assert_rounded_up(open.summing.relative, u.times(2), case);
        assert_rounded_up(open.summing.folded_underflow.unwrap(), eta * 2.0, case);
        assert_ordered(u.times(2) * (X + MEAN) / DEVIATION * 3.0, spans[0].error, case);
    });
}

#[test]
fn stored_statistics_make_larger_terms() {
    let profile = Profile::bf16();
    let backend = Backend::computing_in(&profile, Format::F32);
    let [plain, stored] = [false, true].map(|are_stored| shifted(backend, are_stored).0.terms[0]);
    assert!(stored.above >= plain.above * (1.0 + 0.5_f64.powi(8)), "{stored:?}");
}
