//! The matrix product.
//!
//! Its rounding sequence: each element starts from +0 and takes one fused multiply-add for each
//! term, in ascending order.

pub(crate) use super::factor::IN_BLOCKS;
use super::factor::{Sizes, depth, product_bound};
use crate::ball::{Ball, Grid, power_of_two, taint, up};
use crate::data::Buffer;
use crate::graph::Var;
use crate::kernel::{Accumulation, Matrix, vectorized};
use crate::precise::Factor;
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

/// The roundings in a whole sum of `terms` terms.
fn roundings(order: Accumulation, terms: usize) -> usize {
    match order {
        Accumulation::Chain => terms,
        Accumulation::Blocks(block) => terms + terms.div_ceil(block) - 1,
    }
}

/// Encloses `a · b`. Its midpoints are those that `multiply` gives for theirs, which it accumulates
/// on `grid` in `order`.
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
pub(crate) fn enclose<S: Scalar>(
    a: Factor<Ball>,
    b: Factor<Ball>,
    (grid, order): (Grid, Accumulation),
    multiply: impl Fn(Matrix<S>, Matrix<S>, &mut [S]),
    out: &mut [Ball],
) {
    let (radii, underflow) = radii(a, b, grid, order);
    let [left, right] = [a, b].map(|factor| factor.mapped(|x| S::from_f64(x.mid)));
    let mut midpoints = Buffer::scratch(out.len());
    multiply(a.over(&left), b.over(&right), &mut midpoints);
    vectorized(
        #[inline(always)]
        move || {
            for ((out, mid), &rad) in out.iter_mut().zip(&*midpoints).zip(&*radii) {
                let rad = up::add(rad, if rad > 0.0 { underflow } else { 0.0 });
                // An overflow anywhere in the sum leaves it infinite or NaN, and so the radius.
                *out = Ball { mid: mid.to_f64(), rad: rad + taint(mid.to_f64()) };
            }
        },
    );
}

/// The two products in the radius of [`enclose`], and its last term.
fn radii(a: Factor<Ball>, b: Factor<Ball>, grid: Grid, order: Accumulation) -> (Buffer<f64>, f64) {
    let (terms, unit) = (a.shape().1, grid.unit());
    let gamma = if never_rounds(a, b, terms, grid) {
        0.0
    } else {
        up::compounded(unit, depth(order, terms))
    };
    let size = |factor| Sizes { factor, entry: |x: Ball| x.mid.abs(), unit: 1.0 };
    let slack = |factor| Sizes {
        factor,
        entry: move |x: Ball| up::add(up::mul(gamma, x.mid.abs()), x.rad),
        unit,
    };
    let radii = if b.is_exact() {
        product_bound(slack(a), size(b))
    } else {
        let mut radii = product_bound(size(a), slack(b));
        if !a.is_exact() {
            let rest = product_bound(
                Sizes { factor: a, entry: |x: Ball| x.rad, unit },
                Sizes { factor: b, entry: |x: Ball| up::add(x.mid.abs(), x.rad), unit: 1.0 },
            );
            radii.iter_mut().zip(&*rest).for_each(|(sum, &rest)| *sum = up::add(*sum, rest));
        }
        radii
    };
    let per_rounding = if gamma > 0.0 { up::mul(grid.underflow, up::add(1.0, gamma)) } else { 0.0 };
    (radii, up::mul(per_rounding, roundings(order, terms) as f64))
}

/// Whether every partial sum, in any order, lies on `grid`.
///
/// If the midpoints are multiples of 2^p and 2^q, so that the sums are multiples of 2^(p+q), it is
/// enough that 2^(p+q) is no finer than the grid and that no sum reaches 2^(p+q+precision).
fn never_rounds(a: Factor<Ball>, b: Factor<Ball>, terms: usize, grid: Grid) -> bool {
    let spare_bits = grid.precision - terms.next_power_of_two().ilog2() as i32;
    let Some((low_a, width_a)) = bit_span(a, spare_bits) else { return false };
    let Some((low_b, _)) = bit_span(b, spare_bits - width_a) else { return false };
    let finest = low_a + low_b;
    (-1000..=1000).contains(&finest) && power_of_two(finest) > grid.underflow
}

/// The lowest bit that any midpoint has set, and the width from there to the highest; `None` as
/// soon as that exceeds `max_width`, which for ordinary data is at once.
fn bit_span(factor: Factor<Ball>, max_width: i32) -> Option<(i32, i32)> {
    let mut span: Option<(i32, i32)> = None;
    for x in factor.midpoints().filter(|&x| x != 0.0) {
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
