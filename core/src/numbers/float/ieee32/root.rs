//! An integer square root for 51 or 52 bits, with one division where `u64::isqrt` takes three.

const SEGMENT_BITS: u32 = 44;

/// The root at each multiple of 2⁴⁴ up to 2⁵², rounded down.
static ROOTS: [u32; 257] = {
    let mut roots = [0; 257];
    let mut i = 0;
    while i < roots.len() {
        roots[i] = ((i as u64) << SEGMENT_BITS).isqrt() as u32;
        i += 1;
    }
    roots
};

/// ⌊√`square`⌋, for 2⁵⁰ ≤ `square` < 2⁵².
#[inline]
pub(super) fn floor_root(square: u64) -> u64 {
    // A chord of width w errs by at most w²·|f″|/8 = 2⁸⁸ · 2⁻⁷⁷ / 8, and truncation by 2.
    let segment = usize::from((square >> SEGMENT_BITS) as u8);
    let (left, right) = (u64::from(ROOTS[segment]), u64::from(ROOTS[segment + 1]));
    let guess = left + (((right - left) * (square % (1 << SEGMENT_BITS))) >> SEGMENT_BITS);
    // Heron's step overshoots by error² / (2 · guess), which is less than 1.
    let root = (guess + square / guess) / 2;
    root - u64::from(root * root > square)
}
