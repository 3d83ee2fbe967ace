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
//! | Work by key, with options chosen at run time | [`Program`], [`Options`] |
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
#![cfg_attr(not(all(feature = "full", feature = "internals")), allow(dead_code, unused_imports))]

// The macros name this crate, in its own layers too.
extern crate self as ulpine;

// The layers, from the bottom up. Each uses only those above it in this list.
mod support;

pub mod kernel;

mod numbers;

mod graph;

mod execution;

mod bounds;

mod explanation;

#[cfg(feature = "backends")]
mod backends;

mod program;

mod models;

mod files;

#[cfg(feature = "backends")]
pub use backends::{certificate, judge, profile};
pub use bounds::{Bound, Bounded, Cause, Fault, Kink, Leader, Looseness, Status};
pub use explanation::blame::{Blame, Branch, Cancellation, LayerError, LayerShare, Origin, Share};
pub use explanation::findings::{Finding, FindingKind, Findings};
pub use explanation::report::{Assessed, Budget, BudgetError, Drift, Measure, Quantity, Report};
#[cfg(feature = "files")]
pub use files::checkpoint::Checkpoint;
#[cfg(feature = "onnx")]
pub use files::onnx;
pub use graph::{Constant, Mode, Pass, Place};
pub use models::model::{Buffer, Counter, Forward, Init, Model, Param, Rng, Sizes};
pub use models::session::{
    Backward, Context, Descent, Evaluate, Gradients, Leaf, Nodes, Predict, Step, Stepped, Train,
};
pub use models::tensor::{
    Choice, Feed, Handle, Indices, Length, Mask, Operand, Shaped, Tensor, Tensors,
};
pub use models::{nn, optim};
pub use ndarray;
pub use num_bigint;
pub use num_rational;
#[cfg(feature = "files")]
pub use numbers::data::stored::{read_npy, read_npy_from, read_safetensors};
pub use numbers::data::{Approx, FloatElement, IntElement, Storable};
pub use numbers::figure::up as round_up;
pub use numbers::float::{FP32, IEEE32Exec};
pub use numbers::real::Real;
pub use numbers::scalar::Scalar;
pub use numbers::{elementary, float, real};
pub use program::training::Progress;
pub use program::{Arithmetic, Bounds, Options, Program};
#[cfg(feature = "files")]
pub use support::disk::check_writable;
pub use support::error::{Error, Result};
pub use support::key::{Key, Of, Role};
pub use support::limits::Limits;
pub use support::mirror::{Fields, Mirrored, Tree};
pub use support::monitor::Monitor;
pub use support::text::printable;
#[cfg(feature = "files")]
pub use support::text::printable_json;
pub use ulpine_macros::{Indices, Init, Model, Param, Tensor, forward};
// Compiler messages use the shortest path, and these two are in most of them.
pub use ulpine_shape::{Batch, Past, Seq, axis};

/// Shapes as types: tuples of [`Size<N>`](shape::Size) and run-time axes such as [`Batch`], and
/// the rules that say which of them go together.
pub mod shape {
    #[doc(inline)]
    pub use ulpine_shape::*;
}

/// Scalars for small formats and mixed precision, and formats whose elements share scales.
pub mod formats {
    pub use crate::numbers::low_bit::ScaledFormat;
    pub use crate::numbers::scalar::{
        Accumulated, BF16, E4M3, E5M2, Emulated, F16, Flushing, Mixed, Policy, Precision, Products,
        Saturating, TF32,
    };
}

/// What most programs need.
pub mod prelude {
    #[cfg(feature = "files")]
    pub use crate::Checkpoint;
    pub use crate::models::nn::*;
    pub use crate::models::optim::{
        Adagrad, Adam, AdamW, Clipping, LossScaling, Momentum, Muon, Nesterov, Optimizer, RmsProp,
        Schedule, Sgd,
    };
    pub use crate::shape::{Along, Batch, Features, Past, Plus, Seq, Shape, Size, Times, With};
    pub use crate::{
        Approx, Bound, Buffer, Choice, Constant, Evaluate, FP32, IEEE32Exec, Indices, Init, Length,
        Mask, Mode, Model, Param, Predict, Real, Rng, Sizes, Step, Tensor, Train, forward,
    };
}

/// What the repository's benchmarks and oracles reach into. It may change in any release.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::kernel::gemm::{Accumulation, gemm_f32, gemm_f64};
    pub use crate::kernel::matrix::Matrix;
    pub use crate::numbers::precise::{Arithmetic, Factor, Known, Precise};
    pub use crate::with_capacity;
}

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::explanation::report::BudgetGroup;
    pub use crate::graph::trace::Scope;
    pub use crate::models::model::{Entry, Inventory};
    #[cfg(feature = "backends")]
    pub use crate::models::range_budget::assert_range_budget;
    pub use crate::models::testing::{CaseCache, CaseFn, assert_budgets};
    pub use crate::support::mirror::join;
}
