//! The options, the output and the exit codes of every command.

use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ulpine::{Leader, Report, printable};

use crate::source::Source;

/// The options of every command.
#[derive(clap::Args)]
pub struct Folders {
    /// Write report.json and tensors.safetensors into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Read the model's files from this folder, instead of Hugging Face
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
}

/// What a command found.
pub struct Outcome {
    /// Printed as a table, and saved.
    pub report: Report,
    /// Printed under the table.
    pub summary: String,
}

impl Folders {
    /// Runs `bound` on the files of the model called `name`, then saves and prints what it found.
    ///
    /// The exit code is 0 if every result has a bound, 1 if not, and 2 on an error.
    pub fn run(&self, name: &str, bound: impl FnOnce(&Source) -> Result<Outcome>) -> ExitCode {
        let source = Source { name, folder: self.model.as_deref() };
        match self.prepare().and_then(|()| bound(&source)).and_then(|found| self.deliver(found)) {
            Ok(code) => code,
            Err(error) => {
                // It may quote a file or a server, which must not get to control the terminal.
                let lines: Vec<String> = format!("{error:#}").lines().map(printable).collect();
                eprintln!("error: {}", lines.join("\n"));
                ExitCode::from(2)
            }
        }
    }

    /// A folder that cannot be written should fail before the long part.
    fn prepare(&self) -> Result<()> {
        let Some(out) = &self.out else { return Ok(()) };
        std::fs::create_dir_all(out)
            .with_context(|| format!("could not make the folder {out:?}"))?;
        let files = ["report.json", "tensors.safetensors"];
        Ok(files.iter().try_for_each(|file| ulpine::check_writable(out.join(file)))?)
    }

    fn deliver(&self, Outcome { report, summary }: Outcome) -> Result<ExitCode> {
        if let Some(out) = &self.out {
            report.save(out)?;
        }
        match writeln!(stdout(), "{report}\n\n{summary}") {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error.into()),
            _ => {}
        }
        let has_unbounded = report.tensors().any(|(_, tensor)| !tensor.error().is_finite());
        Ok(ExitCode::from(u8::from(has_unbounded)))
    }
}

/// What the bounds say about a model's first choice.
pub fn verdict(leader: Leader) -> &'static str {
    match leader.is_certain() {
        true => "certainly the exact model's too",
        false => "too close to call: the exact model's may be another",
    }
}
