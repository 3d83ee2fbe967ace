//! Which rule each composite applies, and to which elements.

use super::*;
use crate::backends::range::composite::Shaped;
use crate::backends::range::softmax::{log_softmax, softmax};
use crate::graph::{Composite, Role};
use crate::numbers::float::BinaryFormat;

fn in_f32(profile: &Profile) -> Backend<'_> {
    Backend { profile, own: Rounder::new(Some(BinaryFormat::F32), Underflow::Gradual) }
}

/// What `role` makes of `written`, the spans of the expansion.
fn played(profile: &Profile, role: Role, operands: &[Shaped], written: Shaped) -> Vec<Span> {
    let mut y = written.0.to_vec();
    in_f32(profile).composite(&Composite::playing(role), false, operands, (&mut y, written.1));
    y
}

#[test]
fn the_expansion_of_softmax_counts_only_where_it_is_what_runs() {
    let algorithms = Algorithms { online_softmax: true, ..Algorithms::default() };
    let accuracy = [Function::Softmax, Function::LogSoftmax].map(|own| (own, Accuracy::default()));
    let online = Profile { algorithms, ..Profile::ulpine() };
    let stated = Profile { accuracy: accuracy.into(), ..Profile::ulpine() };
    let (x, half, any) = ([Span::point(3.0); 2], [Span::point(0.5); 2], [Span::default()]);
    let of_row = |profile, x: &[Span], written: &[Span]| {
        played(profile, Role::Softmax, &[(x, &[2]), (&any, &[1])], (written, &[2]))
    };
    for profile in [&online, &stated] {
        assert_eq!(of_row(profile, &x, &half), softmax(in_f32(profile), &x).unwrap());
        assert_eq!(of_row(profile, &[Span::UNBOUNDED; 2], &half), [Span::UNBOUNDED; 2]);
        assert_eq!(of_row(profile, &x, &[Span::UNBOUNDED; 2]), [Span::UNBOUNDED; 2]);

        let (x, labels) = ([1.0, 2.0].map(Span::point), [0.0, 1.0].map(Span::point));
        let loss =
            played(profile, Role::CrossEntropy, &[(&x, &[2]), (&labels, &[2])], (&any, &[1]));
        assert_eq!(loss, [-log_softmax(in_f32(profile), &x).unwrap()[1]]);
    }
    assert_eq!(of_row(&Profile::ulpine(), &x, &half), half);
}

#[test]
fn an_absolute_accuracy_is_relative_to_the_scale_of_its_own_row() {
    let (function, accuracy) = (Function::LogSoftmaxSlope, Accuracy { ulps: 0.0, absolute: 0.25 });
    let profile = Profile { accuracy: [(function, accuracy)].into(), ..Profile::ulpine() };
    let scales = [2.0, -3.0, 5.0, 7.0].map(Span::point);
    let written: Shaped = (&[Span::default(); 12], &[2, 3, 2]);
    let y = played(&profile, Role::Approximated(function), &[(&scales, &[2, 1, 2])], written);
    for (i, y) in y.iter().enumerate() {
        assert_rounded_up(y.error, scales[i / 6 * 2 + i % 2].size() / 4.0, i);
    }
}

#[test]
fn a_running_sum_may_lose_half_an_ulp_with_each_term() {
    let unit = f32::EPSILON / 2.0;
    for reverse in [false, true] {
        let mut row = [1.5, unit, unit, unit];
        let mut places = [0, 1, 2, 3];
        if reverse {
            row.reverse();
            places.reverse();
        }
        let rows = row.map(|x| Span::point(x.into())).repeat(2);
        let (role, shaped): (_, Shaped) = (Role::RunningSum { reverse }, (&rows, &[2, 4]));
        let y = played(&Profile::any_order(), role, &[shaped], shaped);
        for (y, additions) in y.into_iter().zip(places.repeat(2)) {
            let lost = f64::from(unit) * f64::from(additions);
            assert_holds(y, [exact(1.5 + lost), exact(1.5)], (reverse, additions));
            assert!(y.error <= 1.001 * lost + 1e-30, "{y:?}");
        }
    }
}

#[test]
fn a_product_and_an_interpolation_meet_their_formulas() {
    let profile = Profile::any_order();
    let own = Rounder::new(Some(BinaryFormat::F16), Underflow::Flush);
    let (u, eta) = constants(own);
    let result = |role, operands: &[Shaped]| {
        let (backend, mut y) = (Backend { profile: &profile, own }, [Span::point(1.0)]);
        backend.composite(&Composite::playing(role), false, operands, (&mut y, &[1]));
        y[0]
    };
    let product = |factors: [f64; 3]| result(Role::Product, &[(&factors.map(Span::point), &[3])]);
    let error = u.times(2) * 3.75 + eta * 2.0 * (u.times(2) + 1.0) * 15.0;
    assert_rounded_up(product([3.0, 0.25, -5.0]).error, error, "a product");
    assert_eq!(product([300.0, 1e-3, 300.0]), Span::UNBOUNDED);

    let terms = [3.0, -2.0].map(Span::point);
    let interpolated = result(Role::Interpolation, &[(&terms[..1], &[1]), (&terms[1..], &[1])]);
    let error = u.times(10) * 5.0 + eta * 8.0 * (u.times(10) + 1.0);
    assert_rounded_up(interpolated.error, error, "an interpolation");
}

#[test]
fn only_ulpines_own_order_keeps_ulpines_own_formula() {
    let written: Shaped = (&[Span::point(1.0)], &[1]);
    assert_eq!(played(&Profile::ulpine(), Role::OwnFormula, &[], written), written.0);
    assert_eq!(played(&Profile::any_order(), Role::OwnFormula, &[], written), [Span::UNBOUNDED]);
}
