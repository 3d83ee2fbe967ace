//! Optimizers, as instances of one public [`Contract`].
//!
//! An update is written with tensor operations, like a layer. So its exact meaning, its rounded
//! execution and its bound all follow from one definition.

mod adamw;
mod contract;
mod optimizer;
mod sgd;

pub use adamw::AdamW;
pub use contract::{Contract, Slot, Update, check_range};
pub(crate) use optimizer::Memory;
pub use optimizer::Optimizer;
pub use sgd::{Momentum, Sgd};
