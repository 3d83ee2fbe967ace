//! Builds the graph of a forward pass and a backward pass, with its stored tensors.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::execution::{Run, Sources};
use crate::graph::differentiate::differentiate;
use crate::graph::lower::Lowering;
use crate::graph::trace::{Addresses, record};
use crate::graph::{Effects, Graph, Kind, NodeId, Var};
use crate::models::model::{Inventory, Upkeep};
use crate::models::tensor::{Feed, Signature, Tensors};
use crate::numbers::ball::Known;
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::shape::Extent;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::mirror::join;

pub(super) const LOSS: &str = "loss";
pub(super) const PREDICTION: &str = "prediction";

/// Arrays for some tensors, with the tensors' names and types.
pub(super) struct Arguments {
    names: Vec<String>,
    signatures: Vec<Signature>,
    values: Vec<Approx>,
}

impl Arguments {
    pub fn new<T: Tensors>(names: Vec<String>, feed: &impl Feed<T>) -> Self {
        let mut arguments = Self { names, signatures: Vec::new(), values: Vec::new() };
        T::signatures(&mut arguments.signatures);
        feed.feed(&mut arguments.values);
        arguments
    }

    pub fn are_integers(&self) -> bool {
        self.signatures.iter().all(|signature| signature.integer)
    }
}

/// A graph, what it reads, and the nodes that have a key in reports.
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct Program {
    pub(super) graph: Graph,
    pub(super) sources: Sources,
    /// Inputs, parameters, named intermediates and outputs, then gradients and updates.
    pub(super) keyed: Vec<(Key, NodeId)>,
    pub(super) margins: Vec<(String, NodeId)>,
    /// What training does with each of the model's tensors, which are the graph's first nodes.
    pub(super) upkeep: Vec<Upkeep>,
    /// The parameters that the loss or the seeds do not depend on.
    pub(super) no_gradient: Vec<String>,
    /// The optimizer's name and step count.
    pub(super) optimizer: Option<(String, u64)>,
    /// What an importer has to tell the user.
    pub(crate) notes: Vec<String>,
    /// The stored tensors whose values an import has built into the graph.
    pub(crate) built_in: Vec<Key>,
    /// The outputs that an import has computed exactly, and left out of the graph, by name.
    pub(crate) folded: BTreeMap<String, Approx>,
    /// The keys of the outputs that are declared integers or booleans, which the graph holds as floats.
    pub(crate) integer_outputs: Vec<Key>,
    /// Whether an imported model computes in f64, even if its profile must allow less.
    pub(crate) has_f64: bool,
    /// Updated state that the next step will take to be nonnegative.
    nonnegative: Vec<(Key, NodeId)>,
    /// Results that were computed elsewhere. Only they are then selected, and they are measured
    /// in place of a scalar's own.
    pub(super) given: Option<BTreeMap<Key, Approx>>,
    addresses: Arc<Addresses>,
    /// The length of each run-time axis, and the input that set it.
    axes: BTreeMap<&'static str, (usize, String)>,
}

impl Program {
    /// Records `forward`, whose results are called `outputs`.
    #[track_caller]
    pub(super) fn forward(
        (model, effects): (Inventory, Effects),
        inputs: Arguments,
        outputs: Vec<String>,
        forward: &mut dyn FnMut(Vec<Var>) -> Vec<Var>,
    ) -> Result<Self> {
        let mut program = Self::default();
        program.graph.effects = effects;
        // About what a step records for each parameter, so that the nodes are seldom moved.
        program.graph.nodes.reserve(64 * model.entries.len());
        let mut addresses = Addresses::default();
        addresses.layers.extend(model.layers);
        program.extend(|program| {
            for (name, entry) in model.entries {
                let key = Role::Param.key(&name);
                entry.upkeep.check(&key, &entry.stored)?;
                let known = Known::nonnegative_if(entry.upkeep.is_nonnegative());
                let node = program.store(key, entry.stored.clone(), known)?.id();
                addresses.params.insert(std::ptr::from_ref(entry).addr(), node);
                program.upkeep.push(entry.upkeep);
            }
            Ok(())
        })?;
        program.addresses = Arc::new(addresses);
        program.extend(|program| {
            let results = forward(program.bind(inputs)?);
            // An output may be a parameter or another output, and still takes its own seed.
            program.keyed.extend(
                outputs
                    .iter()
                    .map(|name| Role::Output.key(name))
                    .zip(results.iter().map(|y| y.alias().id())),
            );
            Ok(())
        })?;
        let named = program.graph.named.iter().map(|(name, id)| (Role::Named.key(&name), *id));
        program.keyed.extend(named);
        for (buffer, updated) in std::mem::take(&mut program.graph.effects.written) {
            let key = Role::Updated.key(program.entry_name(buffer));
            program.keep(key, updated, program.upkeep[buffer].is_nonnegative());
        }
        Ok(program)
    }

