//! Trains a small GPT on a short story, lets it write, and bounds the rounding error of a step.
//!
//! The model and its budgets are in `src/gpt.rs`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::NonEmptyStringValueParser;
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_examples::gpt::{self, CONTEXT, Gpt};
use ulpine_examples::{show, train};

const BATCH: usize = 8;
const SAMPLE_LENGTH: usize = 240;

/// Trains a character-level GPT with AdamW in native f32 and prints a sample. Then prints bounds
/// on the rounding error of every output, gradient and update of the next step.
#[derive(Parser)]
struct Options {
    /// Write report.html, report.json and tensors.safetensors into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Selects the starting weights, the batches and the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many steps to train for
    #[arg(long, value_name = "N", default_value_t = 500)]
    train: u64,
    /// The start of the sample, in ASCII
    #[arg(long, default_value = "The keeper", value_parser = NonEmptyStringValueParser::new())]
    prompt: String,
}

fn run(options: Options) -> Result<bool> {
    ulpine_examples::check_folder(options.out.as_deref())?;
    // A bad prompt should not cost a training run.
    gpt::encode(&options.prompt)?;
    let mut model = Gpt::seeded(options.seed);
    let batches = gpt::batches(BATCH, CONTEXT, options.seed);
    let (mut optimizer, batch) = train(&mut model, batches, cross_entropy, options.train)?;
    show(model.continue_text(&options.prompt, SAMPLE_LENGTH, options.seed)? + "\n")?;
    let step = model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer)?;
    ulpine_examples::publish(step.report(), options.out)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run(Options::parse()))
}

#[test]
fn a_little_training_learns_which_characters_are_common() -> Result<()> {
    let mut model = Gpt::seeded(0);
    let (mut optimizer, batch) = train(&mut model, gpt::batches(2, 8, 0), cross_entropy, 5)?;
    let loss = model.step::<f32>(&batch, cross_entropy, &mut optimizer)?.loss;
    // A uniform guess has a loss of ln 96 = 4.56.
    assert!(loss < 3.8, "{loss}");
    let text = model.continue_text("The\n", 4, 0)?;
    assert!(text.starts_with("The\n") && text.len() == 8, "{text:?}");
    assert!(model.continue_text("Thé", 1, 0).is_err());
    Ok(())
}
