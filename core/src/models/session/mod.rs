//! What users call: contexts, predictions and training steps.
//!
//! The generic code here only gathers arrays and arranges results. [`program`] and [`training`]
//! do the work, and are compiled once.

mod bounding;
mod bounds;
#[cfg(feature = "backends")]
mod certify;
mod context;
mod evaluate;
#[cfg(feature = "onnx")]
mod imported;
#[cfg(feature = "backends")]
mod judging;
#[cfg(feature = "backends")]
mod profiled;
mod program;
#[cfg(feature = "backends")]
mod simulation;
#[cfg(test)]
mod tests;
mod train;
mod training;
mod update;
mod views;

pub use bounds::Bounds;
pub use context::{Backward, Context, Descent, Predict};
pub use evaluate::Evaluate;
pub use train::{Step, Train};
pub use training::Progress;
pub use views::{Gradients, Leaf, Nodes, Stepped};
#[cfg(feature = "onnx")]
pub(crate) use {program::Program, views::Results};
