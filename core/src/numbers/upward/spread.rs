//! How far an operation's result can move when its operands do.
//!
//! Each operand is a pair of numbers, `a` and `â`, at most `ra` apart. In a ball they are the exact
//! value and the midpoint. In a span they are the exact value and the computed one.

use std::ops::Mul;

use num_traits::MulAdd;

use super::Upward;
use crate::numbers::ball::{Ball, TINY, U, larger, smaller};

/// ab − âb̂ = â(b − b̂) + (a − â)b. The arguments are \[|â|, ra\] and \[|b|, rb\].
#[inline(always)]
pub(crate) fn product<M>([a, ra]: [M; 2], [b, rb]: [M; 2]) -> M
where
    M: Mul<Output = M> + MulAdd<Output = M>,
{
    a.mul_add(rb, ra * b)
}

/// [`product`] of two balls, which is the hottest formula of all. So it is evaluated to
/// nearest, with one allowance for everything.
///
/// It takes three roundings and one more to grow, and (1 − u)⁴(1 + 8u) > 1 + 3u. Two underflows
/// lose 2^-1074 at most, which is u·[`TINY`]. The 3u that is to spare also covers a third
/// underflow, in the residual of the product itself.
#[inline(always)]
pub(crate) fn product_of_balls(a: Ball, b: Ball) -> f64 {
    let (size_a, size_b) = (a.mid.abs() + a.rad, b.mid.abs() + b.rad);
    let spread = product([a.mid.abs(), a.rad], [size_b, b.rad]) * (1.0 + 8.0 * U);
    larger(if smaller(smaller(size_a, size_b), a.rad + b.rad) > 0.0 { TINY } else { 0.0 }, spread)
}

/// a/b − â/b̂ = ((a − â) − (â/b̂)(b − b̂)) / b, where |â/b̂| ≤ `size` and |b| ≥ `least_b`. If b may
/// be 0, this divides by 0, and there is no bound.
#[inline(always)]
pub(crate) fn quotient<M: Upward>([ra, rb]: [M; 2], size: M, least_b: M) -> M {
    (ra + size * rb) / least_b
}

/// For `ra` > 0, `mid` ≤ â and 0 ≤ `least` ≤ min(a, `mid`).
///
/// With d = |a − â|, |√a − √â| = d / (√a + √â), and the larger of a and â is at least max(â, d). So
/// that is at most d / (√max(â, d) + √least), which grows with d. With M = max(mid, ra) and
/// √least ≥ least/√M, it is at most √M · ra / (M + least), which takes only one root.
#[inline(always)]
pub(crate) fn root<M: Upward>(mid: M, ra: M, least: M) -> M {
    let big = mid.at_least(ra);
    big.root() * (ra / big.sum_below(least))
}
