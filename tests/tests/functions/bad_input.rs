//! A mistake is an error that says what is wrong, and where.

use ndarray::array;
use ulpine::prelude::*;
use ulpine::{Fault, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula, only};

use crate::{Function, Lookup, Norms, as_row, binary_choice};

#[test]
fn a_parameter_outside_its_domain() {
    let mistakes: [(Function, &str); 6] = [
        (|x, _| x.clamp(2.0, 1.0), "at least 2 and at most 1"),
        (|x, _| x.clamp(f64::NAN, 1.0), "at least NaN"),
        (|x, _| x.leaky_relu(f64::INFINITY), "`slope` is inf"),
        (|x, t| huber(x, t, 0.0).reshape_dyn(), "`delta` is 0.0"),
        (|x, t| huber(x, t, f64::NAN).reshape_dyn(), "`delta` is NaN"),
        // The built-ins that follow a mistake must not panic.
        (|x, _| as_row::<1>(x.clamp(1.0, 0.0)).log_softmax().softmax().reshape_dyn(), "clamp"),
    ];
    for (function, text) in mistakes {
        let error = Formula::new(function).predict::<f32>(&only(&[1.0])).unwrap_err();
        assert_mentions(error, &[text, file!()]);
    }
}

#[test]
fn an_epsilon_that_is_negative_or_not_finite() {
    for epsilon in [-1e-5, f64::NAN, f64::INFINITY] {
        let layer = Norms { layer: LayerNorm::new(epsilon), ..Norms::seeded(0) };
        let rms = Norms { rms: RmsNorm::new(epsilon), ..Norms::seeded(0) };
        for (norms, path) in [(layer, "`layer`"), (rms, "`rms`")] {
            let error = norms.predict::<f32>(&array![1.0, 2.0, 3.0, 4.0]).unwrap_err();
            assert_mentions(error, &["`epsilon`", "at least 0", path]);
        }
    }
}

#[test]
fn smoothing_outside_zero_to_one_and_a_label_that_is_not_ignored() -> Result<()> {
    let logits = Formula::new(|x, _| x);
    let context = logits.context(&only(&[1.0, 2.0]))?;
    let error = |label_smoothing, label: i64| {
        let options = CrossEntropy { label_smoothing, ignore_index: Some(-100) };
        let loss = |x: Any, labels| options.loss(as_row::<2>(x), labels);
        context.loss(loss, &array![label]).and_then(|pass| pass.runtime::<f32>()).err().unwrap()
    };
    for smoothing in [-0.1, 1.5, f64::NAN] {
        assert_mentions(error(smoothing, 0), &["`label_smoothing`", "between 0 and 1"]);
    }
    assert_mentions(error(0.0, -1), &["`input/labels` holds -1"]);
    Ok(())
}

#[test]
fn a_token_out_of_range() {
    for token in [3, -1, i64::MAX] {
        let error = Lookup::seeded(0).predict::<f32>(&array![[0, token]]).unwrap_err();
        assert_mentions(error, &["`input/tokens`", &format!("{token} at position 1"), "0 to 2"]);
    }
}

#[test]
fn a_masked_label_has_an_infinite_loss() -> Result<()> {
    let logits = Formula::new(|x, _| x);
    let context = logits.context(&only(&[0.0, f64::NEG_INFINITY]))?;
    let loss = context.loss(binary_choice, &array![1])?.runtime::<f32>()?.loss.unwrap();
    assert_eq!(loss.sum(), f32::INFINITY);
    Ok(())
}

#[test]
fn the_pole_of_ln_1p_is_a_division_by_zero() {
    let output = Formula::new(|x, _| x.ln_1p()).bound::<f32>(Bound::Tight, &only(&[-1.0]));
    assert_eq!(output.cause().unwrap().fault, Fault::DivisionByZero);
}
