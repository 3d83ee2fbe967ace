//! The operations of IEEE 754.

use super::{Enclosure, Rule};
use crate::graph::{Elementwise, Var};
use crate::numbers::ball::{Ball, EXACT_RESIDUALS, Grid, Known, TINY, down, larger, smaller, up};
use crate::numbers::scalar::Scalar;

/// The rounding of `result`, which is exact if and only if `a * b` equals `product`.
#[inline(always)]
fn rounding_unless_product(a: f64, b: f64, product: f64, result: f64) -> f64 {
    let trusted = (product.abs() >= EXACT_RESIDUALS) | (product == 0.0);
    let exact = trusted & (a.mul_add(b, -product) == 0.0);
    if exact { 0.0 } else { Grid::F64.half_ulp(result) }
}

/// The identity. The node's format makes it round.
pub(super) struct Cast;

impl Rule<1> for Cast {
    const NAME: &'static str = "a cast";
    const IS_CAST: bool = true;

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
}

pub(super) struct Neg;

impl Rule<1> for Neg {
    const NAME: &'static str = "negation";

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
}

pub(super) struct Add;

impl Rule<2> for Add {
    const NAME: &'static str = "addition";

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
}

pub(super) struct Sub;

impl Rule<2> for Sub {
    const NAME: &'static str = "subtraction";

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
}

pub(super) struct Mul;

impl Rule<2> for Mul {
    const NAME: &'static str = "multiplication";
    const SHOWS_ROUNDING_IN_F32: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() * b.clone()
    }

    fn derivative([a, b]: [Var; 2], _: Var, g: Var) -> [Option<Var>; 2] {
        [Some(g * b), Some(g * a)]
    }

    // ab − âb̂ = â(b − b̂) + (a − â)b, and |b| ≤ |b̂| + rb.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let value = a.mid * b.mid;
        let residual = a.mid.mul_add(b.mid, -value).abs();
        let underflows = (value.abs() < EXACT_RESIDUALS) & (a.mid != 0.0) & (b.mid != 0.0);
        Enclosure {
            value,
            rounding: if underflows { TINY } else { residual },
            spread: up::product_spread(a, b),
        }
    }

    fn known([a, b]: [Known; 2]) -> Known {
        Known::nonnegative_if(a.is_nonnegative() && b.is_nonnegative())
    }
}

/// [`Mul`] by a ball whose radius is not 0, as that of most constants is. It takes half the work.
pub(crate) struct Scale;

impl Rule<2> for Scale {
    const NAME: &'static str = Mul::NAME;
    const SHOWS_ROUNDING_IN_F32: bool = true;

    #[inline(always)]
    fn value<S: Scalar>(x: [&S; 2]) -> S {
        Mul::value(x)
    }

    fn derivative(x: [Var; 2], y: Var, g: Var) -> [Option<Var>; 2] {
        Mul::derivative(x, y, g)
    }

    // The residual is exact, or underflows and loses 2^-1075 at most, which the spread covers.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let value = a.mid * b.mid;
        let rounding = a.mid.mul_add(b.mid, -value).abs();
        Enclosure { value, rounding, spread: up::scaling_spread(a, b) }
    }
}

pub(super) struct Square;

impl Rule<1> for Square {
    const NAME: &'static str = "square";
    const SHOWS_ROUNDING_IN_F32: bool = true;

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
}

pub(super) struct Div;

impl Rule<2> for Div {
    const NAME: &'static str = "division";
    const SHOWS_ROUNDING_IN_F32: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.clone() / b.clone()
    }

    fn derivative([_, b]: [Var; 2], y: Var, g: Var) -> [Option<Var>; 2] {
        let scaled = g / b;
        [Some(scaled), Some(-(scaled * y))]
    }

    // a/b − â/b̂ = ((a − â) − (â/b̂)(b − b̂)) / b. If b may be 0, this divides by 0: no bound.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], [_, known]: [Known; 2]) -> Enclosure {
        let value = a.mid / b.mid;
        let rounding = rounding_unless_product(value, b.mid, a.mid, value);
        let quotient = up::add(value.abs(), rounding);
        let least_b = larger(larger(known.low, 0.0), down::sub(b.mid.abs(), b.rad));
        let spread = up::div(up::add(a.rad, up::mul(quotient, b.rad)), least_b);
        Enclosure { value, rounding, spread }
    }

    fn known(x: [Known; 2]) -> Known {
        Mul::known(x)
    }
}

pub(super) struct Sqrt;

impl Rule<1> for Sqrt {
    const NAME: &'static str = "square root";
    const SHOWS_ROUNDING_IN_F32: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.sqrt()
    }

    fn derivative(_: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(g / (y + y))]
    }

    // Let 0 ≤ l ≤ min(a, â) and d = |a − â|. Then |√a − √â| = d / (√a + √â), and the larger of a
    // and â is at least max(â, d). So it is at most d / (√max(â, d) + √l), which grows with d.
    // With M = max(â, ra) and √l ≥ l/√M, that is at most √M · ra / (M + l): √ra when â is 0.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let value = a.mid.sqrt();
        let (low, big) = (smaller(a.mid, a.low(known)), larger(a.mid, a.rad));
        let spread = up::mul(up::sqrt(big), up::div(a.rad, down::sub(big, -low)));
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
}
