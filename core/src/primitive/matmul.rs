//! The matrix product.
//!
//! Its rounding sequence: each element starts from +0 and takes one fused multiply-add for each
//! term, in ascending order.

use crate::ball::{Ball, Grid, larger, power_of_two, taint, up};
use crate::data::Buffer;
use crate::graph::Var;
use crate::kernel::{Accumulation, Matrix, gemm_f64, vectorized};
use crate::scalar::Scalar;

/// The definition, which the tuned kernels match bit for bit.
pub(crate) fn value<S: Scalar>(a: Matrix<S>, b: Matrix<S>, out: &mut [S]) {
    for (index, out) in out.iter_mut().enumerate() {
        let (row, col) = (index / b.cols, index % b.cols);
        *out = (0..a.cols).fold(S::default(), |sum, k| a.at(row, k).mul_add(b.at(k, col), &sum));
    }
}

pub(crate) fn derivative([a, b]: [Var; 2], transpose: [bool; 2], g: Var) -> [Option<Var>; 2] {
    let [ta, tb] = transpose;
    [
        Some(if ta { b.matmul(g, [tb, true]) } else { g.matmul(b, [false, !tb]) }),
        Some(if tb { g.matmul(a, [true, ta]) } else { a.matmul(g, [!ta, false]) }),
    ]
}

/// Enclosures need no particular order, and in blocks a term meets far fewer roundings.
pub(crate) const IN_BLOCKS: Accumulation = Accumulation::Blocks(64);

/// The most roundings that one of `terms` terms passes through.
fn depth(order: Accumulation, terms: usize) -> usize {
    match order {
        Accumulation::Chain => terms,
        Accumulation::Blocks(block) => terms.min(block) + terms.div_ceil(block) - 1,
    }
}

/// The roundings in a whole sum of `terms` terms.
fn roundings(order: Accumulation, terms: usize) -> usize {
    match order {
        Accumulation::Chain => terms,
        Accumulation::Blocks(block) => terms + terms.div_ceil(block) - 1,
    }
}

/// The same matrix layout over `data`.
pub(crate) fn over<'a, T, U>(matrix: Matrix<T>, data: &'a [U]) -> Matrix<'a, U> {
    let Matrix { rows, cols, row_stride, col_stride, .. } = matrix;
    Matrix { data, rows, cols, row_stride, col_stride }
}

/// Sets the radii of `out`, whose midpoints are those of `a` times those of `b`, accumulated on
/// `grid` in `order`.
///
/// Each rounding multiplies a partial sum by some 1 + δ with |δ| ≤ u, and may add an underflow of
/// at most η. A term passes through d roundings, and there are n in all. So with
/// γ = (1 + u)^d − 1, the midpoint is within γ Σ|â||b̂| + nη(1 + γ) of Σâb̂. The rule for one
/// product adds Σ |â| rb + ra (|b̂| + rb). Together:
///
/// ```text
/// radius = |Â| (γ|B̂| + rB) + rA (|B̂| + rB) + nη(1 + γ)
/// ```
///
/// An element whose every term has an exact 0 for a factor gets radius 0.
pub(crate) fn enclose(
    a: Matrix<Ball>,
    b: Matrix<Ball>,
    grid: Grid,
    order: Accumulation,
    out: &mut [Ball],
) {
    let terms = a.cols;
    let gamma = if never_rounds(a.data, b.data, terms, grid) {
        0.0
    } else {
        up::compounded(grid.unit(), depth(order, terms))
    };
    let size = |x: Ball| x.mid.abs();
    let slack = |x: Ball| up::add(up::mul(gamma, x.mid.abs()), x.rad);
    let len = out.len();
    let radii = if is_exact(b.data) {
        product_bound(a, slack, b, size, len)
    } else {
        let mut radii = product_bound(a, size, b, slack, len);
        if !is_exact(a.data) {
            let rest = product_bound(a, |x| x.rad, b, |x| up::add(x.mid.abs(), x.rad), len);
            radii.iter_mut().zip(&*rest).for_each(|(sum, &rest)| *sum = up::add(*sum, rest));
        }
        radii
    };
    let per_rounding = if gamma > 0.0 { up::mul(grid.underflow, up::add(1.0, gamma)) } else { 0.0 };
    let underflow = up::mul(per_rounding, roundings(order, terms) as f64);
    vectorized(
        #[inline(always)]
        move || {
            for (out, &rad) in out.iter_mut().zip(&*radii) {
                let rad = up::add(rad, if rad > 0.0 { underflow } else { 0.0 });
                // An overflow anywhere in the sum leaves it infinite or NaN, and so the radius.
                *out = Ball { mid: out.mid, rad: rad + taint(out.mid) };
            }
        },
    );
}

