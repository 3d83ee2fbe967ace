//! The floating-point formats. A test named `spec_8_2_n_…` checks that row of the specification.

mod fp32;
mod ieee32;
mod sample;
