//! Copies a block of any layout into the row-major form that the micro-kernel reads.

#![allow(unsafe_code)]

use crate::kernel::Matrix;
use crate::kernel::scratch::CACHE_LINE;
use crate::kernel::vector::Transpose;

/// The distance between packed rows of `cols` elements: an odd number of cache lines, so that the
/// elements of a column spread over all the sets of a cache.
pub(super) fn packed_stride<T>(cols: usize) -> usize {
    let line = CACHE_LINE / size_of::<T>();
    (cols.div_ceil(line) | 1) * line
}

/// Copies the rows of `from` to the start of `to`, `stride` elements apart.
///
/// # Safety
///
/// The CPU must have `V`'s instructions.
pub(super) unsafe fn pack<V: Transpose>(
    from: Matrix<V::Element>,
    to: &mut [V::Element],
    stride: usize,
) {
    assert!(from.is_in_bounds() && from.cols <= stride);
    assert!(from.rows.checked_mul(stride).is_some_and(|len| len <= to.len()));

    // Vectors move as large a top left corner as they can, and the rest goes one by one.
    let whole_vectors = |len: usize| len - len % V::LANES;
    let (rows, cols) = match (from.row_stride, from.col_stride) {
        (_, 1) => (from.rows, whole_vectors(from.cols)),
        (1, _) => (whole_vectors(from.rows), whole_vectors(from.cols)),
        _ => (0, 0),
    };

    // SAFETY: the caller has checked the CPU. The corner lies within `from`, which is in bounds,
    // and `to` has `from.rows` rows of at least `from.cols` elements.
    unsafe {
        let (corner, to) = (Matrix { rows, cols, ..from }, to.as_mut_ptr());
        V::with_instructions(
            #[inline(always)]
            move || match corner.col_stride {
                1 => copy_vectors::<V>(corner, to, stride),
                _ => transpose_squares::<V>(corner, to, stride),
            },
        );
    }

    for (rows, cols) in [(0..rows, cols..from.cols), (rows..from.rows, 0..from.cols)] {
        for col in cols {
            for row in rows.clone() {
                to[row * stride + col] = from.data[row * from.row_stride + col * from.col_stride];
            }
        }
    }
}

/// # Safety
///
/// `from` must be in bounds, with contiguous rows of whole vectors, and `to` must have room for it.
#[inline(always)]
unsafe fn copy_vectors<V: Transpose>(from: Matrix<V::Element>, to: *mut V::Element, stride: usize) {
    for row in 0..from.rows {
        for col in (0..from.cols).step_by(V::LANES) {
            // SAFETY: this vector is part of `from`, and has its place in `to`.
            unsafe {
                let vector = V::load(from.data.as_ptr().add(row * from.row_stride + col));
                vector.store(to.add(row * stride + col));
            }
        }
    }
}

/// # Safety
///
/// `from` must be in bounds, with contiguous columns and whole squares, and `to` must have room.
#[inline(always)]
unsafe fn transpose_squares<V: Transpose>(
    from: Matrix<V::Element>,
    to: *mut V::Element,
    stride: usize,
) {
    for col in (0..from.cols).step_by(V::LANES) {
        for row in (0..from.rows).step_by(V::LANES) {
            // SAFETY: this square is part of `from`, and has its place in `to`.
            unsafe {
                let source = from.data.as_ptr().add(col * from.col_stride + row);
                let target = to.add(row * stride + col);
                V::transpose(|i| source.add(i * from.col_stride), |i| target.add(i * stride));
            }
        }
    }
}
