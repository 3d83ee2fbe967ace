"""`floor_root` gives the whole part of the square root, and never overflows.

Its division is beyond a search over bits. So its integers are taken as reals here, of which only
the inequalities that define a quotient are known. What holds of those holds of the integers.
"""

import operator as python
from dataclasses import dataclass

from ..contracts.ieee32_values import MODULE, ROOT_DOMAIN, run
from ..logic.path import assume, current, require, show, symbol
from ..logic.terms import Term, all_of, if_, implies, real, within
from ..registry import claim
from ..rust.floats import root
from ..rust.frame import Frame
from ..rust.integers import WIDTHS, Int
from ..rust.interpreter import Interpreter
from ..rust.syntax import Node
from ..rust.values import Opaque, Type, Value

_ARITHMETIC = {"+": python.add, "-": python.sub, "*": python.mul}
_ERROR_OF_THE_GUESS = 300


def _value(n: Value) -> Term:
    """Of a `Natural`, a known integer, or a choice between two that are known."""
    if isinstance(n, Natural):
        return n.value
    if n.is_known:
        return real(n.value)
    condition, yes, no = n.value.children()
    return if_(condition, yes.as_long(), no.as_long())


def _quotient(x: Term, y: Term) -> Term:
    require(y >= 1)
    if (key := (_quotient, x.get_id(), y.get_id())) not in current().results:
        q = symbol("quotient")
        current().results[key] = q, x, y
        assume(implies(y >= 1, q * y <= x, x + 1 <= (q + 1) * y))
    return current().results[key][0]


@dataclass(frozen=True, eq=False)
class Natural(Opaque):
    value: Term
    type: Type

    @staticmethod
    def checked(value: Term, kind: Type) -> "Natural":
        require(all_of(kind.name.startswith("u"), 0 <= value, value < 2 ** WIDTHS[kind.name]))
        return Natural(value, kind)

    def operator(self, operator: str, *others: Value) -> Value:
        x, y = self.value, _value(others[0])
        match operator:
            case "+" | "-" | "*":
                return Natural.checked(_ARITHMETIC[operator](x, y), self.type)
            case "/":
                return Natural(_quotient(x, y), self.type)
            case "%":
                return Natural(x - _quotient(x, y) * y, self.type)
            case ">>" if int(others[0]) < WIDTHS[self.type.name]:
                return self.operator("/", Int(2 ** int(others[0])))
            case ">":
                return x > y
        return NotImplemented

    def method(self, name: str, arguments: list[Value]) -> Value:
        return Natural.checked(self.value, arguments[0]) if name == "as" else NotImplemented


class Table(Opaque):
    """`ROOTS`, whose entries are checked one by one and then known by what they have in common."""

    def __init__(self) -> None:
        entries, self.step = run("root::ROOTS"), 2 ** int(run("root::SEGMENT_BITS"))
        self.length, self.entry_type = len(entries), entries[0].type
        pairs = enumerate(map(int, entries))
        show("the table", True, all(own**2 <= at * self.step < (own + 1) ** 2 for at, own in pairs))

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name != "index":
            return NotImplemented
        at, entry = arguments[0].value, symbol("entry")
        require(at < self.length)
        exact = root(at * self.step)
        assume(entry <= exact, exact < entry + 1)
        return Natural(entry, self.entry_type)


@claim
def the_whole_part_is_found() -> None:
    square, table = symbol("square"), Table()
    assume(ROOT_DOMAIN.start <= square, square < ROOT_DOMAIN.stop)
    exact, guess = root(square), symbol("guess")
    assume(within(guess - exact, _ERROR_OF_THE_GUESS))
    guesses = set()

    def with_any_near_guess(node: Node, value: Value, _: Frame) -> Value:
        if (node.kind, node.text) != ("identifier", "guess"):
            return value
        guesses.add(value)
        return Natural(guess, value.type)

    interpreter = Interpreter({"root::ROOTS": lambda: table}, with_any_near_guess)
    whole = interpreter.run(MODULE, "root::floor_root(n)", n=Natural(square, Type("u64"))).value
    (computed,) = guesses
    show("the root", True, whole <= exact, exact < whole + 1)
    show("the guess", True, within(computed.value - exact, _ERROR_OF_THE_GUESS))
