//! The approximation context: a traced model with a value and an error for all that it reads.

use std::collections::HashMap;

use ndarray::ArrayD;

use super::bounds::Bounds;
use super::evaluate::Evaluate;
use super::program::{Arguments, PREDICTION, Program};
use super::training::is_step_result;
use super::views::{Gradients, Leaf, Nodes, Outputs, Results, Stepped};
use crate::bounds::{Bound, Bounded};
use crate::graph::{Effects, Var};
use crate::models::model::{Forward, Inventory, Upkeep};
use crate::models::optim::{Contract, Optimizer};
use crate::models::tensor::{Feed, Tensor, Tensors};
use crate::numbers::data::Approx;
use crate::numbers::scalar::Scalar;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::mirror::{Fields, Tree, names};

/// Runs a model forward. Every [`Forward`] has these methods.
pub trait Predict: Forward {
    /// The output that the scalar `S` computes, in evaluation mode.
    #[track_caller]
    fn predict<S: Scalar>(
        &self,
        input: &impl Feed<Self::Input>,
    ) -> Result<<Self::Output as Tensors>::Arrays<S>> {
        let outputs: Outputs<Self, ArrayD<S>> = Output::<Self>::new(self, input)?.runtime()?;
        Ok(Self::Output::arrays(outputs))
    }

    /// The output that `S` computes in evaluation mode, with tight bounds.
    #[track_caller]
    fn bound_output<S: Scalar>(
        &self,
        input: &impl Feed<Self::Input>,
    ) -> Result<Bounds<Outputs<Self, Bounded>>> {
        Output::<Self>::new(self, input)?.bounds::<S>(Bound::Tight)
    }

    /// Traces the model on `input` in evaluation mode, to evaluate, differentiate and bound it
    /// piece by piece.
    #[track_caller]
    fn context(&self, input: &impl Feed<Self::Input>) -> Result<Context<'_, Self>> {
        Context::new(self, trace_forward(self, input, Effects::default())?)
    }

    /// Like [`Predict::context`], in training mode: the forward pass of the step that follows
    /// `updates` others, with that step's dropout masks.
    #[track_caller]
    fn training_context(
        &self,
        input: &impl Feed<Self::Input>,
        updates: u64,
    ) -> Result<Context<'_, Self>> {
        Context::new(self, trace_forward(self, input, Effects::training(updates))?)
    }
}

impl<M: Forward> Predict for M {}

fn handles<T: Tensors>(vars: Vec<Var>) -> T {
    let mut vars = vars.into_iter();
    T::from_vars(&mut || vars.next().unwrap_or(Var::DEAD))
}

#[track_caller]
pub(super) fn trace_forward<M: Forward>(
    model: &M,
    input: &impl Feed<M::Input>,
    effects: Effects,
) -> Result<Program> {
    let inputs = Arguments::new(names::<M::Arguments>(""), input);
    let model_in_mode = (Inventory::of(model), effects);
    Program::forward(model_in_mode, inputs, names::<M::Output>(PREDICTION), &mut |inputs| {
        let mut outputs = Vec::new();
        model.trace(handles(inputs)).into_vars(&mut outputs);
        outputs
    })
}

#[track_caller]
pub(super) fn trace_loss<O: Tensors, T: Tensors>(
    program: &mut Program,
    loss: &impl Fn(O, T) -> Tensor<()>,
    target: &impl Feed<T>,
) -> Result<()> {
    let targets = Arguments::new(names::<T>(""), target);
    program.loss(targets, &mut |outputs, targets| loss(handles(outputs), handles(targets)).var)
}

/// A forward pass of which only the output is wanted.
struct Output<M>(Program, std::marker::PhantomData<M>);

impl<M: Forward> Output<M> {
    #[track_caller]
    fn new(model: &M, input: &impl Feed<M::Input>) -> Result<Self> {
        Ok(Self(trace_forward(model, input, Effects::default())?, std::marker::PhantomData))
    }
}

impl<M: Forward> Evaluate for Output<M> {
    type Values<T: Leaf> = Outputs<M, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.0.clone())
    }

    fn wants(key: &Key) -> bool {
        key.role() == Role::Output
    }

    fn arrange<T: Leaf>(&self, mut results: Results<T>) -> Outputs<M, T> {
        results.outputs::<M>()
    }
}

/// A traced forward pass, with a value and its error for every input and parameter.
///
/// Change those, or declare errors on them, then [evaluate](Evaluate) it to get a value and its
/// error for every named intermediate and output too. The model itself is never changed.
pub struct Context<'m, M: Forward> {
    /// The inputs, by the names of the arguments of `forward`.
    pub input: Tree<M::Arguments, Approx>,
    /// The parameters and buffers, by the model's fields.
    pub param: Tree<M, Approx>,
    model: &'m M,
    program: Program,
}

