"""The static range of a node that adds or moves elements holds them, if its operands' ranges do.

For a sum this is the inductive step: the range holds each term, and the sum of any two values
that it holds. A reduction has at least one term, since `Var::push` refuses an empty operand.
"""

from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..contracts.ball import is_known, unknown_known
from ..contracts.exact import ONE, ZERO, Exact, add, multiply
from ..logic.path import Unproved, assume, show
from ..logic.terms import all_of
from ..registry import claim_for_each
from ..rust.crate import Item, module_at
from ..rust.frame import Frame
from ..rust.interpreter import Interpreter
from ..rust.syntax import Node
from ..rust.values import Opaque, Struct, Type, Value, struct

KNOWN = "graph::primitive::known"


@dataclass(frozen=True)
class Meaning:
    operands: int
    # The values that an element may be, or be a sum of, from one element of each operand.
    terms: Callable[..., list[Exact]]
    adds: bool = False


FIRST = Meaning(1, lambda x: [x])
SPARSE_SUM = Meaning(1, lambda x: [x, ZERO], adds=True)
TRUTH = Meaning(1, lambda _: [ZERO, ONE])
MEANINGS = {
    "MatMul": Meaning(2, lambda a, b: [multiply(a, b)], adds=True),
    "Reduce Sum": Meaning(1, lambda x: [x], adds=True),
    "Window": Meaning(2, lambda x, fill: [x, fill]),
    "Concat": Meaning(3, lambda *parts: [*parts]),
    "Gather": Meaning(2, lambda table, _: [table]),
    "StandIn": Meaning(2, lambda exact, _: [exact]),
    **dict.fromkeys(["Reduce Peak", "Broadcast", "Permute", "Reshape", "Composite"], FIRST),
    **dict.fromkeys(["Fold", "Scatter"], SPARSE_SUM),
    **dict.fromkeys(["OneHot", "Equals"], TRUTH),
}
# `known.py` has the elementwise ones, and the others have no operands.
ELSEWHERE = ("Map", "Source", "Literal", "Given", "Constant")


def _item(module: str, name: str) -> Node:
    if not isinstance(item := module_at(module).find(name), Item):
        raise Unproved(f"`{module}` has no `{name}`")
    return item.node


def _variants(enum: str) -> dict[str, int]:
    """Each with the number of its fields."""
    return {
        own["name"].text: len(own["body"].parts) if own.get("body") else 0
        for own in _item("graph", enum)["body"].parts
    }


def _kinds() -> Iterator[str]:
    for name in _variants("Op"):
        if name == "Reduce":
            yield from (f"Reduce {own}" for own in _variants("Reduction"))
        elif name not in ELSEWHERE:
            yield name


def _within(node: Node) -> Iterator[Node]:
    yield node
    for own in node.parts:
        yield from _within(own)


@dataclass(frozen=True)
class _Composite(Opaque):
    """`assertions.py` proves that its range holds its first operand."""

    range: Struct

    type = Type("Composite")

    def method(self, name: str, arguments: list[Value]) -> Value:
        return self.range if name == "range" else NotImplemented


@claim_for_each(_kinds())
def holds_each_element(kind: str) -> None:
    if not (meaning := MEANINGS.get(kind)):
        raise Unproved(f"`Op::{kind}` has no meaning here")
    ranges = [unknown_known(f"operand {at}") for at in range(meaning.operands)]
    elements = [Exact.unknown(f"element {at}") for at in range(meaning.operands)]
    asserted = unknown_known("assertion")
    assume(*map(is_known, [asserted, *ranges], [elements[0], *elements]))

    name, _, reduction = kind.partition(" ")
    first = struct(f"Reduction::{reduction}") if reduction else _Composite(asserted)
    op = struct(f"Op::{name}", *[first, None][: _variants("Op")[name]])
    code = _within(_item(KNOWN, "known_of_nodes"))
    [table] = (
        own for own in code if own.kind == "match_expression" and own["value"].text == "&node.op"
    )
    result = Interpreter().evaluate(
        table,
        Frame(
            module_at(KNOWN), variables=ChainMap({"node": struct("Node", op=op), "args": ranges})
        ),
    )

    show("each term", True, *(is_known(result, own) for own in meaning.terms(*elements)))
    if meaning.adds:
        a, b = Exact.unknown("a"), Exact.unknown("b")
        show(
            "each sum",
            all_of(is_known(result, a), is_known(result, b)),
            is_known(result, add(a, b)),
        )
