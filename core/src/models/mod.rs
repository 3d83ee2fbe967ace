//! The typed surface: tensors, layers, optimizers, and the calls that run and bound a model.

pub mod model;
pub mod nn;
pub mod optim;
#[cfg(feature = "backends")]
pub mod range_budget;
pub mod session;
pub mod tensor;
pub mod testing;