impl<'m, M: Forward> Context<'m, M> {
    fn new(model: &'m M, program: Program) -> Result<Self> {
        let is_named = |name: &String| program.graph.named.iter().any(|(own, _)| own == name);
        if let Some(name) = names::<M::Named>("").iter().find(|name| !is_named(name)) {
            return Err(Error::Invalid(format!("`forward` returned before it named `{name}`")));
        }
        let stored = |name: &str| program.sources.stored[&Role::Input.key(&name)].clone();
        let input = Tree(M::Arguments::build("", &mut |name| stored(name)));
        Ok(Self { input, param: model.params(), model, program })
    }

    /// An empty seed for every node, to fill in and pass to [`Context::backward`].
    pub fn seeds(&self) -> Nodes<M, Option<Approx>> {
        Nodes::build(self.model, &named(&self.program), &mut |_| None)
    }

    /// Appends the backward pass of Σ seed · node, over the nodes that have a seed.
    #[track_caller]
    pub fn backward(&self, seeds: &Nodes<M, Option<Approx>>) -> Result<Backward<'m, M>> {
        let mut program = self.program()?;
        program
            .seed(seeds.keyed().filter_map(|(key, seed)| Some((key, seed.clone()?))).collect())?;
        Ok(Backward { model: self.model, program })
    }

    /// Appends a loss of the output and `target`, and its backward pass.
    #[track_caller]
    pub fn loss<T: Tensors>(
        &self,
        loss: impl Fn(M::Output, T) -> Tensor<()>,
        target: &impl Feed<T>,
    ) -> Result<Backward<'m, M>> {
        let mut program = self.program()?;
        trace_loss(&mut program, &loss, target)?;
        Ok(Backward { model: self.model, program })
    }
}

fn named(program: &Program) -> Vec<String> {
    program.under(Role::Named).map(|(name, _)| name.to_owned()).collect()
}

impl<M: Forward> Evaluate for Context<'_, M> {
    type Values<T: Leaf> = Nodes<M, T>;

    fn program(&self) -> Result<Program> {
        let mut program = self.program.clone();
        let upkeep: HashMap<&str, Upkeep> =
            self.program.entries().map(|(name, id)| (name, program.upkeep[id])).collect();
        for (name, stored) in &self.input {
            program.replace(&Role::Input.key(&name), stored)?;
        }
        for (name, stored) in &self.param {
            let key = Role::Param.key(&name);
            upkeep.get(&*name).map_or(Ok(()), |upkeep| upkeep.check(&key, stored))?;
            program.replace(&key, stored)?;
        }
        Ok(program)
    }

    fn wants(_: &Key) -> bool {
        true
    }

    fn arrange<T: Leaf>(&self, mut results: Results<T>) -> Nodes<M, T> {
        Nodes::build(self.model, &named(&self.program), &mut |key| results.take(key))
    }
}

/// A forward and a backward pass, ready to be [evaluated](Evaluate).
pub struct Backward<'m, M> {
    model: &'m M,
    program: Program,
}

impl<'m, M: Forward> Backward<'m, M> {
    /// Appends the next step of `optimizer`. Neither it nor the model is changed.
    #[track_caller]
    pub fn descend(&self, optimizer: &Optimizer<impl Contract>) -> Result<Descent<'m, M>> {
        let mut program = self.program.clone();
        program.update(&optimizer.recipe(), &optimizer.memory)?;
        Ok(Descent { model: self.model, program })
    }
}

impl<M: Forward> Evaluate for Backward<'_, M> {
    type Values<T: Leaf> = Gradients<M, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.program.clone())
    }

    fn wants(key: &Key) -> bool {
        matches!(key.role(), Role::Output | Role::Grad(_))
    }

    fn arrange<T: Leaf>(&self, mut results: Results<T>) -> Gradients<M, T> {
        Gradients::new(self.model, &named(&self.program), &mut results)
    }
}

/// A forward pass, a backward pass and an update, ready to be [evaluated](Evaluate).
pub struct Descent<'m, M> {
    model: &'m M,
    program: Program,
}

impl<M: Forward> Evaluate for Descent<'_, M> {
    type Values<T: Leaf> = Stepped<M, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.program.clone())
    }

    fn wants(key: &Key) -> bool {
        is_step_result(key)
    }

    fn arrange<T: Leaf>(&self, results: Results<T>) -> Stepped<M, T> {
        Stepped::new(self.model, results)
    }
}