    /// Records a loss of the outputs and `targets`, and its backward pass.
    #[track_caller]
    pub(super) fn loss(
        &mut self,
        mut targets: Arguments,
        loss: &mut dyn FnMut(Vec<Var>, Vec<Var>) -> Var,
    ) -> Result<()> {
        let stem = if targets.are_integers() { "labels" } else { "target" };
        for name in &mut targets.names {
            *name = if name.is_empty() { stem.into() } else { join(stem, name) };
            if self.sources.stored.contains_key(&Role::Input.key(&name)) {
                *name = join("loss", name);
            }
        }
        self.extend(|program| {
            let outputs = program.under(Role::Output).map(|(_, id)| Var::of(id)).collect();
            let loss = loss(outputs, program.bind(targets)?).id();
            program.backward(&[(loss, Var::constant(1.0))]);
            program.keyed.push((Role::Output.key(LOSS), loss));
            Ok(())
        })
    }

    /// Records the backward pass from `seeds`, each under the key of its node.
    #[track_caller]
    pub(super) fn seed(&mut self, seeds: Vec<(Key, Approx)>) -> Result<()> {
        if seeds.is_empty() {
            return Err(Error::Invalid("a backward pass needs at least one seed".into()));
        }
        let nodes: HashMap<Key, NodeId> = self.keyed.iter().cloned().collect();
        let mut checked = Vec::new();
        for (key, seed) in seeds {
            let id = nodes.get(&*key).copied().filter(|&id| self.graph[id].kind == Kind::Float);
            let refusal = || Error::Invalid(format!("{key:?} cannot take a seed"));
            let (id, key) = id.zip(key.derived(Role::Seed)).ok_or_else(refusal)?;
            seed.expect_floats(&key, &self.graph[id].dims)?;
            checked.push((id, key, seed));
        }
        self.extend(|program| {
            let mut seeds = Vec::new();
            for (id, key, seed) in checked {
                seeds.push((id, program.source(key, seed, Known::NOTHING)?));
            }
            program.backward(&seeds);
            Ok(())
        })
    }

    fn backward(&mut self, seeds: &[(NodeId, Var)]) {
        let cotangents = differentiate(seeds);
        for (key, id) in self.keyed.clone() {
            let is_held = self.upkeep.get(id).is_some_and(|&upkeep| upkeep != Upkeep::Trainable);
            let Some(gradient) = key.derived(Role::Grad).filter(|_| !is_held) else { continue };
            match (cotangents.get(id).copied().flatten(), key.name_as(Role::Param)) {
                (Some(grad), _) => self.keyed.push((gradient, grad.id())),
                (None, Some(name)) => self.no_gradient.push(name.into()),
                (None, None) => {}
            }
        }
    }

    /// Marks `id` as a result that the next step starts from.
    pub(super) fn keep(&mut self, key: Key, id: NodeId, nonnegative: bool) {
        if nonnegative {
            self.nonnegative.push((key.clone(), id));
        }
        self.keyed.push((key, id));
    }

