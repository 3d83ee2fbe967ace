//! Bounded results by name: the table, budgets and the run folder.

mod blame;
mod budget;
#[cfg(feature = "files")]
mod filing;
mod findings;
#[cfg(feature = "files")]
mod folder;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

pub use budget::{Assessed, Budget, BudgetError, BudgetGroup, Measure, Quantity};
pub(crate) use table::{Figure, PARAMETER_COLUMNS, Rows, TENSOR_COLUMNS, figures, table};

use crate::bounds::{Bound, Bounded, Kink, Looseness, Status};
use crate::execution::KeptStep;
use crate::explanation::blame::Blame;
use crate::explanation::findings::{Findings, Lost};
use crate::graph::NodeId;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::order::tree_of;

/// Everything that one bounded evaluation or training run found. It prints as a table.
///
/// Tensors go by the keys of the run folder: `output/loss`, `grad/hidden.weight`,
/// `updated/hidden.weight`, `updated_state/hidden.weight.exp_avg`.
#[derive(Clone)]
pub struct Report {
    pub(crate) scalar: String,
    pub(crate) bound: Bound,
    /// The name of a profile whose executions the bounds hold for too.
    pub(crate) profile: Option<String>,
    /// The optimizer's name, and its step count at the start.
    pub(crate) optimizer: Option<(String, u64)>,
    /// The batches, of which only `updates` ended in a step of the optimizer.
    pub(crate) steps: usize,
    pub(crate) updates: usize,
    pub(crate) skipped: Vec<usize>,
    pub(crate) refused: bool,
    pub(crate) bits: u32,
    pub(crate) looseness: Option<Looseness>,
    pub(crate) curve: Vec<Drift>,
    /// The stored tensors that the run started from.
    pub(crate) start: BTreeMap<Key, Approx>,
    pub(crate) tensors: Vec<(Key, Bounded)>,
    pub(crate) no_gradient: Vec<String>,
    pub(crate) frozen: Vec<String>,
    pub(crate) margins: Vec<(String, f64)>,
    pub(crate) kinks: Vec<Kink>,
    pub(crate) notes: Vec<String>,
    /// The updates that the steps before the last one lost.
    pub(crate) lost: Lost,
    pub(crate) last_step: Arc<KeptStep>,
    /// The node in `last_step` of each of that step's results that has elements, by key.
    pub(crate) nodes: BTreeMap<Key, NodeId>,
    /// What [`Report::blame`] has found, by key: budgets and the page ask about the same results.
    pub(crate) blamed: Arc<Mutex<HashMap<String, Blame>>>,
    /// What [`Report::findings`] has found: the table and the page show the same.
    pub(crate) found: Arc<OnceLock<Findings>>,
    #[cfg(feature = "files")]
    pub(crate) filing: filing::Filing,
}

/// How far the parameters are from those of exact training, after some step.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Drift {
    /// No updated parameter has an element with a larger error.
    pub error: f64,
    /// Some element's error is at least this.
    pub error_lower: f64,
    /// The worst status of an updated parameter.
    pub status: Status,
}

