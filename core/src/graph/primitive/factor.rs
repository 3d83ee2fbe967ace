//! The operands of a product of f64 balls.

use crate::kernel::{Matrix, copy_f32};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Buffer, Element, map_into};
use crate::numbers::precise::Factor;

/// Stored weights are converted about this many at a time, in whole multiples of so many columns.
const STRIP: usize = 1 << 20;
const STRIP_COLS: usize = 64;

impl Factor<'_, Ball> {
    /// Has `multiply` fill `out` with a product whose right factor this is. Large weights are handed
    /// to it a strip of columns at a time.
    pub(super) fn in_strips(self, out: &mut [Ball], multiply: &dyn Fn(Factor<Ball>, &mut [Ball])) {
        let width = (STRIP / self.shape().0).max(1).next_multiple_of(STRIP_COLS);
        let all = match self {
            Self::F32(all) if all.cols > width => all,
            _ => return multiply(self, out),
        };
        for start in (0..all.cols).step_by(width) {
            let cols = width.min(all.cols - start);
            let mut strip = Buffer::scratch(all.rows * cols);
            copy_f32(all.block(0..all.rows, start..start + cols), &mut strip);
            let mut part = Buffer::scratch(out.len() / all.cols * cols);
            multiply(Factor::F32(Matrix::row_major(&strip, all.rows, cols)), &mut part);
            for (row, part) in out.chunks_mut(all.cols).zip(part.chunks(cols)) {
                row[start..][..cols].copy_from_slice(part);
            }
        }
    }

    /// The same matrix layout over `data`.
    pub(super) fn over<T>(self, data: &[T]) -> Matrix<'_, T> {
        match self {
            Self::Elements(x) => x.over(data),
            Self::F32(x) => x.over(data),
            Self::F64(x) => x.over(data),
        }
    }

    /// The distances from one row to the next, and from one column to the next.
    pub(super) fn strides(self) -> (usize, usize) {
        let Matrix { row_stride, col_stride, .. } = self.over::<()>(&[]);
        (row_stride, col_stride)
    }

    /// The image of each element, in the order in which they lie.
    #[inline(always)]
    pub(super) fn mapped<T: Element>(self, f: impl Fn(Ball) -> T) -> Buffer<T> {
        let mut image = Buffer::scratch(self.len());
        self.read(0, &mut image, f);
        image
    }

    pub(super) fn len(self) -> usize {
        self.shape().0 * self.shape().1
    }

    /// Fills `out` with the image of the elements from `start` on.
    #[inline(always)]
    pub(super) fn read<T>(self, start: usize, out: &mut [T], f: impl Fn(Ball) -> T) {
        // A stored NaN needs no radius here: its size spoils every bound that it enters.
        match self {
            Self::Elements(x) => map_into(
                &x.data[start..],
                out,
                #[inline(always)]
                move |&ball| f(ball),
            ),
            Self::F32(x) => map_into(
                &x.data[start..],
                out,
                #[inline(always)]
                move |&mid| f(Ball { mid: mid.into(), rad: 0.0 }),
            ),
            Self::F64(x) => map_into(
                &x.data[start..],
                out,
                #[inline(always)]
                move |&mid| f(Ball { mid, rad: 0.0 }),
            ),
        }
    }

    pub(super) fn midpoints(self) -> impl Iterator<Item = f64> {
        (0..).map_while(move |index| match self {
            Self::Elements(x) => x.data.get(index).map(|ball| ball.mid),
            Self::F32(x) => x.data.get(index).map(|&mid| mid.into()),
            Self::F64(x) => x.data.get(index).copied(),
        })
    }

    pub(super) fn is_exact(self) -> bool {
        let Self::Elements(balls) = self else { return true };
        // Only zeros have no bit set but the sign, and a loop of ORs is as fast as memory.
        let bits = |chunk: &[Ball]| chunk.iter().fold(0, |bits, x| bits | x.rad.to_bits());
        balls.data.chunks(256).all(|chunk| bits(chunk) << 1 == 0)
    }
}
