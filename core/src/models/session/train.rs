//! Training steps on a typed model.

use super::tracing::Traced;
use super::views::Stepped;
use crate::bounds::{Bound, Bounded};
use crate::graph::Effects;
use crate::models::model::{Forward, entries_mut};
use crate::models::optim::{Contract, Optimizer, Recipe};
use crate::models::tensor::{Feed, Tensor, Tensors};
use crate::numbers::scalar::Scalar;
use crate::program::training::{BoundedRun, Changes, Progress, plain_step};
use crate::program::{Bounds, Program};
use crate::support::error::Result;

/// The bounded results of training `M`: `step.grad.hidden.weight.error()`, or `{step}` for a table.
pub type Step<M> = Bounds<Stepped<M, Bounded>>;

/// Trains a model against targets `T`, in training mode. Every [`Forward`] has these methods.
///
/// A batch is a pair of the model's input and the loss's target, which is `()` if the loss needs
/// none. A call that returns an error leaves the model and the optimizer as they were.
pub trait Train<T: Tensors>: Forward {
    /// Takes one step in the scalar `S`, with no bounds.
    ///
    /// If the loss or the update is not finite, the step is not taken, and the error says why.
    /// An optimizer that accumulates gradients or scales the loss may take a batch and make no
    /// update, which the [`Progress`] then says.
    #[track_caller]
    fn step<S: Scalar>(
        &mut self,
        batch: &(impl Feed<Self::Input>, impl Feed<T>),
        loss: impl Fn(Self::Output, T) -> Tensor<()>,
        optimizer: &mut Optimizer<impl Contract>,
    ) -> Result<Progress> {
        let program = trace(self, batch, &loss, &optimizer.recipe())?;
        let (progress, changes) = plain_step(program, S::ENGINE, &optimizer.memory)?;
        apply(changes, self, optimizer);
        Ok(progress)
    }

    /// Takes the same step as [`Train::step`], with tight bounds on the output, the loss, every
    /// gradient, every updated parameter and the optimizer's state.
    ///
    /// If the loss or the update is not finite, the report says where and why, and the step is
    /// [not taken](crate::Report::was_refused).
    #[track_caller]
    fn bound_step<S: Scalar>(
        &mut self,
        batch: &(impl Feed<Self::Input>, impl Feed<T>),
        loss: impl Fn(Self::Output, T) -> Tensor<()>,
        optimizer: &mut Optimizer<impl Contract>,
    ) -> Result<Step<Self>> {
        self.bound_steps::<S>(Bound::Tight, std::slice::from_ref(batch), loss, optimizer)
    }

    /// Takes a step for each of `batches`, and bounds the distance from exact training with the
    /// same start: the errors of parameters and state are fed back through the model.
    ///
    /// The output, the loss and the gradients are the last step's. If a step is not finite, the
    /// report ends with it, and none of the steps is taken.
    #[track_caller]
    fn bound_steps<S: Scalar>(
        &mut self,
        method: Bound,
        batches: &[(impl Feed<Self::Input>, impl Feed<T>)],
        loss: impl Fn(Self::Output, T) -> Tensor<()>,
        optimizer: &mut Optimizer<impl Contract>,
    ) -> Result<Step<Self>> {
        let mut run = BoundedRun::new(S::ENGINE, method, &optimizer.memory, batches.len());
        while let Some(index) = run.next_batch() {
            let recipe = Recipe { memory: run.memory(), ..optimizer.recipe() };
            run.step(trace(self, &batches[index], &loss, &recipe)?)?;
        }
        let (report, changes) = run.finish()?;
        if !report.refused {
            apply(changes, self, optimizer);
        }
        let results = report.tensors.iter().cloned().collect();
        Ok(Bounds { values: Stepped::new(self, results), report })
    }
}

impl<M: Forward, T: Tensors> Train<T> for M {}

#[track_caller]
fn trace<M: Forward, T: Tensors>(
    model: &M,
    (input, target): &(impl Feed<M::Input>, impl Feed<T>),
    loss: &impl Fn(M::Output, T) -> Tensor<()>,
    recipe: &Recipe,
) -> Result<Program> {
    let effects = Effects::training(recipe.memory.updates);
    let forward = Traced::new(model, input, effects.after_batches(recipe.memory.cycle.pending))?;
    forward.loss(loss, target)?.with_update(recipe)
}

fn apply<C>(mut changes: Changes, model: &mut impl Forward, optimizer: &mut Optimizer<C>) {
    for (name, entry) in entries_mut(model) {
        if let Some(updated) = changes.tensors.remove(&name) {
            entry.stored = updated;
        }
    }
    optimizer.memory = changes.memory;
}
