//! The HTML report: one file, with no scripts and nothing to fetch.
//!
//! The other files of this module gather plain data. Only the `.html` files have markup, and the
//! template engine escapes all that goes into it.

mod chart;
mod diagnosis;
mod tables;
mod template;
#[cfg(feature = "backends")]
mod verdicts;

use std::path::Path;

use serde_json::{Value, json};

use self::template::{or_why, prose, render, save};
use crate::error::Result;
use crate::report::Report;

impl Report {
    /// A self-contained page with the findings, the tables, the error by layer, the curve of a
    /// training run, and blame for the worst output, gradient and update.
    ///
    /// It evaluates the last step several times more. A part that would go over
    /// [`Limits::memory`](crate::Limits::memory) says so, and leaves the others as they are.
    pub fn to_html(&self) -> String {
        let findings = self.findings();
        let noise = diagnosis::noise(findings.as_ref().ok());
        render(&json!({
            "title": "Rounding error report",
            "heading": prose(&self.heading()),
            "cards": tables::cards(self, findings.as_ref().ok(), &noise),
            "findings": or_why(findings.as_ref().map(diagnosis::findings)),
            "tables": tables::of_report(self, &noise),
            "layers": or_why(self.error_by_layer().map(|layers| diagnosis::layers(&layers))),
            "curve": diagnosis::curve(self.curve()),
            "blame": diagnosis::blame(self, &noise),
            "notes": self.remarks().iter().map(|note| prose(note)).collect::<Value>(),
            "margins": self.margin_lines(),
        }))
    }

    /// Writes [`to_html`](Self::to_html) to the file `path`, whose folder is made if need be. An
    /// earlier file is replaced only when the new one is complete.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), &self.to_html())
    }
}
