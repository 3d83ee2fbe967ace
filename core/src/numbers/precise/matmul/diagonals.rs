//! Adds up the products of slices as integers, and carries the sums into limbs.

use std::ops::Range;

use super::block::Block;
use crate::kernel::{Accumulation, gemm_f64, vectorized};
use crate::numbers::ball::power_of_two;
use crate::numbers::data::Buffer;

/// The elements whose carries travel together, in vectors.
const LANES: usize = 16;

/// The sums of the first diagonals, for each element of a tile.
///
/// Each product of slices is below 2^53 before any rounding, and a diagonal has fewer than 2^9 of them.
pub(super) struct Diagonals {
    /// By diagonal, `stride` apart, then by row and column.
    sums: Buffer<i64>,
    stride: usize,
    width: u32,
    /// The number of elements that were handed out.
    taken: usize,
    /// The sizes and signs of the elements that were carried last.
    carried: Vec<[u64; LANES]>,
    negative: [u64; LANES],
    limbs: Vec<u64>,
}

impl Diagonals {
    pub fn new(rows: &Block, cols: &Block, depth: usize) -> Self {
        // An odd multiple, so that the diagonals spread over the sets of a cache.
        let stride = ((rows.lines.len() * cols.lines.len()).div_ceil(LANES) | 1) * LANES;
        let width = rows.format.width as u32;
        let limbs = depth * width as usize / 64 + 2;
        let mut diagonals = Self {
            sums: Buffer::scratch(depth * stride),
            stride,
            width,
            taken: 0,
            carried: vec![[0; LANES]; limbs],
            negative: [0; LANES],
            limbs: vec![0; limbs],
        };
        diagonals.sums.fill(0);

        let left = |j: usize| rows.slices(0..rows.slice_count().min(depth - j));
        let dense = cols.sparse.as_ref().map_or(cols.slice_count(), |(first, _)| *first);
        let mut products = Buffer::scratch(depth * stride);
        for j in 0..dense.min(depth) {
            let (a, b) = (left(j), cols.slices(j..j + 1));
            let products = &mut products[..a.rows * b.rows];
            gemm_f64(a, b.transposed(), products, Accumulation::Chain);
            diagonals.add((rows, 0), (cols, j..j + 1), products);
        }
        if let Some((_, sparse)) = cols.sparse.as_ref().filter(|_| dense < depth) {
            sparse.multiply(left(dense), &mut |first, products| {
                diagonals.add((rows, first), (cols, dense..cols.slice_count()), products);
            });
        }
        diagonals
    }

    /// Adds the products of the rows of digits from `first` on with those in some `slices`.
    fn add(
        &mut self,
        (rows, first): (&Block, usize),
        (cols, slices): (&Block, Range<usize>),
        products: &[f64],
    ) {
        let (len, stride, sums) = (cols.lines.len(), self.stride, &mut self.sums[..]);
        let (depth, starts) = (sums.len() / stride, &cols.starts[slices.start..=slices.end]);
        let products = products.chunks_exact(starts[slices.len()] - starts[0]);
        vectorized(
            #[inline(always)]
            || {
                let mut i = rows.starts.partition_point(|&start| start <= first) - 1;
                for (row, products) in (first..).zip(products) {
                    i += usize::from(row == rows.starts[i + 1]);
                    for (diagonal, ends) in (i + slices.start..depth).zip(starts.windows(2)) {
                        let sums = &mut sums[diagonal * stride + (row - rows.starts[i]) * len..];
                        let products = &products[ends[0] - starts[0]..ends[1] - starts[0]];
                        for (sum, &product) in sums.iter_mut().zip(products) {
                            *sum += to_integer(product);
                        }
                    }
                }
            },
        );
    }

    /// Whether the next element, row by row, is negative, and its size in units of the last diagonal.
    #[inline(always)]
    pub fn next_element(&mut self) -> (bool, &[u64]) {
        let lane = self.taken % LANES;
        if lane == 0 {
            self.carry();
        }
        self.taken += 1;
        self.limbs.iter_mut().zip(&self.carried).for_each(|(limb, lanes)| *limb = lanes[lane]);
        (self.negative[lane] != 0, &self.limbs)
    }

    /// From the last diagonal up, each sum leaves one digit and carries the rest. The last carry,
    /// with its sign, goes above the digits, which makes a number in two's complement.
    #[allow(clippy::needless_range_loop)]
    fn carry(&mut self) {
        let Self { stride, width, taken, .. } = *self;
        let (sums, limbs, negative) = (&self.sums[..], &mut self.carried[..], &mut self.negative);
        vectorized(
            #[inline(always)]
            || {
                let (mut carries, mut shift, mut filled) = ([0_i64; LANES], 0, 0);
                limbs[0] = [0; LANES];
                for diagonal in sums.chunks_exact(stride).rev() {
                    let sums = &diagonal[taken..][..LANES];
                    let [limb, next] = limbs[filled..].first_chunk_mut().expect("one is spare");
                    for lane in 0..LANES {
                        let sum = sums[lane] + carries[lane];
                        let digit = sum as u64 & ((1 << width) - 1);
                        carries[lane] = sum >> width;
                        limb[lane] |= digit << shift;
                        next[lane] = digit >> 1 >> (63 - shift);
                    }
                    (filled, shift) =
                        (filled + (shift + width) as usize / 64, (shift + width) % 64);
                }
                for lane in 0..LANES {
                    limbs[filled][lane] |= (carries[lane] << shift) as u64;
                    limbs[filled + 1][lane] = (carries[lane] >> 1 >> (63 - shift)) as u64;
                }
                let flips = carries.map(|carry| (carry >> 63) as u64);
                // All ones while the 1 that negation adds is still being carried.
                let mut owed = flips;
                for limb in limbs {
                    for lane in 0..LANES {
                        limb[lane] = (limb[lane] ^ flips[lane]).wrapping_sub(owed[lane]);
                        owed[lane] &= u64::from(limb[lane] == 0).wrapping_neg();
                    }
                }
                *negative = flips;
            },
        );
    }
}

/// The integer nearest to `x`, which is below 2^62, in a form that vectorises.
///
/// Adding 1.5 · 2^(52 + k) rounds to a multiple of 2^k, and leaves the multiplier in the low bits.
#[inline(always)]
fn to_integer(x: f64) -> i64 {
    let (coarse, fine) = (1.5 * power_of_two(52 + 32), 1.5 * power_of_two(52));
    let high = x + coarse;
    let low = (x - (high - coarse)) + fine;
    (high.to_bits() << 32).wrapping_add(low.to_bits().wrapping_sub(fine.to_bits())) as i64
}
