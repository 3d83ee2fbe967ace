//! Records a typed model and its loss into a program.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::graph::trace::{Addresses, Scope};
use crate::graph::{Effects, Var};
use crate::models::model::{Forward, Inventory};
use crate::models::tensor::{Argument, Feed, Tensor, Tensors};
use crate::program::Program;
use crate::program::training::LOSS;
use crate::shape::Extent;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::mirror::{join, names};

pub(super) const PREDICTION: &str = "prediction";

/// The length of each run-time axis, and the input that set it.
#[derive(Clone, Default)]
pub(super) struct Axes(BTreeMap<&'static str, (usize, Key)>);

/// The forward pass of a typed model.
#[derive(Default)]
pub(super) struct Traced {
    pub program: Program,
    pub axes: Axes,
}

fn arguments<T>(feed: &impl Feed<T>) -> Vec<Argument> {
    let mut found = Vec::new();
    feed.feed(&mut found);
    found
}

fn handles<T: Tensors>(vars: Vec<Var>) -> T {
    let mut vars = vars.into_iter();
    T::from_vars(&mut || vars.next().unwrap_or(Var::DEAD))
}

impl Traced {
    #[track_caller]
    pub fn new<M: Forward>(
        model: &M,
        input: &impl Feed<M::Input>,
        effects: Effects,
    ) -> Result<Self> {
        let inputs = (names::<M::Arguments>(""), arguments(input));
        let outputs = names::<M::Output>(PREDICTION);
        Self::record(Inventory::of(model), effects, inputs, &outputs, &mut |inputs| {
            let mut outputs = Vec::new();
            model.trace(handles(inputs)).into_vars(&mut outputs);
            outputs
        })
    }

    /// Appends a loss of the outputs and `target`, and its backward pass.
    #[track_caller]
    pub fn loss<O: Tensors, T: Tensors>(
        self,
        loss: &impl Fn(O, T) -> Tensor<()>,
        target: &impl Feed<T>,
    ) -> Result<Program> {
        let targets = (names::<T>(""), arguments(target));
        self.record_loss(targets, &mut |outputs, own| loss(handles(outputs), handles(own)).var)
    }

    #[track_caller]
    fn record(
        model: Inventory,
        effects: Effects,
        (names, inputs): (Vec<String>, Vec<Argument>),
        outputs: &[String],
        forward: &mut dyn FnMut(Vec<Var>) -> Vec<Var>,
    ) -> Result<Self> {
        let Self { mut program, mut axes } = Self::default();
        program.graph.effects = effects;
        // About what a step records for each parameter, so that the nodes are seldom moved.
        program.graph.nodes.reserve(64 * model.entries.len());
        let mut addresses = Addresses::default();
        addresses.layers.extend(model.layers);
        program.extend(&mut |program| {
            for &(ref name, entry) in &model.entries {
                let key = Role::Param.key(name);
                let var = program.store(key, entry.stored.clone(), Some(entry.upkeep))?;
                addresses.params.insert(std::ptr::from_ref(entry).addr(), var.id());
            }
            Ok(())
        })?;
        program.addresses = Arc::new(addresses);
        program.extend(&mut |program| {
            let results = forward(axes.bind(program, &names, &inputs)?);
            // An output may be a parameter or another output, and still takes its own seed.
            let keyed = |(name, y): (&String, Var)| (Role::Output.key(name), y.alias().id());
            program.keyed.extend(outputs.iter().zip(results).map(keyed));
            Ok(())
        })?;
        program.key_effects();
        program.select_outputs_and_gradients();
        Ok(Self { program, axes })
    }

    #[track_caller]
    fn record_loss(
        self,
        (mut names, targets): (Vec<String>, Vec<Argument>),
        loss: &mut dyn FnMut(Vec<Var>, Vec<Var>) -> Var,
    ) -> Result<Program> {
        let Self { mut program, mut axes } = self;
        let stem = if targets.iter().all(|own| own.integer) { "labels" } else { "target" };
        for name in &mut names {
            *name = if name.is_empty() { stem.into() } else { join(stem, name) };
            if program.stored().contains_key(&Role::Input.key(name)) {
                *name = join(LOSS, name);
            }
        }
        program.extend(&mut |program| {
            let _scope = Scope::loss();
            let outputs = program.under(Role::Output).map(|(_, id)| Var::of(id)).collect();
            let loss = loss(outputs, axes.bind(program, &names, &targets)?).id();
            program.differentiate(&[(loss, Var::constant(1.0))]);
            program.keyed.push((Role::Output.key(LOSS), loss));
            Ok(())
        })?;
        program.select_outputs_and_gradients();
        Ok(program)
    }
}

impl Axes {
    /// Checks each array against its type and the run-time axes seen so far, and stores it.
    fn bind(
        &mut self,
        program: &mut Program,
        names: &[String],
        given: &[Argument],
    ) -> Result<Vec<Var>> {
        let mut vars = Vec::new();
        for (name, Argument { values, axes, integer }) in names.iter().zip(given) {
            let key = Role::Input.key(name);
            values.expect_integer(&key, *integer)?;
            if let Some(axes) = axes {
                self.check(&key, axes, &values.dims)?;
            }
            vars.push(program.store(key, values.clone(), None)?);
        }
        Ok(vars)
    }

    fn check(&mut self, key: &Key, axes: &[Extent], dims: &[usize]) -> Result<()> {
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
                    let (bound, by) = self.0.entry(name).or_insert_with(|| (length, key.clone()));
                    if *bound != length {
                        return Err(mismatch(format!(" with {name} = {bound}, as in `{by}`,")));
                    }
                }
            }
        }
        Ok(())
    }
}
