//! The matrix product.
//!
//! Its rounding sequence: each element starts from +0 and takes one fused multiply-add for each
//! term, in ascending order.

pub(crate) use super::sizes::IN_BLOCKS;
use super::sizes::{Entry, ProductBound, Sizes, depth};
use crate::graph::Var;
use crate::kernel::{Accumulation, Matrix, vectorized, with_buffers};
use crate::numbers::ball::{Ball, Grid, Planes, power_of_two, smaller, taint, up};
use crate::numbers::data::{Buffer, map_into};
use crate::numbers::precise::Factor;
use crate::numbers::scalar::Scalar;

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

type Multiply<'a, S> = &'a dyn Fn(Matrix<S>, Matrix<S>, &mut [S]);

/// Encloses `a · b`. Its midpoints are those that `multiply` gives for theirs, which it accumulates
/// on `grid` in `order`.
///
/// Each rounding multiplies a partial sum by some 1 + δ with |δ| ≤ u, and may add an underflow of
/// at most η. Term k passes through dₖ roundings, and there are n in all. So with
/// γₖ ≥ (1 + u)^dₖ − 1, of which γ₀ is the largest, the midpoint is within Σγₖ|â||b̂| + nη(1 + γ₀)
/// of Σâb̂. The rule for one product adds Σ |â| rb + ra (|b̂| + rb). Together, with Γ = diag(γₖ):
///
/// ```text
/// radius = |Â| (Γ|B̂| + rB) + rA (|B̂| + rB) + nη(1 + γ₀)
/// ```
///
/// An element whose every term has an exact 0 for a factor gets radius 0.
pub(crate) fn enclose<S: Scalar>(
    a: Factor<Ball>,
    b: Factor<Ball>,
    (grid, order): (Grid, Accumulation),
    multiply: Multiply<S>,
    out: &mut [Ball],
) {
    b.in_strips(out, &|b, out| {
        let radii = Radii::new(a, b, grid, order);
        let [left, right] = [a, b].map(|factor| factor.mapped(|x| S::from_f64(x.mid)));
        let mut midpoints = Buffer::scratch(out.len());
        multiply(a.over(&left), b.over(&right), &mut midpoints);
        radii.around(&|start, tile| map_into(&midpoints[start..], tile, S::to_f64), out);
    });
}

/// The radius of [`enclose`]: its products, and its last term.
struct Radii {
    products: (ProductBound, Option<ProductBound>),
    underflow: f64,
}

impl Radii {
    fn new(a: Factor<Ball>, b: Factor<Ball>, grid: Grid, order: Accumulation) -> Self {
        let (terms, unit) = (a.shape().1, grid.unit());
        let deepest = depth(order, terms, 0);
        let gamma =
            if never_rounds(a, b, terms, grid) { 0.0 } else { up::compounded(unit, deepest) };
        // (1 + u)^d − 1 is convex in d, and so lies below its chord from 0 to the deepest.
        let slope = up::div(gamma, deepest as f64);
        let of_term = |k| smaller(up::mul(slope, depth(order, terms, k) as f64), gamma);
        let gammas = &Buffer::collect(terms, (0..terms).map(of_term))[..];

        let sizes = |factor, entry| Sizes { factor, entry, unit: 1.0 };
        let radii = |factor, entry| Sizes { factor, entry, unit };
        let products = if b.is_exact() {
            let slack = Entry::Slack { gammas, stride: a.strides().1 };
            (ProductBound::of(radii(a, slack), sizes(b, Entry::Size)), None)
        } else {
            let slack = Entry::Slack { gammas, stride: b.strides().0 };
            let rest = || ProductBound::of(radii(a, Entry::Radius), sizes(b, Entry::Reach));
            (ProductBound::of(sizes(a, Entry::Size), radii(b, slack)), (!a.is_exact()).then(rest))
        };
        let per_rounding =
            if gamma > 0.0 { up::mul(grid.underflow, up::add(1.0, gamma)) } else { 0.0 };
        Self { products, underflow: up::mul(per_rounding, roundings(order, terms) as f64) }
    }

    /// Fills `out` with balls about the `midpoints`, which are read a tile at a time.
    fn around(&self, midpoints: &dyn Fn(usize, &mut [f64]), out: &mut [Ball]) {
        with_buffers([Planes::TILE; 3], |[mid, rad, rest]| {
            for (start, out) in (0..).step_by(Planes::TILE).zip(out.chunks_mut(Planes::TILE)) {
                let [mid, rad, rest] = [&mut *mid, rad, rest].map(|all| &mut all[..out.len()]);
                midpoints(start, mid);
                self.products.0.read(start, rad);
                let rest = self.products.1.as_ref().map(|second| {
                    second.read(start, rest);
                    &*rest
                });
                let underflow = self.underflow;
                vectorized(
                    #[inline(always)]
                    move || {
                        for (rad, &rest) in rad.iter_mut().zip(rest.unwrap_or_default()) {
                            *rad = up::add(*rad, rest);
                        }
                        for ((out, &mid), &rad) in out.iter_mut().zip(&*mid).zip(&*rad) {
                            let rad = up::add(rad, if rad > 0.0 { underflow } else { 0.0 });
                            // An overflow anywhere in the sum leaves it infinite or NaN.
                            *out = Ball { mid, rad: rad + taint(mid) };
                        }
                    },
                );
            }
        });
    }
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
