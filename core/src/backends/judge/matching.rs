//! Pairs a candidate's tensors with a graph's results, or says all that is wrong.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::candidate::{Candidate, format_of};
use super::question::{narrow_formats, stored_in};
use crate::backends::profile::{Format, Profile};
use crate::execution::Sources;
use crate::graph::{Graph, Kind, Node, NodeId};
use crate::numbers::data::stored::Entry;
use crate::numbers::data::{Approx, Data};
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Of, Role};

/// What a run folder keeps beside a tensor.
const COMPANIONS: [&str; 3] = [".bound", ".estimate", ".declared"];

impl Candidate {
    /// Its values for the `keyed` nodes, of which it must have those that are `wanted`.
    /// The `integer_outputs` may be integers, although their nodes are floats. Any result may be
    /// F64 if the model `has_f64`.
    pub(crate) fn results(
        &self,
        (graph, sources): (&Graph, &Sources),
        keyed: &[(Key, NodeId)],
        (integer_outputs, has_f64): (&[Key], bool),
        wanted: &BTreeSet<Key>,
        profile: &Profile,
    ) -> Result<BTreeMap<Key, Approx>> {
        let is_result = |key: &str| !sources.stored.contains_key(key);
        let nodes: HashMap<&str, (&Key, &Node)> =
            keyed.iter().map(|(key, id)| (key.as_str(), (key, &graph[*id]))).collect();
        let is_required =
            |key: &Key| wanted.contains(key) && is_result(key) && is_usually_kept(key.role());
        let lacks = |key: &str| !self.entries.contains_key(key) && !self.excused.contains(key);
        let missing = keyed.iter().filter(|(key, _)| is_required(key) && lacks(key));
        let mut problems: Vec<String> = missing
            .map(|(key, id)| format!("{key:?}, of shape {:?}, is missing", graph[*id].dims))
            .collect();
        let (mut results, mut own) = (BTreeMap::new(), narrow_formats(graph));
        own.extend(has_f64.then_some(Format::F64));
        for (key, entry) in &self.entries {
            let found = match (sources.stored.get(key.as_str()), nodes.get(key.as_str())) {
                (Some(stored), _) => Vec::from_iter(difference(entry, stored)),
                (None, Some(&(key, node))) => {
                    let is_integer = entry.values.as_ref().is_some_and(Approx::is_integer);
                    let misfits = if is_integer && integer_outputs.contains(key) {
                        Vec::from_iter(wrong_shape(entry, &node.dims))
                    } else {
                        misfits(entry, node, &own, profile)
                    };
                    if let Some(values) = entry.values.as_ref().filter(|_| misfits.is_empty()) {
                        results.insert(key.clone(), values.to_floats()?);
                    }
                    misfits
                }
                (None, None) if self.is_companion(key) || is_exact_intermediate(key, entry) => {
                    vec![]
                }
                (None, None) => vec!["is not a tensor of this computation".into()],
            };
            problems.extend(found.iter().map(|problem| format!("{key:?} {problem}")));
        }
        if !problems.is_empty() {
            let list = problems.join("\n  ");
            return Err(Error::Invalid(format!("the candidate does not fit the model:\n  {list}")));
        }
        Ok(results)
    }

    /// Takes out the outputs that an import has `folded` into exact integers, and gives the keys of
    /// those that it had wrong.
    pub(crate) fn take_exact(&mut self, folded: &BTreeMap<String, Approx>) -> Vec<String> {
        let keyed = folded.iter().map(|(name, exact)| (Role::Output.key(name).to_string(), exact));
        let mut differs = |(key, exact): &(String, &Approx)| {
            self.entries.remove(key).is_some_and(|entry| difference(&entry, exact).is_some())
        };
        keyed.filter(|own| differs(own)).map(|(key, _)| key).collect()
    }

    /// Whether `key` is what a run folder keeps beside another of its tensors.
    pub fn is_companion(&self, key: &str) -> bool {
        let mut stems = COMPANIONS.iter().filter_map(|suffix| key.strip_suffix(suffix));
        stems.any(|stem| self.entries.contains_key(stem))
    }
}

/// Whether other runtimes keep such a result, so that a candidate must have it.
fn is_usually_kept(role: Role) -> bool {
    matches!(role, Role::Output | Role::Grad(Of::Param)) || role.is_update()
}

/// An intermediate of integers, or with no elements, has no error, and an import does not keep it.
fn is_exact_intermediate(key: &str, entry: &Entry) -> bool {
    let is_exact = entry.values.as_ref().is_some_and(Approx::is_integer) || entry.dims.contains(&0);
    Role::parse(key).0 == Role::Named && is_exact
}

/// `own` are the formats that the model itself names.
fn misfits(entry: &Entry, node: &Node, own: &[Format], profile: &Profile) -> Vec<String> {
    let format = stored_in(node, profile);
    // A run folder has F32 wherever that holds the values, whatever they were computed in.
    let mut formats = own.iter().copied().chain([format, Format::F32]);
    let is_own_type = formats.any(|format| format_of(entry) == Some(format))
        || node.kind != Kind::Float && entry.values.is_some();
    let wrong_type = (!is_own_type).then(|| {
        format!("is {:?}, but the profile {:?} keeps it in {format}", entry.dtype, profile.name)
    });
    wrong_shape(entry, &node.dims).into_iter().chain(wrong_type).collect()
}

fn wrong_shape(entry: &Entry, dims: &[usize]) -> Option<String> {
    (entry.dims != dims).then(|| format!("has shape {:?}, but {dims:?} was expected", entry.dims))
}

/// How `entry` differs from the model's own `stored` tensor.
fn difference(entry: &Entry, stored: &Approx) -> Option<String> {
    // The folder of a training run has an axis for its steps.
    let is_only_step = entry.dims.split_first() == Some((&1, &stored.dims));
    if let Some(problem) = wrong_shape(entry, &stored.dims).filter(|_| !is_only_step) {
        return Some(problem);
    }
    let Some(values) = &entry.values else {
        return Some(format!("is {:?}, which cannot be read", entry.dtype));
    };
    let differing = match (&values.data, &stored.data) {
        (Data::Int(theirs), Data::Int(ours)) => {
            theirs.iter().zip(ours.iter()).filter(|(a, b)| a != b).count()
        }
        (theirs, ours) => {
            let (theirs, ours) = (theirs.rounded::<f64>(), ours.rounded::<f64>());
            theirs.iter().zip(&*ours).filter(|(a, b)| a != b && !(a.is_nan() && b.is_nan())).count()
        }
    };
    (differing > 0).then(|| {
        format!(
            "differs from the model's in {differing} of {} elements, so the candidate started \
             from other values",
            stored.data.len()
        )
    })
}
