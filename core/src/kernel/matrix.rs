//! A borrowed matrix with any layout.

use std::ops::Range;

/// A view of a slice as a matrix, whose element `(row, col)` is
/// `data[row * row_stride + col * col_stride]`.
///
/// A stride of 0 repeats a row or a column.
#[derive(Debug)]
pub struct Matrix<'a, T> {
    /// The elements, starting with the top left one.
    pub data: &'a [T],
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The distance in `data` from an element to the one below it.
    pub row_stride: usize,
    /// The distance in `data` from an element to the one on its right.
    pub col_stride: usize,
}

// Deriving these would require `T: Copy`.
impl<T> Copy for Matrix<'_, T> {}

impl<T> Clone for Matrix<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T> Matrix<'a, T> {
    /// Views `data` as consecutive rows.
    ///
    /// # Panics
    ///
    /// If `data` does not have `rows * cols` elements.
    pub fn row_major(data: &'a [T], rows: usize, cols: usize) -> Self {
        let len = data.len();
        assert!(rows.checked_mul(cols) == Some(len), "{len} elements are not {rows} × {cols}");
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    /// Swaps rows and columns, without moving any element.
    #[must_use]
    pub fn transposed(self) -> Self {
        let Self { data, rows, cols, row_stride, col_stride } = self;
        Self { data, rows: cols, cols: rows, row_stride: col_stride, col_stride: row_stride }
    }

    /// The element in the given row and column.
    ///
    /// # Panics
    ///
    /// If there is no such element.
    pub fn at(self, row: usize, col: usize) -> &'a T {
        assert!(row < self.rows && col < self.cols, "the element is outside the matrix");
        &self.data[row * self.row_stride + col * self.col_stride]
    }

    /// The same layout over other `data`.
    pub(crate) fn over<U>(self, data: &[U]) -> Matrix<'_, U> {
        let Self { rows, cols, row_stride, col_stride, .. } = self;
        Matrix { data, rows, cols, row_stride, col_stride }
    }

    /// The part in the given rows and columns, neither of which may be empty.
    pub(crate) fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.row_stride + cols.start * self.col_stride..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    /// Whether every element lies inside `data`.
    pub(super) fn is_in_bounds(self) -> bool {
        if self.rows == 0 || self.cols == 0 {
            return true;
        }
        let last_row = (self.rows - 1).saturating_mul(self.row_stride);
        let last_col = (self.cols - 1).saturating_mul(self.col_stride);
        last_row.saturating_add(last_col) < self.data.len()
    }
}
