//! Elementary functions.

use super::{Enclosure, Rule, SliceFn};
use crate::graph::{Assertion, Composite, Constant, Elementwise, Function, Var};
use crate::numbers::ball::{Ball, Known, down, larger, smaller, taint, up};
use crate::numbers::elementary::{binary32, enclose};
use crate::numbers::scalar::Scalar;

/// The parts of a rule that only name the function.
macro_rules! named {
    ($function:ident, $slice:ident) => {
        const NAME: &'static str = stringify!($function);
        const F32_SLICE: Option<SliceFn<f32>> = Some(binary32::$slice);

        #[inline(always)]
        fn value<S: Scalar>([a]: [&S; 1]) -> S {
            a.$function()
        }
    };
}

#[inline(always)]
fn with_spread((value, rounding): (f64, f64), spread: f64) -> Enclosure {
    Enclosure { value, rounding, spread }
}

/// The upper end of an enclosure of a nonnegative value.
#[inline(always)]
fn at_most((value, error): (f64, f64)) -> f64 {
    up::add(value, error)
}

/// A lower bound on |x| over the ball.
#[inline(always)]
fn least_size(a: Ball) -> f64 {
    larger(down::sub(a.mid.abs(), a.rad), 0.0)
}

/// By the mean value theorem, a function moves by at most its steepest `slope` times the radius.
/// These functions also move by at most 2, the width of their range.
#[inline(always)]
fn bounded_spread(slope: f64, a: Ball) -> f64 {
    smaller(up::mul(slope, a.rad), 2.0) + taint(a.rad)
}

/// With h = max(a, â), |e^a − e^â| = e^h (1 − e^−|a − â|) ≤ e^h min(ra, 1).
#[inline(always)]
fn exp_spread(a: Ball, known: Known) -> f64 {
    let steepest = at_most(enclose::exp(larger(a.mid, a.high(known))));
    up::mul(steepest, smaller(a.rad, 1.0)) + taint(a.rad)
}

/// |ln x − ln x̂| = ln(1 + |x − x̂| / min(x, x̂)), where min(x, x̂) ≥ `least`. If that may be 0 or
/// less, this divides by 0: no bound.
#[inline(always)]
fn ln_spread(rad: f64, least: f64) -> f64 {
    at_most(enclose::ln_1p(up::div(rad, larger(least, 0.0))))
}

pub(super) struct Exp;

impl Rule<1> for Exp {
    named!(exp, exp_slice);

    fn derivative(_: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g * y)]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        with_spread(enclose::exp(a.mid), exp_spread(a, known))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::NONNEGATIVE
    }
}

pub(super) struct ExpM1;

impl Rule<1> for ExpM1 {
    named!(exp_m1, exp_m1_slice);

    // y + 1 would cancel for negative a.
    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g * a.apply(Elementwise::Exp))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        with_spread(enclose::exp_m1(a.mid), exp_spread(a, known))
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::at_least(if a.is_nonnegative() { 0.0 } else { -1.0 })
    }
}

pub(super) struct Ln;

impl Rule<1> for Ln {
    named!(ln, ln_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g / a)]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        with_spread(enclose::ln(a.mid), ln_spread(a.rad, smaller(a.mid, a.low(known))))
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::nonnegative_if(a.low >= 1.0)
    }
}

pub(super) struct Ln1p;

impl Rule<1> for Ln1p {
    named!(ln_1p, ln_1p_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g / (a + 1.0))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let least = down::sub(smaller(a.mid, a.low(known)), -1.0);
        with_spread(enclose::ln_1p(a.mid), ln_spread(a.rad, least))
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::nonnegative_if(a.is_nonnegative())
    }
}

pub(super) struct Tanh;

impl Rule<1> for Tanh {
    named!(tanh, tanh_slice);

    // 1 − y² would cancel in the tails. The slope is 4e / (1 + e)², with e = exp(−2|a|).
    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        let e = (a.apply(Elementwise::Abs) * -2.0)
            .asserting(Assertion::TanhExponent)
            .apply(Elementwise::Exp);
        let slope = e * 4.0 / (e + 1.0).apply(Elementwise::Square);
        [Some(g * slope.composite(const { &Composite::function(Function::TanhSlope) }, &[]))]
    }

    // That slope grows with e up to e = 1, so it is largest where |a| is least.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        let e = smaller(at_most(enclose::exp(-2.0 * least_size(a))), 1.0);
        let sum = down::sub(1.0, -e);
        with_spread(enclose::tanh(a.mid), bounded_spread(up::div(up::div(4.0 * e, sum), sum), a))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::at_least(-1.0)
    }
}

/// The slope of erf, 2/√π · exp(−a²), times `g`.
fn erf_derivative(a: Var, g: Var) -> Var {
    let bell = (-a.apply(Elementwise::Square)).apply(Elementwise::Exp);
    g * (bell * Var::constant(2.0 / Constant::pi().sqrt()))
}

/// That slope is largest where |a| is least.
#[inline(always)]
fn erf_spread(a: Ball) -> f64 {
    let square = down::square(least_size(a));
    let slope = up::mul(std::f64::consts::FRAC_2_SQRT_PI.next_up(), at_most(enclose::exp(-square)));
    bounded_spread(slope, a)
}

pub(super) struct Erf;

impl Rule<1> for Erf {
    named!(erf, erf_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(erf_derivative(a, g))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        with_spread(enclose::erf(a.mid), erf_spread(a))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::at_least(-1.0)
    }
}

pub(super) struct Erfc;

impl Rule<1> for Erfc {
    named!(erfc, erfc_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(-erf_derivative(a, g))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        with_spread(enclose::erfc(a.mid), erf_spread(a))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::NONNEGATIVE
    }
}

pub(super) struct Sin;

impl Rule<1> for Sin {
    named!(sin, sin_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g * a.apply(Elementwise::Cos))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        with_spread(enclose::sin(a.mid), bounded_spread(1.0, a))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::at_least(-1.0)
    }
}

pub(super) struct Cos;

impl Rule<1> for Cos {
    named!(cos, cos_slice);

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(-(g * a.apply(Elementwise::Sin)))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        with_spread(enclose::cos(a.mid), bounded_spread(1.0, a))
    }

    fn known(_: [Known; 1]) -> Known {
        Known::at_least(-1.0)
    }
}
