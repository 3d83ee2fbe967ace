//! The table of routines for each SIMD level, and the safe way to call them.

#![allow(unsafe_code)]

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use std::arch::aarch64::{float32x4_t, float64x2_t};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use ndarray::ArrayViewMut2;

use super::Element;
use super::pack::{pack, packed_stride};
use super::panel::{Panel, skip_zeros};
use super::tile::{Chains, multiply_tiles};
use crate::kernel::vector::{Lanes, Transpose, Vector};
use crate::kernel::{Matrix, SimdLevel};

/// The height of a full tile. Six rows of two vectors fit in 16 registers, and six of four in 32,
/// beside a row of `b` and an element of `a`.
pub(super) const TILE_ROWS: usize = 6;

/// The width of a tile with a single row: enough independent sums to hide the latency of an FMA.
const SINGLE_ROW_VECTORS: usize = 8;

type Multiply<T> = unsafe fn(Matrix<T>, Matrix<T>, ArrayViewMut2<T>, Chains);
type SkipZeros<T> = unsafe fn(Panel<T>, ArrayViewMut2<T>) -> bool;
type Pack<T> = unsafe fn(Matrix<T>, &mut [T], usize);

/// Routines that this CPU can run. Going through a table keeps everything above it to one copy.
#[derive(Clone, Copy)]
pub(super) struct Kernels<T: 'static> {
    lanes: usize,
    /// For tiles that are one vector wide, two vectors, and so on.
    multiply: &'static [Multiply<T>],
    multiply_single_row: Multiply<T>,
    skip_zeros: SkipZeros<T>,
    pack: Pack<T>,
}

impl Kernels<f32> {
    pub fn current() -> Self {
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => Self::for_16_registers::<__m256>(),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => Self::for_32_registers::<__m512, __m256>(),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            SimdLevel::Neon => Self::for_32_registers::<float32x4_t, float32x4_t>(),
            _ => Self::for_16_registers::<Lanes<f32, 2>>(),
        }
    }
}

impl Kernels<f64> {
    pub fn current() -> Self {
        match SimdLevel::current() {
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => Self::for_16_registers::<__m256d>(),
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => Self::for_32_registers::<__m512d, __m256d>(),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            SimdLevel::Neon => Self::for_32_registers::<float64x2_t, float64x2_t>(),
            _ => Self::for_16_registers::<Lanes<f64, 2>>(),
        }
    }
}

impl<T: Element> Kernels<T> {
    fn for_16_registers<V: Transpose<Element = T>>() -> Self {
        Self {
            lanes: V::LANES,
            multiply: &[multiply_tiles::<V, TILE_ROWS, 1>, multiply_tiles::<V, TILE_ROWS, 2>],
            multiply_single_row: multiply_tiles::<V, 1, SINGLE_ROW_VECTORS>,
            skip_zeros: skip_zeros::<V, SINGLE_ROW_VECTORS>,
            pack: pack::<V>,
        }
    }

    /// Packing is a small part of the work, so it may borrow a narrower vector, `P`.
    #[cfg(any(test, target_arch = "x86_64", target_arch = "aarch64"))]
    fn for_32_registers<V: Vector<Element = T>, P: Transpose<Element = T>>() -> Self {
        Self {
            lanes: V::LANES,
            multiply: &[
                multiply_tiles::<V, TILE_ROWS, 1>,
                multiply_tiles::<V, TILE_ROWS, 2>,
                multiply_tiles::<V, TILE_ROWS, 3>,
                multiply_tiles::<V, TILE_ROWS, 4>,
            ],
            multiply_single_row: multiply_tiles::<V, 1, SINGLE_ROW_VECTORS>,
            skip_zeros: skip_zeros::<V, SINGLE_ROW_VECTORS>,
            pack: pack::<P>,
        }
    }

    /// AVX-512's geometry on plain arrays, so that any CPU can test it.
    #[cfg(test)]
    pub fn emulated<const LANES: usize, const PACK_LANES: usize>() -> Self {
        Self::for_32_registers::<Lanes<T, LANES>, Lanes<T, PACK_LANES>>()
    }

    /// The number of elements in a vector.
    pub fn lanes(self) -> usize {
        self.lanes
    }

    /// The number of columns in a full tile.
    pub fn tile_cols(self) -> usize {
        self.lanes * self.multiply.len()
    }

    /// The number of columns in a [`Panel`].
    pub fn panel_cols(self) -> usize {
        self.lanes * SINGLE_ROW_VECTORS
    }

    /// See [`skip_zeros`].
    pub fn skip_zeros(self, panel: Panel<T>, out: ArrayViewMut2<T>) -> bool {
        // SAFETY: a table holds portable routines, or those of a level that the CPU supports.
        unsafe { (self.skip_zeros)(panel, out) }
    }

    /// Accumulates `a · b` into `out`. All three have contiguous rows, and `b` is as wide as some
    /// full tiles, or as the fewer vectors of one narrow tile.
    pub fn multiply(self, a: Matrix<T>, b: Matrix<T>, out: ArrayViewMut2<T>, chains: Chains) {
        let vectors = b.cols / self.lanes;
        let multiply = if a.rows == 1 && vectors.is_multiple_of(SINGLE_ROW_VECTORS) {
            self.multiply_single_row
        } else {
            self.multiply[vectors.min(self.multiply.len()) - 1]
        };
        // SAFETY: a table holds portable routines, or those of a level that the CPU supports.
        unsafe { multiply(a, b, out, chains) }
    }

    /// Copies `from` into the row-major `out`.
    pub fn copy(self, from: Matrix<T>, out: &mut [T]) {
        // SAFETY: a table holds portable routines, or those of a level that the CPU supports.
        unsafe { (self.pack)(from, out, from.cols) }
    }

    /// Copies `from` into `buffer`, with contiguous rows that zeros widen to `cols` columns.
    pub fn pack<'a>(self, from: Matrix<T>, buffer: &'a mut [T], cols: usize) -> Matrix<'a, T> {
        let row_stride = packed_stride::<T>(cols);
        let data = &mut buffer[..from.rows * row_stride];
        if from.cols < cols {
            // The padding's results are dropped, but a stale subnormal would slow the arithmetic.
            data.fill(T::zero());
        }
        // SAFETY: a table holds portable routines, or those of a level that the CPU supports.
        unsafe { (self.pack)(from, data, row_stride) };
        Matrix { data, rows: from.rows, cols, row_stride, col_stride: 1 }
    }
}
