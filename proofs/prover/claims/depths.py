"""The roundings that a term of a product meets are counted rightly, and compounded upward."""

from dataclasses import dataclass, replace

import z3

from ..contracts import directed
from ..contracts.directed import is_size
from ..contracts.products import compounded, is_count, is_depth
from ..logic import growth
from ..logic.path import assume, decide, show, symbol
from ..registry import claim, claim_for_each
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.syntax import Node
from ..rust.values import Opaque, Type, Value
from ..rust.whole_numbers import Whole, WholeInterpreter, chosen, integer

MATMUL = "graph::primitive::matmul"


@claim_for_each(["Accumulation::Chain", "IN_BLOCKS"])
def are_those_of_the_order(order: str) -> None:
    """A chain is a single block."""
    run = WholeInterpreter().run
    whole, last, block, place = map(integer, ["whole blocks", "last", "block", "place"])
    if fields := run(MATMUL, order).fields:
        size = fields["0"].value
        assume(last <= size)
    else:
        size = 0
        assume(whole == 0)
    length = chosen(block == whole, last, size)
    terms, index = Whole(whole * size + last, "usize"), Whole(block * size + place, "usize")
    assume(last >= 1, block >= 0, block <= whole, place >= 0, place < length)
    assume(terms.value <= run("graph", "MAX_ELEMENTS").value)

    code = f"[depth({order}, n, k), depth({order}, n, 0), roundings({order}, n)]"
    depth, deepest, count = (own.value for own in run(MATMUL, code, n=terms, k=index))
    show("the depth", True, is_depth(depth, whole + 1, block, length, place))
    show("the count", True, is_count(count, whole + 1, terms.value))
    show(
        "the first is deepest", True, depth >= 1, depth <= deepest, deepest <= count, count < 2**52
    )


@dataclass(frozen=True)
class _Bits(Opaque):
    """The range of bits that `compounded` folds over. The fold is proved by induction."""

    start: Int
    end: Int
    unit: Float
    count: Int
    is_reversed: bool = False

    type = Type("bits")

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "rev":
            return replace(self, is_reversed=not self.is_reversed)
        return self._folded(*arguments) if name == "fold" and self.is_reversed else NotImplemented

    def _folded(self, first: Float, step: Value) -> Value:
        """Before each bit, the value so far is right for the number that the higher bits spell."""
        unit, count, u = self.unit, self.count.bits(), self.unit.value
        show(
            "it takes every bit",
            True,
            self.start.bits() == 0,
            z3.LShR(count, self.end.bits(64)) == 0,
        )
        growth.growth_starts_at_one(u, 0)
        show("the start", True, compounded(first, unit, 0))

        bit, higher, half = Int.unknown("bit", "u32"), symbol("higher bits"), Float.unknown("half")
        assume(bit.operator("<", self.end), higher >= 0, compounded(half, unit, higher))
        digit = int(decide(z3.Extract(0, 0, z3.LShR(count, bit.bits(64))) == 1))
        growth.growth_rises(u, higher, higher)
        growth.growths_multiply(u, higher, higher)
        growth.growths_multiply(u, higher + higher, digit)
        show("the step", True, compounded(step(half, bit), unit, higher + higher + digit))
        return self


@claim
def compounding_rounds_up() -> None:
    unit, count = Float.unknown("unit"), Int.unknown("count", "usize")
    assume(unit.is_finite, is_size(unit))

    class Inductive(Interpreter):
        def _range_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
            ends = super()._range_expression(node, frame, expected)
            return _Bits(ends.start.typed("u32"), ends.end, unit, count)

    result = Inductive(directed.SUMMARIES).run(
        "numbers::ball", "up::compounded(u, n)", u=unit, n=count
    )
    show("the fold is the result", True, isinstance(result, _Bits))
