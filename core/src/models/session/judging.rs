//! Judges a candidate for a program's results, and gives their tolerances.

use std::collections::HashMap;

use super::bounding::Method;
use super::program::Program;
use super::views::Leaf;
use crate::backends::judge::{Candidate, Judgement, Question, Tolerance};
use crate::backends::profile::{Format, Profile};
use crate::bounds::Bound;
use crate::graph::NodeId;
use crate::support::error::Result;
use crate::support::key::Key;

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
        (profile, is_strict): (&Profile, bool),
        wants: fn(&Key) -> bool,
    ) -> Result<Judgement> {
        profile.validate()?;
        let profile = &profile.honestly_named();
        let mut candidate = candidate.clone();
        let wrong_integers = candidate.take_exact(&self.folded);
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
        let mut judgement =
            self.question(results).judge((&candidate, measured), report, (profile, is_strict))?;
        judgement.wrong_integers = wrong_integers;
        Ok(judgement)
    }

    /// Those of the gradients `keys` that are 0 only because of the seeds.
    pub(crate) fn hidden_gradients<'a>(self, keys: &[&'a str]) -> Result<Vec<&'a str>> {
        let nodes: HashMap<&str, NodeId> =
            self.keyed.iter().map(|(key, id)| (&**key, *id)).collect();
        let known = keys.iter().filter_map(|&key| Some((key, *nodes.get(key)?)));
        let (keys, results): (Vec<&str>, _) = known.unzip();
        let hidden = self.question(results).hidden_by_cotangents()?;
        Ok(keys.into_iter().zip(hidden).filter(|own| own.1).map(|own| own.0).collect())
    }

    pub(super) fn tolerances(
        self,
        profile: &Profile,
        wants: fn(&Key) -> bool,
    ) -> Result<Vec<(Key, Tolerance)>> {
        let (keys, results) = self.select(wants);
        Ok(keys.into_iter().zip(self.question(results).tolerances(profile)?).collect())
    }

    fn question(self, results: Vec<NodeId>) -> Question {
        Question { graph: self.graph, sources: self.sources, results }
    }
}
