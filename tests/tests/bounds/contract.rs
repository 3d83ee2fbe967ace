//! The optimizer contract, through a rule of the user's own and through the built-in ones.

use ulpine::optim::{Contract, Slot, Update, check_range};
use ulpine::prelude::*;
use ulpine::{Result, shape::Dyn};
use ulpine_tests::audit::{Audit, step_by_key};
use ulpine_tests::formula::{Trainable, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::models::Mlp;

/// AdaGrad, with its sum of squares open to mistakes.
#[derive(Clone, Copy)]
struct AdaGrad {
    rate: f64,
    accumulate: fn(&Update) -> Tensor<Dyn>,
}

const ADAGRAD: AdaGrad =
    AdaGrad { rate: 0.1, accumulate: |step| step.state("sum") + step.grad.square() };

impl Contract for AdaGrad {
    fn name(&self) -> &str {
        "AdaGrad"
    }

    fn check(&self) -> Result<()> {
        check_range("rate", self.rate, 0.0..=1.0)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::nonnegative("sum")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let sum = (self.accumulate)(step);
        step.set_state("sum", sum);
        let denominator = sum.sqrt() + 0.25;
        step.margin("denominator", denominator);
        step.param - step.grad / denominator * self.rate
    }
}

/// Its gradient is the input.
fn linear() -> Trainable<2> {
    Trainable::new([1.0, -1.0], |p, x| p * x)
}

#[test]
fn spec_8_2_16_a_users_contract_reports_its_name_state_and_margins() -> Result<()> {
    for method in BOUNDS {
        let mut optimizer = Optimizer::new(ADAGRAD)?;
        optimizer.set_state("p.sum", vector(&[16.0, 0.0]));
        optimizer.declare_error("p.sum", 0.0625)?;
        let step = linear().train(method, (&[3.0, 0.0], 1), &mut optimizer)?;
        assert_eq!(step.state["p.sum"].values(), vector(&[25.0, 0.0]).values::<f64>());
        assert!((0.0625..0.0626).contains(&step.state["p.sum"].error()));
        // The ball about the second root reaches below 0, but the root itself cannot.
        let [(name, margin)] = step.report().margins() else { panic!("{step}") };
        assert!(name == "p.denominator" && (0.2499..=0.25).contains(margin), "{step}");
        assert_mentions(&step, &["step 1 of AdaGrad", "updated_state/p.sum", "≥ 2.49e-1"]);
        assert_eq!((optimizer.updates(), optimizer.state()["p.sum"].errors().sum()), (1, 0.0));
    }
    Ok(())
}

#[test]
fn spec_8_2_16_a_contracts_domain_is_checked() -> Result<()> {
    let error = Optimizer::new(AdaGrad { rate: 2.0, ..ADAGRAD }).err().unwrap();
    assert_mentions(error, &["`rate` is 2.0", "at least 0 and at most 1"]);
    let refusal = |accumulate| {
        let mut optimizer = Optimizer::new(AdaGrad { accumulate, ..ADAGRAD }).unwrap();
        linear().train(Bound::Tight, (&[3.0, 4.0], 1), &mut optimizer).unwrap_err()
    };
    assert_mentions(refusal(|step| step.state("sum") + step.grad), &["p.sum", "nonnegative"]);
    assert_mentions(refusal(|step| step.state("total")), &["\"total\"", file!()]);
    Ok(())
}

#[test]
fn spec_8_2_16_a_margin_is_the_least_over_all_steps() -> Result<()> {
    let run = linear().train(Bound::Tight, (&[3.0, 4.0], 4), &mut Optimizer::new(ADAGRAD)?)?;
    assert!((3.2499..=3.25).contains(&run.report().margins()[0].1), "{run}");
    Ok(())
}

#[test]
fn spec_8_2_16_a_margin_holds_for_any_state_within_its_error() -> Result<()> {
    let mut optimizer = Optimizer::new(ADAGRAD)?;
    optimizer.set_state("p.sum", vector(&[16.0; 2]));
    optimizer.declare_error("p.sum", 7.0)?;
    let step = linear().train(Bound::Tight, (&[0.0; 2], 1), &mut optimizer)?;
    assert!((3.0..=3.25).contains(&step.report().margins()[0].1), "{step}");
    Ok(())
}

#[test]
fn spec_8_2_17_one_call_bounds_every_result_of_a_users_contract() -> Result<()> {
    let ((x, labels), mut audit) = (Mlp::batch(), Audit::default());
    let (mut exact_model, mut exact_optimizer) = (Mlp::seeded(0), Optimizer::new(ADAGRAD)?);
    exact_model.step::<Real>(&Mlp::batch(), cross_entropy, &mut exact_optimizer)?;
    let backward = exact_model.context(&x)?.loss(cross_entropy, &labels)?;
    let exact = step_by_key(backward.descend(&exact_optimizer)?.exact()?);
    for method in BOUNDS {
        let (batches, mut optimizer) = ([Mlp::batch(), Mlp::batch()], Optimizer::new(ADAGRAD)?);
        let run =
            Mlp::seeded(0).bound_steps::<f32>(method, &batches, cross_entropy, &mut optimizer)?;
        assert_eq!(run.report().tensors().count(), 2 + 3 * 4);
        audit.report(run.report(), &exact, "two steps of AdaGrad");
    }
    audit.assert_shares(100, 1.0, 0.25);
    Ok(())
}

#[test]
fn spec_8_2_17_a_parameters_error_is_fed_back_through_the_model() -> Result<()> {
    for method in BOUNDS {
        // The gradient is −2p, so each step doubles the parameter and its error.
        let mut model = Trainable::new([1.0], |p, _| -p.square());
        model.p.declare_error(0.001)?;
        let mut optimizer = Optimizer::new(Sgd { rate: 0.5, weight_decay: 0.0 })?;
        let run = model.train(method, (&[0.0], 10), &mut optimizer)?;
        assert_eq!((model.p.values::<f32>()[0], optimizer.updates()), (1024.0, 10));
        assert!((1.024..1.025).contains(&run.updated.p.error()), "{run}");
    }
    Ok(())
}
