//! Frozen and tied parameters, modes, and buffers.

use ndarray::{Array1, Array2, array, s};
use ulpine::prelude::*;
use ulpine::{Counter, Quantity, Result, Status};
use ulpine_tests::assert_mentions;

use crate::net::{Net, batch, optimizer, snapshot};

#[test]
fn a_frozen_layer_is_left_alone_and_passes_gradients_on() {
    let (mut net, mut adamw) = (Net::start(), optimizer("adamw"));
    net.mix.freeze();
    net.out.bias.freeze();
    let step = net.bound::<f32>(Bound::Tight, 0..1, &mut adamw);
    let free = Net::start().bound::<f32>(Bound::Tight, 0..1, &mut optimizer("adamw"));

    assert_eq!(net.mix.weight.values::<f64>(), Net::start().mix.weight.values::<f64>());
    assert_eq!(step.grad.features.weight.values(), free.grad.features.weight.values());
    assert_eq!(step.updated.out.weight.values(), free.updated.out.weight.values());
    assert_eq!(step.grad.out.bias.status(), Status::NoGradient);
    assert!(step.report().tensors().all(|(key, _)| !key.contains("mix")));
    assert!(adamw.state().keys().all(|name| !name.starts_with("mix")));
    assert!(step.report().no_gradient().is_empty());

    let budget = |path| step.report().check(path, &[(Quantity::Grad, 1.0)]);
    assert_mentions(budget("mix").unwrap_err(), &["`mix.weight` is frozen"]);
    assert_mentions(budget("out.bias").unwrap_err(), &["`out.bias` is frozen"]);
    assert_eq!([budget(""), budget("out"), budget("flat")], [Ok(()), Ok(()), Ok(())]);
}

#[test]
fn a_frozen_model_still_tracks_its_statistics() -> Result<()> {
    let mut net = Net::start();
    net.freeze();
    let progress = net.step::<f32>(&batch(0), cross_entropy, &mut optimizer("clip_norm"))?;
    assert_eq!((progress.no_gradient.len(), progress.grad_norm), (0, None));
    assert_ne!(net.flat.running_mean.values::<f32>(), Array1::<f32>::zeros(3));
    assert_eq!(net.flat.weight.values::<f64>(), Net::start().flat.weight.values::<f64>());
    Ok(())
}

#[test]
fn in_evaluation_a_row_does_not_depend_on_its_batch() -> Result<()> {
    let mut net = Net::start().with_dropout();
    net.train::<f32>(0..2, &mut optimizer("adamw"));
    let x = batch(2).0.values::<f32>();
    let alone = net.predict::<f32>(&x.slice(s![2..3, ..]))?;
    assert_eq!(net.predict::<f32>(&x)?.row(2), alone.row(0));
    Ok(())
}

#[test]
fn a_step_that_fails_changes_no_buffer() {
    let (mut net, mut optimizer) = (Net::start(), optimizer("adamw"));
    let before = snapshot(&net, &optimizer);
    let poisoned = (Approx::new(&Array2::from_elem((4, 3), f32::NAN)), batch(0).1);
    assert!(net.step::<f32>(&poisoned, cross_entropy, &mut optimizer).is_err());
    let run =
        net.bound_steps::<f32>(Bound::Tight, &[batch(0), poisoned], cross_entropy, &mut optimizer);
    assert!(run.unwrap().report().was_refused());

    let one_row = (Approx::new(&array![[1.0_f32, 2.0, 3.0]]), array![0_usize]);
    let error = net.step::<f32>(&one_row, cross_entropy, &mut optimizer).unwrap_err();
    assert_mentions(error, &["more than 1 value per channel", "`flat`", "net.rs"]);
    assert_eq!(snapshot(&net, &optimizer), before);
}

#[test]
fn batch_norm_refuses_a_negative_variance_and_bad_hyperparameters() -> Result<()> {
    let (mut net, x) = (Net::start(), batch(0).0);
    let negative = array![1.0_f32, -1.0, 1.0];
    let mut context = net.context(&x)?;
    context.param.flat.running_var = Approx::new(&negative);
    let error = context.bounds::<f32>(Bound::Tight).unwrap_err();
    assert_mentions(error, &["flat.running_var", "negative"]);

    net.flat.running_var = Buffer::new(&negative)?.nonnegative();
    assert_mentions(net.predict::<f32>(&x).unwrap_err(), &["flat.running_var", "negative"]);
    for (epsilon, momentum) in [(-1.0, 0.1), (f64::INFINITY, 0.1), (1e-5, 1.5), (1e-5, f64::NAN)] {
        net.flat = BatchNorm { epsilon, momentum, ..BatchNorm::default() };
        let culprit = if momentum == 0.1 { "`epsilon`" } else { "`momentum`" };
        assert_mentions(net.predict::<f32>(&x).unwrap_err(), &[culprit, "`flat`"]);
    }
    Ok(())
}

/// Applies one gain twice, and adds up what goes in.
#[derive(Model)]
struct Tally {
    gain: Param![],
    total: Buffer<()>,
    calls: Counter,
}

#[forward]
impl Tally {
    fn forward(&self, x: Tensor![]) -> Tensor![] {
        let once = |x: Tensor![]| {
            self.total.update(|total| total + x);
            self.calls.increment();
            x * self.gain.tensor()
        };
        let offset = if Mode::current() == Mode::Training { 0.0 } else { 0.5 };
        once(once(x)) + self.total.tensor() + offset
    }
}

fn tally() -> Tally {
    Tally { gain: Param::filled(2.0), total: Buffer::filled(0.0), calls: Counter::default() }
}

fn tally_step(model: &mut Tally) -> Result<Step<Tally>> {
    let (one, mut sgd) =
        (ndarray::arr0(1.0_f32), Optimizer::new(Sgd { rate: 0.25, weight_decay: 0.0 })?);
    model.bound_step::<f32>(&(&one, &one), |y, weight: Tensor![]| y * weight, &mut sgd)
}

#[test]
fn a_layer_used_twice_has_one_update_and_its_buffers_two() -> Result<()> {
    let mut model = tally();
    assert_eq!(model.predict::<f32>(&ndarray::arr0(1.0_f32))?[()], 4.5);
    let step = tally_step(&mut model)?;
    // No gradient flows through the buffer, though it was updated from the gain.
    assert_eq!([step.output.values().sum(), step.grad.gain.values().sum()], [7.0, 4.0]);
    assert_eq!([model.gain.values::<f32>()[()], model.total.values::<f32>()[()]], [1.0, 3.0]);
    assert_eq!(model.calls.count(), 2);
    Ok(())
}

#[test]
fn a_buffer_declared_nonnegative_must_be_shown_to_stay_so() {
    let mut model = Tally { total: Buffer::filled(0.0).nonnegative(), ..tally() };
    assert_mentions(tally_step(&mut model).unwrap_err(), &["`updated/total`", "nonnegative"]);
}
