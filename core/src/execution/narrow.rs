//! Arithmetic in a format narrower than the f32 that carries it.

use super::whole::for_blocks;
use crate::graph::primitive::{Rule, SliceFn};
use crate::kernel::{Matrix, SliceMut, vectorized};
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;

/// The primitive `R`, rounded once to `format`.
///
/// f64 has over twice the bits of any such format, so for arithmetic a second rounding changes
/// nothing.
#[inline(always)]
pub(super) fn value<const N: usize, R: Rule<N>>(format: BinaryFormat, x: [&f32; N]) -> f32 {
    // A cast's operand is in another format, where it is not subnormal.
    let (x, is_infinite) = widened(x, if R::IS_CAST { None } else { Some(format) });
    rounded(format, R::value(x.each_ref()), is_infinite & !R::IS_CAST)
}

/// A mask's −∞ passes through a format that has no infinity of its own.
#[inline(always)]
fn rounded(format: BinaryFormat, wide: f64, is_of_infinity: bool) -> f32 {
    (if is_of_infinity & wide.is_infinite() { wide } else { format.round(wide) }) as f32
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

/// An elementary function, given its loops in both types. It is rounded from its f64 value, except
/// in binary32's layout, where the format's switches are applied around the binary32 function.
pub(super) fn function<const N: usize>(
    format: Option<BinaryFormat>,
    in_f32: SliceFn<f32>,
    in_f64: fn([&[f64]; N], &mut [f64]),
    x: &[f32],
    out: &mut [f32],
) {
    let Some(format) = format else { return in_f32(x, out) };
    let x = Buffer::mapped(x, |&x| format.flush_operand(x));
    if format.has_f32_layout() {
        in_f32(&x, out);
        return out.iter_mut().for_each(|y| *y = format.round_f32(*y));
    }
    let mut wide = Buffer::scratch(x.len());
    in_f64([&Buffer::mapped(&x, |&x| f64::from(x)); N], &mut wide);
    vectorized(
        #[inline(always)]
        move || {
            for ((out, x), &wide) in out.iter_mut().zip(&*x).zip(&*wide) {
                *out = rounded(format, wide, x.is_infinite());
            }
        },
    );
}

/// The chain of fused multiply-adds, each rounded to `format`, for a whole row at a time.
pub(super) fn matmul(format: BinaryFormat, a: Matrix<f32>, b: Matrix<f32>, out: &mut [f32]) {
    let by_rows = (0..b.rows).flat_map(|k| (0..b.cols).map(move |col| *b.at(k, col)));
    let rows_of_b = Buffer::collect(b.rows * b.cols, by_rows);
    let row = |row: usize, sums: &mut [f32]| {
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
    let work = 4 * out.len() * a.cols;
    for_blocks(SliceMut::new(out), b.cols, work, &|_, index, sums| row(index, sums.typed()));
}
