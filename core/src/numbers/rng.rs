//! Seeded random numbers.

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng as _, SeedableRng};

use crate::numbers::elementary::enclose;

/// Random numbers that are the same on every machine.
#[derive(Debug)]
pub struct Rng(ChaCha8Rng);

impl Clone for Rng {
    fn clone(&self) -> Self {
        Self(ChaCha8Rng::deserialize_state(&self.0.serialize_state()))
    }
}

impl Rng {
    /// The stream that `seed` selects.
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// A number drawn uniformly between `-limit` and `limit`.
    pub fn uniform(&mut self, limit: f64) -> f32 {
        (self.signed_unit() * limit) as f32
    }

    /// A number drawn from the normal distribution with mean 0 and this standard `deviation`.
    pub fn normal(&mut self, deviation: f64) -> f32 {
        // Marsaglia's polar method. The platform's logarithm differs between machines.
        loop {
            let (x, y) = (self.signed_unit(), self.signed_unit());
            let square = x * x + y * y;
            if square < 1.0 {
                return (x * (-2.0 * enclose::ln(square).0 / square).sqrt() * deviation) as f32;
            }
        }
    }

    /// The stream for random tensor number `draw` of a `step`.
    pub(crate) fn for_draw(seed: u64, step: u64, draw: u64) -> Self {
        let key = [seed, step, draw, 0].map(u64::to_le_bytes);
        Self(ChaCha8Rng::from_seed(bytemuck::cast(key)))
    }

    /// True with this `probability`, to within 2^-32.
    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        f64::from(self.0.next_u32()) < probability * (1_u64 << 32) as f64
    }

    /// The midpoint of one of 2^32 equal parts of (−1, 1).
    fn signed_unit(&mut self) -> f64 {
        (f64::from(self.0.next_u32().cast_signed()) + 0.5) / f64::from(1_u32 << 31)
    }
}
