//! Prints what a command found, as text or as JSON, and gives the exit code.

use std::io::{self, Write};

use serde_json::{Value, json};
use ulpine::{printable, printable_json};

use crate::destination::Page;
use crate::failure::{Failure, Result};

/// The library's messages name its own API. These are the command's words for the same.
const WORDS: [(&str, &str); 3] = [
    ("`Limits::memory`", "`--memory`"),
    ("`judge_strictly`", "`--strict`"),
    ("`findings()`", "the page that `--out` writes"),
];

pub struct Outcome {
    pub passes: bool,
    pub text: String,
    /// An object, to which `passes` is added.
    pub json: Value,
    /// It is written last, so that no result waits for it or is lost with it.
    pub page: Option<Page>,
}

pub fn print(outcome: Result<Outcome>, as_json: bool) -> u8 {
    let Outcome { passes, text, mut json, page } = match outcome {
        Ok(outcome) => outcome,
        Err(failure) => return print_failure(&failure, as_json),
    };
    json["passes"] = passes.into();
    let printed = to_stdout(&if as_json { printable_json(&json) } else { for_terminal(&text) });
    match page.map_or(Ok(()), Page::write).and(printed) {
        Ok(()) => u8::from(!passes),
        // Standard output has had its one document.
        Err(failure) => print_failure(&failure, false),
    }
}

/// Prints the help, the version, or what is wrong with the arguments.
pub fn of_usage(error: &clap::Error, as_json: bool) -> u8 {
    if !error.use_stderr() {
        let _ = error.print();
        return 0;
    }
    let message = error.to_string();
    if as_json {
        let message = message.trim_start_matches("error: ").trim_end();
        return print_failure(&Failure::bad_input(message), true);
    }
    let _ = write!(io::stderr(), "{}", for_terminal(&message));
    2
}

fn print_failure(failure: &Failure, as_json: bool) -> u8 {
    let message = for_terminal(&failure.message);
    // There is nowhere left to say that these writes failed.
    if as_json {
        let _ = to_stdout(&printable_json(&json!({ "passes": false, "error": message })));
    }
    let (label, code) = if failure.is_verdict { ("FAILED", 1) } else { ("error", 2) };
    let _ = writeln!(io::stderr(), "{label}: {message}");
    code
}

fn for_terminal(text: &str) -> String {
    let text = WORDS.iter().fold(text.to_owned(), |text, (api, own)| text.replace(api, own));
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// A reader that has seen enough, as `head` has, is no error.
fn to_stdout(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::bad_input(format!("the result could not be printed: {error}")))
        }
        _ => Ok(()),
    }
}

/// The `parts` that are not empty, with a blank line between them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
