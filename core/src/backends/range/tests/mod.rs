//! Each rule by itself.
//!
//! Where some execution attains a rule, it is tested on executions. Where the derivation has slack,
//! no execution would miss a term, so the rule is held to its inequality in exact arithmetic.
//! Coarse formats make the terms of higher order and the underflows large enough to see.

mod composite;
mod elementwise;
mod mask;
mod normalise;
mod rounding;
mod saved;
mod shift;
mod softmax;
mod sums;

use std::fmt::Debug;

use super::Span;
use super::backend::Backend;
use super::rounder::Rounder;
use crate::backends::profile::{Accuracy, Algorithms, Format, Function, Order, Profile, Underflow};
use crate::numbers::real::exact::{Exact, assert_ordered, assert_rounded_up, exact};

/// Calls `check` with backends that have each option both on and off.
fn each_backend(mut check: impl FnMut(Backend)) {
    use Function::{Divide, Exp, ExpM1, Ln, Ln1p, Sqrt};
    use Underflow::{Flush, Gradual};
    let (none, all) = (Algorithms::default(), Profile::any_order().algorithms);
    let (welford, reciprocal) =
        (Algorithms { welford: true, ..none }, Algorithms { reciprocal: true, ..none });
    let online = Algorithms { online_softmax: true, ..none };
    let backends: [(_, _, _, _, &[Function]); _] = [
        (Format::F16, Gradual, Order::Ulpine, none, &[]),
        (Format::F16, Gradual, Order::Ulpine, welford, &[]),
        (Format::F16, Flush, Order::Any, all, &[Sqrt, Exp, Ln]),
        (Format::F16, Gradual, Order::LeftToRight, reciprocal, &[Divide, ExpM1, Ln1p]),
        (Format::F16, Gradual, Order::Ulpine, online, &[]),
        (Format::BF16, Gradual, Order::Any, all, &[]),
        (Format::F32, Flush, Order::Any, all, &[Exp]),
    ];
    for (index, (format, underflow, order, algorithms, stated)) in backends.into_iter().enumerate()
    {
        let accuracy = stated.iter().map(|&own| (own, Accuracy { ulps: 1.5, absolute: 1e-6 }));
        let (name, accuracy) = (format!("backend {index}"), accuracy.collect());
        let profile = Profile { name, underflow, order, algorithms, accuracy, ..Profile::ulpine() };
        check(Backend { profile: &profile, own: Rounder::new(format.binary(), underflow) });
    }
}

/// u and η.
fn constants(rounder: Rounder) -> (Exact, Exact) {
    (exact(rounder.unit()), exact(rounder.underflow()))
}

/// Checks that `span` holds an exact value and a computed one.
#[track_caller]
fn assert_holds(span: Span, [value, computed]: [Exact; 2], case: impl Debug) {
    if span.is_bounded() {
        let case = (span, value, computed, case);
        assert_ordered(span.low, value.min(computed), &case);
        assert_ordered(value.max(computed), span.high, &case);
        assert_ordered((value - computed).abs(), span.error, &case);
    }
}
