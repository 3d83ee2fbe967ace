//! The weights of interpolation, by the distance from a position to an element.
//!
//! Each is continuous, so a position that is nearly an integer needs no decision.

use crate::graph::Elementwise::Abs;
use crate::graph::Var;

/// 1 − |d| within 1 of 0. At a kink it has the slope on the right, as a formula with a floor does.
pub(super) fn hat(d: Var) -> Var {
    let is_below = |limit: f64| Var::constant(limit).greater(d);
    let rising = is_below(-1.0).select_seamless(0.0, d + 1.0);
    is_below(0.0)
        .select_seamless(rising, is_below(1.0).select_seamless(Var::constant(1.0) - d, 0.0))
}

/// Keys's cubic with the coefficient `a`, within 2 of 0, in the form in which runtimes compute it.
pub(super) fn cubic(d: Var, a: Var) -> Var {
    let x = d.apply(Abs);
    let near = ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
    let far = ((a * x - a * 5.0) * x + a * 8.0) * x - a * 4.0;
    x.greater(1.0).select_seamless(x.greater(2.0).select_seamless(0.0, far), near)
}
