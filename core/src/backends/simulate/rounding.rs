//! Rounding to a profile's formats.

use std::sync::Arc;

use crate::backends::profile::Format;
use crate::kernel::vectorized;
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::float::{BinaryFormat, power_of_two};
use crate::numbers::real::Real;

/// A format, and whether its subnormal numbers become 0.
#[derive(Clone, Copy)]
pub(super) struct Rounder {
    /// `None` for f64.
    pub binary: Option<BinaryFormat>,
    pub flushes: bool,
    min_normal: f64,
    /// The spacing of the numbers just above 1.
    epsilon: f64,
}

impl Rounder {
    pub fn new(format: Format, flushes: bool) -> Self {
        Self {
            binary: format.binary(),
            flushes,
            min_normal: format.binary().map_or(f64::MIN_POSITIVE, BinaryFormat::min_normal),
            epsilon: power_of_two(1 - format.precision() as i32),
        }
    }

    #[inline(always)]
    pub fn nearest(self, x: f64) -> f64 {
        self.flush(self.binary.map_or(x, |format| format.round(x)))
    }

    #[inline(always)]
    pub fn truncate(self, x: f64) -> f64 {
        self.nearest(cut(x, self.ulp(x)))
    }

    pub fn real(self, x: &Real) -> f64 {
        match self.binary {
            Some(format) if x.is_finite() => self.flush(format.round_real(x).into()),
            _ => self.flush(x.to_f64()),
        }
    }

    /// The spacing of the format's numbers at `x`.
    #[inline(always)]
    pub fn ulp(self, x: f64) -> f64 {
        let binade = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
        (if binade > self.min_normal { binade } else { self.min_normal }) * self.epsilon
    }

    #[inline(always)]
    pub fn flush(self, x: f64) -> f64 {
        if self.flushes & (x.abs() < self.min_normal) { 0_f64.copysign(x) } else { x }
    }

    pub fn in_place(self, values: &mut [f64]) {
        vectorized(
            #[inline(always)]
            move || values.iter_mut().for_each(|x| *x = self.nearest(*x)),
        );
    }

    pub fn all(self, values: &[f64]) -> Shared<f64> {
        Arc::new(Buffer::mapped(
            values,
            #[inline(always)]
            move |&x| self.nearest(x),
        ))
    }
}

/// `x` without its digits below `place`, which is a power of two.
#[inline(always)]
pub(super) fn cut(x: f64, place: f64) -> f64 {
    if place.is_finite() { (x / place).trunc() * place } else { x }
}
