//! The approximation context, and backward passes from seeds.

use ndarray::{ArrayD, array};
use ulpine::prelude::*;
use ulpine::{Result, Status};
use ulpine_tests::audit::{Audit, gradients_by_key};
use ulpine_tests::formula::{Formula, only, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::models::{Mlp, PartlyUsed};

/// 3x², with the product of x and w named.
#[derive(Model)]
struct Parabola {
    w: Param![1],
}

#[forward]
impl Parabola {
    fn forward(&self, x: Tensor![1]) -> Tensor![1] {
        #[named]
        let slope = x * self.w.tensor();
        (slope * x).named("last")
    }
}

fn parabola() -> Parabola {
    Parabola { w: Param::filled(3.0) }
}

fn seed(value: f32) -> Option<Approx> {
    Some(Approx::new(&array![value]))
}

fn number(array: &Option<ArrayD<f64>>) -> Option<f64> {
    array.as_ref().map(|array| array[0])
}

#[test]
fn spec_8_2_14_every_node_has_an_exact_a_runtime_and_a_bound_evaluation() -> Result<()> {
    let model = parabola();
    let context = model.context(&array![0.1_f32])?;
    let (exact, runtime) = (context.exact()?, context.runtime::<f32>()?);
    let x = Real::from_f64(0.1_f32.into());
    assert_eq!(exact.named.slope[0], &x * Real::from(3));
    assert_eq!(exact.output[0], x.square() * Real::from(3));
    assert_eq!([runtime.named.slope[0], runtime.inner["last"][0]], [0.1 * 3.0, 0.1 * 3.0 * 0.1]);
    for method in BOUNDS {
        let bounds = context.bounds::<f32>(method)?;
        let keys: Vec<String> = bounds.iter().map(|(key, _)| key).collect();
        assert_eq!(keys, ["input/x", "param/w", "named/slope", "named/last", "output/prediction"]);
        for ((_, bounded), ((_, exact), (_, runtime))) in
            bounds.iter().zip(exact.iter().zip(runtime.iter()))
        {
            assert_eq!(bounded.values(), runtime.mapv(f64::from));
            Audit::default().tensor(bounded, exact).unwrap();
        }
        assert_eq!([bounds.input.x.error(), bounds.param.w.error()], [0.0; 2]);
        assert!(0.0 < bounds.output.error() && bounds.output.error() < 3e-9);
    }
    Ok(())
}

#[test]
fn spec_8_2_14_inputs_and_parameters_take_new_values_and_errors() -> Result<()> {
    let model = parabola();
    let mut context = model.context(&array![1_f32])?;
    context.input.x = Approx::new(&array![2_f32]).with_error(0.25)?;
    context.param.w.declare_error(0.5)?;
    for method in BOUNDS {
        let bounds = context.bounds::<f32>(method)?;
        // At worst 3.5 · 2.25 − 6, and 3.5 · 2.25² − 12.
        for (tensor, worst) in [(&bounds.named.slope, 1.875), (&bounds.output, 5.71875)] {
            assert!((worst..worst + 1e-9).contains(&tensor.error()), "{bounds}");
        }
    }
    assert_eq!(model.bound_output::<f32>(&array![2_f32])?.error(), 0.0);

    context.param.w = Approx::new(&array![1_f32, 2.0]);
    assert_mentions(context.bounds::<f32>(Bound::Tight).unwrap_err(), &["param/w", "[2]", "[1]"]);
    Ok(())
}

#[test]
fn spec_8_2_15_any_node_takes_a_seed_and_seeds_add_up() -> Result<()> {
    let model = parabola();
    let context = model.context(&array![2_f32])?;
    let gradients = |seeds: &_| -> Result<_> {
        let grad = context.backward(seeds)?.runtime::<f64>()?.grad;
        Ok([&grad.input.x, &grad.param.w, &grad.named.slope, &grad.output].map(number))
    };
    let mut seeds = context.seeds();
    seeds.named.slope = seed(10.0);
    assert_eq!(gradients(&seeds)?, [Some(30.0), Some(20.0), Some(10.0), None]);
    seeds.output = seed(1.0);
    assert_eq!(gradients(&seeds)?, [42.0, 24.0, 12.0, 1.0].map(Some));
    (seeds.input.x, seeds.param.w) = (seed(100.0), seed(200.0));
    assert_eq!(gradients(&seeds)?, [142.0, 224.0, 12.0, 1.0].map(Some));
    seeds.inner.insert("last".into(), seed(-1.0));
    assert_eq!(gradients(&seeds)?, [130.0, 220.0, 10.0, 1.0].map(Some));
    Ok(())
}

#[test]
fn spec_8_2_15_a_seeds_error_reaches_the_gradients() -> Result<()> {
    let model = parabola();
    let context = model.context(&array![2_f32])?;
    let mut seeds = context.seeds();
    seeds.output = Some(Approx::new(&array![1_f32]).with_error(0.125)?);
    for method in BOUNDS {
        let bounds = context.backward(&seeds)?.bounds::<f32>(method)?;
        assert_eq!(bounds.output.error(), 0.0);
        for (tensor, worst) in [(&bounds.grad.input.x, 1.5), (&bounds.grad.param.w, 0.5)] {
            assert!((worst..worst + 1e-9).contains(&tensor.error()), "{bounds}");
        }
    }
    Ok(())
}

#[test]
fn spec_8_2_15_accumulation_is_a_rounded_addition() {
    // The two uses contribute 1 and 2^-30, each exactly. Only their sum rounds.
    let (twice, input) = (Formula::new(|a, _| a + a / 1_073_741_824.0), only(&[0.0]));
    let [tight, running] =
        BOUNDS.map(|method| twice.bound_gradients::<f32>(method, &input).grad.input.a.clone());
    assert_eq!((tight.values()[0], tight.status()), (1.0, Status::Tight));
    assert!((1.0..1.001).contains(&(tight.error() * 2_f64.powi(30))));
    assert!((1.0..1.001).contains(&(running.error() * 2_f64.powi(24))));
}

#[test]
fn a_backward_pass_needs_a_seed_that_fits() -> Result<()> {
    let model = parabola();
    let context = model.context(&array![2_f32])?;
    let mut seeds = context.seeds();
    assert_mentions(context.backward(&seeds).err().unwrap(), &["at least one seed"]);
    seeds.named.slope = Some(Approx::new(&array![1_f32, 2.0]));
    assert_mentions(context.backward(&seeds).err().unwrap(), &["named/slope", "[2]", "[1]"]);
    Ok(())
}

#[test]
fn tight_bounds_are_within_a_hundredth_of_the_true_error() -> Result<()> {
    let (model, (x, labels)) = (Mlp::seeded(3), Mlp::batch());
    let backward = model.context(&x)?.loss(cross_entropy, &labels)?;
    let (bounds, mut audit) = (backward.bounds::<f32>(Bound::Tight)?, Audit::default());
    audit.report(bounds.report(), &gradients_by_key(backward.exact()?), "a small network");
    for (key, tensor) in bounds.report().tensors() {
        assert_eq!(tensor.status(), Status::Tight, "{key}");
        assert!(0.0 < tensor.error() && tensor.error() <= 1.01 * tensor.error_lower(), "{key}");
    }
    let running = backward.bounds::<f32>(Bound::Running)?;
    assert_eq!((running.loss.status(), running.loss.error_lower()), (Status::Loose, 0.0));
    Ok(())
}

#[test]
fn an_error_near_the_top_of_f64_is_not_called_tight_for_that() -> Result<()> {
    // In f32 the sum loses b. The exact result is between 5e306 and 1.5e307.
    let magnified = Formula::new(|a, b| (0..9).fold(a + b - a, |x, _| x * 1e35));
    let input = (vector(&[1.0]), vector(&[1e-8]).with_error(5e-9)?);
    let result = magnified.bound::<f32>(Bound::Tight, &input);
    assert!(result.error_lower() > 4e306 && result.error() > 2.0 * result.error_lower());
    assert_eq!(result.status(), Status::Loose);
    Ok(())
}

#[test]
fn a_parameter_without_a_gradient_is_reported_and_left_alone() -> Result<()> {
    let (mut model, mut optimizer) = (PartlyUsed::seeded(0), Optimizer::new(AdamW::default())?);
    let before = model.clone();
    let idle = ["frozen.weight", "frozen.bias", "unused.weight", "unused.bias"];
    assert_eq!(model.step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer)?.no_gradient, idle);
    let step = model.bound_step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer)?;
    assert_eq!(step.report().no_gradient(), idle);
    for tensor in [&step.grad.unused.bias, &step.updated.frozen.weight] {
        assert_eq!((tensor.status(), tensor.error()), (Status::NoGradient, f64::INFINITY));
    }
    assert_mentions(&step, &["no gradient", "No gradient reaches frozen.weight"]);
    assert_eq!(model.frozen.weight.values::<f32>(), before.frozen.weight.values::<f32>());
    assert_ne!(model.used.weight.values::<f32>(), before.used.weight.values::<f32>());
    assert!(optimizer.state().keys().all(|name| name.starts_with("used.")));
    Ok(())
}

#[test]
fn a_loss_may_have_no_target() -> Result<()> {
    let mut model = Parabola { w: Param::filled(3.0) };
    let mut optimizer = Optimizer::new(Sgd { rate: 0.25, weight_decay: 0.0 })?;
    let step = model.bound_step::<f32>(&(array![2.0_f32], ()), |y, ()| y.sum(), &mut optimizer)?;
    assert_eq!([step.loss.values().sum(), step.grad.w.values()[0]], [12.0, 4.0]);
    assert_eq!(model.w.values::<f32>(), array![2.0]);
    Ok(())
}
