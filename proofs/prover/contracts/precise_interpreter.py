"""Runs the source of the balls above f64, on the models of their numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..logic.path import decide, require, truth
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.syntax import Node
from ..rust.values import NONE, Opaque, Struct, Type, Value, some, struct
from ..rust.whole_numbers import Whole, WholeInterpreter
from . import directed, elementary, limbs, magnitude, precise
from .limbs import Limbs
from .magnitude import Magnitude
from .precise import N, Precise

SUMMARIES = {
    **directed.SUMMARIES,
    **elementary.SUMMARIES,
    **magnitude.PROMISES,
    **limbs.SUMMARIES,
    **precise.SUMMARIES,
}


@dataclass(frozen=True, eq=False)
class Arithmetic(Opaque):
    limbs: Whole = field(default_factory=precise.unknown_precision)

    type = Type("Arithmetic", (N,))

    def field(self, name: str) -> Value:
        return {"limbs": self.limbs, "coarser": _Coarser()}[name]


class _Coarser(Opaque):
    """The cells that hold the arithmetics of lower precisions, or one of them."""

    type = Type("Coarser")

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "get":
            return some(self) if decide(truth("there is a coarser one")) else NONE
        return {"get_or_init": Arithmetic}[name]()


@dataclass
class PreciseInterpreter(WholeInterpreter):
    # What stands for a loop over limbs, by its whole text, so that no change to one goes unseen.
    loops: dict[str, Callable[[Frame], None]] = field(default_factory=dict)
    # The last value of each variable.
    variables: dict[str, Value] = field(default_factory=dict)

    @staticmethod
    def of(*opened: str, others: Mapping[str, Any] | None = None) -> "PreciseInterpreter":
        """It has `others` as further summaries, and runs what is `opened` from its source."""
        known = {**SUMMARIES, **(others or {})}
        return PreciseInterpreter({name: own for name, own in known.items() if name not in opened})

    def __getitem__(self, name: str) -> Value:
        return self.variables[name]

    def evaluate(self, node: Node, frame: Frame, expected: Type | None = None) -> Value:
        value = super().evaluate(node, frame, expected)
        if isinstance(value, Struct) and value.name in ("Magnitude", "LongBall"):
            value = (Magnitude if value.name == "Magnitude" else Precise).of(value)
        if node.kind == "identifier":
            self.variables[node.text] = value
        return value

    def _identifier(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        """All the balls of a rule have one capacity."""
        if node.text == "N" and "N" in frame.generics:
            return Whole(N, "usize")
        return super()._identifier(node, frame, expected)

    def _const_block(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        """A condition on the capacity splits the proof."""
        return decide(super()._const_block(node, frame, expected))

    def _scoped_identifier(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        kind = frame.type(node["path"]) if node["name"].text == "from" else None
        if kind and kind.name == Precise.type.name:
            return precise.from_f64
        return super()._scoped_identifier(node, frame, expected)

    def _array_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        if not node.parts:
            return Limbs.zeros(0)
        if not (written := node.get("length")):
            return super()._array_expression(node, frame, expected)
        length = self.evaluate(written, frame).value
        if node.parts[0].text == "0":
            return Limbs.zeros(length)
        return [self.evaluate(node.parts[0], frame) for _ in range(length)]

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        if name == "as_flattened_mut":
            require(all(own.buffer.number is None for own in receiver))
            return Limbs.zeros(sum(own.length for own in receiver))
        # Here an f64 is converted to nothing else.
        if name == "into" and isinstance(receiver, Float):
            return precise.from_f64(receiver)
        return super()._method(receiver, name, given, frame, *rest)

    def _assignment_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        """The grammar takes the range `..=end` for an assignment to `..`."""
        if node["left"].text != "..":
            return super()._assignment_expression(node, frame, expected)
        last = self.evaluate(node["right"], frame)
        return struct("Range", start=None, end=last.operator("+", Whole(1)))

    def _store(self, place: Node, value: Value, frame: Frame) -> None:
        if place.kind != "field_expression":
            return super()._store(place, value, frame)
        ball, name = self.evaluate(place["value"], frame), place["field"].text
        self.variables[place["value"].text] = ball = ball.with_field(name, value)
        return super()._store(place["value"], ball, frame)

    def _for_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        if loop := self.loops.get(" ".join(node.text.split())):
            loop(frame)
            return ()
        return super()._for_expression(node, frame, expected)
