//! What every front end builds, and every analysis reads.

#[cfg(feature = "backends")]
mod backends;
mod bounding;
mod bounds;
mod options;
mod recording;
pub mod training;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use bounds::Bounds;
pub use options::{Arithmetic, Options};
pub(crate) use recording::Upkeep;

use crate::execution::Sources;
use crate::graph::trace::Addresses;
use crate::graph::{Graph, NodeId};
use crate::numbers::data::Approx;
use crate::numbers::float::BinaryFormat;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::pattern::covers;
use crate::support::text::printable;

/// A recorded computation with its stored tensors, whatever it was written in. Tensors go by
/// [`Key`], and the arithmetic is one of the [`Options`].
///
/// [`Evaluate::program`](crate::Evaluate::program) gives that of a Rust model, and the context of
/// an ONNX model is one. This bounds a step of Adam on an imported model, for two inputs:
///
/// ```no_run
/// use ulpine::onnx::OnnxModel;
/// use ulpine::optim::{Adam, Optimizer};
/// use ulpine::{Options, read_npy};
///
/// let model = OnnxModel::load("model.onnx")?;
/// let mut forward = model.context([("x".into(), read_npy("x.npy")?)].into())?;
/// forward.freeze("*.running_*")?;
/// let backward = forward.backward(&read_npy("cotangent.npy")?)?;
/// let mut step = backward.update(&Optimizer::new(Adam::default())?)?;
///
/// let options = Options { arithmetic: Some("bf16".parse()?), ..Options::default() };
/// println!("{}", step.bound(&options)?["updated/fc.weight"].error());
/// step.replace("input/x", &read_npy("other.npy")?)?;
/// println!("{}", step.bound(&options)?);
/// # Ok::<(), ulpine::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Program {
    pub(crate) graph: Graph,
    pub(crate) sources: Sources,
    /// Inputs, parameters, named intermediates and outputs, then gradients and updates.
    pub(crate) keyed: Vec<(Key, NodeId)>,
    /// The positions of the results in `keyed`.
    selected: Vec<usize>,
    pub(crate) margins: Vec<(String, NodeId)>,
    /// The parameters and buffers, by their nodes.
    weights: BTreeMap<NodeId, (Key, Upkeep)>,
    /// The parameters that the loss or the seeds do not depend on, once there is a backward pass.
    pub(crate) no_gradient: Option<Vec<String>>,
    seeded: recording::Seeded,
    /// What a training step does with the gradients.
    pub(crate) turn: training::Turn,
    /// The optimizer's name and step count.
    pub(crate) optimizer: Option<(String, u64)>,
    pub(crate) notes: Vec<String>,
    /// The stored tensors that bounds take to be nonnegative.
    nonnegative: BTreeSet<Key>,
    pub(crate) addresses: Arc<Addresses>,
    pub(crate) imported: Imported,
}

/// What an import knows beside the graph. All of it is empty for a model in Rust.
#[derive(Clone, Default)]
pub(crate) struct Imported {
    pub is_import: bool,
    /// The declared format of each stored tensor of floats, other than f64.
    pub formats: BTreeMap<Key, BinaryFormat>,
    /// The stored tensors whose values are part of the graph too.
    pub built_in: Vec<Key>,
    /// The outputs that were computed exactly, and left out of the graph, by name.
    pub folded: BTreeMap<String, Approx>,
    /// The outputs that are declared integers or booleans, which the graph holds as floats.
    pub integer_outputs: Vec<Key>,
    /// Whether the model computes in f64, even if its profile must allow less.
    pub has_f64: bool,
    /// The narrowest format that it computes in.
    #[cfg(feature = "backends")]
    pub narrowest: Option<crate::backends::profile::Format>,
}

impl Program {
    /// The key and the shape of each result: the outputs, and after [`backward`](Self::backward)
    /// the gradients. After [`update`](Self::update), they are those of a training step.
    pub fn results(&self) -> impl Iterator<Item = (&Key, &[usize])> {
        self.selection().map(|(key, id)| (key, &self.graph[*id].dims[..]))
    }

