//! Elementary functions.

use super::{Enclosure, Rule, SliceFn};
use crate::ball::{Ball, Known, larger, smaller, taint, up};
use crate::elementary::{binary32, enclose};
use crate::graph::Var;
use crate::scalar::Scalar;

/// The upper end of an enclosure of a nonnegative value.
#[inline(always)]
fn at_most((value, error): (f64, f64)) -> f64 {
    up::add(value, error)
}

pub(super) struct Exp;

impl Rule<1> for Exp {
    const NAME: &'static str = "exp";
    const F32_SLICE: Option<SliceFn<f32>> = Some(binary32::exp_slice);

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.exp()
    }

    fn derivative(_: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g * y)]
    }

    // With h = max(a, â), the difference is e^h (1 − e^−|a − â|) ≤ e^h min(ra, 1).
    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let (value, rounding) = enclose::exp(a.mid);
        let steepest = at_most(enclose::exp(larger(a.mid, a.high(known))));
        let spread = up::mul(steepest, smaller(a.rad, 1.0)) + taint(a.rad);
        Enclosure { value, rounding, spread }
    }

    fn known(_: [Known; 1]) -> Known {
        Known::NONNEGATIVE
    }
}

pub(super) struct Ln;

impl Rule<1> for Ln {
    const NAME: &'static str = "ln";
    const F32_SLICE: Option<SliceFn<f32>> = Some(binary32::ln_slice);

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.ln()
    }

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g / a)]
    }

    // |ln a − ln â| = ln(1 + |a − â| / min(a, â)), and ln(1 + t) ≤ t. If a may be 0 or less, t
    // is a division by 0: no bound.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let (value, rounding) = enclose::ln(a.mid);
        let t = up::div(a.rad, larger(smaller(a.mid, a.low(known)), 0.0));
        Enclosure { value, rounding, spread: smaller(at_most(enclose::ln(up::add(1.0, t))), t) }
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::nonnegative_if(a.low >= 1.0)
    }
}
