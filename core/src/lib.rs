//! Guaranteed bounds on the rounding error of a neural network.

pub mod elementary;
pub mod float;
pub mod kernel;
pub mod real;
