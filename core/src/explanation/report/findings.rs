//! The findings of a report.

use super::Report;
use crate::explanation::findings::{Findings, Outcome, StepResults};
use crate::graph::Kind;
use crate::support::error::Result;

impl Report {
    /// Overflows, cancellations, lost updates and the like, each with its place and count.
    ///
    /// The first call evaluates the last step again and keeps every intermediate, at 20 bytes an
    /// element for f32. It fails if that is over [`Limits::memory`](crate::Limits::memory).
    pub fn findings(&self) -> Result<Findings> {
        self.last_step.expect_own()?;
        if let Some(known) = self.found.get() {
            return Ok(known.clone());
        }
        let findings = self.step_results().findings(self.bits, &self.kinks, &self.lost)?;
        Ok(self.found.get_or_init(|| findings).clone())
    }

    /// For the table: the alarming findings, if the bounds show that a finite result is badly wrong.
    pub(super) fn warnings(&self) -> Vec<String> {
        const SHOWN: usize = 5;
        if self.last_step.is_foreign || !self.step_results().looks_harmed() {
            return Vec::new();
        }
        match self.findings() {
            Ok(findings) => {
                let alarming = findings.alarming();
                let shown = alarming.iter().take(SHOWN).map(|own| format!("Alarming: {own}"));
                let more = alarming.len().saturating_sub(SHOWN);
                let rest = (more > 0).then(|| format!("Alarming: {more} more in `findings()`."));
                shown.chain(rest).collect()
            }
            Err(error) => {
                vec![format!("A result is badly wrong, but was not looked into: {error}.")]
            }
        }
    }

    pub(super) fn step_results(&self) -> StepResults<'_> {
        let results = self.keyed().filter_map(|(key, bounded)| {
            let node = *self.nodes.get(key)?;
            (self.last_step.graph[node].kind != Kind::Int).then_some(Outcome { key, node, bounded })
        });
        StepResults { subject: &self.last_step, results: results.collect() }
    }
}
