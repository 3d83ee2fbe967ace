//! Elementary functions. [`Smooth`] says what each line means.
//!
//! The accuracies are what is assumed of SLEEF, oneDNN, MLAS, Eigen and CUDA's math library.
//! `docs/figures.md` has the measurements.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2};

use super::Library;
use super::smooth::{Pair, Smooth, numerics};
use crate::graph::{Assertion, Constant, Elementwise, Function, Role, Var};
use crate::numbers::ball::{power_of_two, up};
use crate::numbers::elementary::enclose;
use crate::numbers::precise::{Arithmetic, Precise};
use crate::numbers::span::Span;
use crate::numbers::span::outward::ends;
use crate::numbers::upward::Upward;

const ALL: f64 = f64::INFINITY;

const fn library(function: Function, ulps: f64, absolute: f64) -> Library {
    Library { function, accuracy: (ulps, absolute), floor: None }
}

numerics!(Exp, exp, exp_slice);

impl Smooth for Exp {
    const LIBRARY: Library =
        Library { floor: Some(0.0), ..library(Function::Exp, 4.0, power_of_two(-125)) };
    const RANGE: [f64; 2] = [0.0, ALL];
    const OUTGROWS_POWERS_OF_TWO: bool = true;

    fn gradient(_: Var, y: Var, g: Var) -> Var {
        g * y
    }

    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        a.greatest_exp()
    }

    // With h = max(a, â), |e^a − e^â| = e^h (1 − e^−|a − â|) ≤ e^h min(ra, 1).
    #[inline(always)]
    fn spread<P: Pair>(a: P) -> P::Size {
        Self::steepest(a) * a.distance().at_most(Upward::ONE)
    }
}

numerics!(ExpM1, exp_m1, exp_m1_slice);

impl Smooth for ExpM1 {
    const LIBRARY: Library =
        Library { floor: Some(-1.0), ..library(Function::ExpM1, 4.0, power_of_two(-23)) };
    const RANGE: [f64; 2] = [-1.0, ALL];
    const OUTGROWS_POWERS_OF_TWO: bool = true;

    // y + 1 would cancel for negative a.
    fn gradient(a: Var, _: Var, g: Var) -> Var {
        g * a.apply(Elementwise::Exp)
    }

    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        Exp::steepest(a)
    }

    #[inline(always)]
    fn spread<P: Pair>(a: P) -> P::Size {
        Exp::spread(a)
    }
}

/// With x = a − `pole`, |ln x − ln x̂| = ln(1 + |x − x̂| / min(x, x̂)). If that minimum may be 0 or
/// less, this divides by 0, and there is no bound.
#[inline(always)]
fn logarithm_spread<P: Pair>(a: P, pole: f64) -> P::Size {
    (a.distance() / a.clearance(pole)).ln_1p()
}

numerics!(Ln, ln, ln_slice);

impl Smooth for Ln {
    const LIBRARY: Library = library(Function::Ln, 4.0, 0.0);
    const RANGE: [f64; 2] = [-ALL, ALL];
    const POLE: Option<f64> = Some(0.0);

    fn gradient(a: Var, _: Var, g: Var) -> Var {
        g / a
    }

    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        P::Size::ONE / a.clearance(0.0)
    }

    #[inline(always)]
    fn spread<P: Pair>(a: P) -> P::Size {
        logarithm_spread(a, 0.0)
    }
}

numerics!(Ln1p, ln_1p, ln_1p_slice);

impl Smooth for Ln1p {
    const LIBRARY: Library = library(Function::Ln1p, 4.0, 0.0);
    const RANGE: [f64; 2] = [-ALL, ALL];
    const POLE: Option<f64> = Some(-1.0);

    fn gradient(a: Var, _: Var, g: Var) -> Var {
        g / (a + 1.0)
    }

    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        P::Size::ONE / a.clearance(-1.0)
    }

    #[inline(always)]
    fn spread<P: Pair>(a: P) -> P::Size {
        logarithm_spread(a, -1.0)
    }
}

numerics!(Tanh, tanh, tanh_slice);

impl Smooth for Tanh {
    const LIBRARY: Library = library(Function::Tanh, 8.0, power_of_two(-126));
    const RANGE: [f64; 2] = [-1.0, 1.0];

    // 1 − y² would cancel in the tails. The slope is 4e / (1 + e)², with e = exp(−2|a|).
    fn gradient(a: Var, _: Var, g: Var) -> Var {
        let exponent = (a.apply(Elementwise::Abs) * -2.0).asserting(Assertion::TanhExponent);
        let e = exponent.apply(Elementwise::Exp);
        let slope = e * 4.0 / (e + 1.0).apply(Elementwise::Square);
        g * slope.playing(Role::Approximated(Function::TanhSlope), &[]).smooth_in(a, |a, g| {
            let y = a[0].apply(Elementwise::Tanh);
            vec![Some(Self::gradient(a[0], y, g) * y * -2.0)]
        })
    }

    // That slope grows with e up to e = 1, so it is largest where |a| is least.
    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        let e = a.least_size().doubled().decay().at_most(Upward::ONE);
        e.doubled().doubled() / P::Size::ONE.sum_below(e).square_below()
    }
}

