//! Tensor operations, convolution, pooling and attention.
//!
//! `oracles/pytorch/make_architectures.py` computes the fixture.

mod bad_input;
mod cases;
mod checks;
mod experts;
mod generic;
mod layers;
mod operations;
mod run_time_axes;
mod subject;
mod unet;
