//! Operands that are structured to land on the boundaries of rounding, mixed with random ones.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Operands(ChaCha8Rng);

impl Operands {
    pub fn seeded(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// Three `f32` encodings, in most cases related so that an operation on them is delicate.
    pub fn triple(&mut self) -> [u32; 3] {
        let [a, b, c] = [(); 3].map(|()| f32::from_bits(self.single()));
        let edges = [f32::MIN_POSITIVE, f32::MAX, f32::from_bits(1), 1.0];
        let edge = edges[self.0.random_range(0..edges.len())];
        let [a, b, c] = match self.0.random_range(0..10) {
            0 => return self.0.random(),
            1 => [a, self.near(a), c],
            2 => [a, self.near(edge / a), c],
            3 => [self.near(edge * b), b, c],
            4 => [self.near(b * b), b, c],
            5 => [a, b, self.near(a * b)],
            6 => [a, self.aligned_with(a), c],
            7 => [a, b, self.aligned_with(a * b)],
            _ => [a, b, c],
        };
        [a, b, c].map(f32::to_bits)
    }

    /// An `f64` encoding, usually at or just beyond the range of `f32`.
    pub fn double(&mut self) -> u64 {
        let field: u64 = match self.0.random_range(0..8) {
            0 => [0, 2047, self.0.random_range(0..2048)][self.0.random_range(0..3)],
            1..3 => self.0.random_range(1023 - 153..1023 - 124),
            3 => self.0.random_range(1023 + 126..1023 + 130),
            _ => self.0.random_range(1023 - 160..1023 + 140),
        };
        self.0.random::<u64>() << 63 | field << 52 | self.pattern(52)
    }

    /// An integer of any length.
    pub fn integer(&mut self) -> u64 {
        self.pattern(64) >> self.0.random_range(0..64)
    }

    fn single(&mut self) -> u32 {
        let field: u32 = match self.0.random_range(0..8) {
            0 => self.0.random_range(0..3),
            1 => self.0.random_range(253..256),
            2..4 => self.0.random_range(124..194),
            _ => self.0.random_range(0..256),
        };
        self.0.random::<u32>() << 31 | field << 23 | self.pattern(23) as u32
    }

    /// `width` bits: none set, one, a run or two of ones, or random; or the complement of those.
    fn pattern(&mut self, width: u32) -> u64 {
        let [i, j, k] = [(); 3].map(|()| u64::MAX << self.0.random_range(0..width));
        let bits =
            [0, i & !(i << 1), i, i ^ j, i ^ j ^ k, self.0.random(), self.0.random::<u64>() & i];
        let bits = bits[self.0.random_range(0..bits.len())];
        (if self.0.random() { bits } else { !bits }) & (u64::MAX >> (64 - width))
    }

    /// ±`x`, give or take two steps.
    fn near(&mut self, x: f32) -> f32 {
        let moved = x.to_bits().wrapping_add_signed(self.0.random_range(-2..=2));
        f32::from_bits(moved ^ self.0.random::<u32>() << 31)
    }

    /// A number whose bits overlap those of `x` or its guard bits, or lie just clear of them.
    fn aligned_with(&mut self, x: f32) -> f32 {
        let field = (x.abs().to_bits() >> 23).saturating_add_signed(self.0.random_range(-64..=52));
        f32::from_bits(self.single() & 0x807f_ffff | field.min(254) << 23)
    }
}
