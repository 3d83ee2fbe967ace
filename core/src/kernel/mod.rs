//! Fast loops whose results do not depend on the CPU or on the number of threads.
//!
//! The instruction set ([`SimdLevel`]) is chosen at run time, and work is shared out over the
//! caller's rayon pool. Neither changes a rounding: vector lanes and threads only ever hold
//! different *elements* of a result, never parts of one sum.

mod float_mode;
mod fma;
mod formula;
pub(crate) mod gemm;
pub(crate) mod matrix;
mod pages;
mod prefetch;
mod scratch;
mod simd_level;
mod slice;
mod threads;
mod vector;

pub(crate) use float_mode::default_float_mode;
pub(crate) use fma::mul_add_f32;
pub(crate) use formula::{Address, Instruction, Operation, RunFormula, formula_f32, formula_f64};
pub(crate) use gemm::{Accumulation, copy_f32, copy_f64, gemm_f32, gemm_f64, spread};
pub(crate) use matrix::Matrix;
pub(crate) use pages::in_large_pages;
pub(crate) use prefetch::Prefetch;
pub(crate) use scratch::with_buffers;
pub(crate) use simd_level::vectorized;
pub use simd_level::{SimdLevel, UnavailableSimdLevel};
pub(crate) use slice::{Element, Moves, Slice, SliceMut};
pub(crate) use threads::{for_each_part, in_pool, share_out, worth_splitting};
