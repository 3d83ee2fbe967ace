//! The fields of a certificate. `docs/certificate-reference.md` describes them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::gate::Audit;
use super::number::Number;
use super::plan::Assumption;
use super::source::{Ends, Floats, Source};
use crate::backends::profile::Profile;
use crate::graph::NodeId;
use crate::numbers::data::Approx;
use crate::support::key::{Key, Role};
use crate::support::text::printable;

/// Claims about a model over a box, with all that is needed to recompute them.
///
/// One that was read from a file is only what the file says, until
/// [`Evaluate::check`](crate::Evaluate::check) has made a [`Checked`](super::Checked) from it.
/// It prints as its claims.
#[derive(Clone, PartialEq)]
pub struct Certificate(pub(super) Document);

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    pub format: u32,
    pub rule_set: u32,
    /// The other fields in words.
    pub claims: Vec<String>,
    pub results: Vec<Claim>,
    pub graph_sha256: String,
    /// Of every stored tensor that is not among the sources.
    pub weights_sha256: String,
    pub profile: Profile,
    pub audit: Audit,
    pub cells: usize,
    pub sources: Vec<Source>,
    pub nodes: Vec<Row>,
}

impl Document {
    /// The range of each source that has one.
    pub fn ends(&self) -> BTreeMap<Key, Ends> {
        self.sources
            .iter()
            .filter_map(|x| Some((x.key.as_str().into(), x.ends()?.clone())))
            .collect()
    }
}

/// What holds of every element of one result. The figures are rounded outward to three digits.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub(super) key: String,
    pub(super) shape: Vec<usize>,
    pub(super) low: Number,
    pub(super) high: Number,
    pub(super) error: Number,
}

impl Claim {
    /// The result's key, such as `output/prediction` or `grad/hidden.weight`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// No exact or computed element is below this.
    pub fn low(&self) -> f64 {
        self.low.0
    }

    /// No exact or computed element is above this.
    pub fn high(&self) -> f64 {
        self.high.0
    }

    /// No computed element is further than this from the exact one.
    pub fn error(&self) -> f64 {
        self.error.0
    }
}

/// One node: its part of the backend plan, and its ranges.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    pub node: NodeId,
    /// The key of a stored tensor, or else the primitive, its built-in and its layer.
    pub label: String,
    pub shape: Vec<usize>,
    pub kernel: String,
    pub assumes: Vec<Assumption>,
    pub low: Number,
    pub high: Number,
    pub error: Number,
    /// Of every element's ends and error.
    pub sha256: String,
}

impl Certificate {
    /// The version of the rules that made it.
    pub fn rule_set(&self) -> u32 {
        self.0.rule_set
    }

    /// The claims in plain words. Those of a file are a stranger's text.
    pub fn claims(&self) -> &[String] {
        &self.0.claims
    }

    /// The range and the round-off bound of each result.
    pub fn results(&self) -> &[Claim] {
        &self.0.results
    }

    /// The result with this key.
    pub fn result(&self, key: &str) -> Option<&Claim> {
        self.0.results.iter().find(|claim| claim.key == key)
    }

    /// The backends that it is about.
    pub fn profile(&self) -> &Profile {
        &self.0.profile
    }

    /// What the backend plan assumes, in all.
    pub fn assumptions(&self) -> impl Iterator<Item = Assumption> {
        self.0.audit.assumptions()
    }

    /// The number of cells that the box was cut into.
    pub fn cells(&self) -> usize {
        self.0.cells
    }

    /// Each input by name, to trace the model with: its fixed values, or a point of its range.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, Approx)> {
        let floats = Floats::of(&self.0.profile);
        self.input_sources().map(move |(name, source)| (name, source.example(floats)))
    }

    /// The names of the inputs that have no range. The claims are for their one value only.
    pub fn fixed_inputs(&self) -> impl Iterator<Item = &str> {
        self.input_sources().filter(|(_, source)| source.ends().is_none()).map(|(name, _)| name)
    }

    fn input_sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        let sources = self.0.sources.iter();
        sources.filter_map(|source| match Role::parse(&source.key) {
            (Role::Input, name) => Some((name, source)),
            _ => None,
        })
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.claims.iter().map(|claim| printable(claim)).collect();
        f.write_str(&lines.join("\n"))
    }
}
