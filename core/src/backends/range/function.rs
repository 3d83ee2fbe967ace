//! Elementary functions on spans.
//!
//! Both operands lie in the span, so by the mean value theorem the results are no farther apart
//! than the steepest slope there, times the operands' distance.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::Span;
use super::backend::Backend;
use super::outward::{self, ends};
use crate::backends::profile::Function;
use crate::graph::Elementwise;
use crate::numbers::ball::{down, up};
use crate::numbers::elementary::enclose;

type Enclose = fn(f64) -> (f64, f64);

/// What `backend` may give for the function `op` of `x`.
pub(super) fn computed(backend: Backend, op: Elementwise, x: Span) -> Span {
    const ALL: f64 = f64::INFINITY;
    let (function, exact) = match op {
        Elementwise::Exp => (Function::Exp, exp(x)),
        Elementwise::ExpM1 => {
            (Function::ExpM1, rising(enclose::exp_m1, x, exp_error(x)).clamped(-1.0, ALL))
        }
        Elementwise::Ln => (Function::Ln, rising(enclose::ln, x, ln_error(x.error, x.low))),
        Elementwise::Ln1p => {
            let least = outward::sum(x.low, 1.0)[0];
            (Function::Ln1p, rising(enclose::ln_1p, x, ln_error(x.error, least)))
        }
        Elementwise::Tanh => {
            (Function::Tanh, rising(enclose::tanh, x, tanh_error(x)).clamped(-1.0, 1.0))
        }
        Elementwise::Erf => {
            (Function::Erf, rising(enclose::erf, x, erf_error(x)).clamped(-1.0, 1.0))
        }
        Elementwise::Erfc => {
            (Function::Erfc, rising(|x| enclose::erfc(-x), -x, erf_error(x)).clamped(0.0, 2.0))
        }
        Elementwise::Sin => (Function::Sin, wave(SINE, x)),
        Elementwise::Cos => (Function::Cos, wave(COSINE, x)),
        _ => unreachable!("the other primitives are not elementary functions"),
    };
    // Every profile assumes that the exponentials are exact at 0, and never below their range.
    match (op, backend.computed(function, exact)) {
        (Elementwise::Exp | Elementwise::ExpM1, _) if x.is_zero() => exact,
        (Elementwise::Exp, y) => y.clamped(0.0, ALL),
        (Elementwise::ExpM1, y) => y.clamped(-1.0, ALL),
        (_, y) => y,
    }
}

pub(super) fn exp(x: Span) -> Span {
    rising(enclose::exp, x, exp_error(x)).clamped(0.0, f64::INFINITY)
}

fn rising(function: Enclose, x: Span, error: f64) -> Span {
    Span::finite(ends(function(x.low))[0], ends(function(x.high))[1], error)
}

fn at_most(enclosure: (f64, f64)) -> f64 {
    ends(enclosure)[1]
}

/// With h the larger operand and d their distance, the results differ by eʰ (1 − e⁻ᵈ).
fn exp_error(x: Span) -> f64 {
    up::mul(at_most(enclose::exp(x.high)), x.error.min(1.0))
}

/// |ln x̂ − ln x| = ln(1 + |x̂ − x| / min(x, x̂)).
fn ln_error(error: f64, least: f64) -> f64 {
    if least > 0.0 { at_most(enclose::ln_1p(up::div(error, least))) } else { f64::INFINITY }
}

/// The slope is 4e / (1 + e)² with e = exp(−2|x|), and grows with e up to e = 1.
fn tanh_error(x: Span) -> f64 {
    let decay = at_most(enclose::exp(-2.0 * x.least())).min(1.0);
    up::mul(up::div(4.0 * decay, down::square(down::sub(1.0, -decay))), x.error)
}

/// The slope is 2/√π · exp(−x²).
fn erf_error(x: Span) -> f64 {
    let bell = at_most(enclose::exp(-down::square(x.least())));
    up::mul(up::mul(FRAC_2_SQRT_PI.next_up(), bell), x.error)
}

/// A function, its slope, and the slope of that.
type Wave = [Enclose; 3];

const SINE: Wave = [enclose::sin, enclose::cos, |x| enclose::sin(-x)];
const COSINE: Wave = [enclose::cos, SINE[2], |x| (-enclose::cos(x).0, enclose::cos(x).1)];

fn wave([function, slope, curvature]: Wave, x: Span) -> Span {
    let ([low, high], slopes) = (extremes(function, slope, x), extremes(slope, curvature, x));
    let error = up::mul(slopes[1].max(-slopes[0]), x.error);
    if x.is_finite() { Span::new(low, high, error) } else { Span::UNBOUNDED }
}

/// Over less than π the slope changes its sign at most once, so its signs at the ends show whether
/// a crest or a trough lies between them.
fn extremes(function: Enclose, slope: Enclose, x: Span) -> [f64; 2] {
    if up::distance(x.high, x.low) >= 3.0 {
        return [-1.0, 1.0];
    }
    let [first, last] = [x.low, x.high].map(|end| ends(function(end)));
    let [entering, leaving] = [x.low, x.high].map(|end| ends(slope(end)));
    let is_wide = x.low < x.high;
    let trough = is_wide && entering[0] <= 0.0 && leaving[1] >= 0.0;
    let crest = is_wide && entering[1] >= 0.0 && leaving[0] <= 0.0;
    [
        if trough { -1.0 } else { first[0].min(last[0]).max(-1.0) },
        if crest { 1.0 } else { first[1].max(last[1]).min(1.0) },
    ]
}
