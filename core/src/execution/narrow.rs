//! Arithmetic in a format narrower than the f32 that carries it.

use crate::graph::primitive::Rule;
use crate::kernel::{Matrix, share_out, vectorized, worth_splitting};
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;

/// The primitive `R`, rounded once to `format`.
///
/// f64 has over twice the bits of any such format, so for arithmetic a second rounding changes
/// nothing. Elementary functions are rounded from their f64 value, except in binary32's layout.
#[inline(always)]
pub(super) fn value<const N: usize, R: Rule<N>>(format: BinaryFormat, x: [&f32; N]) -> f32 {
    // A cast's operand is in another format, where it is not subnormal.
    let (x, is_infinite) = widened(x, if R::IS_CAST { None } else { Some(format) });
    let wide = R::value(x.each_ref());
    // A mask's −∞ passes through a format that has no infinity of its own.
    let masked = is_infinite & wide.is_infinite();
    (if masked & !R::IS_CAST { wide } else { format.round(wide) }) as f32
}

/// The operands as `format` reads them, and whether any is infinite.
#[inline(always)]
fn widened<const N: usize>(x: [&f32; N], format: Option<BinaryFormat>) -> ([f64; N], bool) {
    let (mut wide, mut is_infinite) = ([0.0; N], false);
    for k in 0..N {
        wide[k] =
            if let Some(format) = format { format.flush_operand(*x[k]) } else { *x[k] }.into();
        is_infinite |= x[k].is_infinite();
    }
    (wide, is_infinite)
}

/// Applies the switches of a format with binary32's layout around the binary32 `function`.
pub(super) fn around(
    format: BinaryFormat,
    function: fn(&[f32], &mut [f32]),
    x: &[f32],
    out: &mut [f32],
) {
    function(&Buffer::mapped(x, |&x| format.flush_operand(x)), out);
    out.iter_mut().for_each(|y| *y = format.round_f32(*y));
}

/// The chain of fused multiply-adds, each rounded to `format`, for a whole row at a time.
pub(super) fn matmul(format: BinaryFormat, a: Matrix<f32>, b: Matrix<f32>, out: &mut [f32]) {
    let by_rows = (0..b.rows).flat_map(|k| (0..b.cols).map(move |col| *b.at(k, col)));
    let rows_of_b = Buffer::collect(b.rows * b.cols, by_rows);
    let row = |(row, sums): (usize, &mut [f32])| {
        sums.fill(0.0);
        vectorized(
            #[inline(always)]
            || {
                for (k, terms) in rows_of_b.chunks_exact(b.cols).enumerate() {
                    let factor = *a.at(row, k);
                    for (sum, &term) in sums.iter_mut().zip(terms) {
                        *sum = format.mul_add(factor, term, *sum);
                    }
                }
            },
        );
    };
    let share = a.rows.div_ceil(worth_splitting(4 * out.len() * a.cols));
    share_out(out.chunks_mut(share * b.cols).enumerate().collect(), |(part, rows)| {
        (part * share..).zip(rows.chunks_mut(b.cols)).for_each(row);
    });
}
