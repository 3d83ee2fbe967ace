"""What `execution/tight.rs` makes of a rule's enclosure."""

import math

from ..contracts import directed
from ..contracts.ball import encloses, holds, is_near, unknown_ball, unknown_known
from ..contracts.directed import is_size
from ..contracts.exact import MEANINGS, Exact
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..logic.path import assume, decide, show, truth
from ..registry import claim, claim_for_each
from ..rust.floats import Float
from ..rust.interpreter import Interpreter
from ..rust.values import Struct, Type, struct


@claim
def centred_ball_holds_the_enclosure() -> None:
    enclosure = struct(
        "Enclosure", **{own: Float.unknown(own) for own in ("value", "rounding", "spread")}
    )
    y = Exact.unknown("y")
    assume(encloses(enclosure, y))
    interpreter = Interpreter(directed.SUMMARIES | {"AnyRule::enclose": lambda *_: enclosure})
    kernel = interpreter.closure_in("execution::tight", "Tight::map_planes", R=Type("AnyRule"))
    show("the ball", True, holds(kernel([], []), y))


@claim
def stored_number_is_held() -> None:
    x = Float.unknown("x")
    ball = Interpreter().run("numbers::ball", "Ball::exact(x)", x=x)
    show("the ball", True, holds(ball, Exact.of(x)))


def _infinite_ball(name: str) -> Struct:
    """Its midpoint is known, so that an elementary function runs on it as on the machine."""
    mid = Float.of(math.inf if decide(truth("is positive")) else -math.inf)
    return struct("Ball", mid=mid, rad=Float.unknown(f"rad of {name}"))


@claim_for_each(own for own in PRIMITIVES if own not in ("Atan", "Select"))
def infinities_are_settled_exactly(name: str) -> None:
    """`settle` leaves out a selection, and `atan_of_infinity_is_bounded` deals with atan."""
    names = "ab"[: arity(name)]
    balls = [*map(unknown_ball if names[1:] else _infinite_ball, names)]
    exact = [*map(Exact.unknown, names)]
    assume(*map(holds, balls, exact))
    interpreter, y = Interpreter(directed.SUMMARIES), MEANINGS[name](*exact)
    value = interpreter.run("graph::primitive", f"{rule(name)}::value")
    settled = interpreter.run("execution::tight", "at_infinity(value, x)", value=value, x=balls)
    show("what is settled", True, settled.variant == "None" or is_near(y, settled._0, 0))


@claim
def atan_of_infinity_is_bounded() -> None:
    """Its limits are not f64s, so it must never be settled."""
    ball, known = _infinite_ball("a"), unknown_known("a")
    assume(ball.rad.is_finite, is_size(ball.rad))
    interpreter = Interpreter(directed.SUMMARIES)
    y = interpreter.run("graph::primitive", f"{rule('Atan')}::enclose(x, k)", x=[ball], k=[known])
    rad = Interpreter().run("numbers::ball", "up::add(y.rounding, y.spread)", y=y)
    show("it is bounded", True, rad.is_finite)
