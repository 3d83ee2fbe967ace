//! Operations that choose, and never round.

use super::{Enclosure, Rule};
use crate::graph::Var;
use crate::numbers::ball::{Ball, Known, down, larger, taint, up};
use crate::numbers::scalar::Scalar;

pub(super) struct Max;

impl Rule<2> for Max {
    const NAME: &'static str = "maximum";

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
}

pub(super) struct Relu;

impl Rule<1> for Relu {
    const NAME: &'static str = "ReLU";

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
}

pub(super) struct Abs;

impl Rule<1> for Abs {
    const NAME: &'static str = "abs";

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
}

/// The nearest integer. A format that holds the operand holds that too, if its largest number is an
/// integer, as in every format that a profile can name.
pub(super) struct RoundEven;

impl Rule<1> for RoundEven {
    const NAME: &'static str = "rounding to an integer";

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
}

/// The greatest integer that is not above a. Formats hold it as they do [`RoundEven`]'s.
pub(super) struct Floor;

impl Rule<1> for Floor {
    const NAME: &'static str = "rounding down to an integer";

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
}

/// 1 if a > b, 0 if not, and undefined if either is.
pub(super) struct Greater;

impl Rule<2> for Greater {
    const NAME: &'static str = "comparison";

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
}

/// The second operand where the first is true, and the third elsewhere.
pub(super) struct Select;

impl Rule<3> for Select {
    const NAME: &'static str = "selection";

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
}
