//! Lets SmolLM2 go on with a text, and says whether rounding could have changed a token of it.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use ulpine::ndarray::{Array2, Axis, s};
use ulpine::prelude::*;
use ulpine_pretrained::command::{Folders, Outcome};
use ulpine_pretrained::llama::{Config, Llama};
use ulpine_pretrained::source::Source;
use ulpine_pretrained::text::Tokenizer;

const NAME: &str = "HuggingFaceTB/SmolLM2-135M";

/// Generates with SmolLM2-135M and a cache, then bounds the rounding error of its logits in f32.
#[derive(Parser)]
struct Options {
    /// The prompt
    #[arg(long, default_value = "The capital of France is", allow_hyphen_values = true)]
    text: String,
    /// How many tokens to add
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    #[command(flatten)]
    folders: Folders,
}

/// The likeliest token each time. Only the first call reads more than one.
fn generate(model: &Llama, config: &Config, prompt: &[u32], count: usize) -> Result<Vec<u32>> {
    let (mut keys, mut values) = (config.empty_cache(), config.empty_cache());
    let (mut unread, mut added) = (prompt.to_vec(), Vec::new());
    while added.len() < count {
        let logits;
        (logits, keys, values) = model.predict::<f32>(&(as_batch(unread), keys, values))?;
        let last = logits.slice(s![0, -1, ..]);
        let best =
            (0..last.len()).fold(0, |best, id| if last[id] > last[best] { id } else { best });
        unread = vec![best as u32];
        added.extend(&unread);
    }
    Ok(added)
}

fn as_batch(ids: Vec<u32>) -> Array2<u32> {
    ulpine::ndarray::Array1::from(ids).insert_axis(Axis(0))
}

fn bound(source: &Source, text: &str, count: usize) -> Result<Outcome> {
    let (config, tokenizer) =
        (Config::load(&source.file("config.json")?)?, Tokenizer::load(source)?);
    let most = config.max_position_embeddings;
    let prompt = tokenizer.encode(text, most)?.to_vec();
    ensure!(prompt.len() + count <= most, "the model takes at most {most} tokens in all");
    let model = Llama::load(&config, &source.weights()?)?;
    let added = generate(&model, &config, &prompt, count)?;

    // A cache would count as exact, so the bound starts from the first token.
    let ids = as_batch([&prompt, &added[..count - 1]].concat());
    let bounds = model.bound_output::<f32>(&(ids, config.empty_cache(), config.empty_cache()))?;
    let mut report = bounds.report().clone();
    for (index, name) in ["logits", "keys", "values"].iter().enumerate() {
        report.rename(&format!("output/prediction.{index}"), &format!("output/{name}"))?;
    }
    let leaders = bounds.0.leaders().into_iter().skip(prompt.len() - 1).zip(&added);
    let certain =
        leaders.filter(|&(own, &id)| own.is_certain() && own.index == id as usize).count();
    let pieces = added.iter().map(|&id| tokenizer.decode(id as usize));
    let summary = format!(
        "The text goes on with {:?}.\nOf those {count} tokens, {certain} are certainly the exact model's too.",
        pieces.collect::<Result<String>>()?
    );
    Ok(Outcome { report, summary })
}

fn main() -> ExitCode {
    let Options { text, tokens, folders } = Options::parse();
    folders.run(NAME, |source| bound(source, &text, tokens.into()))
}
