//! The acceptance gate: what a backend plan may assume, and what one did.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::plan::{Assumption, kernel};
use crate::backends::profile::Profile;
use crate::graph::primitive::describe;
use crate::graph::{Graph, NodeId, Op};
use crate::support::error::{Error, Result};

/// The assumptions that a certificate may rest on.
///
/// ```
/// use ulpine::certificate::{Assumption, Policy};
///
/// let for_gpus = Policy::portable().forbid(Assumption::GradualUnderflow);
/// assert!(!for_gpus.allows(Assumption::SummationOrder));
/// ```
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Policy(pub(super) BTreeSet<Assumption>);

impl Policy {
    /// Allows whatever the profile says.
    pub fn any() -> Self {
        Self(Assumption::ALL.into())
    }

    /// Allows nothing that usually differs between runtimes: an order of summation, fusion, true
    /// division, correctly rounded functions, or a quantized kernel.
    pub fn portable() -> Self {
        let own = [
            Assumption::SummationOrder,
            Assumption::FusedMultiplyAdd,
            Assumption::TrueDivision,
            Assumption::CorrectlyRoundedFunction,
            Assumption::QuantizedKernel,
        ];
        own.into_iter().fold(Self::any(), Self::forbid)
    }

    /// Like [`portable`](Self::portable), and allows no accuracy or formula that is known only from
    /// measurements. That leaves arithmetic, matrix products and comparisons.
    pub fn strict() -> Self {
        Self::portable().forbid(Assumption::StatedAccuracy).forbid(Assumption::Formula)
    }

    /// The same, with `assumption` allowed.
    pub fn allow(mut self, assumption: Assumption) -> Self {
        self.0.insert(assumption);
        self
    }

    /// The same, without `assumption`.
    pub fn forbid(mut self, assumption: Assumption) -> Self {
        self.0.remove(&assumption);
        self
    }

    /// Whether a plan may rest on `assumption`.
    pub fn allows(&self, assumption: Assumption) -> bool {
        self.0.contains(&assumption)
    }
}

/// A plan that a policy accepted.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Audit {
    pub allowed: Policy,
    pub assumed: Vec<Reliance>,
}

/// The nodes that rest on one assumption.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reliance {
    pub assumption: Assumption,
    pub nodes: usize,
    pub first: NodeId,
}

impl Audit {
    /// Plans `nodes`, and refuses the first that assumes more than `policy` allows.
    pub fn of(graph: &Graph, nodes: &[NodeId], profile: &Profile, policy: &Policy) -> Result<Self> {
        let mut assumed = BTreeMap::new();
        for &id in nodes {
            for assumption in kernel(graph, id, profile).1 {
                if !policy.allows(assumption) {
                    let (node, operation) = (&graph[id], describe(&graph[id].op));
                    let what = match &node.op {
                        Op::Source(key, _) => format!("{operation} `{key}`"),
                        _ => format!("{operation} at {}", node.place),
                    };
                    return Err(refusal(id, &what, assumption));
                }
                let first = Reliance { assumption, nodes: 0, first: id };
                assumed.entry(assumption).or_insert(first).nodes += 1;
            }
        }
        Ok(Self { allowed: policy.clone(), assumed: assumed.into_values().collect() })
    }

    pub fn assumptions(&self) -> impl Iterator<Item = Assumption> {
        self.assumed.iter().map(|reliance| reliance.assumption)
    }
}

pub(super) fn refusal(node: NodeId, operation: &str, assumption: Assumption) -> Error {
    Error::Policy { node, operation: operation.into(), assumption: assumption.to_string() }
}
