//! Secant slopes of the elementwise primitives.
//!
//! With c the computed operands and x the exact ones, f(c) − f(x) = Σ slope · (c − x). Where c is x,
//! the slope is the derivative. It may be infinite or NaN, as at √0, and then carries no error.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::graph::Elementwise;
use crate::kernel::vectorized;
use crate::numbers::ball::power_of_two;
use crate::numbers::elementary::enclose;

/// Over a step below this share of a function's own scale, the derivative at the middle is within
/// about 2^-22 of the secant, and the secant's numerator would begin to cancel.
const SHORT_STEP: f64 = power_of_two(-10);

/// Whether the slopes are the same everywhere, so that they need no exact operands.
pub(super) fn is_linear(op: Elementwise) -> bool {
    use Elementwise::*;
    matches!(op, Cast(_) | Neg | Add | Sub)
}

/// Fills `out` with the slope of `op` along its operand `arg`.
pub(super) fn slopes(op: Elementwise, arg: usize, c: &[&[f64]], x: &[&[f64]], out: &mut [f64]) {
    use Elementwise::*;
    let (first, last) = ([c[0], x[0]], [c[c.len() - 1], x[x.len() - 1]]);
    let both = [c[0], x[0], last[0], last[1]];
    match (op, arg) {
        (Cast(_) | Add, _) | (Sub, 0) => out.fill(1.0),
        (Neg | Sub, _) => out.fill(-1.0),
        (Greater, _) | (Select, 0) => out.fill(0.0),
        // The error follows the side that was computed. The jump to the other is a branch.
        (Select, 1) => out.copy_from_slice(c[0]),
        (Select, _) => each([c[0]], out, |[truth]| 1.0 - truth),
        (Mul, _) => each([c[1 - arg], x[1 - arg]], out, |[c, x]| middle(c, x)),
        (Square, _) => each(first, out, |[c, x]| c + x),
        (Div, 0) => each(last, out, |[c, x]| middle(1.0 / c, 1.0 / x)),
        (Div, _) => each(both, out, |[ac, ax, bc, bx]| -middle(ac, ax) / bc / bx),
        (Sqrt, _) => each(first, out, |[c, x]| 1.0 / (c.sqrt() + x.sqrt())),
        (RoundEven, _) => each(first, out, |[c, x]| {
            if c == x { 0.0 } else { (c.round_ties_even() - x.round_ties_even()) / (c - x) }
        }),
        (Floor, _) => {
            each(first, out, |[c, x]| if c == x { 0.0 } else { (c.floor() - x.floor()) / (c - x) });
        }
        (Relu, _) => each(first, out, |[c, x]| ramp(c, x)),
        (Abs, _) => each(first, out, |[c, x]| ramp(c, x) - ramp(-c, -x)),
        (Max, 0) => each(both, out, |[ac, ax, bc, bx]| ramp(ac - bc, ax - bx)),
        (Max, _) => each(both, out, |[ac, ax, bc, bx]| 1.0 - ramp(ac - bc, ax - bx)),
        (Exp | ExpM1, _) => smooth(first, out, enclose::exp, |_| 1.0, exp),
        (Ln, _) => smooth(first, out, enclose::ln, |a| a, |a| 1.0 / a),
        (Ln1p, _) => smooth(first, out, enclose::ln_1p, |a| 1.0 + a, |a| 1.0 / (1.0 + a)),
        (Tanh, _) => smooth(first, out, enclose::tanh, |_| 1.0, tanh_slope),
        (Erf, _) => smooth(first, out, enclose::erf, bell_scale, bell),
        (Erfc, _) => smooth(
            first,
            out,
            enclose::erfc,
            bell_scale,
            #[inline(always)]
            |a| -bell(a),
        ),
        (Sin, _) => smooth(first, out, enclose::sin, |_| 1.0, |a| enclose::cos(a).0),
        (Cos, _) => smooth(first, out, enclose::cos, |_| 1.0, |a| -enclose::sin(a).0),
    }
}

