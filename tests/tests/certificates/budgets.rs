//! `#[range_budget]`. The tests that it generates run here, and those that must fail are called.

use std::panic::catch_unwind;

use ndarray::{Array1, Array2, array};
use ulpine::Result;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;

#[derive(Model, Init)]
#[range_budget(case = gain, over(x = -1..=1, r#ref = 0.5..=2.0), output = 1e-5)]
#[range_budget(case = checked_gain, over(x = 0.0..=1.0, r#ref = 1..=1), profile = Profile::bf16, output = 0.1)]
struct Gain<const N: usize> {
    layer: Linear<2, N>,
}

#[forward]
impl<const N: usize> Gain<N> {
    fn forward(&self, x: Tensor![Batch; 2], r#ref: Tensor![; N]) -> Tensor![Batch; N] {
        self.layer.forward(x) / r#ref
    }
}

type Case = (Gain<1>, (Array2<f32>, Array1<f32>));

fn gain() -> Case {
    (Gain::seeded(0), (array![[0.0, 0.0]], array![1.0]))
}

fn checked_gain() -> Result<Case> {
    Ok(gain())
}

#[test]
fn a_range_budget_fails_with_its_reason() {
    let failure = |ranges: &[_], limit| {
        let test = || {
            let profile = Profile::any_order;
            ulpine::__private::assert_range_budget::<Gain<1>>(gain, |_| {}, ranges, profile, limit)
        };
        *catch_unwind(test).unwrap_err().downcast::<String>().unwrap()
    };
    // The example's own error is 0, so only other inputs can break this budget.
    let over = failure(&[("x", -1.0..=1.0), ("ref", 0.5..=2.0)], 1e-9);
    assert_mentions(over, &["`output/prediction`", "over its range budget 1e-9"]);
    let hazard = failure(&[("x", -1.0..=1.0), ("ref", -1.0..=1.0)], 1.0);
    assert_mentions(hazard, &["division by zero", "budgets.rs:"]);
    assert_mentions(failure(&[("x", -1.0..=1.0)], 1.0), &["`ref` has no range"]);
}

#[derive(Model)]
struct Wave {}

#[forward]
impl Wave {
    fn forward(&self, x: Tensor![1]) -> Tensor![1] {
        (x * 1.1).sin()
    }
}

#[test]
fn a_range_budget_fails_where_the_error_is_as_wide_as_the_range() {
    let test = || {
        let (case, ranges) = (|| (Wave {}, array![0_f32]), [("x", 1e5..=1e6)]);
        ulpine::__private::assert_range_budget::<Wave>(case, |_| {}, &ranges, Profile::bf16, 3.0)
    };
    let message = *catch_unwind(test).unwrap_err().downcast::<String>().unwrap();
    assert_mentions(message, &["as wide as its range", "says nothing"]);
}
