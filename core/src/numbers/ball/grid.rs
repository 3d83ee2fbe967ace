//! What a bound needs to know of a binary format.

use super::{TINY, power_of_two};
use crate::numbers::float::BinaryFormat;

/// The spacing of a binary format that rounds to nearest.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) struct Grid {
    /// Significant bits.
    pub precision: i32,
    /// The most that one rounding can lose below the normal range.
    pub underflow: f64,
}

impl Grid {
    pub const F32: Self = Self { precision: 24, underflow: power_of_two(-150) };
    pub const F64: Self = Self { precision: 53, underflow: TINY };

    pub fn of(format: BinaryFormat) -> Self {
        let flushes = format.flushes_results() || format.flushes_operands();
        let underflow = if flushes { format.min_normal() } else { format.min_positive() / 2.0 };
        Self { precision: format.precision() as i32, underflow }
    }

    /// The unit roundoff.
    #[inline(always)]
    pub fn unit(self) -> f64 {
        power_of_two(-self.precision)
    }

    /// Whether `value` has no more significant bits than this grid.
    #[inline(always)]
    pub fn has_digits_for(self, value: f64) -> bool {
        value.to_bits() & ((1 << (Self::F64.precision - self.precision)) - 1) == 0
    }

    /// The most that a number which rounds to `value` can differ from it.
    ///
    /// In [2^e, 2^(e+1)) the spacing is 2^(e+1−p), and half of that is 2^e·u.
    #[inline(always)]
    pub fn half_ulp(self, value: f64) -> f64 {
        let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        // Callers select on this. `larger` would be merged into that, which vectorises badly.
        self.underflow.max(binade * self.unit())
    }
}
