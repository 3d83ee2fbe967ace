//! The floating-point formats. A test named `spec_8_2_n_…` checks that row of the specification.

mod binary;
mod elementary;
mod fp32;
mod generic;
mod ieee32;
mod ieee32_convert;
mod ieee32_order;
mod quantizer;
mod sample;
