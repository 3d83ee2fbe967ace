//! Records a typed model and its loss into a program.

use std::sync::Arc;

use super::axes::Axes;
use crate::graph::trace::{Addresses, Scope};
use crate::graph::{Effects, Var};
use crate::models::model::{Forward, Inventory};
use crate::models::tensor::{Argument, Feed, Tensor, Tensors};
use crate::program::Program;
use crate::program::training::LOSS;
use crate::support::error::Result;
use crate::support::key::Role;
use crate::support::mirror::{join, names};

pub(super) const PREDICTION: &str = "prediction";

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
                axes.bind_entry(&key, entry)?;
                let var = program.store(key, entry.stored.clone(), Some(entry.upkeep))?;
                addresses.params.insert(std::ptr::from_ref(entry).addr(), var.id());
            }
            Ok(())
        })?;
        addresses.of_model = axes.lengths();
        bind(&mut axes, &names, &inputs)?;
        addresses.of_inputs = axes.lengths().split_off(addresses.of_model.len());
        program.addresses = Arc::new(addresses);
        program.extend(&mut |program| {
            let results = forward(store(program, &names, &inputs)?);
            let keyed = |(name, y): (&String, Var)| (Role::Output.key(name), as_output(y).id());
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
        bind(&mut axes, &names, &targets)?;
        program.extend(&mut |program| {
            let _scope = Scope::loss();
            let outputs = program.under(Role::Output).map(|(_, id)| Var::of(id)).collect();
            let loss = loss(outputs, store(program, &names, &targets)?).id();
            program.differentiate(&[(loss, Var::constant(1.0))]);
            program.keyed.push((Role::Output.key(LOSS), loss));
            Ok(())
        })?;
        program.select_outputs_and_gradients();
        Ok(program)
    }
}

/// Checks each array against its type and the run-time axes seen so far.
fn bind(axes: &mut Axes, names: &[String], given: &[Argument]) -> Result<()> {
    names.iter().zip(given).try_for_each(|(name, own)| axes.bind_input(&Role::Input.key(name), own))
}

fn store(program: &mut Program, names: &[String], given: &[Argument]) -> Result<Vec<Var>> {
    let each = names.iter().zip(given);
    each.map(|(name, own)| program.store(Role::Input.key(name), own.values.clone(), None)).collect()
}

/// An output may be a parameter or another output, and still takes its own seed.
fn as_output(y: Var) -> Var {
    if y.dims().contains(&0) { Var::fail("an output cannot be empty".into()) } else { y.alias() }
}