numerics!(Erf, erf, erf_slice);

impl Smooth for Erf {
    const LIBRARY: Library = library(Function::Erf, 4.0, power_of_two(-20));
    const RANGE: [f64; 2] = [-1.0, 1.0];

    // The slope is 2/√π · exp(−a²).
    fn gradient(a: Var, _: Var, g: Var) -> Var {
        let bell = (-a.apply(Elementwise::Square)).apply(Elementwise::Exp);
        g * (bell * Var::constant(2.0 / Constant::pi().sqrt()))
    }

    // That slope is largest where |a| is least.
    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        P::Size::above(FRAC_2_SQRT_PI.next_up()) * a.least_size().square_below().decay()
    }

    fn scale(a: f64) -> f64 {
        1.0 / (1.0 + a.abs())
    }
}

numerics!(Erfc, erfc, erfc_slice);

impl Smooth for Erfc {
    const LIBRARY: Library = library(Function::Erfc, 4.0, power_of_two(-20));
    const RANGE: [f64; 2] = [0.0, 2.0];
    const RISES: bool = false;

    fn gradient(a: Var, y: Var, g: Var) -> Var {
        -Erf::gradient(a, y, g)
    }

    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        Erf::steepest(a)
    }

    fn scale(a: f64) -> f64 {
        Erf::scale(a)
    }
}

numerics!(Atan, atan, atan_slice);

impl Smooth for Atan {
    const LIBRARY: Library = library(Function::Atan, 8.0, 0.0);
    const RANGE: [f64; 2] = [-FRAC_PI_2.next_up(), FRAC_PI_2.next_up()];

    // The slope is 1 / (1 + a²).
    fn gradient(a: Var, _: Var, g: Var) -> Var {
        g / (a.apply(Elementwise::Square) + 1.0)
    }

    // That slope is largest where |a| is least.
    #[inline(always)]
    fn steepest<P: Pair>(a: P) -> P::Size {
        P::Size::ONE / P::Size::ONE.sum_below(a.least_size().square_below())
    }

    fn scale(a: f64) -> f64 {
        1.0 + a.abs()
    }
}

numerics!(Sin, sin, sin_slice);

impl Smooth for Sin {
    const LIBRARY: Library = library(Function::Sin, 4.0, power_of_two(-24));
    const RANGE: [f64; 2] = [-1.0, 1.0];
    const RISES: bool = false;

    fn gradient(a: Var, _: Var, g: Var) -> Var {
        g * a.apply(Elementwise::Cos)
    }

    #[inline(always)]
    fn steepest<P: Pair>(_: P) -> P::Size {
        Upward::ONE
    }

    fn image(a: Span) -> Span {
        wave(0, a)
    }

    fn slope(a: f64) -> f64 {
        WAVES[1](a).0
    }
}

numerics!(Cos, cos, cos_slice);

impl Smooth for Cos {
    const LIBRARY: Library = library(Function::Cos, 4.0, power_of_two(-24));
    const RANGE: [f64; 2] = [-1.0, 1.0];
    const RISES: bool = false;

    fn gradient(a: Var, _: Var, g: Var) -> Var {
        -(g * a.apply(Elementwise::Sin))
    }

    #[inline(always)]
    fn steepest<P: Pair>(_: P) -> P::Size {
        Upward::ONE
    }

    fn image(a: Span) -> Span {
        wave(1, a)
    }

    fn slope(a: f64) -> f64 {
        WAVES[2](a).0
    }
}

type Enclose = fn(f64) -> (f64, f64);

/// The sine and its derivatives, in order.
const WAVES: [Enclose; 4] = [
    enclose::sin,
    enclose::cos,
    |x| enclose::sin(-x),
    |x| {
        let (value, error) = enclose::cos(x);
        (-value, error)
    },
];

/// The image of `a` under one of the [`WAVES`], whose steepest slope there is known too.
fn wave(index: usize, a: Span) -> Span {
    let ([low, high], slopes) = (extremes(index, a), extremes(index + 1, a));
    let error = up::mul(slopes[1].max(-slopes[0]), a.error);
    if a.is_finite() { Span::new(low, high, error) } else { Span::UNBOUNDED }
}

/// Over less than π the slope changes its sign at most once, so its signs at the ends show whether
/// a crest or a trough lies between them.
fn extremes(index: usize, a: Span) -> [f64; 2] {
    if up::distance(a.high, a.low) >= 3.0 {
        return [-1.0, 1.0];
    }
    let [first, last] = [a.low, a.high].map(|end| ends(WAVES[index](end)));
    let [entering, leaving] = [a.low, a.high].map(|end| ends(WAVES[index + 1](end)));
    let is_wide = a.low < a.high;
    let trough = is_wide && entering[0] <= 0.0 && leaving[1] >= 0.0;
    let crest = is_wide && entering[1] >= 0.0 && leaving[0] <= 0.0;
    [
        if trough { -1.0 } else { first[0].min(last[0]).max(-1.0) },
        if crest { 1.0 } else { first[1].max(last[1]).min(1.0) },
    ]
}
