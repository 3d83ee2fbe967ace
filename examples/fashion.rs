//! Trains a small network on Fashion-MNIST, then bounds the rounding error of its next steps.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use ulpine::ndarray::Array2;
use ulpine::prelude::*;
use ulpine::{Result, Scalar};
use ulpine_examples::fashion_mnist::{self, Labelled};
use ulpine_examples::show;

const BATCH: usize = 32;
const TRAINING_STEPS: u64 = 500;

#[derive(Model, Init)]
#[budgets(case = step_after_training, loss = 1e-6)]
#[range_budget(case = trained_model, over(images = 0.0..=1.0), output = 0.02)]
struct Mlp {
    #[budget(grad = 1e-6, update = 1e-7)]
    hidden: Linear<784, 64>,
    #[budget(grad = 1e-6, update = 1e-7)]
    out: Linear<64, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(images).relu())
    }
}

/// Trains a 784-64-10 network for 500 steps of AdamW in native f32, then bounds the rounding
/// error of every output, gradient and update of the steps that follow.
#[derive(Parser)]
struct Options {
    /// Write report.html, report.json and tensors.safetensors into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Selects the starting weights and the order of the batches
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The arithmetic of the bounded steps
    #[arg(long, value_enum, default_value = "f32")]
    scalar: ScalarName,
    /// How errors are bounded
    #[arg(long, value_enum, default_value = "tight")]
    bound: BoundName,
    /// How many steps to bound
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    steps: u16,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScalarName {
    F32,
    Fp32,
    Ieee32,
}

#[derive(Clone, Copy, ValueEnum)]
enum BoundName {
    Tight,
    Running,
}

struct Trained {
    model: Mlp,
    optimizer: Optimizer<AdamW>,
    accuracy: f64,
    next_batches: Vec<Labelled>,
}

fn train(seed: u64, further_steps: usize) -> Result<Trained> {
    let (training, (images, labels)) = fashion_mnist::load();
    let mut batches = fashion_mnist::batches(&training, BATCH, seed);
    let mut model = Mlp::seeded(seed);
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let bar = ulpine_examples::training_bar(TRAINING_STEPS);
    for batch in batches.by_ref().take(TRAINING_STEPS as usize) {
        let progress = model.step::<f32>(&batch, cross_entropy, &mut optimizer)?;
        bar.set_message(format!("loss {:.3}", progress.loss));
        bar.inc(1);
    }
    bar.finish_and_clear();
    let accuracy = fashion_mnist::accuracy(&model.predict::<f32>(&images)?, &labels);
    Ok(Trained { model, optimizer, accuracy, next_batches: batches.take(further_steps).collect() })
}

impl Trained {
    fn bound<S: Scalar>(mut self, bound: Bound) -> Result<Step<Mlp>> {
        self.model.bound_steps::<S>(bound, &self.next_batches, cross_entropy, &mut self.optimizer)
    }
}

fn step_after_training() -> Result<Step<Mlp>> {
    train(0, 1)?.bound::<f32>(Bound::Tight)
}

fn trained_model() -> Result<(Mlp, Array2<f32>)> {
    Ok((train(0, 0)?.model, Array2::zeros((1, 784))))
}

/// Returns whether every result has a bound.
fn run(options: Options) -> Result<bool> {
    ulpine_examples::check_folder(options.out.as_deref())?;
    let trained = train(options.seed, options.steps.into())?;
    let percent = 100.0 * trained.accuracy;
    show(format!("held-out accuracy after {TRAINING_STEPS} steps: {percent:.1}%\n"))?;
    let bound = match options.bound {
        BoundName::Tight => Bound::Tight,
        BoundName::Running => Bound::Running,
    };
    let step = match options.scalar {
        ScalarName::F32 => trained.bound::<f32>(bound),
        ScalarName::Fp32 => trained.bound::<FP32>(bound),
        ScalarName::Ieee32 => trained.bound::<IEEE32Exec>(bound),
    }?;
    ulpine_examples::publish(step.report(), options.out)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run(Options::parse()))
}

#[test]
fn training_reaches_three_in_four() -> Result<()> {
    assert!(train(0, 0)?.accuracy >= 0.75);
    Ok(())
}
