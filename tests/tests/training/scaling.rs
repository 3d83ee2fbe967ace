//! The loss under mixed precision, and what loss scaling does for small gradients.

use ulpine::formats::{Accumulated, BF16, F16, Mixed, Products};
use ulpine::judge::Candidate;
use ulpine::optim::{Contract, DynamicScaling, Update};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::shape::Dyn;
use ulpine::{Options, Result, Scalar, Status};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Trainable, only};

use crate::net::{Net, batch};

fn sgd() -> Optimizer<Sgd> {
    Optimizer::new(Sgd { rate: 1.0, weight_decay: 0.0 }).unwrap()
}

fn product() -> Trainable<2> {
    Trainable::new([1.0, 2.0], |p, x| p * x)
}

fn sum(y: Any, _: Any) -> Tensor<()> {
    y.sum()
}

#[test]
fn mixed_precision_keeps_the_loss_and_its_target_in_f32() -> Result<()> {
    fn loss<S: Scalar>() -> Result<f64> {
        let batch = (only(&[1.0, 1.0]).0, only(&[1.0 + 2_f64.powi(-20)]).0);
        let loss = |y: Any, t: Any| (y * t).sum() * 65_536.0 / 65_536.0;
        Ok(product().step::<S>(&batch, loss, &mut sgd())?.loss)
    }
    assert_eq!(loss::<Mixed<F16>>()?, 3.0 + 3.0 * 2_f64.powi(-20));
    assert_eq!(loss::<Accumulated<BF16>>()?, 3.0);
    assert_mentions(loss::<Accumulated<F16>>().unwrap_err(), &["output/loss"]);
    Ok(())
}

#[test]
fn pytorchs_first_scale_saves_a_gradient_that_underflows_in_f16() -> Result<()> {
    let (batch, tiny) = (only(&[2_f64.powi(-10); 2]), |y: Any, _: Any| y.sum() * 1e-6);
    let lost = product().bound_step::<Mixed<F16>>(&batch, tiny, &mut sgd())?;
    assert_eq!(lost.grad.p.magnitude(), 0.0);
    for scaling in [LossScaling::Static(65_536.0), LossScaling::dynamic()] {
        let mut optimizer = sgd().with_loss_scaling(scaling)?;
        let kept = product().bound_step::<Mixed<F16>>(&batch, tiny, &mut optimizer)?;
        assert!(kept.grad.p.relative_error() < 1e-3, "{kept}");
        assert_eq!(optimizer.updates(), 1);

        // A backward pass that was recorded without the optimizer is scaled all the same.
        let model = product();
        let backward = model.context(&batch.0)?.loss(tiny, &batch.1)?;
        let descent = backward.descend(&optimizer)?.bounds::<Mixed<F16>>(Bound::Tight)?;
        assert_eq!(descent.grad.p.values(), kept.grad.p.values());
    }
    Ok(())
}

#[test]
fn an_overflow_is_refused_with_a_static_scale_and_skipped_with_a_dynamic_one() -> Result<()> {
    let (mut model, batch) = (product(), only(&[1.0, 1.0]));
    let mut fixed = sgd().with_loss_scaling(LossScaling::Static(65_536.0))?;
    assert_mentions(model.step::<Mixed<F16>>(&batch, sum, &mut fixed).unwrap_err(), &["overflow"]);

    let mut dynamic = sgd().with_loss_scaling(LossScaling::dynamic())?;
    let step = model.bound_step::<Mixed<F16>>(&batch, sum, &mut dynamic)?;
    assert_eq!((step.report().skipped(), step.report().was_refused()), (&[0][..], false));
    assert_eq!(step.grad.p.status(), Status::Unbounded);
    assert_mentions(&step, &["no step of SGD", "Skipped 1 of 1", "overflow in a cast"]);
    assert_eq!((dynamic.loss_scale(), dynamic.updates()), (32_768.0, 0));
    assert_eq!(model.p.values::<f32>().to_vec(), [1.0, 2.0]);

    let progress = model.step::<Mixed<F16>>(&batch, sum, &mut dynamic)?;
    assert!(progress.updated && !progress.skipped);
    assert_eq!(model.p.values::<f32>().to_vec(), [0.0, 1.0]);
    Ok(())
}

#[test]
fn a_gradient_that_no_scale_cures_is_refused_at_the_least_scale() -> Result<()> {
    let mut model = Trainable::new([0.0], |p, _| p.sqrt());
    let scaling = DynamicScaling { init_scale: 4.0, ..DynamicScaling::default() };
    let mut optimizer = sgd().with_loss_scaling(LossScaling::Dynamic(scaling))?;
    let mut step = || model.step::<f32>(&only(&[0.0]), sum, &mut optimizer);
    assert!(step()?.skipped && step()?.skipped);
    assert_mentions(step().unwrap_err(), &["division"]);
    Ok(())
}

#[test]
fn an_optimizers_products_have_the_format_of_its_other_arithmetic() -> Result<()> {
    struct Squaring;
    impl Contract for Squaring {
        fn name(&self) -> &str {
            "Squaring"
        }
        fn check(&self) -> Result<()> {
            Ok(())
        }
        fn update(&self, step: &mut Update) -> Tensor<Dyn> {
            let matrix: Any = step.param.reshape_dyn::<Tensor![1, 1]>().reshape_dyn();
            matrix.matmul(matrix.transpose()).sum().reshape_dyn()
        }
    }
    fn squared<S: Scalar>() -> Result<f32> {
        let mut model = Trainable::new([1.0 + 2_f32.powi(-10)], |p, _| p);
        model.step::<S>(&only(&[0.0]), sum, &mut Optimizer::new(Squaring)?)?;
        Ok(model.p.values::<f32>()[0])
    }
    assert_eq!(squared::<Mixed<BF16>>()?, squared::<f32>()?);
    assert_eq!(squared::<Products<BF16>>()?, 1.0);
    Ok(())
}

#[test]
fn a_lost_update_is_alarming_however_many_batches_a_step_has() -> Result<()> {
    let mut optimizer = Optimizer::new(Sgd::default())?.with_accumulation(16)?;
    let batches = vec![only(&[1.0, 1.0]); 17];
    let run =
        product().bound_steps::<Accumulated<BF16>>(Bound::Tight, &batches, sum, &mut optimizer)?;
    assert_mentions(run.report().findings()?, &["lost the update", "entirely, in 1 of 1 steps"]);
    Ok(())
}

#[test]
fn the_judge_passes_a_scaled_step_of_muon_and_fails_one_that_was_not_unscaled() -> Result<()> {
    let (net, (x, labels)) = (Net::start(), batch(0));
    let backward = net.training_context(&x, 0)?.loss(cross_entropy, &labels)?;
    let muon = Muon { ns_format: None, ..Muon::default() };
    let plain = sgd().with_group(&["mix.weight"], muon)?.with_ema(0.9)?;
    let scaled = backward.descend(&plain.clone().with_loss_scaling(LossScaling::Static(1e3))?)?;
    let results = backward.descend(&plain)?.program()?.run(&Options::of::<f32>())?;
    let candidate = results.iter().fold(Candidate::new(), |all, (key, x)| all.with_stored(key, x));
    scaled.judge(&candidate, &Profile::any_order())?.assert_passes();
    let wrong = candidate.with("grad/out.bias", &(results["grad/out.bias"].values::<f32>() * 1e3));
    assert!(!scaled.judge(&wrong, &Profile::any_order())?.passes());
    Ok(())
}
