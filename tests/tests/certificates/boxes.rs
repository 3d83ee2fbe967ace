//! What a box means, and the boxes that are refused.

use ndarray::{Array2, array};
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Error, Limits, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula, vector};

use crate::models::{Small, Smooth, all_small_networks, backward, refusal, scalar, square};

#[test]
fn the_small_network_has_a_width_of_14_and_a_round_off_under_1e_5() -> Result<()> {
    for profile in [Profile::ulpine(), Profile::any_order()] {
        let ranges = Small::seeded(0).at([0.0; 2]).ranges(&all_small_networks(), &profile)?;
        // Three units of at most 2.25 and a bias of 0.25, on either side of 0.
        assert!((14.0..14.001).contains(&ranges.output.width()), "{ranges}");
        assert!(ranges.output.error() < 1e-5, "{ranges}");
        assert_eq!(ranges.param.out.bias.highs(), array![0.25].into_dyn());
    }
    Ok(())
}

#[test]
fn elements_take_their_own_ranges_and_the_last_name_holds() -> Result<()> {
    let model = Small::seeded(0);
    let inputs = InputBox::new()
        .each("input/x", &array![0_f32, 2.0], &array![1_f32, 2.0])
        .range("param/hidden", -1.0..=1.0)
        .range("param/hidden.bias", 0.0..=0.1);
    let ranges =
        model.context(&Array2::<f32>::zeros((2, 2)))?.ranges(&inputs, &Profile::ulpine())?;
    assert_eq!(ranges.input.x.lows(), array![[0.0, 2.0], [0.0, 2.0]].into_dyn());
    assert_eq!(ranges.param.hidden.weight.low(), -1.0);
    // The f32 nearest to 0.1 is above it.
    assert_eq!(ranges.param.hidden.bias.high(), f64::from(0.1_f32.next_down()));
    assert_eq!(ranges.param.out.weight.lows(), model.out.weight.values::<f64>().into_dyn());
    Ok(())
}

#[test]
fn an_input_with_no_range_is_said_to_be_fixed() -> Result<()> {
    let (formula, inputs) = (Formula::new(|a, b| a * b), InputBox::new().range("a", 0.0..=1.0));
    let at = |b| formula.context(&(vector(&[0.0]), vector(&[b]))).unwrap();
    let certificate = at(3.0).certify(&inputs, &Profile::ulpine())?;
    assert_eq!(certificate.fixed_inputs().collect::<Vec<_>>(), ["b"]);
    assert_mentions(&certificate, &[r#""input/b" [1] is FIXED"#]);
    assert_mentions(at(3.0).ranges(&inputs, &Profile::ulpine())?, &["FIXED", r#"["b"]"#]);
    assert_mentions(at(4.0).check(&certificate).unwrap_err(), &["input/b", "3.0", "4.0"]);
    Ok(())
}

#[test]
fn bad_ranges_are_refused() {
    let model = Small::seeded(0);
    let range = |name, low, high| InputBox::new().range(name, low..=high);
    let cases = [
        (range("x", 1.0, -1.0), "[1.0, -1.0] of \"input/x\" is reversed"),
        (range("x", f64::NAN, 1.0), "has a NaN"),
        (range("x", 0.0, f64::INFINITY), "is infinite"),
        (range("x", 0.1, 0.1), "holds no f32"),
        (range("x", 1e39, 1e40), "holds no f32"),
        (range("y", 0.0, 1.0), "no \"y\" to give a range: the float inputs are [\"x\"]"),
        (range("hidden.weight", 0.0, 1.0), "`param/NAME`"),
        (square().range("x", 0.0..=1.0), "two ranges"),
        (InputBox::new().each("x", &array![0.0, 2.0], &array![1.0, 1.0]), "element 1 of"),
        (InputBox::new().each("x", &array![0.0, 0.0, 0.0], &array![1.0]), "[3] does not fit"),
        (square().cells(0), "0 cells"),
        (square().cells(usize::MAX), "cannot be cut"),
    ];
    for (inputs, words) in cases {
        let error = model.at([0.0; 2]).certify(&inputs, &Profile::ulpine()).unwrap_err();
        assert!(matches!(error, Error::Invalid(_)));
        assert_mentions(error, &[words]);
    }
}

#[test]
fn integers_declared_errors_and_negative_second_moments_take_no_range() -> Result<()> {
    let model = Smooth::seeded(0);
    let step = backward(&model, &[0.0; 8]).descend(&Optimizer::new(AdamW::default())?)?;
    let refusal = |name| {
        step.ranges(&InputBox::new().range(name, -1.0..=1.0), &Profile::ulpine()).unwrap_err()
    };
    assert_mentions(refusal("labels"), &["input/labels", "integers"]);
    assert_mentions(refusal("state/*.exp_avg_sq"), &["exp_avg_sq", "never negative"]);

    let noisy = Approx::new(&array![[0_f32, 0.0]]).with_error(0.1)?;
    let error = Small::seeded(0).context(&noisy)?.ranges(&square(), &Profile::ulpine());
    assert_mentions(error.unwrap_err(), &["input/x", "declared error"]);
    Ok(())
}

#[test]
fn a_hazard_is_refused_with_its_node_and_line() {
    type Function = fn(Any, Any) -> Any;
    let cases: [(Function, u32, [f64; 2], &str); 5] = [
        (|a, _| 1.0 / a, line!(), [-1.0, 1.0], "division by zero"),
        (|a, _| a.ln(), line!(), [0.0, 1.0], "division by zero"),
        (|a, _| (a - 0.5).sqrt(), line!(), [0.0, 1.0], "NaN"),
        (|a, _| a.exp(), line!(), [0.0, 100.0], "overflow"),
        (|a, _| (a * a).tanh(), line!(), [0.0, 1e20], "overflow"),
    ];
    for (function, line, [low, high], fault) in cases {
        let error = refusal(function, low, high);
        assert!(matches!(error, Error::Hazard { .. }), "{error}");
        assert_mentions(error, &["node ", fault, &format!("boxes.rs:{line} ")]);
    }
}

#[test]
fn a_box_for_f64_has_the_numbers_between_the_f32s() -> Result<()> {
    let (formula, inputs) = (Formula::new(|a, _| a * 3.0), InputBox::new().range("a", 0.1..=0.1));
    let certificate = scalar(&formula, 0.0).certify(&inputs, &Profile::f64())?;
    assert_mentions(&certificate, &["any f64 in [0.1, 0.1]"]);
    assert!(certificate.results()[0].error() < 1e-15);
    Ok(())
}

#[test]
fn a_seed_takes_a_range() -> Result<()> {
    let formula = Formula::new(|a, _| a * 3.0);
    let backward = formula.backward(&(vector(&[0.0]), vector(&[0.0])));
    let inputs = InputBox::new().range("seed/output/prediction", -2.0..=1.0);
    let ranges = backward.ranges(&inputs, &Profile::ulpine())?;
    let grad = ranges.grad.input.a.as_ref().unwrap();
    assert!((-6.001..=-6.0).contains(&grad.low()) && (3.0..3.001).contains(&grad.high()));
    Ok(())
}

#[test]
fn the_memory_limit_holds() {
    let (model, limits) = (Small::seeded(0), Limits { memory: 1 << 16, ..Limits::default() });
    let context = model.context(&Array2::<f32>::zeros((10_000, 2))).unwrap();
    let outcome = limits.apply(|| context.certify(&square(), &Profile::ulpine()));
    assert!(matches!(outcome, Err(Error::Memory { .. })));
}
