//! Balls above f64, with up to 4,096 bits in the midpoint.
//!
//! A [`Precise`] is a plain value, and an [`Arithmetic`] operates on it at a precision that is
//! chosen at run time. From the bottom up: `natural` is integer arithmetic on limbs, `magnitude`
//! is the radius, `number` is the ball and its rounding, `inexact` shortens sums and products of
//! balls that have a radius, `series` sums power series, and the other files are the rules of the
//! primitives.
//!
//! A tensor's balls have one of five capacities. Whatever is generic in that is compiled five
//! times, so only sums, products and rounding are, which gain a quarter by it. The rest only makes
//! calls, and the work is done on [`LongBall`], whose length is a run-time one.
//!
//! The inequalities are those of f64 balls. But these rules branch to skip work, and find the radius
//! before the midpoint, to compute no bits below it.

mod arithmetic;
mod branch;
mod convert;
mod error_function;
mod exponential;
mod function;
mod inexact;
mod magnitude;
mod matmul;
mod natural;
mod number;
mod series;
#[cfg(test)]
mod tests;
mod trigonometric;
mod vast;

use std::sync::OnceLock;

pub(crate) use magnitude::Magnitude;
pub use matmul::Factor;
pub use number::{LongBall, Precise};

pub use crate::numbers::ball::Known;

/// The greatest precision.
pub const MAX_BITS: u32 = 4096;

/// Operations on balls of `N` limbs, at one precision.
///
/// It fills tables for the elementary functions as they are needed, so keep it between calls.
pub struct Arithmetic<const N: usize> {
    limbs: usize,
    /// The precision of matrix products, whose cost grows in smaller steps than limbs.
    product_bits: u32,
    exponential: exponential::Tables<N>,
    error_function: error_function::Tables<N>,
    trigonometric: trigonometric::Tables<N>,
    /// The same for each smaller number of limbs, for functions of wide balls.
    coarser: Vec<OnceLock<Box<Self>>>,
}

impl<const N: usize> Arithmetic<N> {
    /// The precision is `bits` rounded up to whole limbs of 64, except in matrix products.
    ///
    /// # Panics
    ///
    /// If that is not between 1 and `N` limbs.
    pub fn new(bits: u32) -> Self {
        const { assert!(2 <= N && N <= MAX_BITS as usize / 64) };
        let limbs = bits.div_ceil(64) as usize;
        assert!((1..=N).contains(&limbs), "a ball of {N} limbs cannot have {bits} bits");
        Self {
            limbs,
            product_bits: bits,
            exponential: Default::default(),
            error_function: Default::default(),
            trigonometric: Default::default(),
            coarser: (1..limbs).map(|_| OnceLock::new()).collect(),
        }
    }

    /// The precision.
    pub fn bits(&self) -> u32 {
        64 * self.limbs as u32
    }
}

/// Evaluates `$body` with the constant `$N` set to the least capacity that holds `$bits` bits.
///
/// Each capacity is one more copy of the rules, so there are few.
#[doc(hidden)]
#[cfg_attr(feature = "internals", macro_export)]
macro_rules! with_capacity {
    ($bits:expr, $N:ident => $body:expr) => {
        match $bits {
            ..=128 => {
                const $N: usize = 2;
                $body
            }
            129..=256 => {
                const $N: usize = 4;
                $body
            }
            257..=512 => {
                const $N: usize = 8;
                $body
            }
            513..=1024 => {
                const $N: usize = 16;
                $body
            }
            _ => {
                const $N: usize = 64;
                $body
            }
        }
    };
}
pub(crate) use with_capacity;
