//! What the examples share.

pub mod cnn;
pub mod fashion_mnist;
pub mod gpt;

use std::fmt::Display;
use std::io::{ErrorKind, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use ulpine::prelude::*;
use ulpine::{Error, Feed, Forward, Report, Result, Tensors};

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

/// Prints `text` and a newline. A reader that has left, as `head` does, is no error.
pub fn show(text: impl Display) -> Result<()> {
    write_line(stdout(), text)
}

fn write_line(mut out: impl Write, text: impl Display) -> Result<()> {
    match writeln!(out, "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::File { path: "standard output".into(), source: error.into() })
        }
        _ => Ok(()),
    }
}

/// Refuses a `folder` that [`publish`] could not write to, so that no work is lost with it.
pub fn check_folder(folder: Option<&Path>) -> Result<()> {
    let Some(folder) = folder else { return Ok(()) };
    let files = ["report.json", "tensors.safetensors", "report.html"];
    files.iter().try_for_each(|file| ulpine::check_writable(folder.join(file)))
}

/// Prints `report`, and saves it if there is a `folder`. Returns whether every result has a bound.
pub fn publish(report: &Report, folder: Option<PathBuf>) -> Result<bool> {
    if let Some(folder) = folder {
        report.save(&folder)?;
        report.save_html(folder.join("report.html"))?;
    }
    show(report)?;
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

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let (_, writer) = std::io::pipe().unwrap();
    assert!(write_line(writer, "a table").is_ok());
    assert!(write_line(&mut [0_u8; 2][..], "a table").is_err());
}
