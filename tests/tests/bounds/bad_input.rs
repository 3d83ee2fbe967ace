//! Bad input is an `Err` that names it, and a failed step changes nothing.

use ndarray::{Array1, Array2, array};
use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine::{Error, Feed};
use ulpine_tests::formula::{Formula, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::models::Mlp;

/// A model and an optimizer that have taken one step.
fn trained() -> (Mlp, Optimizer<AdamW>) {
    let (mut model, mut optimizer) = (Mlp::seeded(0), Optimizer::new(AdamW::default()).unwrap());
    model.step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer).unwrap();
    (model, optimizer)
}

/// The error that plain and bounded steps both give, having changed nothing.
#[track_caller]
fn refusal(
    (mut model, mut optimizer): (Mlp, Optimizer<AdamW>),
    batch: (impl Feed<Tensor![Batch; 3]>, impl Feed<Indices![Batch]>),
) -> Error {
    let before = format!("{model:?} {optimizer:?}");
    let plain = model.step::<f32>(&batch, cross_entropy, &mut optimizer).unwrap_err();
    let bounded = model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer).unwrap_err();
    assert_eq!(plain.to_string(), bounded.to_string());
    assert_eq!(format!("{model:?} {optimizer:?}"), before);
    plain
}

#[test]
fn a_wrong_run_time_size_names_the_tensor_and_both_shapes() {
    let (x, labels) = Mlp::batch();
    let error = refusal(trained(), (Array2::<f32>::zeros((2, 5)), &labels));
    assert!(matches!(error, Error::Shape { .. }));
    assert_mentions(error, &["`input/x`", "[2, 5]", "[Batch, 3]"]);
    assert_mentions(refusal(trained(), (array![1_f32, 2.0, 3.0], &labels)), &["`input/x`", "[3]"]);
    let error = refusal(trained(), (x, array![0, 1, 1]));
    assert_mentions(error, &["`input/labels`", "[3]", "Batch = 2", "`input/x`"]);
    assert_mentions(<Param![3]>::new(&array![1.0, 2.0]).unwrap_err(), &["[2]", "[3]"]);
}

#[test]
fn shapes_that_are_checked_while_tracing_name_the_line() {
    let (sum, line) = (Formula::new(|a, b| a + b), line!());
    let error = sum.predict::<f32>(&(vector(&[1.0; 2]), vector(&[1.0; 3]))).unwrap_err();
    assert_mentions(error, &["[2]", "[3]", &format!("{}:{line}", file!())]);
}

#[test]
fn an_empty_batch_is_refused() {
    let error = refusal(trained(), (Array2::<f32>::zeros((0, 3)), Array1::<usize>::zeros(0)));
    assert!(matches!(error, Error::Empty { .. }));
    assert_mentions(error, &["`input/x`", "Batch"]);

    let ((mut model, mut optimizer), batches) = (trained(), [Mlp::batch()]);
    let none = model.bound_steps::<f32>(Bound::Tight, &batches[..0], cross_entropy, &mut optimizer);
    assert_mentions(none.unwrap_err(), &["at least one batch"]);
}

#[test]
fn a_label_out_of_range_is_named_with_its_position() {
    for label in [2, -1, i64::MAX] {
        let error = refusal(trained(), (Mlp::batch().0, array![0, label]));
        assert!(matches!(error, Error::Index { position: 1, count: 2, .. }));
        assert_mentions(error, &["`input/labels`", &format!("holds {label}"), "0 to 1"]);
    }
}

#[test]
fn floats_and_integers_cannot_stand_for_each_other() {
    let error = refusal(trained(), (Mlp::batch().0, vector(&[0.0, 1.0])));
    assert_mentions(error, &["`input/labels` holds floats"]);
    let error = refusal(trained(), (Approx::new(&array![[1, 2, 3]]), array![0]));
    assert_mentions(error, &["`input/x` holds integers"]);
}

