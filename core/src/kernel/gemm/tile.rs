//! The micro-kernel: one source for every instruction set, which keeps a tile of sums in registers.
//!
//! Each lane of each register holds the sum of one element of the result, and takes its terms in
//! ascending order. So the shape of a tile affects the speed, and never the bits.

#![allow(unsafe_code)]
// There are many copies of this code, and closures would make each slower to compile. One that was
// not inlined would also lose the vector instructions.
#![allow(clippy::needless_range_loop)]

use ndarray::ArrayViewMut2;
use num_traits::Zero;

use crate::kernel::Matrix;
use crate::kernel::prefetch::request;
use crate::kernel::scratch::CACHE_LINE;
use crate::kernel::vector::Vector;

/// What a chain of fused multiply-adds does with the value that is already in the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Update {
    /// Starts from +0, and replaces it.
    Overwrite,
    /// Starts from it, and replaces it.
    Resume,
    /// Starts from +0, and is added to it.
    Add,
}

/// How to sum one stretch of `k`: in chains of `len` terms. Those after the first are added.
#[derive(Clone, Copy)]
pub(super) struct Chains {
    pub first: Update,
    pub len: usize,
}

/// A product whose three matrices are in bounds, agree in shape and have contiguous rows.
#[derive(Clone, Copy)]
struct Product<'a, T> {
    a: Matrix<'a, T>,
    b: Matrix<'a, T>,
    out: *mut T,
    out_stride: isize,
    chains: Chains,
}

/// Accumulates `a · b` into `out`, in tiles of `ROWS` × `VECTORS` registers.
///
/// # Panics
///
/// Unless all rows are contiguous, and `b` is a whole number of tiles wide.
///
/// # Safety
///
/// The CPU must have `V`'s instructions.
pub(super) unsafe fn multiply_tiles<V: Vector, const ROWS: usize, const VECTORS: usize>(
    a: Matrix<V::Element>,
    b: Matrix<V::Element>,
    mut out: ArrayViewMut2<V::Element>,
    chains: Chains,
) {
    assert!(a.is_in_bounds() && b.is_in_bounds() && a.cols == b.rows && a.cols > 0);
    assert!(b.cols.is_multiple_of(VECTORS * V::LANES) && out.dim() == (a.rows, b.cols));
    assert!(a.col_stride == 1 && b.col_stride == 1 && out.strides()[1] == 1 && chains.len > 0);
    let product = Product { a, b, out_stride: out.strides()[0], out: out.as_mut_ptr(), chains };

    // SAFETY: the caller has checked the CPU, and the assertions the rest.
    unsafe {
        V::with_instructions(
            #[inline(always)]
            move || {
                let mut top = 0;
                while top < a.rows {
                    // Two rows have too few sums to keep a core busy, so eight go as two fours.
                    if const { ROWS > 2 } && a.rows - top <= 2 {
                        multiply_strip::<V, 2, VECTORS>(product, top);
                        top += 2;
                    } else if const { ROWS > 4 } && matches!(a.rows - top, 3 | 4 | 7 | 8) {
                        multiply_strip::<V, 4, VECTORS>(product, top);
                        top += 4;
                    } else {
                        multiply_strip::<V, ROWS, VECTORS>(product, top);
                        top += ROWS;
                    }
                }
            },
        );
    }
}

