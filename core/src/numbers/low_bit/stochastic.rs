//! Stochastic rounding into a binary format.

use super::spacing::Spacing;
use crate::numbers::Rng;
use crate::numbers::ball::{Grid, up};
use crate::numbers::float::BinaryFormat;

impl BinaryFormat {
    /// `x` rounded to one of its two neighbours, the nearer one more often, so that the mean of
    /// the result is `x`. The format's overflow and flushing apply to that neighbour.
    ///
    /// It takes one draw from `rng`, even if the format holds `x`.
    pub fn round_stochastic(self, x: f32, rng: &mut Rng) -> f32 {
        self.round(Spacing::of(self).round(x, Some(rng))) as f32
    }

    /// How far that can move a number of at most this `size`, which is first rounded to f32.
    ///
    /// That first rounding moves it by half an ulp, to a size of at most m. If m is at most the
    /// largest number L, so are both neighbours, and each is less than a step away. Steps grow with
    /// the size. A subnormal neighbour may be flushed, but then the move is below the least normal number.
    /// Beyond L, a format that saturates gives L, which is at most m − L away.
    pub(crate) fn stochastic_departure(self, size: f64) -> f64 {
        let (first, largest) = (Grid::F32.half_ulp(size), self.max_finite());
        let size = up::add(size, first);
        let flushed = if self.flushes_results() { self.min_normal() } else { 0.0 };
        let within = Spacing::of(self).step(size.min(largest)).max(flushed);
        let second = match size <= largest {
            true => within,
            false if self.saturates() => within.max(up::distance(size, largest)),
            false => f64::INFINITY,
        };
        up::add(first, second)
    }
}
