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
//!
//! Models, training, tight and running bounds, budgets, blame and findings need no Cargo feature.
//!
//! | Feature | Adds |
//! |---|---|
//! | `files` | [`Checkpoint`], [`read_npy`], [`Report::save`], JSON and `serde` |
//! | `html` | [`Report::save_html`], and `files` |
//! | `backends` | All that takes a [`profile`]: [`certificate`], `#[range_budget]`, [`judge`]; and `files` |
//! | `onnx` | [`onnx`], and `backends` |
//! | `progress` | A progress bar on a terminal, for long evaluations |
//! | `full` | All of them |

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]
// What only a missing feature would use is not gated item by item. The full build finds dead code.
#![cfg_attr(not(feature = "full"), allow(dead_code, unused_imports))]

// The macros name this crate, in its own layers too.
extern crate self as ulpine;

mod ball;
mod blame;
mod bound;
#[cfg(feature = "backends")]
pub mod certificate;
#[cfg(feature = "files")]
mod checkpoint;
mod data;
mod differentiate;
#[cfg(feature = "files")]
mod disk;
pub mod elementary;
mod error;
mod exec;
mod figure;
mod findings;
pub mod float;
mod graph;
#[cfg(feature = "backends")]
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
#[cfg(feature = "html")]
mod page;
mod pattern;
#[doc(hidden)]
pub mod precise;
mod primitive;
#[cfg(feature = "backends")]
pub mod profile;
mod progress;
#[cfg(feature = "backends")]
mod range;
#[cfg(feature = "backends")]
mod range_budget;
pub mod real;
mod report;
mod scalar;
mod session;
#[cfg(feature = "backends")]
mod simulate;
mod tensor;
mod testing;
mod text;

pub use blame::{Blame, Branch, Cancellation, LayerError, LayerShare, Origin, Share};
pub use bound::{Bound, Bounded, Cause, Fault, Kink, Leader, Looseness, Status};
#[cfg(feature = "files")]
pub use checkpoint::{Checkpoint, read_npy, read_npy_from, read_safetensors};
pub use data::{Approx, FloatElement, IntElement, Storable};
#[cfg(feature = "files")]
pub use disk::check_writable;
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
pub use text::printable;
#[cfg(feature = "files")]
pub use text::printable_json;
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
    #[cfg(feature = "files")]
    pub use crate::Checkpoint;
    pub use crate::nn::*;
    pub use crate::optim::{
        Adagrad, Adam, AdamW, Clipping, Momentum, Nesterov, Optimizer, RmsProp, Schedule, Sgd,
    };
    pub use crate::shape::{Along, Batch, Features, Seq, Shape, Size, With};
    pub use crate::{
        Approx, Bound, Buffer, Constant, Evaluate, FP32, IEEE32Exec, Indices, Init, Mask, Mode,
        Model, Param, Predict, Real, Rng, Step, Tensor, Train, forward,
    };
}

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::graph::trace::Scope;
    pub use crate::mirror::join;
    pub use crate::model::{Entry, Inventory};
    #[cfg(feature = "backends")]
    pub use crate::range_budget::assert_range_budget;
    pub use crate::testing::{Attribute, CaseCache, CaseFn, assert_budgets};
}
