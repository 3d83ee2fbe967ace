//! The spacing of a small float's numbers, whatever it does at the top of its range.

use crate::numbers::Rng;
use crate::numbers::float::{BinaryFormat, power_of_two};

/// The multiples of 2^(e − `fraction_bits`) in each binade e from `least` on, and below that the
/// multiples of the same step as in binade `least`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Spacing {
    pub fraction_bits: i32,
    pub least: i32,
}

/// ⌊log₂ `size`⌋ for a normal f64, and −1023 for 0.
pub(super) const fn binade(size: f64) -> i32 {
    (size.to_bits() >> 52) as i32 - 1023
}

impl Spacing {
    pub const fn of(format: BinaryFormat) -> Self {
        Self { fraction_bits: format.precision() as i32 - 1, least: binade(format.min_normal()) }
    }

    /// The step from the number at or below `size` to the next one.
    pub fn step(self, size: f64) -> f64 {
        power_of_two(binade(size).max(self.least) - self.fraction_bits)
    }

    /// `x` rounded to nearest-even. With an `rng`, it goes to either neighbour instead, with the
    /// chances that make its mean `x` to within 2^-32 of a step.
    pub fn round(self, x: f32, rng: Option<&mut Rng>) -> f64 {
        let size = f64::from(x.abs());
        let step = self.step(size);
        // The division by a power of two and the fraction are exact.
        let steps = size / step;
        let whole = match rng {
            Some(rng) => steps.floor() + f64::from(rng.chance(steps.fract())),
            None => steps.round_ties_even(),
        };
        (whole * step).copysign(x.into())
    }
}