#[inline(always)]
pub(super) fn middle(c: f64, x: f64) -> f64 {
    0.5 * c + 0.5 * x
}

/// The secant slope of max(·, 0) between `c` and `x`.
#[inline(always)]
pub(super) fn ramp(c: f64, x: f64) -> f64 {
    let (high, low) = if c > x { (c, x) } else { (x, c) };
    let across = if low >= 0.0 { 1.0 } else { high / (high - low) };
    if high > 0.0 { across } else { 0.0 }
}

#[inline(always)]
fn exp(a: f64) -> f64 {
    enclose::exp(a).0
}

#[inline(always)]
fn tanh_slope(a: f64) -> f64 {
    let decay = exp(-2.0 * a.abs());
    4.0 * decay / ((1.0 + decay) * (1.0 + decay))
}

/// The derivative of erf.
#[inline(always)]
fn bell(a: f64) -> f64 {
    FRAC_2_SQRT_PI * exp(-a * a)
}

fn bell_scale(a: f64) -> f64 {
    1.0 / (1.0 + a.abs())
}

/// The slopes of `function`, whose `derivative` changes little over a part of its `scale`.
#[inline(always)]
fn smooth(
    [c, x]: [&[f64]; 2],
    out: &mut [f64],
    function: fn(f64) -> (f64, f64),
    scale: impl Fn(f64) -> f64,
    derivative: impl Fn(f64) -> f64,
) {
    each(
        [c, x],
        out,
        #[inline(always)]
        |[c, x]| derivative(middle(c, x)),
    );
    for ((slope, &c), &x) in out.iter_mut().zip(c).zip(x) {
        if (c - x).abs() > SHORT_STEP * scale(x) {
            *slope = (function(c).0 - function(x).0) / (c - x);
        }
    }
}

// Plain indexing over slices of one known length is what the vectoriser understands best.
#[allow(clippy::needless_range_loop)]
#[inline(always)]
fn each<const N: usize>(mut args: [&[f64]; N], out: &mut [f64], f: impl Fn([f64; N]) -> f64) {
    vectorized(
        #[inline(always)]
        move || {
            for arg in &mut args {
                *arg = &arg[..out.len()];
            }
            for i in 0..out.len() {
                let mut x = [0.0; N];
                for k in 0..N {
                    x[k] = args[k][i];
                }
                out[i] = f(x);
            }
        },
    );
}

/// `a` · `b`, or 0 if that is not finite: what has no influence may be anything, and what is
/// infinite is accounted for where it becomes finite again.
#[inline(always)]
pub(super) fn product(a: f64, b: f64) -> f64 {
    let product = a * b;
    if product.abs() < f64::INFINITY { product } else { 0.0 }
}

/// Multiplies each of `values` by its factor, as [`product`] does.
pub(super) fn scale(values: &mut [f64], factors: &[f64]) {
    vectorized(
        #[inline(always)]
        || values.iter_mut().zip(factors).for_each(|(x, &factor)| *x = product(*x, factor)),
    );
}

/// Σ a · b, of the terms that are finite.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum(a, b, product)
}

/// Σ (a · b)², of the terms that are finite.
pub(super) fn energy(a: &[f64], b: &[f64]) -> f64 {
    sum(
        a,
        b,
        #[inline(always)]
        |a, b| product(a * b, a * b),
    )
}

/// Sums in a fixed number of lanes, so that it vectorises and every CPU gives the same result.
#[inline(always)]
pub(super) fn sum(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    const LANES: usize = 16;
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    vectorized(
        #[inline(always)]
        || {
            let mut lanes = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    lanes[lane] += term(a[lane], b[lane]);
                }
            }
            let rest = rest_of_a.iter().zip(rest_of_b).map(|(&a, &b)| term(a, b));
            lanes.into_iter().chain(rest).fold(0.0, |sum, term| sum + term)
        },
    )
}
