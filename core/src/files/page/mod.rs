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

use self::template::{or_why, prose, render};
use crate::explanation::report::Report;
use crate::numbers::data::Approx;
use crate::support::error::{Result, in_file};
use crate::support::limits::Limits;

const UNFINISHED: &str = "The error by layer and blame were still being computed when this page \
                          was written. If the run is still going, load the page again later.";

impl Report {
    /// A self-contained page with the findings, the tables, the error by layer, the curve of a
    /// training run, and blame for the worst output, gradient and update.
    ///
    /// It evaluates the last step several times more. A part that would go over
    /// [`Limits::memory`](crate::Limits::memory) says so, and leaves the others as they are.
    pub fn to_html(&self) -> String {
        self.page(Some(u64::MAX))
    }

    /// Writes [`to_html`](Self::to_html) to the file `path`, whose folder is made if need be.
    ///
    /// The page is written once it has its findings, and again with the slower parts, so that an
    /// interrupt cannot cost the findings. It is never half-written.
    ///
    /// It is an error if `path` is the `report.html` of a folder that this report was
    /// [saved](Self::save) in, and another run has replaced it there.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_html_within(path, u64::MAX)
    }

    /// The same, with at most `memory` bytes for the error by layer and for blame. The findings
    /// still have all of [`Limits::memory`](crate::Limits::memory).
    pub fn save_html_within(&self, path: impl AsRef<Path>, memory: u64) -> Result<()> {
        self.save_page(path.as_ref(), &self.page(None))?;
        self.save_page(path.as_ref(), &self.page(Some(memory)))
    }

    /// Writes `html` as a page of this run.
    fn save_page(&self, path: &Path, html: &str) -> Result<()> {
        in_file(path, self.filing.save_page(path, html))
    }

    /// The page, with its slower parts only if there is `memory` for them.
    fn page(&self, memory: Option<u64>) -> String {
        let findings = self.findings();
        let noise = diagnosis::noise(findings.as_ref().ok());
        let mut data = json!({
            "title": "Rounding error report",
            "heading": prose(&self.heading()),
            "cards": tables::cards(self, findings.as_ref().ok(), &noise),
            "lead": Vec::from_iter(memory.is_none().then(|| prose(UNFINISHED))),
            "findings": or_why(findings.as_ref().map(diagnosis::findings)),
            "tables": tables::of_report(self, &noise),
            "curve": diagnosis::curve(self.curve()),
            "notes": self.remarks().iter().map(|note| prose(note)).collect::<Value>(),
            "margins": self.margin_lines(),
        });
        if let Some(memory) = memory {
            let all = Limits::current();
            let held = self.bytes()
                + self.last_step.sources.stored.values().map(Approx::bytes).sum::<u64>();
            Limits { memory: all.memory.min(memory.saturating_add(held)), ..all }.apply(|| {
                data["layers"] = or_why(self.error_by_layer().map(|own| diagnosis::layers(&own)));
                data["blame"] = diagnosis::blame(self, &noise).into();
            });
        }
        render(&data)
    }
}
