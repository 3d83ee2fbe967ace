//! Gradients inside `forward`. `oracles/pytorch/make_recipe_fixtures.py` mirrors the tables.

use ulpine::certificate::InputBox;
use ulpine::formats::{BF16, Mixed};
use ulpine::judge::Candidate;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Options, Result, Status};
use ulpine_tests::audit::{Audit, gradients_by_key, step_by_key};
use ulpine_tests::formula::{Formula, only};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::recipes::{FIXTURE, assert_close, examples};

type Matrix = Tensor![2, 3];

/// Each function's name, and b times its first and its second derivative.
macro_rules! derivatives {
    (|$a:ident, $b:ident| $($name:literal: $body:expr,)*) => {{
        [$({
            fn first($a: Matrix, $b: Matrix) -> Matrix {
                $body.sum().grad($a) * $b
            }
            ($name, [
                Formula::new(|a, b| first(a.reshape_dyn(), b.reshape_dyn()).reshape_dyn()),
                Formula::new(|a, b| first(a.reshape_dyn(), b.reshape_dyn()).sum().grad(a) * b),
            ])
        }),*]
    }};
}

fn functions() -> [(&'static str, [Formula; 2]); 18] {
    derivatives! { |a, b|
        "sigmoid": a.sigmoid() * b,
        "silu": a.silu() * b,
        "softplus": a.softplus() * b,
        "tanh": a.tanh() * b,
        "gelu": a.gelu() * b,
        "gelu_tanh": a.gelu_tanh() * b,
        "relu": a.relu().square() * a * b,
        "erf": a.erf() * b,
        "sin": a.sin() * b,
        "asin": (a * 0.4).asin() * b,
        "acos": (a * 0.4).acos() * b,
        "atan2": a.atan2(b),
        "quotient": b / (a.exp() + 1.0).ln().sqrt(),
        "softmax": a.softmax() * b,
        "log_softmax": a.log_softmax() * b,
        "gram": a.matmul_transposed(a).matmul(a) * b,
        "huber": huber(a, b, 1.0).square(),
        "logistic_loss": binary_cross_entropy_with_logits(a, b),
    }
}

fn operands() -> (Approx, Approx) {
    (Approx::new(&FIXTURE["derivatives/a"]), Approx::new(&FIXTURE["derivatives/b"]))
}

#[test]
fn derivatives_up_to_the_third_agree_with_pytorch() -> Result<()> {
    for (name, formulas) in functions() {
        for (order, formula) in (1..).zip(formulas) {
            let ours = formula.backward(&operands()).runtime::<f64>()?;
            let [a, b] = [&ours.grad.input.a, &ours.grad.input.b].map(|x| x.as_ref().unwrap());
            for (key, ours) in [("output", &ours.output), ("a", a), ("b", b)] {
                assert_close(ours, &format!("derivatives/{name}/{order}/{key}"));
            }
        }
    }
    Ok(())
}

#[test]
fn both_bounds_contain_the_exact_second_derivatives() -> Result<()> {
    let mut audit = Audit::default();
    for (name, [formula, _]) in functions() {
        let backward = formula.backward(&operands());
        let exact = gradients_by_key(backward.exact()?);
        for method in BOUNDS {
            audit.report(backward.bounds::<f32>(method)?.report(), &exact, name);
        }
    }
    audit.assert_shares(800, 0.99, 0.3);
    Ok(())
}

#[derive(Model, Init)]
struct Critic {
    hidden: Linear<3, 8>,
    conv: Conv1d<2, 2, 2>,
    layer_norm: LayerNorm<6>,
    batch_norm: BatchNorm<6>,
    rms_norm: RmsNorm<6>,
    out: Linear<6, 3>,
}

#[forward]
impl Critic {
    fn forward(&self, x: Tensor![Batch; 3], labels: Indices![Batch]) -> Tensor<()> {
        let h = self.hidden.forward(x).leaky_relu(0.2).reshape::<Tensor![Batch; 2, 4]>();
        let h: Tensor![Batch; 2, 3] = self.conv.forward(h);
        let h = self.layer_norm.forward(h.flatten()).tanh();
        let h = self.rms_norm.forward(self.batch_norm.forward(h));
        let loss = cross_entropy(self.out.forward(h), labels);
        loss + (loss.grad(x).square().sum_last().sqrt() - 1.0).square().mean() * 10.0
    }
}

fn critic() -> Result<Critic> {
    let mut critic = Critic::seeded(0);
    let start = |name: &str| &FIXTURE[&format!("critic/start/{name}")];
    macro_rules! copy {
        ($($layer:ident.$field:ident),*) => {$(
            critic.$layer.$field = Param::new(start(concat!(stringify!($layer), ".", stringify!($field))))?.into();
        )*};
    }
    copy!(hidden.weight, hidden.bias, conv.weight, conv.bias, layer_norm.weight, layer_norm.bias);
    copy!(batch_norm.weight, batch_norm.bias, rms_norm.weight, out.weight, out.bias);
    critic.rms_norm.epsilon = 1e-5;
    Ok(critic)
}

fn sgd() -> Result<Optimizer<Sgd>> {
    Optimizer::new(Sgd { rate: 0.01, weight_decay: 0.0 })
}

#[test]
fn training_with_a_gradient_penalty_agrees_with_pytorch() -> Result<()> {
    let batches = Vec::from_iter(examples(0..3).into_iter().map(|example| (example, ())));
    let run = critic()?.bound_steps::<f64>(Bound::Running, &batches, |y, ()| y, &mut sgd()?)?;
    let keys = FIXTURE.keys().filter_map(|key| key.strip_prefix("critic/"));
    for key in keys.filter(|key| !key.starts_with("start/")) {
        assert_close(&run.report().get(key).unwrap().values(), &format!("critic/{key}"));
    }
    Ok(())
}

#[test]
fn a_penalised_step_is_tight_and_contains_the_exact_one() -> Result<()> {
    let (critic, mut audit) = (critic()?, Audit::default());
    let context = critic.training_context(&examples(0..1)[0], 0)?;
    let descent = context.loss(|y, ()| y, &())?.descend(&sgd()?)?;
    let exact = step_by_key(descent.exact()?);
    for step in [descent.bounds::<f32>(Bound::Tight)?, descent.bounds::<Mixed<BF16>>(Bound::Tight)?]
    {
        audit.report(step.report(), &exact, "penalty");
        assert_eq!(step.grad.hidden.weight.status(), Status::Tight);
        assert!(step.report().blame("grad/hidden.weight").is_ok());
    }
    audit.assert_shares(300, 1.0, 0.8);
    Ok(())
}

#[test]
fn a_tensor_that_no_gradient_reaches_is_refused() {
    for formula in
        [Formula::new(|a, b| a.sum().grad(b)), Formula::new(|a, _| a.detach().sum().grad(a))]
    {
        let error = formula.predict::<f32>(&only(&[1.0])).unwrap_err();
        assert_mentions(error, &["no gradient reaches", "penalties.rs"]);
    }
}

#[test]
fn a_penalty_can_be_judged_and_has_ranges_only_for_ulpines_own_execution() -> Result<()> {
    let critic = critic()?;
    let backward = critic.training_context(&examples(0..1)[0], 0)?.loss(|y, ()| y, &())?;
    let results = backward.program()?.run(&Options::of::<f32>())?;
    let candidate = results.iter().fold(Candidate::new(), |all, (key, x)| all.with_stored(key, x));
    backward.judge(&candidate, &Profile::any_order())?.assert_passes();

    let formula = functions()[0].1[0];
    let context = formula.context(&operands())?;
    assert!(context.ranges(&InputBox::new(), &Profile::ulpine()).is_ok());
    assert!(context.ranges(&InputBox::new(), &Profile::any_order()).is_err());
    Ok(())
}
