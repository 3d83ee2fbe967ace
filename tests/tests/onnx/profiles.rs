//! Operators that other runtimes compute in another way than the importer's expansion.

use ulpine::certificate::InputBox;
use ulpine::profile::{Format, Profile};
use ulpine::{Evaluate, Result};
use ulpine_tests::assert_mentions;

use crate::text::context;

/// The round-off bound of `y`, for x between 0 and 1/8.
fn bound(text: &str, profile: &Profile) -> Result<f64> {
    let inputs = InputBox::new().range("x", 0.0..=0.125).cells(1);
    Ok(context(text).ranges(&inputs, profile)?["output/y"].error())
}

/// What adding 0.1 so many times, from left to right, loses.
fn lost_by_a_chain(count: u16) -> f64 {
    let sum: f32 = std::iter::repeat_n(0.1_f32, count.into()).sum();
    (f64::from(sum) - f64::from(0.1_f32) * f64::from(count)).abs()
}

#[test]
fn a_running_sum_and_an_average_may_go_from_left_to_right() -> Result<()> {
    let cases = [
        ("in x f32[256,2]; let at i64[] {0}; y = CumSum x at", lost_by_a_chain(256)),
        ("in x f32[256]; let at i64[] {0}; y = CumSum x at reverse=1", lost_by_a_chain(256)),
        (
            "in x f32[1,1,28,28]; y = AveragePool x kernel_shape=[28,28]",
            lost_by_a_chain(784) / 784.0,
        ),
    ];
    for (text, lost) in cases {
        assert!(
            bound(text, &Profile::ulpine())? < lost && lost < bound(text, &Profile::any_order())?,
            "{text}"
        );
    }
    Ok(())
}

#[test]
fn rounded_positions_and_ranges_are_not_covered_on_other_runtimes() {
    let resize = |to| format!("in x f32[4]; let n i64[1] {{{to}}}; y = Resize x _ _ n mode=linear");
    let range = |step| {
        format!(
            "in x f32[1]; let a f32[] {{0}}; let b f32[] {{9}}; let c f32[] {{{step}}}; t = Range a b c; y = Mul t x"
        )
    };
    for (exact, rounded, operator) in
        [(resize(8), resize(12), "Resize"), (range(0.25), range(0.1), "Range")]
    {
        assert!(
            bound(&exact, &Profile::any_order()).is_ok()
                && bound(&rounded, &Profile::ulpine()).is_ok()
        );
        assert_mentions(
            bound(&rounded, &Profile::any_order()).unwrap_err(),
            &["does not cover", operator],
        );
    }
}

#[test]
fn a_model_that_ends_in_f64_still_needs_a_profile_for_its_f32_part() {
    let mixed = context("in x f32[2]; a = Exp x; b = Cast a to=f64; y = Neg b; out y f64");
    assert_eq!((mixed.format(), mixed.narrowest_format()), (Format::F64, Format::F32));
    assert_eq!(context("in x f64[2]; y = Exp x; out y f64").narrowest_format(), Format::F64);
}
