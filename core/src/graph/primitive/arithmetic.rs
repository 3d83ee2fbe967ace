//! The operations of IEEE 754.

use super::rule::precise;
use super::secant::{each, middle};
use super::{Enclosure, Kernel, Rule};
use crate::graph::{Elementwise, Var};
use crate::numbers::ball::{Ball, EXACT_RESIDUALS, Grid, Known, TINY, down, larger, smaller, up};
use crate::numbers::precise::{Arithmetic, Precise};
use crate::numbers::scalar::Scalar;
use crate::numbers::span::Span;
use crate::numbers::upward::{Up, spread};

/// The rounding of `result`, which is exact if and only if `a * b` equals `product`.
#[inline(always)]
fn rounding_unless_product(a: f64, b: f64, product: f64, result: f64) -> f64 {
    let trusted = (product.abs() >= EXACT_RESIDUALS) | (product == 0.0);
    let exact = trusted & (a.mul_add(b, -product) == 0.0);
    if exact { 0.0 } else { Grid::F64.half_ulp(result) }
}

/// The identity. The node's format makes it round.
pub(crate) struct Cast;

impl Rule<1> for Cast {
    const NAME: &'static str = "a cast";
    const KERNEL: Kernel = Kernel::Cast;
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.clone()
    }

    // As in PyTorch, a tensor's gradient has the tensor's format.
    fn derivative(_: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(y.format().map_or(g, |format| g.apply(Elementwise::Cast(format))))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        Enclosure { value: a.mid, rounding: 0.0, spread: a.rad }
    }

    fn known([a]: [Known; 1]) -> Known {
        a
    }

    fn range([a]: [Span; 1]) -> Span {
        a
    }

    fn secants(_: usize, _: [&[f64]; 1], _: [&[f64]; 1], out: &mut [f64]) {
        out.fill(1.0);
    }

    precise!(1, |_, [a], _| *a);
}

pub(crate) struct Neg;

impl Rule<1> for Neg {
    const NAME: &'static str = "negation";
    const KERNEL: Kernel = Kernel::Exact("sign");
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        -a.clone()
    }

    fn derivative(_: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(-g)]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        Enclosure { value: -a.mid, rounding: 0.0, spread: a.rad }
    }

    fn known([a]: [Known; 1]) -> Known {
        Known { low: -a.high, high: -a.low }
    }

    fn range([a]: [Span; 1]) -> Span {
        -a
    }

    fn secants(_: usize, _: [&[f64]; 1], _: [&[f64]; 1], out: &mut [f64]) {
        out.fill(-1.0);
    }

    precise!(1, |_, [a], _| -*a);
}

pub(crate) struct Add;

impl Rule<2> for Add {
    const NAME: &'static str = "addition";
    const KERNEL: Kernel = Kernel::Sum;
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() + b.clone()
    }

    fn derivative(_: [Var; 2], _: Var, g: Var) -> [Option<Var>; 2] {
        [Some(g), Some(g)]
    }

    // |(a + b) − (â + b̂)| ≤ ra + rb. Knuth's two-sum gives the rounding error exactly, or NaN.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let value = a.mid + b.mid;
        let kept_of_b = value - a.mid;
        let lost = (a.mid - (value - kept_of_b)) + (b.mid - kept_of_b);
        Enclosure { value, rounding: lost.abs(), spread: up::add(a.rad, b.rad) }
    }

    fn known([a, b]: [Known; 2]) -> Known {
        Known::at_least(down::sub(a.low, -b.low))
    }

    fn range([a, b]: [Span; 2]) -> Span {
        a + b
    }

    fn secants(_: usize, _: [&[f64]; 2], _: [&[f64]; 2], out: &mut [f64]) {
        out.fill(1.0);
    }

    precise!(2, |with, [a, b], _| with.add(a, b));
}

pub(crate) struct Sub;

impl Rule<2> for Sub {
    const NAME: &'static str = "subtraction";
    const KERNEL: Kernel = Kernel::Sum;
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() - b.clone()
    }

    fn derivative(_: [Var; 2], _: Var, g: Var) -> [Option<Var>; 2] {
        [Some(g), Some(-g)]
    }

    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], known: [Known; 2]) -> Enclosure {
        Add::enclose([a, Ball { mid: -b.mid, ..b }], known)
    }

    fn range([a, b]: [Span; 2]) -> Span {
        a + -b
    }

    fn secants(arg: usize, _: [&[f64]; 2], _: [&[f64]; 2], out: &mut [f64]) {
        out.fill([1.0, -1.0][arg]);
    }

    precise!(2, |with, [a, b], _| with.sub(a, b));
}

pub(crate) type Mul = Product<false>;
/// [`Mul`] by a ball whose radius is not 0, as that of most constants is. It takes less work.
pub(crate) type Scale = Product<true>;

