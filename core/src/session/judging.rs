//! Judges a candidate for a program's results, and gives their tolerances.

use super::bounding::Method;
use super::program::Program;
use super::views::Leaf;
use crate::bound::Bound;
use crate::error::Result;
use crate::graph::NodeId;
use crate::judge::{Candidate, Judgement, Question, Tolerance};
use crate::profile::{Format, Profile};

impl Leaf for Tolerance {
    type Optional = Option<Self>;

    fn optional(leaf: Option<Self>) -> Option<Self> {
        leaf
    }
}

impl Program {
    pub(super) fn judge(
        mut self,
        candidate: &Candidate,
        profile: &Profile,
        wants: fn(&str) -> bool,
    ) -> Result<Judgement> {
        profile.validate()?;
        let profile = &profile.honestly_named();
        let model = (&self.graph, &self.sources);
        self.given = Some(candidate.results(
            model,
            &self.keyed,
            (&self.integer_outputs, self.has_f64),
            wants,
            profile,
        )?);
        // The scalar only says how small an error is too small to measure.
        let method = match profile.storage {
            Format::F64 => Method::of::<f64>(Bound::Tight),
            _ => Method::of::<f32>(Bound::Tight),
        };
        let (mut report, measured) = self.bound(method, |_| true)?;
        report.scalar = "the candidate".into();
        let (_, results) = self.select(|_| true);
        self.question(results).judge(measured, report, profile)
    }

    pub(super) fn tolerances(
        self,
        profile: &Profile,
        wants: fn(&str) -> bool,
    ) -> Result<Vec<(String, Tolerance)>> {
        let (keys, results) = self.select(wants);
        Ok(keys.into_iter().zip(self.question(results).tolerances(profile)?).collect())
    }

    fn question(self, results: Vec<NodeId>) -> Question {
        Question { graph: self.graph, sources: self.sources, results }
    }
}
