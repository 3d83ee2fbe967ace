//! Guaranteed bounds on the rounding error of a neural network.

#![warn(missing_docs)]

// The macros name this crate, in its own layers too.
extern crate self as ulpine;

mod ball;
mod data;
mod differentiate;
pub mod elementary;
mod error;
pub mod float;
mod graph;
pub mod kernel;
mod mirror;
mod model;
pub mod nn;
mod primitive;
pub mod real;
mod scalar;
mod tensor;

pub use data::{Approx, FloatElement, IntElement, Storable};
pub use error::{Error, Result};
pub use float::{FP32, IEEE32Exec};
pub use graph::{Constant, Pass, Place};
pub use mirror::{Fields, Mirrored, Tree};
pub use model::{Forward, Init, Model, Param, Rng};
pub use ndarray;
pub use real::Real;
pub use scalar::Scalar;
pub use tensor::{Feed, Handle, Indices, Shaped, Tensor, Tensors};
pub use ulpine_macros::{Indices, Init, Model, Param, Tensor, forward};
#[doc(inline)]
pub use ulpine_shape as shape;
pub use ulpine_shape::axis;

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::graph::trace::Scope;
    pub use crate::mirror::join;
    pub use crate::model::Inventory;
}
