"""If the operands' f64 balls hold the exact operands, the result's ball holds the exact result.

A ball holds an undefined value only if it is unbounded. So this also says that an operand which may
be undefined gives no bound, except through a branch that is not taken.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from ..contracts import directed, elementary, spread
from ..contracts.ball import (
    covers_the_move,
    encloses,
    holds,
    is_known,
    is_spread_of_product,
    unknown_ball,
    unknown_known,
)
from ..contracts.contract import calls, summary
from ..contracts.directed import are_finite, is_size
from ..contracts.exact import FUNCTIONS, MEANINGS, Exact
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..contracts.spread import PAIR, Operand
from ..contracts.upward import Size
from ..logic import calculus, rounding, steps
from ..logic.linear import solve_linearly
from ..logic.path import assume, current, show
from ..logic.terms import Term, all_of, greater_of, implies, size
from ..registry import claim_for_each
from ..rust import floats
from ..rust.floats import Float, quotient, root
from ..rust.interpreter import Interpreter
from ..rust.values import Struct, Value, struct
from .spread import products_keep_order


@dataclass(frozen=True)
class Operands:
    balls: list[Struct]
    known: list[Struct]
    exact: list[Exact]

    @staticmethod
    def unknown(count: int) -> "Operands":
        names = "abc"[:count]
        balls, known = [*map(unknown_ball, names)], [*map(unknown_known, names)]
        x = Operands(balls, known, [*map(Exact.unknown, names)])
        assume(*map(holds, x.balls, x.exact), *map(is_known, x.known, x.exact))
        return x

    @cached_property
    def mids(self) -> list[Float]:
        return [own.mid for own in self.balls]

    @cached_property
    def pairs(self) -> list[Operand]:
        return [Operand(x.value, mid.value) for x, mid in zip(self.exact, self.mids, strict=True)]

    @property
    def are_real(self) -> Term:
        return all_of(*(are_finite(own.mid, own.rad) for own in self.balls))


def _unknown_up(name: str) -> Struct:
    return struct("Up", Float.unknown(name))


def _upward_formula(name: str) -> Value:
    """All that is said here is that it makes a size of sizes. `contracts/spread.py` says more."""
    summarised = summary(
        name, lambda result, *sizes: implies(is_size(*sizes), is_size(result._0)), _unknown_up
    )

    def call(*arguments: Value) -> Value:
        ups = (own if isinstance(own, list) else [own] for own in arguments)
        return summarised(*(own._0 for own in chain(*ups)))

    return call


_SUMMARIES = {
    **directed.SUMMARIES,
    **elementary.SUMMARIES,
    "Up::end": elementary.END,
    "spread::product_of_balls": summary("spread::product_of_balls", is_spread_of_product),
    **{own: _upward_formula(own) for own in ("spread::quotient", "spread::root")},
    **{
        f"{own}::spread": summary(f"{own}::spread", lambda *_: True, _unknown_up)
        for own in FUNCTIONS
    },
}


def _run(code: str, **names: Value) -> Value:
    return Interpreter(_SUMMARIES).run("graph::primitive", code, **names)


@claim_for_each(PAIR)
def ball_is_a_pair(method: str) -> None:
    x = Operands.unknown(1)
    pair, (operand,) = (x.balls[0], x.known[0]), x.pairs
    poles = [[Float.of(own.pole)] for own in FUNCTIONS.values() if own.pole is not None]
    for arguments in poles if method == "clearance" else [[]]:
        result = _run(f"smooth::Pair::{method}")(pair, *arguments)._0
        for _, greatest in calls("exponential::exp"):
            calculus.functions_keep_their_ranges(greatest.value)
            calculus.exp_rises(greater_of(operand.a, operand.a_hat), greatest.value)
        show("it is a size", True, is_size(result))
        show("the contract", x.are_real, PAIR[method](Size.of(result), operand, *arguments))


def _recall_of_a_product(x: Operands) -> None:
    (a, b), (p, q) = [x.balls[0], x.balls[-1]], [x.pairs[0], x.pairs[-1]]
    rounding.residual_of_product_is_exact(a.mid, b.mid)
    products_keep_order(p.a_hat, q.a - q.a_hat, size(p.a_hat), b.rad.value)
    products_keep_order(p.a - p.a_hat, q.a, a.rad.value, size(q.a_hat) + b.rad.value)


def _recall_of_a_quotient(x: Operands, value: Float) -> None:
    (p, q), ((result, *ups),) = x.pairs, calls("spread::quotient")
    quotients = Operand(quotient(p.a, q.a), quotient(p.a_hat, q.a_hat))
    rounding.residuals_do_not_vanish(value, x.mids[1], x.mids[0])
    rounding.rounding_errs_by_half_an_ulp(quotients.a_hat)
    moves = spread.of_quotient(Size.of(result._0), [*map(Size.of, ups)], p, q, quotients)
    assume(implies(is_size(*ups), moves))


def _recall_of_a_root(x: Operands, value: Float) -> None:
    (p,), ((result, *ups),) = x.pairs, calls("spread::root")
    roots = Operand(root(p.a), root(p.a_hat))
    rounding.residuals_do_not_vanish(value, value, x.mids[0])
    rounding.rounding_errs_by_half_an_ulp(roots.a_hat)
    moves = spread.of_root(Size.of(result._0), [*map(Size.of, ups)], p, roots)
    assume(implies(is_size(*ups), moves))


def _recall_of_steps(x: Operands) -> None:
    current().solver = solve_linearly
    (p,), (ball,) = x.pairs, x.balls
    rounding.distance_to_an_integer_is_exact(ball.mid)
    steps.floors_move_little(p.a, p.a_hat, ball.rad.value)
    steps.nearest_integers_move_little(p.a, p.a_hat, ball.rad.value)
    steps.steps_stay_in_range(p.a_hat)
    for _, own in calls(floats.round_down):
        steps.floors_are_near(own.value)
        steps.floors_keep_order(own.value, p.a)
        steps.floors_keep_order(p.a, own.value)


def _recall(name: str, x: Operands, value: Float) -> None:
    """The facts, and the theorems of other claims, that the rule rests on."""
    match name:
        case "Add" | "Sub":
            rounding.two_sum_is_exact(x.mids[0], x.mids[1] if name == "Add" else -x.mids[1])
        case "Mul" | "Scale" | "Square":
            _recall_of_a_product(x)
        case "Div":
            _recall_of_a_quotient(x, value)
        case "Sqrt":
            _recall_of_a_root(x, value)
        case "RoundEven" | "Floor":
            _recall_of_steps(x)
        case _:
            # Adding a taint of 0 changes nothing.
            for _, a, b in calls(floats.add):
                rounding.rounding_passes_no_float(a.value + b.value, a)
    for result, pair in calls(f"{name}::spread"):
        if pair == (x.balls[0], x.known[0]):
            moves = spread.of_function(Size.of(result._0), FUNCTIONS[name], x.pairs[0])
            assume(is_size(result._0), implies(x.are_real, moves))


@claim_for_each(PRIMITIVES)
def encloses_its_result(name: str) -> None:
    x = Operands.unknown(arity(name))
    if name == "Scale":
        assume(x.balls[1].rad.compared(">", 0.0))
    result = _run(f"{rule(name)}::enclose(x, known)", x=x.balls, known=x.known)
    _recall(name, x, result.value)
    y = MEANINGS[name](*x.exact)
    if name not in FUNCTIONS:
        y_hat = MEANINGS[name](*map(Exact.of, x.mids))
        show("the spread", result.spread.is_finite, covers_the_move(result, y, y_hat))
    show("the enclosure", True, encloses(result, y))
