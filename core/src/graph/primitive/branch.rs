//! Operations that choose, and never round.

use super::rule::precise;
use super::secant::{each, of_steps, ramp};
use super::{Enclosure, Kernel, Rule};
use crate::graph::Var;
use crate::numbers::ball::{Ball, Known, down, larger, taint, up};
use crate::numbers::precise::{Arithmetic, Precise};
use crate::numbers::scalar::Scalar;
use crate::numbers::span::{Span, outward};

pub(crate) struct Max;

impl Rule<2> for Max {
    const NAME: &'static str = "maximum";
    const KERNEL: Kernel = Kernel::Exact("maximum");

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        a.maximum(b)
    }

    // As in PyTorch, a tie gives each operand half.
    fn derivative([a, b]: [Var; 2], _: Var, g: Var) -> [Option<Var>; 2] {
        (a - b).mark_kink();
        let (a_wins, b_wins, half) = (a.greater(b), b.greater(a), g * 0.5);
        [
            Some(a_wins.select(g, b_wins.select(0.0, half))),
            Some(b_wins.select(g, a_wins.select(0.0, half))),
        ]
    }

    // Say â ≥ b̂. Then â − ra ≤ max(a, b) ≤ â + max(ra, rb − (â − b̂)).
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let (winner, loser) = if a.mid >= b.mid { (a.rad, b.rad) } else { (b.rad, a.rad) };
        let overtaking = -down::sub(down::distance(a.mid, b.mid), loser);
        Enclosure {
            value: Scalar::maximum(&a.mid, &b.mid),
            rounding: 0.0,
            spread: larger(overtaking, winner) + taint(loser),
        }
    }

    fn known([a, b]: [Known; 2]) -> Known {
        Known { low: a.low.max(b.low), high: a.high.max(b.high) }
    }

    // |max(â, b̂) − max(a, b)| ≤ max(ra, rb), and an operand that never wins does not count.
    fn range([a, b]: [Span; 2]) -> Span {
        match (a.low >= b.high, b.low >= a.high) {
            (true, _) => a,
            (_, true) => b,
            _ => Span::new(a.low.max(b.low), a.high.max(b.high), a.error.max(b.error)),
        }
    }

    fn secants(arg: usize, [ac, bc]: [&[f64]; 2], [ax, bx]: [&[f64]; 2], out: &mut [f64]) {
        each([ac, ax, bc, bx], out, |[ac, ax, bc, bx]| {
            let share = ramp(ac - bc, ax - bx);
            if arg == 0 { share } else { 1.0 - share }
        });
    }

    fn side([a, b]: [f64; 2]) -> bool {
        a > b
    }

    precise!(2, |_, [a, b], _| a.maximum(b));
}

pub(crate) struct Relu;

impl Rule<1> for Relu {
    const NAME: &'static str = "ReLU";
    const KERNEL: Kernel = Kernel::Exact("maximum");

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.maximum(&S::default())
    }

    // As in PyTorch, the slope at 0 is 0.
    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        a.mark_kink();
        [Some(a.greater(0.0).select(g, 0.0))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        Max::enclose([a, Ball::default()], [known, Known::NONNEGATIVE])
    }

    fn known([a]: [Known; 1]) -> Known {
        Max::known([a, Known::NONNEGATIVE])
    }

    fn range([a]: [Span; 1]) -> Span {
        Max::range([a, Span::default()])
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        each([c, x], out, |[c, x]| ramp(c, x));
    }

    fn side([a]: [f64; 1]) -> bool {
        a > 0.0
    }

    precise!(1, |_, [a], _| a.maximum(&Precise::ZERO));
}

pub(crate) struct Abs;

impl Rule<1> for Abs {
    const NAME: &'static str = "abs";
    const KERNEL: Kernel = Kernel::Exact("sign");

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.abs()
    }

    // As in PyTorch, the slope at 0 is 0.
    fn derivative([a]: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        a.mark_kink();
        [Some(a.greater(0.0).select(g, (-a).greater(0.0).select(-g, 0.0)))]
    }

    // ||a| − |â|| ≤ |a − â|.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        Enclosure { value: a.mid.abs(), rounding: 0.0, spread: a.rad }
    }

    fn known(_: [Known; 1]) -> Known {
        Known::NONNEGATIVE
    }

    fn range([a]: [Span; 1]) -> Span {
        Span::new(a.least(), a.size(), a.error)
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        each([c, x], out, |[c, x]| ramp(c, x) - ramp(-c, -x));
    }

    fn side([a]: [f64; 1]) -> bool {
        a > 0.0
    }

    precise!(1, |_, [a], _| a.abs());
}

