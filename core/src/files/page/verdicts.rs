//! The page of a judgement.

use std::path::Path;

use serde_json::{Value, json};

use super::chart::{Series, chart};
use super::template::{badge, card, number, prose, render, row};
use crate::backends::judge::{Entry, Judgement, Summary, Verdict, table};
use crate::numbers::figure;
use crate::support::error::Result;

impl Judgement {
    /// A self-contained page with the verdicts, and a chart of each tensor's true error.
    pub fn to_html(&self) -> String {
        self.summary().to_html()
    }

    /// Writes [`to_html`](Self::to_html) as [`Report::save_html`](crate::Report::save_html) does.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        self.report().save_page(path.as_ref(), &self.to_html())
    }
}

impl Summary {
    /// The page of [`Judgement::to_html`].
    pub fn to_html(&self) -> String {
        let of_tensor = |tensor: &Entry| {
            let (verdict, figures) =
                tensor.cells.split_last().expect("a row ends with its verdict");
            let figures = figures.iter().skip(1).cloned().map(number);
            row(&tensor.key, [badge(verdict, tone(tensor))].into_iter().chain(figures).collect())
        };
        // The verdict comes next to the name, where a narrow screen shows it.
        let mut header = table::HEADER;
        header[1..].rotate_right(1);
        let all = self.tensors.len();
        let count = |verdict| self.tensors.iter().filter(|own| own.verdict == verdict).count();
        let tones = self.tensors.iter().map(tone);
        let worst = ["bad", "fair"].into_iter().find(|own| tones.clone().any(|x| x == *own));
        let of_all = |verdict| format!("{} of {all}", count(verdict));
        render(&json!({
            "title": "Judgement",
            "heading": prose(&format!("Results from elsewhere, under {}", self.named_profiles())),
            "cards": [
                card("Verdict", self.verdict.to_string(), "the worst of any tensor", worst.unwrap_or("good")),
                card("Impossible", of_all(Verdict::Impossible), "a guarantee", ""),
                card("Suspicious", of_all(Verdict::Suspicious), "an estimate", ""),
                card("Inconclusive", of_all(Verdict::Inconclusive), "they show nothing", ""),
            ],
            "lead": self.problems.iter().chain(&self.notes).map(|note| prose(note)).collect::<Value>(),
            "tables": [{
                "title": "Verdicts",
                "about": "The true error lies between “error from” and “error to”. “Allowed” is \
                          the most that the profile permits. “Sees” is the smallest change of scale \
                          that would have been noticed.",
                "header": header,
                "rows": self.tensors.iter().map(of_tensor).collect::<Value>(),
            }],
            "errors": errors(&self.tensors),
            "notes": self.remarks.iter().map(|note| prose(note)).collect::<Value>(),
        }))
    }
}

fn tone(tensor: &Entry) -> &'static str {
    match tensor.verdict {
        Verdict::Consistent => "good",
        Verdict::Inconclusive => "fair",
        Verdict::Suspicious | Verdict::Impossible => "bad",
    }
}

fn errors(tensors: &[Entry]) -> Value {
    if tensors.len() < 2 {
        return Value::Null;
    }
    let points =
        tensors.iter().map(|own| own.relative_error.unwrap_or(f64::INFINITY)).enumerate().collect();
    let series = Series { name: "relative error", points, print: figure::up };
    let labels: Vec<String> = tensors.iter().map(|own| own.key.clone()).collect();
    chart("Relative error by tensor", &[series], "", &labels, 20)
}
