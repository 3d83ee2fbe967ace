//! Optimizers, as instances of one public [`Contract`].
//!
//! An update is written with tensor operations, like a layer. So its exact meaning, its rounded
//! execution and its bound all follow from one definition.

mod adagrad;
mod adam;
mod clipping;
mod contract;
mod ema;
mod gradients;
mod muon;
mod optimizer;
mod rmsprop;
mod scaling;
mod schedule;
mod sgd;
mod update;

pub use adagrad::Adagrad;
pub use adam::{Adam, AdamW};
pub use clipping::Clipping;
pub use contract::{Contract, Slot, Update, check_range};
pub use muon::{Muon, MuonRate};
pub use optimizer::Optimizer;
pub(crate) use optimizer::Recipe;
pub use rmsprop::RmsProp;
pub use scaling::{DynamicScaling, LossScaling};
pub use schedule::Schedule;
pub use sgd::{Momentum, Nesterov, Sgd};