fn is_exact(balls: &[Ball]) -> bool {
    // Only zeros have no bit set but the sign, and a loop of ORs is as fast as memory.
    balls.chunks(256).all(|chunk| chunk.iter().fold(0, |bits, x| bits | x.rad.to_bits()) << 1 == 0)
}

/// An upper bound on the product of two nonnegative matrices, which is 0 only where that is.
///
/// Entries are raised to 2^-500 unless they are 0, so no product underflows. Each rounding then
/// loses a factor of 1 − u at most, and 1/(1 − u) ≤ 1 + 2u.
#[inline(always)]
fn product_bound(
    a: Matrix<Ball>,
    of_a: impl Fn(Ball) -> f64,
    b: Matrix<Ball>,
    of_b: impl Fn(Ball) -> f64,
    len: usize,
) -> Buffer<f64> {
    let raise = |x: f64| larger(if x > 0.0 { power_of_two(-500) } else { 0.0 }, x);
    let regain = up::add(1.0, up::compounded(2.0 * Grid::F64.unit(), a.cols));
    let left = Buffer::mapped(
        a.data,
        #[inline(always)]
        |&x| raise(up::mul(of_a(x), regain)),
    );
    let right = Buffer::mapped(
        b.data,
        #[inline(always)]
        |&x| raise(of_b(x)),
    );
    let mut product = Buffer::scratch(len);
    gemm_f64(over(a, &left), over(b, &right), &mut product, Accumulation::Chain);
    product
}

/// Whether every partial sum, in any order, lies on `grid`.
///
/// If the midpoints are multiples of 2^p and 2^q, so that the sums are multiples of 2^(p+q), it is
/// enough that 2^(p+q) is no finer than the grid and that no sum reaches 2^(p+q+precision).
fn never_rounds(a: &[Ball], b: &[Ball], terms: usize, grid: Grid) -> bool {
    let spare_bits = grid.precision - terms.next_power_of_two().ilog2() as i32;
    let Some((low_a, width_a)) = bit_span(a, spare_bits) else { return false };
    let Some((low_b, _)) = bit_span(b, spare_bits - width_a) else { return false };
    let finest = low_a + low_b;
    (-1000..=1000).contains(&finest) && power_of_two(finest) > grid.underflow
}

/// The lowest bit that any midpoint has set, and the width from there to the highest; `None` as
/// soon as that exceeds `max_width`, which for ordinary data is at once.
fn bit_span(balls: &[Ball], max_width: i32) -> Option<(i32, i32)> {
    let mut span: Option<(i32, i32)> = None;
    for x in balls.iter().map(|x| x.mid).filter(|&x| x != 0.0) {
        let top = (x.abs().to_bits() >> 52) as i32 - 1022;
        let bottom = top - 53 + (x.to_bits() | 1 << 52).trailing_zeros() as i32;
        let (low, high) =
            span.map_or((bottom, top), |(low, high)| (low.min(bottom), high.max(top)));
        if !x.is_normal() || high - low > max_width {
            return None;
        }
        span = Some((low, high));
    }
    Some(span.map_or((0, 0), |(low, high)| (low, high - low)))
}
