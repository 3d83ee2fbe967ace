//! Errors that are a function of the value, as a library's are: equal values stay equal.

use crate::numbers::float::power_of_two;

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
