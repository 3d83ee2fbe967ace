//! Bounds a training step of MiniLM on two texts, or its forward pass on one.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::Parser;
use ulpine::Status;
use ulpine::prelude::*;
use ulpine_pretrained::command::{Folders, Outcome};
use ulpine_pretrained::minilm::{CONTEXT, MiniLm, NAME, Siamese, cosine_distance};
use ulpine_pretrained::source::Source;
use ulpine_pretrained::text::Tokenizer;

/// Twelve tokens each, with the two special ones.
const TEXTS: [&str; 2] = [
    "The quick brown fox jumps over the lazy dog.",
    "A fast red animal leaps above a sleeping hound.",
];

/// Bounds the rounding error of all-MiniLM-L6-v2 in f32.
///
/// For two texts: the hidden states, the loss (1 − the cosine of their means), every gradient and
/// one AdamW update. For one text: the hidden states.
#[derive(Parser)]
struct Options {
    /// Give it twice for a training step, or once for the forward pass alone
    #[arg(long, default_values = TEXTS, allow_hyphen_values = true)]
    text: Vec<String>,
    #[command(flatten)]
    folders: Folders,
}

fn bound_forward(source: &Source, text: &str) -> Result<Outcome> {
    let ids = Tokenizer::load(source)?.encode(text, CONTEXT)?;
    let model = MiniLm::load(&source.weights()?)?;
    let start = Instant::now();
    let mut report = model.bound_output::<f32>(&ids)?.report().clone();
    let seconds = start.elapsed().as_secs_f64();
    report.rename("output/prediction", "output/hidden")?;
    let summary = format!("The forward bound on {} tokens took {seconds:.3} s.", ids.len());
    Ok(Outcome { report, summary })
}

fn bound_step(source: &Source, a: &str, b: &str) -> Result<Outcome> {
    let tokenizer = Tokenizer::load(source)?;
    let (a, b) = (tokenizer.encode(a, CONTEXT)?, tokenizer.encode(b, CONTEXT)?);
    let model = Siamese::from(MiniLm::load(&source.weights()?)?);
    let backward = model.context(&(&a, &b))?.loss(cosine_distance, &())?;
    let step = backward.descend(&Optimizer::new(AdamW::default())?)?.bounds::<f32>(Bound::Tight)?;
    let mut report = step.report().clone();
    report.rename("output/prediction.0", "output/hidden_a")?;
    report.rename("output/prediction.1", "output/hidden_b")?;
    let (loss, a, b) = (step.loss.values().sum() as f32, a.len(), b.len());
    let tight = report.tensors().filter(|(_, tensor)| tensor.status() == Status::Tight).count();
    let summary = format!(
        "The texts, of {a} and {b} tokens, have a cosine distance of {loss}.\n\
         {tight} of {} results are tight.",
        report.tensors().count()
    );
    Ok(Outcome { report, summary })
}

fn main() -> ExitCode {
    let Options { text, folders } = Options::parse();
    folders.run(NAME, |source| match &text[..] {
        [text] => bound_forward(source, text),
        [a, b] => bound_step(source, a, b),
        more => bail!("give `--text` once or twice, not {} times", more.len()),
    })
}
