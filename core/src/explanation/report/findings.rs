//! The findings of a report.

use super::Report;
use crate::explanation::findings::{Findings, Outcome, StepResults};
use crate::graph::Kind;
use crate::support::error::Result;
use crate::support::limits::reserving;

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
        let findings = reserving(self.bytes(), || {
            self.step_results().findings(self.bits, &self.kinks, &self.lost)
        })?;
        Ok(self.found.get_or_init(|| findings).clone())
    }

    /// For the table: the alarming findings. All are looked for if the bounds show that a finite
    /// result is badly wrong, and otherwise only the lost updates and decay, which cost little.
    pub(super) fn warnings(&self) -> Vec<String> {
        const SHOWN: usize = 5;
        if self.last_step.is_foreign {
            return Vec::new();
        }
        let results = self.step_results();
        let looks_harmed = results.looks_harmed();
        match if looks_harmed { self.findings() } else { results.losses(&self.lost) } {
            Ok(findings) => {
                let alarming = findings.alarming();
                let shown = alarming.iter().take(SHOWN).map(|own| format!("Alarming: {own}"));
                let more = alarming.len().saturating_sub(SHOWN);
                let rest = (more > 0).then(|| format!("Alarming: {more} more in `findings()`."));
                shown.chain(rest).collect()
            }
            Err(error) if looks_harmed => {
                vec![format!("A result is badly wrong, but was not looked into: {error}.")]
            }
            Err(error) => vec![format!("Lost updates were not looked for: {error}.")],
        }
    }

    pub(super) fn step_results(&self) -> StepResults<'_> {
        let results = self.keyed().filter_map(|(key, bounded)| {
            let node = *self.nodes.get(key)?;
            (self.last_step.graph[node].kind != Kind::Int).then_some(Outcome { key, node, bounded })
        });
        StepResults { kept_step: &self.last_step, results: results.collect() }
    }
}