    /// Makes the results those tensors whose keys `keep` accepts. Intermediates are offered too.
    pub fn select(&mut self, mut keep: impl FnMut(&Key) -> bool) {
        self.selected = (0..self.keyed.len()).filter(|&at| keep(&self.keyed[at].0)).collect();
    }

    /// What it reads: inputs, parameters, seeds and the optimizer's state.
    pub fn stored(&self) -> &BTreeMap<Key, Approx> {
        &self.sources.stored
    }

    /// Gives the stored tensor `key` other values of the same shape.
    ///
    /// An imported model refuses values that the declared type does not hold, and a change to what
    /// it has made part of the graph: integers, and initializers that were read as constants.
    pub fn replace(&mut self, key: &str, values: &Approx) -> Result<()> {
        let unknown = || Error::Invalid(format!("the model has no {key:?}"));
        let (key, old) = self.sources.stored.get_key_value(key).ok_or_else(unknown)?;
        values.expect_sign(key, self.nonnegative.contains(key))?;
        values.expect_like(key, old)?;
        let refuse = |why: &str| Err(Error::Invalid(format!("{key:?} {why}")));
        if self.imported.built_in.contains(key) || self.imported.is_import && old.is_integer() {
            return refuse("is part of the graph: import the model again to change it");
        }
        if let Some(format) = self.imported.formats.get(key)
            && let Some(x) = (values.data.rounded::<f64>().iter())
                .find(|&&x| !x.is_nan() && format.round(x) != x)
        {
            return refuse(&format!("cannot hold {x:e} in the type that the model declares"));
        }
        self.sources.stored.insert(key.clone(), values.clone());
        Ok(())
    }

    /// Leaves some parameters out of a later backward pass and update. `pattern` is a parameter's
    /// name or a layer's path, in which `*` stands for any text.
    pub fn freeze(&mut self, pattern: &str) -> Result<()> {
        self.expect_forward()?;
        let params = self.weights.values_mut().filter(|(_, upkeep)| upkeep.is_param());
        let covered = params.filter(|(key, _)| covers(pattern, key.name()));
        match covered.map(|(_, upkeep)| *upkeep = Upkeep::Frozen).count() {
            0 => Err(Error::Invalid(format!("{pattern:?} matches no parameter or layer"))),
            _ => Ok(()),
        }
    }

    /// The outputs of an imported model that are not among the results, by name: those that are
    /// empty, and integers and booleans that no float input affects.
    pub fn folded_outputs(&self) -> &BTreeMap<String, Approx> {
        &self.imported.folded
    }

    /// What the import has to tell the user. Reports print and save the same.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Adds a sentence to the [notes](Self::notes).
    pub fn add_note(&mut self, note: &str) {
        self.notes.push(printable(note));
    }

    fn selection(&self) -> impl Iterator<Item = &(Key, NodeId)> {
        self.selected.iter().map(|&at| &self.keyed[at])
    }

    fn keys_and_nodes(&self) -> (Vec<Key>, Vec<NodeId>) {
        self.selection().cloned().unzip()
    }

    /// The nodes in this role, by name.
    pub(crate) fn under(&self, role: Role) -> impl Iterator<Item = (&str, NodeId)> {
        self.keyed.iter().filter_map(move |(key, id)| Some((key.name_as(role)?, *id)))
    }

    /// The parameters and buffers whose upkeep `keep` accepts, by name.
    pub(crate) fn weights(&self, keep: fn(Upkeep) -> bool) -> impl Iterator<Item = (&str, NodeId)> {
        let kept = self.weights.iter().filter(move |(_, (_, upkeep))| keep(*upkeep));
        kept.map(|(&id, (key, _))| (key.name(), id))
    }

    pub(crate) fn frozen(&self) -> impl Iterator<Item = &str> {
        self.weights(|upkeep| upkeep == Upkeep::Frozen).map(|(name, _)| name)
    }
}
