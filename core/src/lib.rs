//! Guaranteed bounds on the rounding error of a neural network.
//!
//! Describe a model with [`#[derive(Model)]`](derive@Model) and [`#[forward]`](macro@forward). For
//! every element of its outputs, gradients and updates, Ulpine then gives a number with
//! |computed − exact| ≤ bound. Most programs start with `use ulpine::prelude::*`.
//!
//! | To | See |
//! |---|---|
//! | Write a model | [`Tensor`](struct@Tensor), [`nn`], [`shape`] |
//! | Run it, or bound its output | [`Predict`], [`Evaluate`] |
//! | Train it, or bound a step | [`Train`], [`optim`] |
//! | Read the results | [`Bounded`], [`Report`], [`Blame`], [`Findings`] |
//! | Choose the arithmetic | [`Scalar`], [`formats`] |
//! | Load and save weights | [`Checkpoint`] |
//! | Cover every input in a box | [`certificate`], [`profile`] |
//! | Judge another runtime's results | [`judge`] |
//! | Compute without a model | [`Real`], [`float`], [`elementary`] |

#![warn(missing_docs)]

// The macros name this crate, in its own layers too.
extern crate self as ulpine;

mod ball;
mod blame;
mod bound;
pub mod certificate;
mod checkpoint;
mod data;
mod differentiate;
pub mod elementary;
mod error;
mod exec;
mod figure;
mod findings;
pub mod float;
mod graph;
pub mod judge;
pub mod kernel;
mod limits;
mod lower;
mod mirror;
mod model;
pub mod nn;
#[cfg(feature = "onnx")]
pub mod onnx;
pub mod optim;
mod page;
mod pattern;
#[doc(hidden)]
pub mod precise;
mod primitive;
pub mod profile;
mod progress;
mod range;
mod range_budget;
pub mod real;
mod report;
mod scalar;
mod session;
mod simulate;
mod tensor;
mod testing;
mod text;

pub use blame::{Blame, Branch, Cancellation, LayerError, LayerShare, Origin, Share};
pub use bound::{Bound, Bounded, Cause, Fault, Kink, Leader, Looseness, Status};
pub use checkpoint::{Checkpoint, read_npy, read_npy_from, read_safetensors};
pub use data::{Approx, FloatElement, IntElement, Storable};
pub use error::{Error, Result};
pub use figure::up as round_up;
pub use findings::{Finding, FindingKind, Findings};
pub use float::{FP32, IEEE32Exec};
pub use graph::{Constant, Mode, Pass, Place};
pub use limits::Limits;
pub use mirror::{Fields, Mirrored, Tree};
pub use model::{Buffer, Counter, Forward, Init, Model, Param, Rng};
pub use ndarray;
pub use num_bigint;
pub use num_rational;
pub use real::Real;
pub use report::{BudgetError, Drift, Quantity, Report};
pub use scalar::Scalar;
pub use session::{
    Backward, Bounds, Context, Descent, Evaluate, Gradients, Leaf, Nodes, Predict, Progress, Step,
    Stepped, Train,
};
pub use tensor::{Feed, Handle, Indices, Length, Mask, Operand, Shaped, Tensor, Tensors};
pub use text::{printable, printable_json};
pub use ulpine_macros::{Indices, Init, Model, Param, Tensor, forward};
// Compiler messages use the shortest path, and these two are in most of them.
pub use ulpine_shape::{Batch, Seq, axis};

/// Shapes as types: tuples of [`Size<N>`](shape::Size) and run-time axes such as [`Batch`], and
/// the rules that say which of them go together.
pub mod shape {
    #[doc(inline)]
    pub use ulpine_shape::*;
}

/// Scalars for small formats and mixed precision.
pub mod formats {
    pub use crate::scalar::{
        Accumulated, BF16, E4M3, E5M2, Emulated, F16, Flushing, Mixed, Policy, Precision, Products,
        Saturating, TF32,
    };
}

/// What most programs need.
pub mod prelude {
    pub use crate::nn::*;
    pub use crate::optim::{
        Adagrad, Adam, AdamW, Clipping, Momentum, Nesterov, Optimizer, RmsProp, Schedule, Sgd,
    };
    pub use crate::shape::{Along, Batch, Features, Seq, Shape, Size, With};
    pub use crate::{
        Approx, Bound, Buffer, Checkpoint, Constant, Evaluate, FP32, IEEE32Exec, Indices, Init,
        Mask, Mode, Model, Param, Predict, Real, Rng, Step, Tensor, Train, forward,
    };
}

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::graph::trace::Scope;
    pub use crate::mirror::join;
    pub use crate::model::{Entry, Inventory};
    pub use crate::range_budget::assert_range_budget;
    pub use crate::testing::{Attribute, CaseCache, CaseFn, assert_budgets};
}
