//! The approximation context: a traced model with a value and an error for all that it reads.

use ndarray::ArrayD;

use super::axes::Axes;
use super::evaluate::{Evaluate, arrays};
use super::tracing::Traced;
use super::views::{Gradients, Leaf, Nodes, Outputs, Results, Stepped, outputs, take};
use crate::bounds::Bounded;
use crate::graph::Effects;
use crate::models::model::Forward;
use crate::models::optim::{Contract, Optimizer};
use crate::models::tensor::{Feed, Tensor, Tensors};
use crate::numbers::data::Approx;
use crate::numbers::scalar::Scalar;
use crate::program::{Bounds, Options, Program};
use crate::support::error::{Error, Result};
use crate::support::key::Role;
use crate::support::mirror::{Fields, Tree, names};

/// Runs a model forward. Every [`Forward`] has these methods.
pub trait Predict: Forward {
    /// The output that the scalar `S` computes, in evaluation mode.
    #[track_caller]
    fn predict<S: Scalar>(
        &self,
        input: &impl Feed<Self::Input>,
    ) -> Result<<Self::Output as Tensors>::Arrays<S>> {
        let program = Traced::new(self, input, Effects::default())?.program;
        let mut results = arrays(program.run(&Options::of::<S>())?);
        Ok(Self::Output::arrays(outputs::<Self, ArrayD<S>>(&mut results)))
    }

    /// The output that `S` computes in evaluation mode, with tight bounds.
    #[track_caller]
    fn bound_output<S: Scalar>(
        &self,
        input: &impl Feed<Self::Input>,
    ) -> Result<Bounds<Outputs<Self, Bounded>>> {
        let program = Traced::new(self, input, Effects::default())?.program;
        let Bounds { mut values, report } = program.bound(&Options::of::<S>())?;
        Ok(Bounds { values: outputs::<Self, _>(&mut values), report })
    }

    /// Traces the model on `input` in evaluation mode, to evaluate, differentiate and bound it
    /// piece by piece.
    #[track_caller]
    fn context(&self, input: &impl Feed<Self::Input>) -> Result<Context<'_, Self>> {
        Context::new(self, Traced::new(self, input, Effects::default())?)
    }

    /// Like [`Predict::context`], in training mode: the forward pass of the step that follows
    /// `updates` others, with that step's dropout masks.
    #[track_caller]
    fn training_context(
        &self,
        input: &impl Feed<Self::Input>,
        updates: u64,
    ) -> Result<Context<'_, Self>> {
        Context::new(self, Traced::new(self, input, Effects::training(updates))?)
    }
}

impl<M: Forward> Predict for M {}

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
    axes: Axes,
}

impl<'m, M: Forward> Context<'m, M> {
    fn new(model: &'m M, Traced { mut program, axes }: Traced) -> Result<Self> {
        program.select(|_| true);
        let is_named = |name: &String| program.graph.named.iter().any(|(own, _)| own == name);
        if let Some(name) = names::<M::Named>("").iter().find(|name| !is_named(name)) {
            return Err(Error::Invalid(format!("`forward` returned before it named `{name}`")));
        }
        let stored = |name: &str| program.stored()[&Role::Input.key(name)].clone();
        let input = Tree(M::Arguments::build("", &mut |name| stored(name)));
        Ok(Self { input, param: model.params(), model, program, axes })
    }

    /// An empty seed for every node, to fill in and pass to [`Context::backward`].
    pub fn seeds(&self) -> Nodes<M, Option<Approx>> {
        Nodes::build(self.model, &named(&self.program), &mut |_| None)
    }

    /// Appends the backward pass of Σ seed · node, over the nodes that have a seed.
    #[track_caller]
    pub fn backward(&self, seeds: &Nodes<M, Option<Approx>>) -> Result<Backward<'m, M>> {
        let seeds: Vec<_> = seeds.iter().collect();
        let seeds = seeds.iter().filter_map(|(key, seed)| Some((&**key, (*seed).clone()?)));
        let program = self.program()?.backward(&Vec::from_iter(seeds))?;
        Ok(Backward { model: self.model, program })
    }

    /// Appends a loss of the output and `target`, and its backward pass.
    #[track_caller]
    pub fn loss<T: Tensors>(
        &self,
        loss: impl Fn(M::Output, T) -> Tensor<()>,
        target: &impl Feed<T>,
    ) -> Result<Backward<'m, M>> {
        let forward = Traced { program: self.program()?, axes: self.axes.clone() };
        Ok(Backward { model: self.model, program: forward.loss(&loss, target)? })
    }
}

fn named(program: &Program) -> Vec<String> {
    program.under(Role::Named).map(|(name, _)| name.to_owned()).collect()
}

impl<M: Forward> Evaluate for Context<'_, M> {
    type Values<T: Leaf> = Nodes<M, T>;

    fn program(&self) -> Result<Program> {
        let mut program = self.program.clone();
        let stored = [(Role::Input, self.input.iter()), (Role::Param, self.param.iter())];
        for (role, tensors) in stored {
            for (name, values) in tensors {
                program.replace(&role.key(&name), values)?;
            }
        }
        Ok(program)
    }

    fn arrange<T: Leaf>(&self, mut results: Results<T>) -> Nodes<M, T> {
        Nodes::build(self.model, &named(&self.program), &mut |key| take(&mut results, key))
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
        Ok(Descent { model: self.model, program: self.program.update(optimizer)? })
    }
}

impl<M: Forward> Evaluate for Backward<'_, M> {
    type Values<T: Leaf> = Gradients<M, T>;

    fn program(&self) -> Result<Program> {
        Ok(self.program.clone())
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

    fn arrange<T: Leaf>(&self, results: Results<T>) -> Stepped<M, T> {
        Stepped::new(self.model, results)
    }
}
