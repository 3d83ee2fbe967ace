"""Above f64, the ball of an elementary function holds the exact result.

The value of each function at an exact point is assumed, and `spread` is proved for any `Pair`.
"""

import math
from dataclasses import dataclass
from functools import partial

from ..contracts import elementary, magnitude, precise, spread
from ..contracts.ball import is_known, is_near, unknown_known
from ..contracts.exact import FUNCTIONS, Exact, Function
from ..contracts.magnitude import Magnitude, limit
from ..contracts.precise import Precise
from ..contracts.precise_interpreter import PreciseInterpreter
from ..contracts.precise_rule import Application, relate_vast_powers, vast_powers
from ..contracts.spread import PAIR, Operand
from ..logic import calculus
from ..logic.path import assume, require, show
from ..logic.terms import Term, all_of, any_of, greater_of, implies, not_
from ..registry import claim_for_each
from ..rust.floats import Float
from ..rust.interpreter import Interpreter
from ..rust.values import Opaque, Struct, Type, Value


def _short_name(f: Function) -> str:
    return f.path.rpartition("::")[2]


_BY_NAME = {_short_name(own): own for own in FUNCTIONS.values()}
_POLES = sorted({own.pole for own in FUNCTIONS.values() if own.pole is not None})
_METHODS_OF_PAIR = [
    *(f"{name}()" for name in PAIR if name != "clearance"),
    *(f"clearance({pole:.1f})" for pole in _POLES),
]


def _stands_for(pair: tuple[Precise, Struct], x: Exact) -> Term:
    ball, known = pair
    return all_of(ball.is_finite, ball.holds(x), is_known(known, x))


@claim_for_each(_METHODS_OF_PAIR)
def is_a_pair(call: str) -> None:
    precise.begin()
    a, x = Precise.unknown("a"), Exact.unknown("a")
    pair, (name, _, pole) = (a, unknown_known("a")), call.rstrip(")").partition("(")
    assume(_stands_for(pair, x))
    result = PreciseInterpreter.of().run("graph::primitive", f"pair.{call}", pair=pair)
    for _, exponent in magnitude.exp.calls:
        calculus.exp_rises(greater_of(x.value, a.mid), greater_of(exponent.value, -limit()))
    poles = [Float.of(float(pole))] if pole else []
    show("the contract of `Pair`", True, PAIR[name](result.size, Operand(x.value, a.mid), *poles))


def _spread(f: Function, x: Exact, pair: tuple[Precise, Struct]) -> Magnitude:
    result: Magnitude = Magnitude.unknown("spread")
    require(_stands_for(pair, x))
    keeps_its_contract = spread.of_function(result.size, f, Operand(x.value, pair[0].mid))
    assume(implies(_stands_for(pair, x), keeps_its_contract))
    return result


def _ball_about(x: Exact) -> Precise:
    result = Precise.unknown("value")
    assume(result.holds(x))
    return result


def _at_a_point(f: Function, _: Value, point: Precise) -> Precise:
    require(all_of(point.is_finite, point.is_exact, f.is_real_at(point.mid)))
    return _ball_about(f(Exact(point.mid)))


@dataclass(frozen=True, eq=False)
class _Real(Opaque):
    """An exact number of `numbers::real`."""

    exact: Exact

    type = Type("Real")

    def method(self, name: str, arguments: list[Value]) -> Value:
        return self if name == "with_precision" else _Real(_BY_NAME[name](self.exact))


def _is_a_limit(f: Function, enclosure: tuple[Float, Float], end: Float) -> Term:
    """What the rule needs of `enclose` at ±∞ and NaN: an infinity or an exact value is right."""
    (value, error), y = enclosure, f(Exact.of(end))
    is_used = any_of(value.is_infinite, all_of(value.is_finite, error.compared("==", 0.0)))
    return implies(is_used, is_near(y, value, 0))


@claim_for_each(_BY_NAME)
def has_its_limits(name: str) -> None:
    f = _BY_NAME[name]
    for end in map(Float.of, (-math.inf, math.inf, math.nan)):
        enclosure = Interpreter().run("numbers::elementary", f"{f.path}(end)", end=end)
        show("the limit is right", True, _is_a_limit(f, enclosure, end))


def _limit_in_f64(f: Function, end: Float) -> tuple[Float, Float]:
    enclosure = elementary.unknown_enclosure("limit")
    require(not_(end.is_finite))
    assume(implies(not_(end.is_finite), _is_a_limit(f, enclosure, end)))
    return enclosure


@claim_for_each(FUNCTIONS)
def holds_the_result(name: str) -> None:
    application, f = Application(name), FUNCTIONS[name]
    [x] = application.exact
    summaries = {
        f"{name}::spread": partial(_spread, f, x),
        f"Arithmetic::{_short_name(f)}": partial(_at_a_point, f),
        f.path: partial(_limit_in_f64, f),
        "Real::from_f64": lambda end: _Real(Exact.of(end)),
        "Arithmetic::real": lambda _, real: _ball_about(real.exact),
    }
    application.run(PreciseInterpreter.of(others=summaries))
    relate_vast_powers()
    for power in vast_powers():
        calculus.exp_outgrows_powers_of_two(x.value)
        calculus.powers_of_two_rise(power, x.value)
    application.conclude()
