//! A layer and an optimizer of one's own. Both are bounded with no error analysis of their own.
//!
//! `cargo run --release --example custom`

use std::process::ExitCode;

use ulpine::ndarray::Array2;
use ulpine::optim::{Contract, Slot, Update, check_range};
use ulpine::prelude::*;
use ulpine::shape::Dyn;
use ulpine_examples::show;

/// Divides by a running root mean square of its input, then applies x + sin²(αx) / α.
#[derive(Model)]
struct ScaledSnake<const N: usize> {
    alpha: Param![N],
    mean_square: Buffer<()>,
}

impl<const N: usize> Init for ScaledSnake<N> {
    fn init(_: &mut Rng) -> Self {
        Self { alpha: Param::filled(1.0), mean_square: Buffer::filled(1.0).nonnegative() }
    }
}

#[forward]
impl<const N: usize> ScaledSnake<N> {
    fn forward<S: Features<N>>(&self, x: Tensor<S>) -> Tensor<S> {
        // Only a training step updates a buffer.
        self.mean_square.update(|old| old * 0.9 + x.square().mean() * 0.1);
        let x = x / (self.mean_square.tensor() + 1e-5).sqrt();
        x + (x * self.alpha.tensor()).sin().square() / self.alpha.tensor()
    }
}

#[derive(Model, Init)]
struct Curve {
    hidden: Linear<1, 16>,
    snake: ScaledSnake<16>,
    out: Linear<16, 1>,
}

#[forward]
impl Curve {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        self.out.forward(self.snake.forward(self.hidden.forward(x)))
    }
}

/// Adamax: Adam with a decaying maximum in place of the second moment.
struct Adamax {
    rate: f64,
}

impl Contract for Adamax {
    fn name(&self) -> &str {
        "Adamax"
    }

    fn check(&self) -> ulpine::Result<()> {
        check_range("rate", self.rate, 0.0..)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::new("exp_avg"), Slot::nonnegative("exp_inf")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let beta = Constant::from(0.9);
        let average = step.state("exp_avg") * &beta + step.grad * (1.0 - &beta);
        let peak = (step.state("exp_inf") * 0.999).maximum(step.grad.abs() + 1e-8);
        step.set_state("exp_avg", average);
        step.set_state("exp_inf", peak);
        // Constants are combined exactly, and rounded once.
        let rate = step.rate(self.rate) / (1.0 - beta.powi(step.number));
        step.param - average / peak * rate
    }
}

/// Fits a sine. Gives the first loss, and the bounds of the last step.
fn train() -> ulpine::Result<(f64, Step<Curve>)> {
    let x = Array2::from_shape_fn((32, 1), |(row, _)| row as f32 / 8.0 - 2.0);
    let batch = (&x, x.mapv(|x| (2.0 * x).sin()));
    let mut model = Curve::seeded(0);
    let mut optimizer = Optimizer::new(Adamax { rate: 0.1 })?
        .with_clipping(Clipping::Norm(1.0))?
        .with_schedule(Schedule::cosine(120, 0.1)?);

    let first = model.step::<f32>(&batch, mse, &mut optimizer)?.loss;
    for _ in 1..100 {
        model.step::<f32>(&batch, mse, &mut optimizer)?;
    }
    Ok((first, model.bound_step::<f32>(&batch, mse, &mut optimizer)?))
}

fn run() -> ulpine::Result<bool> {
    let (first, step) = train()?;
    show(format!("loss {first:.4} at the start, {:.4} now\n", step.loss.magnitude()))?;
    ulpine_examples::publish(step.report(), None)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run())
}

#[test]
fn it_learns_and_every_result_is_bounded_tightly() -> ulpine::Result<()> {
    let (first, step) = train()?;
    assert!(step.loss.magnitude() < first / 10.0, "{step}");
    assert!(step.report().tensors().all(|(_, x)| x.status() == ulpine::Status::Tight), "{step}");
    assert!(step.updated.snake.mean_square.relative_error() < 1e-6, "{step}");
    assert!(step.state["snake.alpha.exp_inf"].relative_error() < 1e-5, "{step}");
    Ok(())
}
