//! Asks for the next tile of some tensors while this one is computed.
//!
//! A chain reads and writes each tensor in one short burst per tile. Left alone, it waits for
//! memory during those bursts, and leaves memory idle during the arithmetic.

use super::scratch::CACHE_LINE;

/// The cache lines of one tile of each tensor.
pub(crate) struct Prefetch {
    tile: usize,
    /// An address in the first tile, and the bytes from one tile to the next.
    lines: Vec<(usize, usize)>,
}

impl Prefetch {
    /// For tiles of this many elements.
    pub fn new(tile: usize) -> Self {
        Self { tile, lines: Vec::new() }
    }

    /// Adds a tensor, from its first tile on.
    pub fn follow<T>(&mut self, elements: &[T]) {
        let (first, bytes) = (elements.as_ptr().addr(), self.tile * size_of::<T>());
        self.lines.extend((first..first + bytes).step_by(CACHE_LINE).map(|line| (line, bytes)));
    }

    /// Cuts the requests for tile `number` into `count` parts. Each call makes one part, since a
    /// core stalls when too many are under way.
    #[inline]
    pub fn in_parts(&self, number: usize, count: usize) -> impl FnMut() {
        let mut parts = self.lines.chunks(self.lines.len().div_ceil(count).max(1));
        move || {
            for &(line, step) in parts.next().unwrap_or_default() {
                request(line.wrapping_add(number * step));
            }
        }
    }
}

/// Starts to bring the line at `address` into the cache.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn request(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 CPU has the instruction, and it accepts any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn request(_: usize) {}
