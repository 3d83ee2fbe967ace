//! Exact reals, floating-point formats, balls, and the tensors that hold them.

pub mod ball;
pub mod data;
pub mod elementary;
pub mod figure;
pub mod float;
pub mod low_bit;
mod operators;
pub mod precise;
pub mod real;
mod rng;
pub mod scalar;
pub mod span;
pub mod upward;

pub(crate) use operators::operators;
pub use rng::Rng;
