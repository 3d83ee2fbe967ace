//! Results, arranged like the model.

use std::collections::BTreeMap;

use ndarray::ArrayD;

use super::tracing::PREDICTION;
use crate::bounds::Bounded;
use crate::models::model::Forward;
use crate::program::training::{GRAD_NORM, LOSS};
use crate::support::key::{Key, Of, Role};
use crate::support::mirror::{Fields, Mirrored, Tree, names};

/// What an evaluation gives for a tensor: an array, a [`Bounded`] or a [`Ranged`](crate::backends::certificate::Ranged).
pub trait Leaf: Sized {
    /// A tensor that may not exist, as when a parameter gets no gradient.
    ///
    /// For arrays and ranges it is an `Option`. A [`Bounded`] says so in its status, and its error is infinite.
    type Optional;

    #[doc(hidden)]
    fn optional(leaf: Option<Self>) -> Self::Optional;
}

macro_rules! optional_leaves {
    ($($(#[$gate:meta])* [$($generic:ident)?] $leaf:ty;)*) => {$(
        $(#[$gate])*
        impl<$($generic)?> Leaf for $leaf {
            type Optional = Option<Self>;

            fn optional(leaf: Option<Self>) -> Option<Self> {
                leaf
            }
        }
    )*};
}

optional_leaves! {
    [S] ArrayD<S>;
    #[cfg(feature = "backends")] [] crate::backends::certificate::Ranged;
    #[cfg(feature = "backends")] [] crate::backends::judge::Tolerance;
}

impl Leaf for Bounded {
    type Optional = Self;

    fn optional(leaf: Option<Self>) -> Self {
        leaf.unwrap_or_else(Self::no_gradient)
    }
}

/// Results by key, each to be taken once.
pub(super) type Results<T> = BTreeMap<Key, T>;

pub(super) fn take<T>(results: &mut Results<T>, key: &Key) -> T {
    results.remove(key).expect("every node of a view is evaluated")
}

pub(super) fn outputs<M: Forward, T>(results: &mut Results<T>) -> Outputs<M, T> {
    M::Output::build(PREDICTION, &mut |name| take(results, &Role::Output.key(name)))
}

/// A `T` for the output of `M`, or a tuple of them if it has several.
pub(super) type Outputs<M, T> = <<M as Forward>::Output as Mirrored>::Mirror<T>;

/// A `T` for every input, parameter, named intermediate and output of `M`.
pub struct Nodes<M: Forward, T> {
    /// By the names of the arguments of `forward`.
    pub input: Tree<M::Arguments, T>,
    /// By the model's fields.
    pub param: Tree<M, T>,
    /// The `#[named]` intermediates of `forward`.
    pub named: Tree<M::Named, T>,
    /// The other named intermediates, such as a layer's, by path.
    pub inner: BTreeMap<String, T>,
    /// The output, or a tuple if there are several.
    pub output: Outputs<M, T>,
}

impl<M: Forward, T> Nodes<M, T> {
    /// Makes each leaf from its key. `named` lists all named intermediates.
    pub(super) fn build(model: &M, named: &[String], leaf: &mut dyn FnMut(&Key) -> T) -> Self {
        let own = names::<M::Named>("");
        let inner = named.iter().filter(|name| !own.contains(name));
        Self {
            input: Tree(M::Arguments::build("", &mut |name| leaf(&Role::Input.key(name)))),
            param: Tree(model.mirror("", &mut |name| leaf(&Role::Param.key(name)))),
            named: Tree(M::Named::build("", &mut |name| leaf(&Role::Named.key(name)))),
            inner: inner.map(|name| (name.clone(), leaf(&Role::Named.key(name)))).collect(),
            output: M::Output::build(PREDICTION, &mut |name| leaf(&Role::Output.key(name))),
        }
    }

    /// Every leaf with its key: `input/x`, `param/hidden.weight`, `named/h`, `output/prediction`.
    pub fn iter(&self) -> impl Iterator<Item = (String, &T)> {
        let under =
            |role: Role| move |(name, leaf): (String, _)| (role.key(&name).to_string(), leaf);
        let inner = self.inner.iter().map(|(name, leaf)| (name.clone(), leaf));
        let mut outputs = Vec::new();
        M::Output::leaves(&self.output, PREDICTION, &mut outputs);
        (self.input.iter().map(under(Role::Input)))
            .chain(self.param.iter().map(under(Role::Param)))
            .chain(self.named.iter().chain(inner).map(under(Role::Named)))
            .chain(outputs.into_iter().map(under(Role::Output)))
    }
}

/// The results of a forward and a backward pass.
pub struct Gradients<M: Forward, T: Leaf> {
    /// The model's output.
    pub output: Outputs<M, T>,
    /// The loss, unless the backward pass started from seeds.
    pub loss: T::Optional,
    /// The gradient at each node.
    pub grad: Nodes<M, T::Optional>,
}

impl<M: Forward, T: Leaf> Gradients<M, T> {
    pub(super) fn new(model: &M, named: &[String], results: &mut Results<T>) -> Self {
        Self {
            output: outputs::<M, T>(results),
            loss: T::optional(results.remove(&Role::Output.key(LOSS))),
            grad: Nodes::build(model, named, &mut |key| {
                T::optional(key.derived(Role::Grad).and_then(|key| results.remove(&key)))
            }),
        }
    }
}

/// The results of a training step.
pub struct Stepped<M: Forward, T: Leaf> {
    /// The model's output, before the update.
    pub output: Outputs<M, T>,
    /// The loss, unless the backward pass started from seeds.
    pub loss: T::Optional,
    /// The gradient of each parameter that is not frozen, before any clipping. It has no loss scale
    /// in it, and includes the batches that have been accumulated.
    pub grad: Tree<M, T::Optional>,
    /// The norm of all those gradients, if the optimizer clips by it.
    pub grad_norm: T::Optional,
    /// The updated parameters and buffers. A parameter with no gradient is not updated, and a
    /// counter is not rounded, so neither has a result here.
    pub updated: Tree<M, T::Optional>,
    /// The updated state of the optimizer, by name, such as `hidden.weight.exp_avg`.
    pub state: BTreeMap<String, T>,
}

impl<M: Forward, T: Leaf> Stepped<M, T> {
    pub(super) fn new(model: &M, mut results: Results<T>) -> Self {
        let mut per_param = |role: Role| {
            Tree(model.mirror("", &mut |name| T::optional(results.remove(&role.key(name)))))
        };
        Self {
            grad: per_param(Role::Grad(Of::Param)),
            updated: per_param(Role::Updated),
            output: outputs::<M, T>(&mut results),
            loss: T::optional(results.remove(&Role::Output.key(LOSS))),
            grad_norm: T::optional(results.remove(&Role::Clipping.key(GRAD_NORM))),
            state: (results.into_iter())
                .filter_map(|(key, leaf)| Some((key.name_as(Role::UpdatedState)?.into(), leaf)))
                .collect(),
        }
    }
}
