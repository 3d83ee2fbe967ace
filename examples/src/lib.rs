//! What the examples share.

pub mod cnn;
pub mod fashion_mnist;
pub mod gpt;

use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use ulpine::prelude::*;
use ulpine::{Feed, Forward, Report, Result, Tensors};

/// A bar for `steps` training steps. It shows only on a terminal.
pub fn training_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("training {bar:40} {pos}/{len} {msg}");
    ProgressBar::new(steps).with_style(style.expect("the template is valid"))
}

/// Takes a step of AdamW in native f32 for each of the next `steps` batches. Returns the optimizer,
/// to go on with, and the batch that comes next.
pub fn train<M: Forward, T: Tensors, X: Feed<M::Input>, Y: Feed<T>>(
    model: &mut M,
    mut batches: impl Iterator<Item = (X, Y)>,
    loss: fn(M::Output, T) -> Tensor![],
    steps: u64,
) -> Result<(Optimizer<AdamW>, (X, Y))> {
    let mut next = || batches.next().expect("the batches are endless");
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let bar = training_bar(steps);
    for _ in 0..steps {
        let progress = model.step::<f32>(&next(), loss, &mut optimizer)?;
        bar.set_message(format!("loss {:.3}", progress.loss));
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok((optimizer, next()))
}

/// Prints `report`, and saves it if there is a `folder`. Returns whether every result has a bound.
pub fn publish(report: &Report, folder: Option<PathBuf>) -> Result<bool> {
    // Saving comes first, so that a closed pipe does not cost the folder.
    if let Some(folder) = folder {
        report.save(&folder)?;
        report.save_html(folder.join("report.html"))?;
    }
    println!("{report}");
    Ok(report.tensors().all(|(_, tensor)| tensor.error().is_finite()))
}

/// Prints an error, and gives the exit code: 0 if `outcome` is true, 1 if false, 2 on an error.
pub fn exit(outcome: Result<bool>) -> ExitCode {
    match outcome {
        Ok(fine) => ExitCode::from(u8::from(!fine)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
