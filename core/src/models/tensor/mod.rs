//! The shape-typed handles that `forward` computes with.

mod along;
mod choice;
mod feed;
mod functions;
mod gradient;
mod layout;
mod literal;
mod mask;
mod operators;
mod reshape;
mod sequence;
mod tensors;

use std::marker::PhantomData;

pub(crate) use along::{first_maximum, largest_along, tournament};
pub use choice::Choice;
pub use feed::{Argument, Feed};
pub(crate) use functions::atan2;
pub use layout::Length;
pub(crate) use literal::causal;
pub use mask::{Mask, Operand};
pub(crate) use mask::{equal, not};
pub use reshape::Shaped;
pub use tensors::{Handle, Tensors};

use crate::graph::{Composite, Constant, Elementwise, Var, trace};
use crate::shape::{Broadcast, Last, MatMul, Matrices, Shape};
use crate::support::mirror::join;

/// A tensor of floats with shape `S`, while a model is being traced.
///
/// It holds no values. Operations on it record a graph, which then runs under any
/// [`Scalar`](crate::Scalar). The [`Tensor!`](crate::Tensor!) macro writes the type.
///
/// `+`, `-`, `*` and `/` work element by element, with another tensor, an `f64` or a
/// [`Constant`].
pub struct Tensor<S> {
    pub(crate) var: Var,
    shape: PhantomData<S>,
}

/// A tensor of integers with shape `S`, such as class labels. The
/// [`Indices!`](crate::Indices!) macro writes the type.
pub struct Indices<S> {
    pub(crate) var: Var,
    shape: PhantomData<S>,
}

macro_rules! handles {
    ($($handle:ident),*) => {$(
        impl<S> Clone for $handle<S> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<S> Copy for $handle<S> {}

        impl<S> $handle<S> {
            pub(crate) fn new(var: Var) -> Self {
                Self { var, shape: PhantomData }
            }
        }
    )*};
}

handles!(Tensor, Indices, Mask, Choice);

impl Tensor<()> {
    /// A constant, rounded once.
    #[track_caller]
    pub fn constant(value: impl Into<Constant>) -> Self {
        Self::new(Var::constant(value))
    }
}

impl<S: Shape> Tensor<S> {
    /// The larger of each pair of elements. At a tie, each gets half of the gradient.
    #[track_caller]
    pub fn maximum<R, O>(self, other: Tensor<R>) -> Tensor<O>
    where
        S: Broadcast<R, Out = O>,
    {
        Tensor::new(Var::map(Elementwise::Max, [self.var, other.var]))
    }

    /// The smaller of each pair of elements. At a tie, each gets half of the gradient.
    #[track_caller]
    pub fn minimum<R, O>(self, other: Tensor<R>) -> Tensor<O>
    where
        S: Broadcast<R, Out = O>,
    {
        let _scope = trace::Scope::built_in("minimum", &[]);
        Tensor::new(-Var::map(Elementwise::Max, [-self.var, -other.var]))
    }

    /// The product of each vector along the last axis with `matrix`.
    ///
    /// If `matrix` has more than two axes, the product is batched: `[B, M, K]` times `[B, K, N]`
    /// gives `[B, M, N]`.
    #[track_caller]
    pub fn matmul<R, O>(self, matrix: Tensor<R>) -> Tensor<O>
    where
        S: MatMul<R, Out = O>,
    {
        Tensor::new(product(self.var, matrix.var, false))
    }

    /// `self.matmul(matrix.transpose())`, without the copy.
    #[track_caller]
    pub fn matmul_transposed<R: Matrices, O>(self, matrix: Tensor<R>) -> Tensor<O>
    where
        S: MatMul<R::Transposed, Out = O>,
    {
        Tensor::new(product(self.var, matrix.var, true))
    }

    /// The sum of all elements.
    #[track_caller]
    pub fn sum(self) -> Tensor<()> {
        Tensor::new(self.var.sum(self.var.all_axes()).reshape(&[]))
    }

    /// The mean of all elements.
    #[track_caller]
    pub fn mean(self) -> Tensor<()> {
        Tensor::new(self.var.mean(self.var.all_axes()).reshape(&[]))
    }

    /// The sum along the last axis.
    #[track_caller]
    pub fn sum_last<O>(self) -> Tensor<O>
    where
        S: Last<Leading = O>,
    {
        let axis = self.var.last_axis();
        Tensor::new(self.var.sum(axis.clone()).reshape(&self.var.dims()[..axis.start]))
    }

    /// The same values, through which no gradient flows.
    #[track_caller]
    pub fn detach(self) -> Self {
        static DETACH: Composite = Composite::PLAIN.derived_by(|_, _| vec![]);
        Self::new(self.var.composite(&DETACH, &[]))
    }

    /// Names this value, so that a [`Context`](crate::Context) reports it and takes a seed for it.
    ///
    /// The layer's path is put before `name`. A name that is used again gets `#2`, `#3` and so on.
    /// Go on with the tensor that this returns: the gradient is that of its uses.
    #[track_caller]
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self::new(named(self.var, name))
    }
}

#[track_caller]
fn named(value: Var, name: &str) -> Var {
    if name.is_empty() || name.contains(|c: char| c.is_control() || "/#".contains(c)) {
        let rule = "must not be empty or hold `/`, `#` or a control character";
        return Var::fail(format!("the name {name:?} {rule}"));
    }
    let alias = value.alias();
    let node = alias.id();
    trace::with(|trace| {
        let path = join(trace.layer(), name);
        let uses = trace.graph.uses_of_names.entry(path.clone()).or_default();
        *uses += 1;
        trace.graph.named.push((if *uses == 1 { path } else { format!("{path}#{uses}") }, node));
    });
    alias
}

#[track_caller]
fn product(left: Var, right: Var, transpose: bool) -> Var {
    if right.dims().len() > 2 {
        left.matmul(right, [false, transpose])
    } else {
        left.project(right, transpose)
    }
}
