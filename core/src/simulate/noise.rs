//! Errors that are a function of the value, as a library's are: equal values stay equal.

use super::rounding::Rounder;
use super::style::Style;
use crate::float::power_of_two;
use crate::profile::{Accuracy, Function};

/// Gives each number a share between −1 and 1.
#[derive(Clone, Copy)]
pub(super) struct Noise(u64);

impl Noise {
    pub fn new(seed: u64, stream: usize) -> Self {
        Self(scramble(scramble(seed) ^ stream as u64))
    }

    pub fn share(self, x: f64) -> f64 {
        scramble(x.to_bits() ^ self.0).cast_signed() as f64 * power_of_two(-63)
    }
}

/// Spreads each bit over the whole word. The factor is 2^64 over the golden ratio.
fn scramble(word: u64) -> u64 {
    (0..3).fold(word, |word, _| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The error of one library's function.
#[derive(Clone, Copy)]
pub(super) struct Flaw {
    accuracy: Accuracy,
    rounder: Rounder,
    noise: Noise,
}

impl Flaw {
    pub fn of(function: Function, style: &Style, rounder: Rounder) -> Option<Self> {
        let accuracy = *style.profile.accuracy.get(&function)?;
        let noise = Noise::new(style.seed, function as usize);
        style.has_function_errors.then_some(Self { accuracy, rounder, noise })
    }

    /// The same with its absolute term `times` as large.
    pub fn scaled(mut self, times: f64) -> Self {
        self.accuracy.absolute *= times.abs();
        self
    }

    /// A number of the format that is within the stated accuracy of `y`. A 0 stays one.
    pub fn spoil(self, y: f64) -> f64 {
        let Self { accuracy, rounder, noise } = self;
        // `y` may itself be two of f64's last places from the exact value, across a power of two.
        let doubt = y.abs() * power_of_two(-51);
        let allowed = accuracy.ulps * rounder.ulp(y.abs() - doubt) + accuracy.absolute - doubt;
        let spoilt = rounder.nearest(y + noise.share(y) * allowed);
        if y != 0.0 && (spoilt - y).abs() < allowed { spoilt } else { rounder.nearest(y) }
    }
}
