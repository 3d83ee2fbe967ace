//! The HTML report: one file, with no scripts and nothing to fetch.
//!
//! The other files of this module gather plain data. Only `page.html` has markup, and the template
//! engine escapes all that goes into it.

mod chart;
mod diagnosis;
mod tables;
mod verdicts;

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, escape_formatter};
use serde_json::{Value, json};

use crate::data::stage;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::text::printable;

impl Report {
    /// A self-contained page with the findings, the tables, the error by layer, the curve of a
    /// training run, and blame for the worst output, gradient and update.
    ///
    /// It evaluates the last step several times more. A part that would go over
    /// [`Limits::memory`](crate::Limits::memory) says so, and leaves the others as they are.
    pub fn to_html(&self) -> String {
        let findings = self.findings();
        let noise = diagnosis::noise(findings.as_ref().ok());
        let (margins, notes): (Vec<String>, Vec<String>) =
            self.remarks().into_iter().partition(|note| note.starts_with("Margin"));
        render(&json!({
            "title": "Rounding error report",
            "heading": prose(&self.heading()),
            "cards": tables::cards(self, findings.as_ref().ok(), &noise),
            "findings": or_why(findings.as_ref().map(diagnosis::findings)),
            "tables": tables::of_report(self, &noise),
            "layers": or_why(self.error_by_layer().map(|layers| diagnosis::layers(&layers))),
            "curve": diagnosis::curve(self.curve()),
            "blame": diagnosis::blame(self, &noise),
            "notes": notes.iter().map(|note| prose(note)).collect::<Value>(),
            "margins": margins,
        }))
    }

    /// Writes [`to_html`](Self::to_html) to the file `path`, whose folder is made if need be. An
    /// earlier file is replaced only when the new one is complete.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), &self.to_html())
    }
}

fn render(data: &Value) -> String {
    let mut engine = Environment::new();
    // Escaping for HTML would leave the characters that reorder or hide text.
    engine.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(out, state, &printable(text).into()),
        None if value.is_none() => Ok(()),
        None => escape_formatter(out, state, value),
    });
    const TEMPLATE: &str = concat!(
        include_str!("parts.html"),
        "{% set style %}{% raw %}",
        include_str!("style.css"),
        "{% endraw %}{% endset %}",
        include_str!("page.html"),
    );
    engine.render_named_str("page.html", TEMPLATE, Serde(data)).expect("the template is valid")
}

fn save(path: &Path, page: &str) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        stage(folder, [page.as_bytes()])?.persist(path)?;
        Ok(())
    };
    write().map_err(|source| Error::File { path: path.into(), source: source.into() })
}

/// A part of the page, or the reason why it is missing.
fn or_why(part: Result<Value, impl ToString>) -> Value {
    part.unwrap_or_else(|why| json!({ "missing": prose(&why.to_string()) }))
}

/// A sentence, cut at its backticks: every second piece is a name.
fn prose(text: &str) -> Value {
    text.split('`').collect()
}