/// The nearest integer. A format that holds the operand holds that too, if its largest number is an
/// integer, as in every format that a profile can name.
pub(crate) struct RoundEven;

impl Rule<1> for RoundEven {
    const NAME: &'static str = "rounding to an integer";
    const KERNEL: Kernel = Kernel::Exact("round");

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.round_even()
    }

    // As in PyTorch, the slope is 0 at the jumps too.
    fn derivative(_: [Var; 1], _: Var, g: Var) -> [Option<Var>; 1] {
        [Some(Var::constant(0.0).broadcast(&g.dims()))]
    }

    // A ball that stays under 1/2 from the midpoint's integer rounds to it all over. Otherwise a
    // and â each move by at most 1/2, so their integers are at most ⌊ra⌋ + 1 apart.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], _: [Known; 1]) -> Enclosure {
        let value = a.mid.round_ties_even();
        let decided = (a.rad == 0.0) | (up::add((a.mid - value).abs(), a.rad) < 0.5);
        let spread = if decided { 0.0 } else { up::add(a.rad.floor(), 1.0) };
        Enclosure { value, rounding: 0.0, spread }
    }

    fn known([a]: [Known; 1]) -> Known {
        Known { low: a.low.round_ties_even(), high: a.high.round_ties_even() }
    }

    // Rounding keeps the order, and the distance is as in a ball.
    fn range([a]: [Span; 1]) -> Span {
        let error = if a.error == 0.0 { 0.0 } else { outward::sum(a.error.floor(), 1.0)[1] };
        Span::new(a.low.round_ties_even(), a.high.round_ties_even(), error)
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        of_steps(c, x, out, f64::round_ties_even);
    }

    precise!(1, |_, [a], _| a.round_even());
}

/// The greatest integer that is not above a. Formats hold it as they do [`RoundEven`]'s.
pub(crate) struct Floor;

impl Rule<1> for Floor {
    const NAME: &'static str = "rounding down to an integer";
    const KERNEL: Kernel = Kernel::Exact("round");

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        a.floor()
    }

    fn derivative(a: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        RoundEven::derivative(a, y, g)
    }

    // If both ends have the midpoint's floor, so does all between. Otherwise the floors are
    // integers less than ra + 1 apart, and so at most ⌈ra⌉.
    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let value = a.mid.floor();
        let decided = (a.low(known).floor() == value) & (a.high(known).floor() == value);
        let spread = if decided { taint(a.rad) } else { a.rad.ceil() };
        Enclosure { value, rounding: 0.0, spread }
    }

    fn known([a]: [Known; 1]) -> Known {
        Known { low: a.low.floor(), high: a.high.floor() }
    }

    fn range([a]: [Span; 1]) -> Span {
        Span::new(a.low.floor(), a.high.floor(), a.error.ceil())
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        of_steps(c, x, out, f64::floor);
    }

    precise!(1, |_, [a], [known]| a.floor(known));
}

/// 1 if a > b, 0 if not, and undefined if either is.
pub(crate) struct Greater;

impl Rule<2> for Greater {
    const NAME: &'static str = "comparison";
    const KERNEL: Kernel = Kernel::Exact("compare");
    const IS_LINEAR: bool = true;

    #[inline(always)]
    fn value<S: Scalar>([a, b]: [&S; 2]) -> S {
        let (above, at_most) = (a.is_above(b), a.is_at_most(b));
        if above | at_most {
            S::from_f64(if above { 1.0 } else { 0.0 })
        } else if a.is_undefined() | b.is_undefined() {
            S::from_f64(f64::NAN)
        } else {
            S::default().either(&S::from_f64(1.0))
        }
    }

    fn derivative(_: [Var; 2], _: Var, _: Var) -> [Option<Var>; 2] {
        [None, None]
    }

