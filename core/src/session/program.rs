//! Builds the graph of a forward pass, a backward pass and an update, with its stored tensors.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ball::Known;
use crate::data::Approx;
use crate::differentiate::differentiate;
use crate::error::{Error, Result};
use crate::exec::{Run, Sources};
use crate::graph::trace::{Addresses, Scope, record};
use crate::graph::{Graph, Kind, NodeId, Var};
use crate::lower::Lowering;
use crate::mirror::join;
use crate::model::Inventory;
use crate::optim::{Contract, Memory, Update};
use crate::scalar::Engine;
use crate::shape::Extent;
use crate::tensor::{Feed, Signature, Tensor, Tensors};

pub(super) const LOSS: &str = "output/loss";
pub(super) const PREDICTION: &str = "output/prediction";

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
    pub(super) keyed: Vec<(String, NodeId)>,
    pub(super) margins: Vec<(String, NodeId)>,
    /// The parameters that the loss or the seeds do not depend on.
    pub(super) no_gradient: Vec<String>,
    /// The optimizer's name and step count.
    pub(super) optimizer: Option<(String, u64)>,
    /// Updated state that the next step will take to be nonnegative.
    nonnegative: Vec<(String, NodeId)>,
    addresses: Arc<Addresses>,
    /// The length of each run-time axis, and the input that set it.
    axes: BTreeMap<&'static str, (usize, String)>,
}

