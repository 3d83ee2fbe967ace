//! Rounding into a binary format. Every `if` here chooses between values that are already
//! computed, and compiles to a select.

use std::cmp::Ordering;

use super::{BinaryFormat, power_of_two};
use crate::numbers::real::Real;

impl BinaryFormat {
    /// `x` rounded once to nearest-even, with the format's overflow and flushing of results.
    #[inline(always)]
    pub fn round(self, x: f64) -> f64 {
        // The power of two at or below |x|, kept where the format's spacing follows it.
        let binade = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
        let binade = if binade > self.min_normal() { binade } else { self.min_normal() };
        let binade = if binade < power_of_two(128) { binade } else { power_of_two(128) };
        // The spacing of f64 at this even number is the format's at x, so the addition rounds.
        let shifter = binade * power_of_two(52 - self.fraction_bits());
        let rounded = (x.abs() + shifter) - shifter;

        let rounded = if rounded < self.flush_threshold() { 0.0 } else { rounded };
        let rounded = if rounded > self.max_finite() { self.overflow_result() } else { rounded };
        rounded.copysign(x)
    }

    /// `x`, or the midpoint of its enclosure, rounded once.
    pub fn round_real(self, x: &Real) -> f32 {
        // Rounding to odd first keeps the side of every tie of a narrower format.
        let nearest = x.to_f64();
        let odd = match x.compare(&Real::from_f64(nearest)) {
            _ if nearest.to_bits() & 1 == 1 || nearest == 0.0 => nearest,
            Some(Ordering::Less) => nearest.next_down(),
            Some(Ordering::Greater) => nearest.next_up(),
            _ => nearest,
        };
        self.round(odd) as f32
    }

    /// [`round`](Self::round) without leaving `f32`, which fits twice as many in a vector.
    #[inline(always)]
    pub fn round_f32(self, x: f32) -> f32 {
        // A normal result drops low bits of the encoding, and a carry runs into the exponent.
        let (bits, count) = (x.abs().to_bits(), f32::MANTISSA_DIGITS - self.precision());
        let (dropped, odd) = ((1 << count) - 1, (bits >> count) & 1);
        let normal = f32::from_bits((bits + ((dropped + odd) >> 1)) & !dropped);
        // A subnormal result has a fixed spacing, which is that of f32 at this even number.
        let shifter = power_of_two(self.min_exponent() + 23) as f32;
        let subnormal = (x.abs() + shifter) - shifter;
        // A NaN takes the second path, which keeps it one.
        let rounded = if x.abs() >= self.min_normal() as f32 { normal } else { subnormal };

        let rounded = if rounded < self.flush_threshold() as f32 { 0.0 } else { rounded };
        let overflows = rounded > self.max_finite() as f32;
        (if overflows { self.overflow_result() as f32 } else { rounded }).copysign(x)
    }

    /// `x` as an operation reads it: a zero of its sign if it is subnormal and operands are
    /// flushed, and otherwise `x`.
    #[inline(always)]
    pub fn flush_operand(self, x: f32) -> f32 {
        let threshold = if self.flushes_operands { self.min_normal() as f32 } else { 0.0 };
        if x.abs() < threshold { 0f32.copysign(x) } else { x }
    }

    /// `a * b + c` rounded once, with every switch applied. The operands may be any `f32`s.
    ///
    /// The other operations need no method. In `f64` a product of two `f32`s is exact, and a sum,
    /// quotient or root of the format's numbers has over twice their precision plus two bits, so
    /// [`round`](Self::round) of it is the correctly rounded result.
    #[inline(always)]
    pub fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        let product = f64::from(self.flush_operand(a)) * f64::from(self.flush_operand(b));
        self.round(add_to_odd(product, self.flush_operand(c).into())) as f32
    }

    /// Rounded magnitudes below this become zero.
    #[inline(always)]
    fn flush_threshold(self) -> f64 {
        if self.flushes_results { self.min_normal() } else { 0.0 }
    }

    /// What a rounded magnitude above the largest finite number becomes.
    #[inline(always)]
    fn overflow_result(self) -> f64 {
        let unsaturated = if self.has_infinity { f64::INFINITY } else { f64::NAN };
        if self.saturates { self.max_finite() } else { unsaturated }
    }
}

/// `a + b` rounded to odd. A narrower format's numbers and ties are all even in `f64`, so this
/// stays on the exact sum's side of each, and rounding it again is as good as rounding once.
#[inline(always)]
fn add_to_odd(a: f64, b: f64) -> f64 {
    // Knuth's two-sum: the error is exact, or a NaN if the sum is not finite.
    let sum = a + b;
    let b_rounded = sum - a;
    let error = (a - (sum - b_rounded)) + (b - b_rounded);
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> 63 & inexact;
    f64::from_bits((sum.to_bits() - overshot) | inexact)
}
