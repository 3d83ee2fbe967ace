//! Bounds the logits of DistilGPT2, and says whether rounding could have changed its next token.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use ulpine::prelude::*;
use ulpine_pretrained::command::{Folders, Outcome, verdict};
use ulpine_pretrained::distilgpt2::{CONTEXT, DistilGpt2, NAME};
use ulpine_pretrained::source::Source;
use ulpine_pretrained::text::Tokenizer;

/// Sixteen tokens.
const PROMPT: &str = "After a long day at work, she opened the door and walked into the living";

/// Bounds the rounding error of DistilGPT2's logits in f32, and says whether its top token is
/// certainly the exact model's.
#[derive(Parser)]
struct Options {
    /// The prompt
    #[arg(long, default_value = PROMPT, allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    folders: Folders,
}

fn bound(source: &Source, prompt: &str) -> Result<Outcome> {
    let tokenizer = Tokenizer::load(source)?;
    let ids = tokenizer.encode(prompt, CONTEXT)?;
    let logits = DistilGpt2::load(&source.weights()?)?.bound_output::<f32>(&ids)?;
    let mut report = logits.report().clone();
    report.rename("output/prediction", "output/logits")?;

    let (leaders, positions) = (logits.leaders(), ids.len());
    let next = leaders[positions - 1];
    let certain = leaders.iter().filter(|leader| leader.is_certain()).count();
    let summary = format!(
        "The next token is {} ({:?}), {}.\nThe top token is certain at {certain} of {positions} positions.",
        next.index,
        tokenizer.decode(next.index)?,
        verdict(next),
    );
    Ok(Outcome { report, summary })
}

fn main() -> ExitCode {
    let Options { text, folders } = Options::parse();
    folders.run(NAME, |source| bound(source, &text))
}
