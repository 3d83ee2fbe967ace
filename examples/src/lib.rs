//! What the examples share.

pub mod cnn;
pub mod fashion_mnist;
pub mod gpt;

use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};

/// A bar for `steps` training steps. It shows only on a terminal.
pub fn training_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("training {bar:40} {pos}/{len} {msg}");
    ProgressBar::new(steps).with_style(style.expect("the template is valid"))
}

/// Prints an error, and gives the exit code: 0 if `outcome` is true, 1 if false, 2 on an error.
pub fn exit(outcome: ulpine::Result<bool>) -> ExitCode {
    match outcome {
        Ok(fine) => ExitCode::from(u8::from(!fine)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