#[test]
fn an_invalid_hyperparameter_is_named() {
    fn named(rule: impl Contract) -> String {
        match Optimizer::new(rule) {
            Err(Error::Hyperparameter { name, .. }) => name,
            _ => "accepted".into(),
        }
    }
    let adamw = AdamW::default();
    for bad in [-1e-3, f64::NAN, f64::INFINITY] {
        assert_eq!(named(Sgd { rate: bad, ..Sgd::default() }), "rate");
        assert_eq!(named(Sgd { weight_decay: bad, ..Sgd::default() }), "weight_decay");
        assert_eq!(named(Momentum { rate: bad, ..Momentum::default() }), "rate");
        assert_eq!(named(Momentum { momentum: bad, ..Momentum::default() }), "momentum");
        assert_eq!(named(AdamW { rate: bad, ..adamw }), "rate");
        assert_eq!(named(AdamW { betas: (bad, 0.9), ..adamw }), "betas.0");
        assert_eq!(named(AdamW { epsilon: bad, ..adamw }), "epsilon");
        assert_eq!(named(AdamW { weight_decay: bad, ..adamw }), "weight_decay");
    }
    assert_eq!(named(AdamW { betas: (0.9, 1.0), ..adamw }), "betas.1");
    assert_eq!(named(AdamW { epsilon: 0.0, ..adamw }), "epsilon");
    assert_eq!(named(AdamW { rate: 0.0, betas: (0.0, 0.0), ..adamw }), "accepted");

    let (model, mut optimizer) = trained();
    optimizer.rule.rate = -0.5;
    assert_mentions(refusal((model, optimizer), Mlp::batch()), &["`rate` is -0.5", "at least 0"]);
}

#[test]
fn a_declared_error_must_be_finite_and_not_negative() {
    let (mut model, mut optimizer) = trained();
    for bad in [-1e-9, f64::NAN, f64::INFINITY] {
        let errors = [
            vector(&[1.0]).with_error(bad).unwrap_err(),
            vector(&[1.0, 2.0]).declare_errors(&array![0.0, bad]).unwrap_err(),
            model.out.bias.declare_error(bad).unwrap_err(),
            optimizer.declare_error("out.bias.exp_avg", bad).unwrap_err(),
        ];
        errors.iter().for_each(|error| assert_mentions(error, &["declared", &format!("{bad:?}")]));
    }
    assert_mentions(model.out.bias.declare_errors(&array![0.1]).unwrap_err(), &["[1]", "[2]"]);
    assert_mentions(optimizer.declare_error("out.bais", 0.1).unwrap_err(), &["out.bais"]);
    assert_mentions(Approx::new(&array![1]).with_error(0.1).unwrap_err(), &["integers"]);
}

#[test]
fn state_that_does_not_fit_is_refused() {
    let with_state = |name, values: &[f64]| {
        let (model, mut optimizer) = trained();
        optimizer.set_state(name, vector(values));
        refusal((model, optimizer), Mlp::batch())
    };
    assert_mentions(with_state("out.bias.exp_avg", &[0.0]), &["out.bias.exp_avg", "[1]", "[2]"]);
    assert_mentions(with_state("out.bias.velocity", &[0.0; 2]), &["out.bias.velocity"]);
    assert_mentions(with_state("out.bias.exp_avg_sq", &[1.0, -1e-30]), &["must not be negative"]);
}

#[test]
fn a_step_that_is_not_finite_is_not_taken() {
    let (mut model, mut optimizer) = trained();
    let before = format!("{model:?} {optimizer:?}");
    let mut poisoned = Mlp::batch();
    poisoned.0[[1, 2]] = f32::NAN;
    let error = model.step::<f32>(&poisoned, cross_entropy, &mut optimizer).unwrap_err();
    assert!(matches!(error, Error::NotFinite { .. }));
    assert_mentions(error, &["NaN in `input/x`"]);

    let batches = [Mlp::batch(), poisoned, Mlp::batch()];
    for method in BOUNDS {
        let run =
            model.bound_steps::<f32>(method, &batches, cross_entropy, &mut optimizer).unwrap();
        assert!(run.report().was_refused());
        assert_mentions(run, &["steps 2 to 3", "left as they were", "NaN in `input/x`"]);
    }
    assert_eq!(format!("{model:?} {optimizer:?}"), before);
}

#[test]
fn an_error_in_a_later_batch_undoes_the_earlier_steps() {
    let (mut model, mut optimizer) = trained();
    let before = format!("{model:?} {optimizer:?}");
    let batches = [Mlp::batch(), (Mlp::batch().0, array![0, 7])];
    let run = model.bound_steps::<f32>(Bound::Tight, &batches, cross_entropy, &mut optimizer);
    assert_mentions(run.unwrap_err(), &["holds 7"]);
    assert_eq!(format!("{model:?} {optimizer:?}"), before);
}
