//! What is exact has bound 0: that is what decides ReLUs on dead units, and what masks need.

use ndarray::array;
use ulpine::Status;
use ulpine::prelude::*;
use ulpine_tests::audit::{Audit, gradients_by_key};
use ulpine_tests::formula::{Any, Formula, dot, only, vector};
use ulpine_tests::{BOUNDS, for_each_scalar};

use crate::models::Mlp;

const MASK: f64 = f64::NEG_INFINITY;

#[test]
fn exact_operations_leave_a_zero_bound() {
    let functions: [fn(Any, Any) -> Any; 12] = [
        |a, _| -a,
        |a, b| a + b,
        |a, b| a - b,
        |a, b| a * b,
        |a, b| a / b,
        |a, _| a.square().sqrt(),
        |a, _| (a - a).exp().ln(),
        |a, _| a.relu(),
        |a, b| a.maximum(b),
        |a, _| a * 0.375 + 1.0,
        |a, _| a - a.mean(),
        dot,
    ];
    let input = (vector(&[3.0, -1.5, 0.0, 1000.25]), vector(&[0.5, 4.0, -2.0, 0.125]));
    for (index, function) in functions.into_iter().enumerate() {
        for method in BOUNDS {
            for_each_scalar!(S => {
                let result = Formula::new(function).bound::<S>(method, &input);
                assert_eq!((result.error(), result.status()), (0.0, Status::Tight), "{index}");
            });
        }
    }
}

#[test]
fn a_matrix_product_is_taken_for_exact_only_while_its_sums_fit() {
    // Each term has 23 bits, so two always fit in binary32 and three need not.
    let running = |terms: &[f64]| {
        let input = (vector(terms), vector(&vec![1.0; terms.len()]));
        let (formula, mut audit) = (Formula::new(dot), Audit::default());
        let result = formula.bound::<f32>(Bound::Running, &input);
        audit.tensor(&result, &formula.exact(&input)).unwrap();
        result.error()
    };
    assert_eq!(running(&[4_194_303.0; 2]), 0.0);
    assert!(running(&[8_388_607.0; 3]) >= 1.0);
    assert!(running(&[4_194_303.0; 5]) >= 1.0);
}

#[test]
fn an_exact_zero_cancels_a_finite_value_but_not_an_undefined_one() {
    let noisy = vector(&[0.1, -0.3]).with_error(0.2).unwrap();
    let input = (noisy, vector(&[0.0, -0.0]));
    for method in BOUNDS {
        let error = |function| Formula::new(function).bound::<f32>(method, &input).error();
        assert_eq!([error(|a, b| a * b), error(|a, b| b * a)], [0.0; 2]);
        assert_eq!([error(dot), error(|a, b| dot(b, a))], [0.0; 2]);
        // 0.1 ± 0.2 may be 0.
        assert_eq!(error(|a, b| (1.0 / a) * b), f64::INFINITY);
        assert_eq!(error(|a, b| b * (1.0 / a)), f64::INFINITY);
        assert_eq!(error(|a, b| dot(1.0 / a, b)), f64::INFINITY);
        assert_eq!(error(|a, b| dot(b, 1.0 / a)), f64::INFINITY);
        assert_eq!(error(|a, _| (-(1.0 / a).square()).relu()), f64::INFINITY);
    }
}

#[test]
fn dead_units_are_decided_and_do_no_harm_to_adamw() {
    for method in BOUNDS {
        let mut model = Mlp::seeded(1);
        model.hidden.bias = Param::new(&array![-9_f32, 9.0, -9.0, 9.0]).unwrap();
        let mut optimizer = Optimizer::new(AdamW::default()).unwrap();
        let batches = [Mlp::batch(), Mlp::batch()];
        let step =
            model.bound_steps::<f32>(method, &batches, cross_entropy, &mut optimizer).unwrap();
        assert_eq!(step.report().kinks(), []);
        assert!(step.report().tensors().all(|(_, tensor)| tensor.error().is_finite()), "{step}");
        for dead in [0, 2] {
            assert_eq!(step.grad.hidden.bias.bounds()[dead], 0.0);
            assert_eq!(step.grad.hidden.weight.bounds()[[dead, 1]], 0.0);
            assert_eq!(step.grad.out.weight.bounds()[[1, dead]], 0.0);
            assert_eq!(step.state["hidden.bias.exp_avg_sq"].bounds()[dead], 0.0);
            assert!(step.updated.hidden.bias.bounds()[dead] < 2e-6, "{step}");
        }
    }
}

#[test]
fn a_stored_infinity_is_exact() {
    let input = (vector(&[0.1, 0.1]).with_error(0.01).unwrap(), vector(&[MASK, 0.0]));
    for method in BOUNDS {
        for_each_scalar!(S => {
            let first = |function| {
                let result = Formula::new(function).bound::<S>(method, &input);
                (result.values()[0], result.bounds()[0])
            };
            assert_eq!(first(|a, b| a + b), (MASK, 0.0));
            assert_eq!(first(|a, b| (a + b).exp()), (0.0, 0.0));
            assert_eq!(first(|a, b| (a * b).relu()), (0.0, 0.0));
            assert_eq!(first(|_, b| b - b).1, f64::INFINITY);
            assert_eq!(first(|_, b| b * 0.0).1, f64::INFINITY);
            // The sign of the other factor is not known.
            assert_eq!(first(|a, b| (a - 0.095) * b).1, f64::INFINITY);
        }; Real, IEEE32Exec, f32, f64);
    }
}

#[test]
fn masked_classes_leave_cross_entropy_bounded() {
    let add = Formula::new(|a, b| a + b);
    let loss =
        |logits: Any, labels| cross_entropy::<(Batch, Size<3>)>(logits.reshape_dyn(), labels);
    for mask in [MASK, f32::MIN.into()] {
        let input = (vector(&[0.5, 2.0, -1.25]), vector(&[0.0, mask, 0.0]));
        let backward = add.context(&input).unwrap().loss(loss, &array![2]).unwrap();
        let exact = gradients_by_key(backward.exact().unwrap());
        for method in BOUNDS {
            let bounds = backward.bounds::<f32>(method).unwrap();
            Audit::default().report(bounds.report(), &exact, "masked");
            assert!(bounds.loss.error() < 1e-6 && bounds.grad.input.a.error() < 1e-6, "{bounds}");
            assert!(bounds.grad.input.a.bounds()[1] < 1e-40, "{bounds}");
        }
    }
}

#[test]
fn kinks_that_are_hit_or_undecided_are_counted() {
    let (relu, line) = (Formula::new(|a, _| a.relu()), line!());
    let mut input = only(&[0.0, -0.0, 0.125, -0.125, 0.125, 3.0]);
    input.0.declare_errors(&array![0.0, 0.0, 0.25, 0.25, 0.0625, 0.25]).unwrap();
    for method in BOUNDS {
        let bounds = relu.bound_gradients::<f32>(method, &input);
        let [kink] = bounds.report().kinks() else { panic!("{bounds}") };
        assert_eq!((kink.hit, kink.undecided, kink.place.location.line()), (2, 2, line));
        let slope = &bounds.grad.input.a;
        assert_eq!(slope.values(), array![0.0, 0.0, 1.0, 0.0, 1.0, 1.0].into_dyn());
        assert_eq!(slope.bounds().round(), array![0.0, 0.0, 1.0, 1.0, 0.0, 0.0].into_dyn());
        assert!(bounds.to_string().contains("2 elements on it, 2 undecided"), "{bounds}");
    }
}