impl Report {
    /// Every result, with its key.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, &Bounded)> {
        self.tensors.iter().map(|(key, tensor)| (key.as_str(), tensor))
    }

    /// The same, with keys that say each result's role.
    pub fn keyed(&self) -> impl Iterator<Item = (&Key, &Bounded)> {
        self.tensors.iter().map(|(key, tensor)| (key, tensor))
    }

    /// The result with this key.
    pub fn get(&self, key: &str) -> Option<&Bounded> {
        self.tensors().find_map(|(own, tensor)| (own == key).then_some(tensor))
    }

    /// Gives the result `key` the key `to`, in the table and in the run folder.
    pub fn rename(&mut self, key: &str, to: &str) -> Result<()> {
        if self.get(to).is_some() || self.start.contains_key(to) {
            return Err(Error::Invalid(format!("the report already has a tensor {to:?}")));
        }
        let found = self.tensors.iter_mut().find(|(own, _)| own.as_str() == key);
        let missing = || Error::Invalid(format!("the report has no result {key:?}"));
        found.ok_or_else(missing)?.0 = to.into();
        (self.blamed, self.found) = Default::default();
        if let Some(node) = self.nodes.remove(key) {
            self.nodes.insert(to.into(), node);
        }
        Ok(())
    }

    /// The parameters that the loss or the seeds do not depend on.
    pub fn no_gradient(&self) -> &[String] {
        &self.no_gradient
    }

    /// Lower bounds on what the optimizer [asked about](crate::models::optim::Update::margin), by name,
    /// such as `hidden.weight.denominator`, over all steps.
    pub fn margins(&self) -> &[(String, f64)] {
        &self.margins
    }

    /// Where derivatives were taken at kinks, over all steps.
    pub fn kinks(&self) -> &[Kink] {
        &self.kinks
    }

    /// What the import of the model had to say, such as that an input was rounded.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The bytes of the results' values and bounds.
    pub(crate) fn bytes(&self) -> u64 {
        let each = |own: &Bounded| own.computed.bytes() + size_of_val(&own.bounds[..]) as u64;
        self.tensors().map(|(_, own)| each(own)).sum()
    }

    /// Adds a sentence to the [notes](Self::notes).
    pub fn add_note(&mut self, note: &str) {
        self.notes.push(crate::support::text::printable(note));
    }

    /// Whether a loss or an update was not finite, so that the model and the optimizer were left
    /// as they were.
    pub fn was_refused(&self) -> bool {
        self.refused
    }

    /// The positions of the batches that [dynamic loss scaling](crate::optim::LossScaling) left
    /// out, because gradients overflowed. What their steps had accumulated before was dropped too.
    /// The exact run does the same.
    pub fn skipped(&self) -> &[usize] {
        &self.skipped
    }

    /// The highest precision, in bits, that the enclosures were computed in; 53 for f64.
    pub fn precision(&self) -> u32 {
        self.bits
    }

    /// Why tight bounds left some tensor loose or unbounded, if precision was the reason.
    pub fn looseness(&self) -> Option<Looseness> {
        self.looseness
    }

    /// For a training run, the error of the parameters after each batch.
    pub fn curve(&self) -> &[Drift] {
        &self.curve
    }

    /// The report of a training run that ends with this step, after any `earlier` ones.
    pub(crate) fn after(mut self, earlier: Option<Self>) -> Result<Self> {
        if let Some(earlier) = earlier {
            self.join(earlier)?;
        }
        // A parameter that this batch did not update keeps the error that it had.
        let none = Drift { error: 0.0, error_lower: 0.0, status: Status::Tight };
        let updated = self.keyed().filter(|(key, _)| key.role() == Role::Updated);
        self.curve.push(updated.fold(none, |worst, (_, tensor)| Drift {
            error: worst.error.max(tensor.error()),
            error_lower: worst.error_lower.max(tensor.error_lower()),
            status: worst.status.max(tensor.status()),
        }));
        Ok(self)
    }

    fn join(&mut self, mut earlier: Self) -> Result<()> {
        self.lost = std::mem::take(&mut earlier.lost).and(&earlier.step_results())?;
        self.found = Arc::default();
        self.optimizer = earlier.optimizer;
        self.steps += earlier.steps;
        self.updates += earlier.updates;
        self.skipped.splice(..0, earlier.skipped);
        self.start.extend(earlier.start);
        self.curve = earlier.curve;
        let mut updates: BTreeMap<Key, Bounded> =
            tree_of(earlier.tensors.into_iter().filter(|(key, _)| key.role().is_update()));
        for (key, tensor) in &mut self.tensors {
            if let Some(earlier) = updates.remove(key) {
                tensor.before = earlier.before;
            }
        }
        self.tensors.extend(updates);
        if self.margins.is_empty() {
            self.margins.clone_from(&earlier.margins);
        }
        let margins: HashMap<String, f64> = earlier.margins.into_iter().collect();
        for (name, margin) in &mut self.margins {
            *margin = margins.get(name).map_or(*margin, |earlier| earlier.min(*margin));
        }
        self.kinks = Kink::merged(std::mem::take(&mut self.kinks).into_iter().chain(earlier.kinks));
        Ok(())
    }
}

impl AsRef<Report> for Report {
    fn as_ref(&self) -> &Report {
        self
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
