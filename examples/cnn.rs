//! Trains a convolutional network on Fashion-MNIST, then bounds the rounding error of a step.
//!
//! The model and its budgets are in `src/cnn.rs`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_examples::cnn::Cnn;
use ulpine_examples::{fashion_mnist, show, train};

const BATCH: usize = 32;

/// Trains a small convolutional network with AdamW in native f32, then bounds the rounding error
/// of every output, gradient and update of the next step.
#[derive(Parser)]
struct Options {
    /// Write report.html, report.json and tensors.safetensors into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Selects the starting weights and the order of the batches
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many steps to train for
    #[arg(long, value_name = "N", default_value_t = 300)]
    train: u64,
}

fn run(options: Options) -> Result<bool> {
    ulpine_examples::check_folder(options.out.as_deref())?;
    let (training, (images, labels)) = fashion_mnist::load();
    let mut model = Cnn::seeded(options.seed);
    let batches = fashion_mnist::batches(&training, BATCH, options.seed);
    let (mut optimizer, batch) = train(&mut model, batches, cross_entropy, options.train)?;
    let accuracy = fashion_mnist::accuracy(&model.predict::<f32>(&images)?, &labels);
    show(format!("held-out accuracy: {:.1}%\n", 100.0 * accuracy))?;
    let step = model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer)?;
    ulpine_examples::publish(step.report(), options.out)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run(Options::parse()))
}

#[test]
fn a_little_training_is_far_better_than_chance() -> Result<()> {
    let (training, (images, labels)) = fashion_mnist::load();
    let mut model = Cnn::seeded(0);
    train(&mut model, fashion_mnist::batches(&training, 4, 0), cross_entropy, 40)?;
    let logits = model.predict::<f32>(&images.slice(ulpine::ndarray::s![..100, ..]))?;
    let accuracy = fashion_mnist::accuracy(&logits, &labels.into_iter().take(100).collect());
    assert!(accuracy >= 0.3, "{accuracy}");
    Ok(())
}