/// Computes the rows of the product from `top` on, `ROWS` at most, one tile after another.
///
/// # Safety
///
/// The CPU must have `V`'s instructions. The product must be a whole number of tiles wide, and have
/// a row `top` and at least one term.
#[inline(always)]
unsafe fn multiply_strip<V: Vector, const ROWS: usize, const VECTORS: usize>(
    Product { a, b, out, out_stride, chains }: Product<V::Element>,
    top: usize,
) {
    // A tile that overhangs the product repeats its last row. The copies agree, because the whole
    // tile is loaded before any of it is stored.
    let (mut a_rows, mut out_rows) = ([a.data.as_ptr(); ROWS], [out; ROWS]);
    for i in 0..ROWS {
        let row = (top + i).min(a.rows - 1);
        a_rows[i] = a_rows[i].wrapping_add(row * a.row_stride);
        out_rows[i] = out.wrapping_offset(row as isize * out_stride);
    }

    // Each tile asks for the result's tile below it, and for a share of the next strip of `a`.
    // These addresses may lie anywhere: a single row can have any stride.
    let a_below = a.row_stride.wrapping_mul(ROWS);
    let out_below = out_stride.wrapping_mul(ROWS as isize);
    let share = (a.cols * size_of::<V::Element>()).div_ceil(b.cols / (VECTORS * V::LANES));
    let (mut asked, mut due) = (0, 0);

    for tile in 0..b.cols / (VECTORS * V::LANES) {
        let left = tile * VECTORS * V::LANES;
        due += share;
        while asked < due {
            for i in 0..ROWS {
                request(a_rows[i].wrapping_add(a_below).wrapping_byte_add(asked).addr());
            }
            asked += CACHE_LINE;
        }
        for i in 0..ROWS {
            for line in 0..size_of::<[V; VECTORS]>().div_ceil(CACHE_LINE) {
                let tile = out_rows[i].wrapping_offset(out_below).wrapping_add(left);
                request(tile.wrapping_byte_add(line * CACHE_LINE).addr());
            }
        }

        let mut b_row = b.data.as_ptr().wrapping_add(left);
        let (mut start, mut update) = (0, chains.first);
        while start < a.cols {
            let end = start + chains.len.min(a.cols - start);
            // SAFETY: the caller has checked the CPU. The rows, the terms and the tile's columns
            // all lie within the product, whose matrices are in bounds.
            unsafe {
                let mut tile = Tile::<V, ROWS, VECTORS>::zero();
                if update == Update::Resume {
                    tile = Tile::load(out_rows, left);
                }
                for k in start..end {
                    tile.add_term(a_rows, k, b_row);
                    b_row = b_row.wrapping_add(b.row_stride);
                }
                if update == Update::Add {
                    tile.add(Tile::load(out_rows, left));
                }
                tile.store(out_rows, left);
            }
            (start, update) = (end, Update::Add);
        }
    }
}

/// Sums that stay in registers, provided that every method is inlined and unrolled.
///
/// Each method requires a CPU with `V`'s instructions, and pointers valid for what it accesses.
pub(super) struct Tile<V, const ROWS: usize, const VECTORS: usize>([[V; VECTORS]; ROWS]);

impl<V: Vector, const ROWS: usize, const VECTORS: usize> Tile<V, ROWS, VECTORS> {
    #[inline(always)]
    pub unsafe fn zero() -> Self {
        // SAFETY: the caller has checked the CPU.
        Self([[unsafe { V::splat(V::Element::zero()) }; VECTORS]; ROWS])
    }

    #[inline(always)]
    pub unsafe fn load(rows: [*mut V::Element; ROWS], left: usize) -> Self {
        // SAFETY: the caller has checked the CPU and the rows.
        unsafe {
            let mut tile = Self::zero();
            for i in 0..ROWS {
                for j in 0..VECTORS {
                    tile.0[i][j] = V::load(rows[i].wrapping_add(left + j * V::LANES));
                }
            }
            tile
        }
    }

    #[inline(always)]
    pub unsafe fn store(self, rows: [*mut V::Element; ROWS], left: usize) {
        for i in 0..ROWS {
            for j in 0..VECTORS {
                // SAFETY: the caller has checked the rows.
                unsafe { self.0[i][j].store(rows[i].wrapping_add(left + j * V::LANES)) };
            }
        }
    }

    #[inline(always)]
    pub unsafe fn add(&mut self, other: Self) {
        for i in 0..ROWS {
            for j in 0..VECTORS {
                // SAFETY: the caller has checked the CPU.
                self.0[i][j] = unsafe { self.0[i][j].add(other.0[i][j]) };
            }
        }
    }

    #[inline(always)]
    pub fn sums(&self) -> &[V::Element] {
        // SAFETY: a vector is laid out as the array of its lanes.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), ROWS * VECTORS * V::LANES) }
    }

    /// Adds column `k` of `a` times a row of `b`, with one rounding for each sum.
    #[inline(always)]
    pub unsafe fn add_term(
        &mut self,
        a_rows: [*const V::Element; ROWS],
        k: usize,
        b_row: *const V::Element,
    ) {
        for i in 0..ROWS {
            for j in 0..VECTORS {
                // SAFETY: the caller has checked the CPU and the rows.
                unsafe {
                    let a = V::splat(a_rows[i].wrapping_add(k).read());
                    let b = V::load(b_row.wrapping_add(j * V::LANES));
                    self.0[i][j] = a.mul_add(b, self.0[i][j]);
                }
            }
        }
    }
}