pub(crate) struct Product<const HAS_RADIUS: bool>;

impl<const HAS_RADIUS: bool> Rule<2> for Product<HAS_RADIUS> {
    const NAME: &'static str = "multiplication";
    const KERNEL: Kernel = Kernel::Product;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() * b.clone()
    }

    fn derivative([a, b]: [Var; 2], _: Var, g: Var) -> [Option<Var>; 2] {
        [Some(g * b), Some(g * a)]
    }

    // The residual is exact unless it underflows. It then loses 2^-1075 at most, which a spread that
    // is not 0 covers.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let value = a.mid * b.mid;
        let residual = a.mid.mul_add(b.mid, -value).abs();
        let underflows = (value.abs() < EXACT_RESIDUALS) & (a.mid != 0.0) & (b.mid != 0.0);
        Enclosure {
            value,
            rounding: if underflows & !HAS_RADIUS { TINY } else { residual },
            spread: spread::product_of_balls(a, b),
        }
    }

    fn known([a, b]: [Known; 2]) -> Known {
        Known::nonnegative_if(a.is_nonnegative() && b.is_nonnegative())
    }

    fn range([a, b]: [Span; 2]) -> Span {
        a * b
    }

    fn secants(arg: usize, c: [&[f64]; 2], x: [&[f64]; 2], out: &mut [f64]) {
        each([c[1 - arg], x[1 - arg]], out, |[c, x]| middle(c, x));
    }

    precise!(2, |with, [a, b], _| with.mul(a, b));
}

pub(crate) struct Square;

impl Rule<1> for Square {
    const NAME: &'static str = "square";
    const KERNEL: Kernel = Kernel::Product;

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.square()
    }

    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g * (a + a))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        Mul::enclose([a, a], [known, known])
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::at_least(down::square(a.low.max(0.0)))
    }

    fn range([a]: [Span; 1]) -> Span {
        a.square()
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        each([c, x], out, |[c, x]| c + x);
    }

    precise!(1, |with, [a], _| with.mul(a, a));
}

pub(crate) struct Div;

impl Rule<2> for Div {
    const NAME: &'static str = "division";
    const KERNEL: Kernel = Kernel::Quotient;
    const POLE: Option<f64> = Some(0.0);

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() / b.clone()
    }

    fn derivative([_, b]: [Var; 2], y: Var, g: Var) -> [Option<Var>; 2] {
        let scaled = g / b;
        [Some(scaled), Some(-(scaled * y))]
    }

    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], [_, known]: [Known; 2]) -> Enclosure {
        let value = a.mid / b.mid;
        let rounding = rounding_unless_product(value, b.mid, a.mid, value);
        let size = Up(value.abs()) + Up(rounding);
        let least_b = larger(larger(known.low, 0.0), down::sub(b.mid.abs(), b.rad));
        let Up(spread) = spread::quotient([Up(a.rad), Up(b.rad)], size, Up(least_b));
        Enclosure { value, rounding, spread }
    }

    fn known(x: [Known; 2]) -> Known {
        Mul::known(x)
    }

    fn range([a, b]: [Span; 2]) -> Span {
        a / b
    }

    fn secants(arg: usize, [ac, bc]: [&[f64]; 2], [ax, bx]: [&[f64]; 2], out: &mut [f64]) {
        match arg {
            0 => each([bc, bx], out, |[c, x]| middle(1.0 / c, 1.0 / x)),
            _ => each([ac, ax, bc, bx], out, |[ac, ax, bc, bx]| -middle(ac, ax) / bc / bx),
        }
    }

    precise!(2, |with, [a, b], [_, known]| with.div(a, b, known));
}

pub(crate) struct Sqrt;

impl Rule<1> for Sqrt {
    const NAME: &'static str = "square root";
    const KERNEL: Kernel = Kernel::Root;
    const LEAST: f64 = 0.0;

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.sqrt()
    }

    fn derivative(_: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g / (y + y))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let value = a.mid.sqrt();
        let low = smaller(a.mid, a.low(known));
        let Up(spread) = spread::root(Up(a.mid), Up(a.rad), Up(low));
        let spread = if a.rad == 0.0 { 0.0 } else { spread };
        Enclosure {
            value,
            rounding: rounding_unless_product(value, value, a.mid, value),
            spread: if low >= 0.0 { spread } else { f64::NAN },
        }
    }

    fn known([a]: [Known; 1]) -> Known {
        Known::at_least(down::sqrt(a.low.max(0.0)))
    }

    fn range([a]: [Span; 1]) -> Span {
        a.sqrt()
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        each([c, x], out, |[c, x]| 1.0 / (c.sqrt() + x.sqrt()));
    }

    precise!(1, |with, [a], [known]| with.sqrt(a, known));
}
