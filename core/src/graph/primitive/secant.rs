//! What the primitives' secant slopes are made from.
//!
//! With c the computed operands and x the exact ones, f(c) − f(x) = Σ slope · (c − x). Where c is x,
//! the slope is the derivative. It may be infinite or NaN, as at √0, and then carries no error.

use crate::kernel::vectorized;

#[inline(always)]
pub(crate) fn middle(c: f64, x: f64) -> f64 {
    0.5 * c + 0.5 * x
}

/// The secant slope of max(·, 0) between `c` and `x`.
#[inline(always)]
pub(crate) fn ramp(c: f64, x: f64) -> f64 {
    let (high, low) = if c > x { (c, x) } else { (x, c) };
    let across = if low >= 0.0 { 1.0 } else { high / (high - low) };
    if high > 0.0 { across } else { 0.0 }
}

/// The secant slopes of a step `function`.
#[inline(always)]
pub(super) fn of_steps(c: &[f64], x: &[f64], out: &mut [f64], function: impl Fn(f64) -> f64) {
    each([c, x], out, |[c, x]| if c == x { 0.0 } else { (function(c) - function(x)) / (c - x) });
}

// Plain indexing over slices of one known length is what the vectoriser understands best.
#[allow(clippy::needless_range_loop)]
#[inline(always)]
pub(super) fn each<const N: usize>(
    mut args: [&[f64]; N],
    out: &mut [f64],
    f: impl Fn([f64; N]) -> f64,
) {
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
