"""What the rule of a primitive must do above f64."""

from ..logic.path import assume, show
from ..logic.powers import compare, split
from ..logic.terms import Term
from . import magnitude, precise
from .ball import is_known, unknown_known
from .exact import MEANINGS, Exact
from .magnitude import limit
from .precise import Precise
from .precise_interpreter import Arithmetic, PreciseInterpreter
from .primitives import arity, rule


class Application:
    """A primitive at any exact operands, and any balls that hold them."""

    def __init__(self, name: str) -> None:
        precise.begin()
        names = "abc"[: arity(name)]
        self.name = name
        self.balls = [Precise.unknown(own) for own in names]
        self.exact = [Exact.unknown(own) for own in names]
        self.known = [unknown_known(own) for own in names]
        for ball, x, known in zip(self.balls, self.exact, self.known, strict=True):
            assume(ball.holds(x), is_known(known, x))
        self.meaning = MEANINGS[name](*self.exact)

    def run(self, interpreter: PreciseInterpreter) -> None:
        code = f"{rule(self.name)}::precise(arithmetic, x, known)"
        names = {"arithmetic": Arithmetic(), "x": self.balls, "known": self.known}
        self.result = interpreter.run("graph::primitive", code, **names)

    def conclude(self) -> None:
        show("the result is a ball", True, self.result.is_proper)
        show("it holds the exact result", True, self.result.holds(self.meaning))


def vast_powers() -> list[Term]:
    """The p of each midpoint 2^p that `vast` has made. No other rule scales a ball."""
    scalings = zip(magnitude.scaled.calls, precise.rounded_inline.calls, strict=False)
    return [by.value for (_, _, by), _ in scalings]


def relate_vast_powers() -> None:
    exponents = [own.value for own, _ in magnitude.exponent.calls]
    exponents += [own.exponent for own, *_ in precise.rounded_inline.calls]
    for power in vast_powers():
        split(power + 2, 2)
        compare(power, limit(), -limit(), *exponents)