    /// The model's parameters and buffers, by name.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, NodeId)> {
        (0..self.upkeep.len()).map(|id| (self.entry_name(id), id))
    }

    pub(super) fn entry_name(&self, id: NodeId) -> &str {
        self.keyed[id].0.name()
    }

    pub(super) fn frozen(&self) -> impl Iterator<Item = &str> {
        self.entries().filter(|&(_, id)| self.upkeep[id] == Upkeep::Frozen).map(|(name, _)| name)
    }

    /// Checks that the update keeps nonnegative state so, as the next step's bound assumes.
    pub(super) fn check_invariants(&self, run: &Run) -> Result<()> {
        match self.nonnegative.iter().find(|(_, id)| !run.known(*id).is_nonnegative()) {
            Some((key, _)) => Err(Error::Invalid(format!(
                "`{key}` is declared nonnegative, but the update does not show that it stays so: \
                 build it from squares, sums, products and maxima, or apply `relu` to it"
            ))),
            None => Ok(()),
        }
    }

    /// Gives the stored tensor `key` other values of the same shape.
    pub(super) fn replace(&mut self, key: &str, stored: &Approx) -> Result<()> {
        let unknown = || Error::Invalid(format!("the model has no {key:?}"));
        let source = self.sources.stored.get_mut(key).ok_or_else(unknown)?;
        stored.expect_like(key, source)?;
        *source = stored.clone();
        Ok(())
    }

    /// The same program with the formats and casts that `engine` asks for.
    pub(super) fn lowered(&self, engine: Engine) -> Cow<'_, Self> {
        let Engine::Emulated(precision) = engine else { return Cow::Borrowed(self) };
        let mut lowering = Lowering::new(&self.graph, precision);
        let mut program = self.clone();
        let (keyed, margins) = (program.keyed.iter_mut(), program.margins.iter_mut());
        let ids = keyed.map(|own| &mut own.1).chain(margins.map(|own| &mut own.1));
        for id in ids.chain(program.nonnegative.iter_mut().map(|own| &mut own.1)) {
            *id = lowering.result(*id);
        }
        program.graph = lowering.finish();
        Cow::Owned(program)
    }

    pub(super) fn run(&self) -> Result<Run<'_>> {
        Run::new(&self.graph, &self.sources, f64::MANTISSA_DIGITS)
    }

    /// The nodes in this role, by name.
    pub(super) fn under(&self, role: Role) -> impl Iterator<Item = (&str, NodeId)> {
        self.keyed.iter().filter_map(move |(key, id)| Some((key.name_as(role)?, *id)))
    }

    #[track_caller]
    pub(super) fn extend(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (mut graph, addresses) = (std::mem::take(&mut self.graph), self.addresses.clone());
        let outcome = record(&mut graph, &addresses, || body(self));
        self.graph = graph;
        outcome
    }

    pub(super) fn source(&mut self, key: Key, stored: Approx, known: Known) -> Result<Var> {
        if stored.data.len() == 0 {
            let axis = stored.dims.iter().position(|&length| length == 0).unwrap_or(0);
            return Err(Error::Empty { name: key.to_string(), axis: axis.to_string() });
        }
        let kind = if stored.is_integer() { Kind::Int } else { Kind::Float };
        let var = Var::source(key.clone(), &stored.dims, kind, known);
        match self.sources.stored.insert(key.clone(), stored) {
            Some(_) => Err(Error::Invalid(format!("two tensors are called `{key}`"))),
            None => Ok(var),
        }
    }

    /// A source that can be reported, seeded and differentiated by.
    fn store(&mut self, key: Key, stored: Approx, known: Known) -> Result<Var> {
        let var = self.source(key.clone(), stored, known)?;
        self.keyed.push((key, var.id()));
        Ok(var)
    }

    /// Checks each array against its type and the run-time axes seen so far, and stores it.
    fn bind(&mut self, arguments: Arguments) -> Result<Vec<Var>> {
        let Arguments { names, signatures, values } = arguments;
        let mut vars = Vec::new();
        for ((name, signature), value) in names.iter().zip(signatures).zip(values) {
            let key = Role::Input.key(&name);
            value.expect_integer(&key, signature.integer)?;
            if let Some(axes) = signature.axes {
                self.bind_axes(&key, axes, &value.dims)?;
            }
            vars.push(self.store(key, value, Known::NOTHING)?);
        }
        Ok(vars)
    }

    fn bind_axes(&mut self, key: &str, axes: &[Extent], dims: &[usize]) -> Result<()> {
        let mismatch = |note: String| Error::Shape {
            name: key.into(),
            expected: format!("{axes:?}{note}"),
            found: dims.into(),
        };
        if axes.len() != dims.len() {
            return Err(mismatch(String::new()));
        }
        for (&axis, &length) in axes.iter().zip(dims) {
            match axis {
                Extent::Fixed(fixed) if fixed != length => return Err(mismatch(String::new())),
                Extent::Fixed(_) => {}
                Extent::Named(name) if length == 0 => {
                    return Err(Error::Empty { name: key.into(), axis: name.into() });
                }
                Extent::Named(name) => {
                    let (bound, by) = self.axes.entry(name).or_insert_with(|| (length, key.into()));
                    if *bound != length {
                        return Err(mismatch(format!(" with {name} = {bound}, as in `{by}`,")));
                    }
                }
            }
        }
        Ok(())
    }
}