    // The operands compare as their midpoints do if both are exact, or if the balls are apart.
    // Otherwise the answer may be the other one, which is 1 away.
    #[inline(always)]
    fn enclose([a, b]: [Ball; 2], _: [Known; 2]) -> Enclosure {
        let reach = up::add(a.rad, b.rad);
        let decided = (reach == 0.0) | (down::distance(a.mid, b.mid) > reach);
        let spread = if decided { 0.0 } else { 1.0 } + taint(reach);
        Enclosure { value: Self::value([&a.mid, &b.mid]), rounding: 0.0, spread }
    }

    fn known(_: [Known; 2]) -> Known {
        Known::NONNEGATIVE
    }

    // Where the box does not decide it, the executions still agree if their operands do.
    fn range([a, b]: [Span; 2]) -> Span {
        match (a.low > b.high, a.high <= b.low) {
            (true, _) => Span::point(1.0),
            (_, true) => Span::point(0.0),
            _ => Span::new(0.0, 1.0, if a.error + b.error == 0.0 { 0.0 } else { 1.0 }),
        }
    }

    fn secants(_: usize, _: [&[f64]; 2], _: [&[f64]; 2], out: &mut [f64]) {
        out.fill(0.0);
    }

    precise!(2, |_, [a, b], _| a.greater(b));
}

/// The second operand where the first is true, and the third elsewhere. An exact condition is 0 or 1.
pub(crate) struct Select;

impl Rule<3> for Select {
    const NAME: &'static str = "selection";
    const KERNEL: Kernel = Kernel::Exact("select");

    #[inline(always)]
    fn value<S: Scalar>([condition, yes, no]: [&S; 3]) -> S {
        let (half, yes, no) = (S::from_f64(0.5), yes.clone(), no.clone());
        let (holds, fails) = (condition.is_above(&half), condition.is_at_most(&half));
        if holds | fails {
            if holds { yes } else { no }
        } else if condition.is_undefined() {
            S::from_f64(f64::NAN)
        } else {
            yes.either(&no)
        }
    }

    fn derivative([condition, ..]: [Var; 3], _: Var, g: Var) -> [Option<Var>; 3] {
        [None, Some(condition.select(g, 0.0)), Some(condition.select(0.0, g))]
    }

    // A decided condition ignores the other side, even if that is undefined. An undecided one
    // takes the hull of both sides.
    #[inline(always)]
    fn enclose([condition, yes, no]: [Ball; 3], _: [Known; 3]) -> Enclosure {
        let (chosen, other) = if condition.mid > 0.5 { (yes, no) } else { (no, yes) };
        let hull = larger(chosen.rad, other.farthest_from(chosen.mid))
            + taint(chosen.rad)
            + taint(condition.rad);
        Enclosure {
            value: Self::value([&condition.mid, &yes.mid, &no.mid]),
            rounding: 0.0,
            spread: if condition.rad == 0.0 { chosen.rad } else { hull },
        }
    }

    fn known([_, yes, no]: [Known; 3]) -> Known {
        Known::at_least(yes.low.min(no.low))
    }

    // If the executions may choose differently, they are as far apart as the two sides can be.
    fn range([condition, yes, no]: [Span; 3]) -> Span {
        match (condition.low > 0.5, condition.high <= 0.5) {
            (true, _) => yes,
            (_, true) => no,
            _ if !condition.is_bounded() => Span::UNBOUNDED,
            _ if condition.error == 0.0 => yes.join(no),
            _ => {
                let apart =
                    outward::sum(yes.high, -no.low)[1].max(outward::sum(no.high, -yes.low)[1]);
                let both = yes.join(no);
                Span::finite(both.low, both.high, both.error.max(apart))
            }
        }
    }

    // The error follows the side that was computed. The jump to the other is a branch.
    fn secants(arg: usize, [condition, ..]: [&[f64]; 3], _: [&[f64]; 3], out: &mut [f64]) {
        match arg {
            0 => out.fill(0.0),
            1 => out.copy_from_slice(condition),
            _ => each([condition], out, |[truth]| 1.0 - truth),
        }
    }

    fn side([condition, ..]: [f64; 3]) -> bool {
        condition > 0.5
    }

    precise!(3, |_, [condition, yes, no], _| condition.select(yes, no));
}
