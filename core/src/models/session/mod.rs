//! What users call on a typed model: contexts, predictions and training steps.
//!
//! The generic code here only gathers arrays and arranges results. A [`Program`](crate::Program)
//! does the work, and is compiled once.

mod axes;
mod context;
mod evaluate;
#[cfg(test)]
mod tests;
mod tracing;
mod train;
mod views;

pub use context::{Backward, Context, Descent, Predict};
pub use evaluate::Evaluate;
pub use train::{Step, Train};
pub use views::{Gradients, Leaf, Nodes, Stepped};