impl Program {
    /// Records `forward`, whose results are called `outputs`.
    #[track_caller]
    pub(super) fn forward(
        model: Inventory,
        inputs: Arguments,
        outputs: Vec<String>,
        forward: &mut dyn FnMut(Vec<Var>) -> Vec<Var>,
    ) -> Result<Self> {
        let mut program = Self::default();
        let mut addresses = Addresses::default();
        addresses.layers.extend(model.layers);
        program.extend(|program| {
            for (name, stored) in model.params {
                let node = program.store(format!("param/{name}"), stored.clone())?.id();
                addresses.params.insert(std::ptr::from_ref(stored).addr(), node);
            }
            Ok(())
        })?;
        program.addresses = Arc::new(addresses);
        program.extend(|program| {
            let results = forward(program.bind(inputs)?);
            // An output may be a parameter or another output, and still takes its own seed.
            program.keyed.extend(outputs.into_iter().zip(results.iter().map(|y| y.alias().id())));
            Ok(())
        })?;
        let named = program.graph.named.iter().map(|(name, id)| (format!("named/{name}"), *id));
        program.keyed.extend(named);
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
            if self.sources.stored.contains_key(&format!("input/{name}")) {
                *name = join("loss", name);
            }
        }
        self.extend(|program| {
            let outputs = program.under(PREDICTION).map(|(_, id)| Var::of(id)).collect();
            let loss = loss(outputs, program.bind(targets)?).id();
            program.backward(&[(loss, Var::constant(1.0))]);
            program.keyed.push((LOSS.into(), loss));
            Ok(())
        })
    }

    /// Records the backward pass from `seeds`, each under the key of its node.
    #[track_caller]
    pub(super) fn seed(&mut self, seeds: Vec<(String, Approx)>) -> Result<()> {
        if seeds.is_empty() {
            return Err(Error::Invalid("a backward pass needs at least one seed".into()));
        }
        let mut checked = Vec::new();
        for (key, seed) in seeds {
            let id = self.node(&key).filter(|&id| self.graph[id].kind == Kind::Float);
            let id = id.ok_or_else(|| Error::Invalid(format!("{key:?} cannot take a seed")))?;
            let key = format!("seed/{key}");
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
            match (cotangents.get(id).copied().flatten(), key.strip_prefix("param/")) {
                (Some(grad), _) => self.keyed.push((gradient_key(&key), grad.id())),
                (None, Some(name)) => self.no_gradient.push(name.into()),
                (None, None) => {}
            }
        }
    }

    /// Records one update of every parameter that has a gradient.
    #[track_caller]
    pub(super) fn update(&mut self, rule: &dyn Contract, memory: &Memory) -> Result<()> {
        rule.check()?;
        let slots = rule.slots();
        for name in memory.state.keys() {
            let fits = |(param, slot): (&str, &str)| {
                self.sources.stored.contains_key(&format!("param/{param}"))
                    && slots.iter().any(|own| own.name == slot)
            };
            if !name.rsplit_once('.').is_some_and(fits) {
                let problem = "fits no parameter of this model and slot of this optimizer";
                return Err(Error::Invalid(format!("the optimizer's state {name:?} {problem}")));
            }
        }
        self.optimizer = Some((rule.name().into(), memory.updates));
        let keyed: BTreeMap<&str, NodeId> = self.keyed.iter().map(|(k, id)| (&**k, *id)).collect();
        let params: Vec<(String, NodeId, NodeId)> = self
            .under("param/")
            .filter_map(|(key, id)| {
                Some((key["param/".len()..].into(), id, *keyed.get(&*gradient_key(key))?))
            })
            .collect();
        self.extend(|program| {
            params.iter().try_for_each(|(name, param, grad)| {
                program.update_one(name, [*param, *grad].map(Var::of), rule, memory)
            })
        })
    }

    fn update_one(
        &mut self,
        name: &str,
        [param, grad]: [Var; 2],
        rule: &dyn Contract,
        memory: &Memory,
    ) -> Result<()> {
        let _scope = Scope::update(name);
        let dims = self.sources.stored[&format!("param/{name}")].dims.clone();
        let mut state = Vec::new();
        for slot in rule.slots() {
            let name = join(name, slot.name);
            let key = format!("state/{name}");
            let zeros = || Approx::from_f32(dims.clone(), || 0.0);
            let stored = memory.state.get(&name).cloned().unwrap_or_else(zeros);
            stored.expect_floats(&key, &dims)?;
            if slot.nonnegative && stored.data.has_negative() {
                return Err(Error::Invalid(format!("`{key}` must not be negative")));
            }
            state.push((slot, self.source(key, stored, Known::nonnegative_if(slot.nonnegative))?));
        }
        let mut step = Update {
            param: Tensor::new(param),
            grad: Tensor::new(grad),
            number: memory.updates_of(name).saturating_add(1),
            state,
            margins: Vec::new(),
        };
        let updated = rule.update(&mut step).var;
        self.keyed.push((format!("updated/{name}"), updated.broadcast(&dims).id()));
        for (slot, value) in step.state {
            let keyed =
                (format!("updated_state/{name}.{}", slot.name), value.broadcast(&dims).id());
            if slot.nonnegative {
                self.nonnegative.push(keyed.clone());
            }
            self.keyed.push(keyed);
        }
        self.margins.extend(step.margins.iter().map(|(own, x)| (join(name, own), x.id())));
        Ok(())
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
        for (_, id) in [&mut program.keyed, &mut program.margins, &mut program.nonnegative]
            .into_iter()
            .flatten()
        {
            *id = lowering.result(*id);
        }
        program.graph = lowering.finish();
        Cow::Owned(program)
    }

    pub(super) fn run(&self) -> Result<Run<'_>> {
        Run::new(&self.graph, &self.sources, f64::MANTISSA_DIGITS)
    }

    /// The keyed nodes whose keys start with `prefix`.
    pub(super) fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, NodeId)> {
        self.keyed.iter().filter(move |(key, _)| key.starts_with(prefix)).map(|(k, id)| (&**k, *id))
    }

    fn node(&self, key: &str) -> Option<NodeId> {
        self.keyed.iter().find_map(|(own, id)| (own == key).then_some(*id))
    }

    #[track_caller]
    fn extend(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (mut graph, addresses) = (std::mem::take(&mut self.graph), self.addresses.clone());
        let outcome = record(&mut graph, &addresses, || body(self));
        self.graph = graph;
        outcome
    }

    fn source(&mut self, key: String, stored: Approx, known: Known) -> Result<Var> {
        if stored.data.len() == 0 {
            let axis = stored.dims.iter().position(|&length| length == 0).unwrap_or(0);
            return Err(Error::Empty { name: key, axis: axis.to_string() });
        }
        let kind = if stored.is_integer() { Kind::Int } else { Kind::Float };
        let var = Var::source(key.clone(), &stored.dims, kind, known);
        match self.sources.stored.insert(key.clone(), stored) {
            Some(_) => Err(Error::Invalid(format!("two tensors are called `{key}`"))),
            None => Ok(var),
        }
    }

    /// A source that can be reported, seeded and differentiated by.
    fn store(&mut self, key: String, stored: Approx) -> Result<Var> {
        let var = self.source(key.clone(), stored, Known::NOTHING)?;
        self.keyed.push((key, var.id()));
        Ok(var)
    }

    /// Checks each array against its type and the run-time axes seen so far, and stores it.
    fn bind(&mut self, arguments: Arguments) -> Result<Vec<Var>> {
        let Arguments { names, signatures, values } = arguments;
        let mut vars = Vec::new();
        for ((name, signature), value) in names.iter().zip(signatures).zip(values) {
            let key = format!("input/{name}");
            value.expect_integer(&key, signature.integer)?;
            if let Some(axes) = signature.axes {
                self.bind_axes(&key, axes, &value.dims)?;
            }
            vars.push(self.store(key, value)?);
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

/// The key of the gradient at the node `key`.
pub(super) fn gradient_key(key: &str) -> String {
    format!("grad/{}", key.strip_prefix("param/").unwrap_or(key))
}
