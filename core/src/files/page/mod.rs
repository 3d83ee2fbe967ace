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

use self::tables::Noise;
use self::template::{or_why, prose, render};
use crate::explanation::report::Report;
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
        let mut page = Page::with_findings(self);
        page.add_layers_and_blame();
        render(&page.data)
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
        let mut page = Page::with_findings(self);
        self.save_page(path.as_ref(), &render(&page.data))?;
        let all = Limits::current();
        Limits { memory: all.memory.min(memory), ..all }.apply(|| page.add_layers_and_blame());
        self.save_page(path.as_ref(), &render(&page.data))
    }

    /// Writes `html` as a page of this run.
    fn save_page(&self, path: &Path, html: &str) -> Result<()> {
        in_file(path, self.filing.save_page(path, html))
    }
}

/// What the template is given for a report.
struct Page<'a> {
    report: &'a Report,
    noise: Noise,
    data: Value,
}

impl<'a> Page<'a> {
    fn with_findings(report: &'a Report) -> Self {
        let findings = report.findings();
        let noise = diagnosis::noise(findings.as_ref().ok());
        let data = json!({
            "title": "Rounding error report",
            "heading": prose(&report.heading()),
            "cards": tables::cards(report, findings.as_ref().ok(), &noise),
            "lead": [prose(UNFINISHED)],
            "findings": or_why(findings.as_ref().map(diagnosis::findings)),
            "tables": tables::of_report(report, &noise),
            "curve": diagnosis::curve(report.curve()),
            "notes": report.remarks().iter().map(|note| prose(note)).collect::<Value>(),
            "margins": report.margin_lines(),
        });
        Self { report, noise, data }
    }

    fn add_layers_and_blame(&mut self) {
        let layers = self.report.error_by_layer();
        self.data["layers"] = or_why(layers.map(|layers| diagnosis::layers(&layers)));
        self.data["blame"] = diagnosis::blame(self.report, &self.noise).into();
        self.data["lead"] = json!([]);
    }
}
