//! The known numerical faults, which the built-ins avoid. `bounds` has their naive forms.

use ndarray::{Array2, Array3, array};
use ulpine::prelude::*;
use ulpine::{Bounded, Result};
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Formula, Trainable, only, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::{Function, Lookup, Norms, as_row, binary_choice};

/// `tensor` must cover the exact values, each to a relative accuracy of `limit`.
#[track_caller]
fn assert_accurate(case: &Case, pointer: &str, tensor: &Bounded, limit: f64) {
    case.assert_covers(pointer, tensor);
    let mut pairs = tensor.values().into_iter().zip(tensor.bounds());
    assert!(pairs.all(|(value, bound)| bound <= limit * value.abs()), "{tensor:?}");
}

#[track_caller]
fn assert_value_and_gradient(case: &Case, function: Function, input: (Approx, Approx), limit: f64) {
    for method in BOUNDS {
        let bounds = Formula::new(function).bound_gradients::<f32>(method, &input);
        assert_accurate(case, "/exact/value", &bounds.output, limit);
        assert_accurate(case, "/exact/grad", &bounds.grad.input.a, limit);
        assert_eq!(bounds.report().kinks(), []);
    }
}

fn layer_norm(case: &Case, method: Bound) -> Result<Bounded> {
    let norms = Norms { layer: LayerNorm::new(case.input("eps")[0]), ..Norms::seeded(0) };
    Ok(norms.context(&vector(&case.input("x")))?.bounds::<f32>(method)?.output.0.clone())
}

#[test]
fn ln_one_pass() -> Result<()> {
    let case = Case::new("ln_one_pass");
    for method in BOUNDS {
        assert_accurate(&case, "/exact", &layer_norm(&case, method)?, 3e-7);
    }
    Ok(())
}

#[test]
fn ln_square_overflow() -> Result<()> {
    let case = Case::new("ln_square_overflow");
    let (tight, running) = (layer_norm(&case, Bound::Tight)?, layer_norm(&case, Bound::Running)?);
    case.assert_covers("/exact", &tight);
    assert!(tight.error_lower() > 1.5);
    assert_mentions(running.cause().unwrap(), &["overflow in square", "layer_norm"]);
    Ok(())
}

#[test]
fn cross_entropy_confident() -> Result<()> {
    let (case, logits) = (Case::new("cross_entropy_confident"), Formula::new(|x, _| x));
    let backward = logits.context(&only(&case.input("x")))?.loss(binary_choice, &array![0])?;
    for method in BOUNDS {
        let bounds = backward.bounds::<f32>(method)?;
        assert_accurate(&case, "/exact/value", &bounds.loss, 3e-7);
        assert_accurate(&case, "/exact/grad", &bounds.grad.input.a, 3e-7);
    }
    Ok(())
}

#[test]
fn bce_hidden_clamp_and_bce_kinks_cancel() {
    for case in ["bce_hidden_clamp", "bce_kinks_cancel"].map(Case::new) {
        let loss: Function = |z, y| binary_cross_entropy_with_logits(z, y).reshape_dyn();
        assert_value_and_gradient(&case, loss, case.pair("z", "y"), 3e-7);
    }
}

#[test]
fn softplus_overflow() {
    let case = Case::new("softplus_overflow");
    assert_value_and_gradient(&case, |x, _| x.softplus(), only(&case.input("x")), 3e-7);
}

#[test]
fn sigmoid_grad() {
    let (case, sigmoid) = (Case::new("sigmoid_grad"), Formula::new(|x, _| x.sigmoid()));
    for method in BOUNDS {
        let bounds = sigmoid.bound_gradients::<f32>(method, &only(&case.input("x")));
        assert_accurate(&case, "/exact", &bounds.grad.input.a, 4e-7);
    }
}

#[test]
fn gelu_tail() {
    let case = Case::new("gelu_tail");
    assert_value_and_gradient(&case, |x, _| x.gelu(), only(&case.input("x")), 5e-6);
    let naive = Formula::new(|x, _| x * 0.5 * (1.0 + (x * Constant::from(0.5).sqrt()).erf()));
    let cancelled = naive.bound::<f32>(Bound::Tight, &only(&case.input("x")));
    case.assert_covers("/exact/value", &cancelled);
    assert!(cancelled.error_lower() > 0.1 * cancelled.magnitude());
}

#[test]
fn adam_noise_log_softmax() -> Result<()> {
    let case = Case::new("adam_noise_log_softmax");
    let (rate, epsilon) = (case.input("lr")[0], case.input("eps")[0]);
    let mut optimizer =
        Optimizer::new(AdamW { rate, epsilon, weight_decay: 0.0, ..AdamW::default() })?;
    let mut model = Trainable::new([0.0; 3], |x, _| as_row::<3>(x).log_softmax().reshape_dyn());
    let step = model.train(Bound::Running, (&[0.0], 1), &mut optimizer)?;
    assert_accurate(&case, "/exact/grad", &step.grad.p, 0.0);
    assert_accurate(&case, "/exact/step_over_lr", &step.updated.p, 0.0);
    Ok(())
}

#[test]
fn long_sum_stalls() -> Result<()> {
    let (case, model) = (Case::new("long_sum_stalls"), Lookup::seeded(0));
    // Each token occurs 65 times, and its first gradient is the large one.
    let context = model.context(&Array2::from_shape_fn((65, 3), |(_, token)| token))?;
    let (first, mut seeds) = (case.input("first")[0], context.seeds());
    let terms = Array3::from_shape_fn((65, 3, 1), |(row, ..)| if row == 0 { first } else { 1.0 });
    seeds.output = Some(Approx::new(&terms));
    for method in BOUNDS {
        let bounds = context.backward(&seeds)?.bounds::<f32>(method)?;
        assert_accurate(&case, "/exact", &bounds.grad.param.table.weight, 2e-7);
    }
    Ok(())
}
