//! An unbounded element names what went wrong and where, and the others keep their bounds.

use ndarray::array;
use ulpine::prelude::*;
use ulpine::{Bounded, Cause, Fault, Pass, Status};
use ulpine_tests::formula::{Any, Formula, Trainable, dot, only, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::models::Mlp;

#[track_caller]
fn cause(tensor: &Bounded) -> &Cause {
    assert_eq!((tensor.status(), tensor.error()), (Status::Unbounded, f64::INFINITY));
    tensor.cause().unwrap()
}

/// The line, layer and pass of a cause in this file.
#[track_caller]
fn place(cause: &Cause) -> (u32, &str, Pass) {
    let place = cause.place.as_ref().unwrap();
    assert_eq!(place.location.file(), file!());
    (place.location.line(), &place.layer, place.pass)
}

#[test]
fn each_fault_is_named_with_its_operation_and_line() {
    type Row = (fn(Any, Any) -> Any, f64, Fault, &'static str, u32);
    let rows: [Row; 8] = [
        (|a, _| a.exp() * 0.5 + 1.0, 100.0, Fault::Overflow, "exp", line!()),
        (|a, _| (a + a) - a, 3e38, Fault::Overflow, "addition", line!()),
        (|a, _| (a * 8.0).relu(), 3e38, Fault::Overflow, "multiplication", line!()),
        (|a, _| -(1.0 / a), 0.0, Fault::DivisionByZero, "division", line!()),
        (|a, _| a.ln() + 1.0, 0.0, Fault::DivisionByZero, "ln", line!()),
        (|a, _| a.sqrt().relu(), -1.0, Fault::NaN, "square root", line!()),
        (|a, _| a.ln().maximum(a), -1.0, Fault::NaN, "ln", line!()),
        (|a, _| a - a, f64::INFINITY, Fault::InfiniteOperand, "subtraction", line!()),
    ];
    for (function, bad, fault, operation, line) in rows {
        for method in BOUNDS {
            let result = Formula::new(function).bound::<f32>(method, &only(&[0.7, bad, 1.3]));
            let cause = cause(&result);
            assert_eq!((cause.fault, &*cause.operation), (fault, operation));
            assert_eq!(place(cause), (line, "", Pass::Forward));
            assert_eq!(
                result.bounds().mapv(|bound| bound < 1e-5),
                array![true, false, true].into_dyn()
            );
        }
    }
}

#[test]
fn sums_products_constants_and_stored_values_can_be_the_cause() {
    for method in BOUNDS {
        let described = |function, a: &[f64]| {
            let result = Formula::new(function).bound::<f32>(method, &(vector(a), vector(a)));
            cause(&result).to_string()
        };
        assert_mentions(described(dot, &[1.0, 2e19]), &["overflow in a matrix product"]);
        assert_mentions(described(|a, _| a - a.sum(), &[2e38; 2]), &["overflow in a sum"]);
        assert_mentions(described(|a, _| a * 1e39, &[1.0]), &["overflow in a constant"]);
        assert_eq!(described(|_, b| b + 1.0, &[1.0, f64::NAN]), "NaN in `input/b`");
        assert_eq!(described(|a, _| a * 0.5, &[1e39]), "overflow in `input/a`");
    }
}

#[test]
fn a_finite_result_is_unbounded_if_the_exact_one_may_not_exist() {
    let (inverse, line) = (Formula::new(|a, _| 1.0 / a), line!());
    let uncertain = (vector(&[0.5]).with_error(0.75).unwrap(), vector(&[0.0]));
    // Exactly, the root is of −2^-30. In f32 it is of 0.
    let root = Formula::new(|a, b| (a - b - a).sqrt());
    let cancelling = (vector(&[1.0]), vector(&[2_f64.powi(-30)]));
    for method in BOUNDS {
        let result = inverse.bound::<f32>(method, &uncertain);
        assert_eq!((result.values()[0], cause(&result).fault), (2.0, Fault::MaybeUndefined));
        assert_eq!(place(cause(&result)).0, line);
        let result = root.bound::<f32>(method, &cancelling);
        assert_eq!((result.values()[0], &*cause(&result).operation), (0.0, "square root"));
    }
}

#[derive(Model, Init)]
struct Stack {
    blocks: [Linear<1, 1>; 2],
}

#[forward]
impl Stack {
    const LINE: u32 = line!() + 3;

    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        self.blocks.iter().fold(x, |x, block| block.forward(x))
    }
}

#[test]
fn a_cause_in_a_layer_has_its_path_and_the_users_line() {
    let mut model = Stack::seeded(0);
    model.blocks.iter_mut().for_each(|block| block.weight = Param::filled(1e20));
    let output = model.bound_output::<f32>(&array![[0.0_f32], [1.0]]).unwrap();
    assert_eq!(place(cause(&output)), (Stack::LINE, "blocks.1", Pass::Forward));
    assert!(output.bounds()[[0, 0]].is_finite());
    assert_mentions(output, &[file!(), "forward pass of `blocks.1`"]);
}

#[test]
fn a_cause_in_a_loss_has_the_line_of_the_step() {
    let (mut model, mut optimizer) = (Mlp::seeded(0), Optimizer::new(Sgd::default()).unwrap());
    let batch = (Mlp::batch().0, array![[1e30_f32, 0.0], [0.0, 0.0]]);
    let (step, line) = (model.bound_step::<f32>(&batch, mse, &mut optimizer).unwrap(), line!());
    assert_eq!(place(cause(&step.loss)), (line, "", Pass::Forward));
    assert_mentions(cause(&step.loss), &["overflow in square", "mse"]);
}

#[test]
fn a_cause_in_the_backward_pass_has_the_line_of_what_it_differentiates() {
    let (root, line) = (Formula::new(|a, _| a.sqrt()), line!());
    for method in BOUNDS {
        let bounds = root.bound_gradients::<f32>(method, &only(&[0.0, 4.0]));
        assert_eq!(bounds.output.error(), 0.0);
        assert_eq!(cause(&bounds.grad.input.a).fault, Fault::DivisionByZero);
        assert_eq!(place(cause(&bounds.grad.input.a)), (line, "", Pass::Backward));
        assert_eq!(bounds.grad.input.a.bounds()[1], 0.0);
    }
}

#[test]
fn a_cause_in_the_update_names_the_parameter() {
    for method in BOUNDS {
        let mut optimizer = Optimizer::new(AdamW::default()).unwrap();
        let step = Trainable::new([1.0], |p, x| p * x).train(method, (&[1e25], 1), &mut optimizer);
        let step = step.unwrap();
        assert!(step.report().was_refused() && step.grad.p.error().is_finite());
        assert_mentions(
            cause(&step.state["p.exp_avg_sq"]),
            &["overflow in square", "update of `p`"],
        );
    }
}

#[test]
fn a_later_step_keeps_the_cause_of_an_earlier_one() {
    let (mut model, line) = (Trainable::new([0.5], |p, _| p.ln()), line!());
    model.p.declare_error(0.75).unwrap();
    for method in BOUNDS {
        let mut optimizer = Optimizer::new(Sgd::default()).unwrap();
        let run = model.clone().train(method, (&[0.0], 3), &mut optimizer).unwrap();
        assert!(!run.report().was_refused());
        assert_eq!(place(cause(&run.updated.p)), (line, "", Pass::Backward));
    }
}
