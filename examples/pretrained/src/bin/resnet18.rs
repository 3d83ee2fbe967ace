//! Bounds the logits of ResNet-18, and says whether rounding could have changed its top class.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use ulpine::prelude::*;
use ulpine_pretrained::command::{Folders, Outcome, verdict};
use ulpine_pretrained::picture;
use ulpine_pretrained::resnet18::{NAME, ResNet18};
use ulpine_pretrained::source::Source;

/// Bounds the rounding error of ResNet-18's logits in f32, and says whether its top class is
/// certainly the exact model's.
#[derive(Parser)]
struct Options {
    /// A PNG or JPEG file
    image: PathBuf,
    #[command(flatten)]
    folders: Folders,
}

fn bound(source: &Source, image: &Path) -> Result<Outcome> {
    let images = picture::read(image)?;
    let logits = ResNet18::load(&source.weights()?)?.bound_output::<f32>(&images)?;
    let mut report = logits.report().clone();
    report.rename("output/prediction", "output/logits")?;

    let top = logits.leaders()[0];
    let summary = format!("The top ImageNet class is {}, {}.", top.index, verdict(top));
    Ok(Outcome { report, summary })
}

fn main() -> ExitCode {
    let Options { image, folders } = Options::parse();
    folders.run(NAME, |source| bound(source, &image))
}
