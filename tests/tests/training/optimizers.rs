//! Clipping, schedules and groups: their edges, and what is refused.

use ndarray::array;
use ulpine::Result;
use ulpine::optim::{Contract, Update};
use ulpine::prelude::*;
use ulpine::shape::Dyn;
use ulpine_tests::assert_mentions;
use ulpine_tests::network::AnyRule;

use crate::net::{Net, any, batch, optimizer, snapshot};

/// The error of a step, which must have changed nothing.
fn refusal(mut optimizer: Optimizer<AnyRule>) -> ulpine::Error {
    let mut net = Net::start();
    let before = snapshot(&net, &optimizer);
    let error = net.step::<f32>(&batch(0), cross_entropy, &mut optimizer).unwrap_err();
    assert_eq!(snapshot(&net, &optimizer), before);
    error
}

#[test]
fn a_group_must_match_something_and_not_overlap_another() -> Result<()> {
    let sgd = any(Sgd::default());
    for member in ["ou", "output", "*.running_mean", ""] {
        let error = refusal(Optimizer::new(sgd)?.with_group(&["mix", member], sgd)?);
        assert_mentions(error, &[&format!("{member:?}"), "matches no parameter"]);
    }
    let twice = Optimizer::new(sgd)?.with_group(&["out"], sgd)?.with_group(&["*.bias"], sgd)?;
    assert_mentions(refusal(twice), &["`out.bias`", "more than one"]);
    assert!(Optimizer::new(sgd)?.with_group(&[], sgd).is_err());
    Ok(())
}

#[test]
fn hyperparameters_out_of_range_are_named() -> Result<()> {
    let sgd = Optimizer::new(Sgd::default())?;
    for (error, name) in [
        (Adam { betas: (1.0, 0.9), ..Adam::default() }.check().err(), "betas.0"),
        (Nesterov { momentum: -0.1, ..Nesterov::default() }.check().err(), "momentum"),
        (RmsProp { alpha: 1.5, ..RmsProp::default() }.check().err(), "alpha"),
        (Adagrad { epsilon: 0.0, ..Adagrad::default() }.check().err(), "epsilon"),
        (sgd.clone().with_clipping(Clipping::Norm(0.0)).err(), "clipping limit"),
        (sgd.clone().with_clipping(Clipping::Value(f64::NAN)).err(), "clipping limit"),
        (sgd.with_group(&["out"], Sgd { rate: -1.0, weight_decay: 0.0 }).err(), "rate"),
        (Schedule::step_decay(0, 0.5).err(), "steps"),
        (Schedule::warm_up(5, 2.0).err(), "start"),
        (Schedule::cosine(5, -0.5).err(), "end"),
    ] {
        assert_mentions(error.unwrap(), &[&format!("`{name}`")]);
    }
    Ok(())
}

#[test]
fn a_schedule_is_exact_and_stays_at_its_end() -> Result<()> {
    let (warm_up, cosine) = (Schedule::warm_up(3, 0.0)?, Schedule::cosine(3, 0.1)?);
    assert_eq!(warm_up.factor(1).value(), Real::from(1) / Real::from(3));
    assert_eq!(warm_up.factor(u64::MAX).value(), Real::from(1));
    assert_eq!(cosine.factor(1).value().to_f64(), 0.775);
    assert_eq!(cosine.factor(u64::MAX).value(), Real::decimal(0.1));
    Ok(())
}

#[test]
fn a_negative_or_undefined_factor_is_refused() {
    for factor in [Constant::from(-0.5), 1.0 / Constant::from(0.0), f64::NAN.into()] {
        let schedule = Schedule::new(move |_| factor.clone());
        assert_mentions(
            refusal(optimizer("adam").with_schedule(schedule)),
            &["schedule.factor(0)"],
        );
    }
}

#[test]
fn a_rule_cannot_ignore_a_schedule() -> Result<()> {
    struct FixedRate;
    impl Contract for FixedRate {
        fn name(&self) -> &str {
            "FixedRate"
        }
        fn check(&self) -> Result<()> {
            Ok(())
        }
        fn update(&self, step: &mut Update) -> Tensor<Dyn> {
            step.param - step.grad * 0.1
        }
    }
    let scheduled = Optimizer::new(any(FixedRate))?.with_schedule(Schedule::cosine(9, 0.0)?);
    assert_mentions(refusal(scheduled), &["FixedRate", "`Update::rate`"]);
    Ok(())
}

#[derive(Model)]
struct Dot(Param![2]);

#[forward]
impl Dot {
    fn forward(&self, x: Tensor![2]) -> Tensor![2] {
        x * self.0.tensor()
    }
}

/// The parameters after a step from 0 at rate 1, and the gradient's norm.
fn clipped(grad: [f32; 2], limit: f64) -> Result<(Vec<f32>, Option<f64>)> {
    let sgd = Optimizer::new(Sgd { rate: 1.0, weight_decay: 0.0 })?;
    let (mut model, batch) =
        (Dot(Param::filled(0.0)), (ndarray::arr1(&grad), array![1.0_f32, 1.0]));
    let loss = |y: Tensor![2], weights: Tensor![2]| (y * weights).sum();
    let progress =
        model.step::<f32>(&batch, loss, &mut sgd.with_clipping(Clipping::Norm(limit))?)?;
    Ok((model.0.values().to_vec(), progress.grad_norm))
}

#[test]
fn clipping_changes_no_bit_under_the_limit() -> Result<()> {
    assert_eq!(clipped([3.0, 4.0], 5.1)?, (vec![-3.0, -4.0], Some(5.0)));
    assert_eq!(clipped([0.0, 0.0], 1.0)?, (vec![0.0, 0.0], Some(0.0)));
    Ok(())
}

#[test]
fn a_norm_that_overflows_is_an_error_and_not_a_step_of_zero() {
    assert_mentions(clipped([1e30, 1.0], 1.0).unwrap_err(), &["clipping/grad_norm", "overflow"]);
}
