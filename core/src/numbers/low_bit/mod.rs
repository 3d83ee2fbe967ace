//! Ways to store numbers in few bits other than rounding each to nearest, with their bounds.

mod scaled;
pub(crate) mod spacing;
mod stochastic;

pub use scaled::ScaledFormat;
