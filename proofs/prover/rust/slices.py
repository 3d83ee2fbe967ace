"""Slices of a known length that the code writes to, and the iterators that run over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ..logic.path import current
from .floats import Float
from .frame import Frame
from .interpreter import Interpreter
from .syntax import Node, Unsupported
from .types import Member
from .values import Opaque, Type, Value


@dataclass(eq=False)
class Place(Opaque):
    """A mutable reference."""

    value: Value = None

    type = Type("place")

    def referent(self) -> Value:
        return self.value

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name != "store":
            return NotImplemented
        if current().guards:
            raise Unsupported("a store on one side of an `if` whose sides are merged")
        (self.value,) = arguments
        return ()


@dataclass(frozen=True, eq=False)
class Room(Opaque):
    """A mutable slice or array."""

    places: list[Place]

    type = Type("room")

    @staticmethod
    def of(values: Sequence[Value]) -> "Room":
        return Room([Place(own) for own in values])

    def __iter__(self) -> Iterator[Value]:
        return (own.value for own in self.places)

    def method(self, name: str, arguments: list[Value]) -> Value:
        match name, arguments:
            case "iter_mut", []:
                return self.places
            case "index", [ends]:
                return Room(self.places[ends.start : ends.end])
            case "store", [values]:
                for place, own in zip(self.places, values, strict=True):
                    place.method(name, [own])
                return ()
        return NotImplemented


@dataclass
class SliceInterpreter(Interpreter):
    # The length of a chunk, which the compiler infers.
    lanes: int = 1

    def call(self, function: Member, arguments: list[Value], expected: Type | None = None) -> Value:
        """A function that takes a shared slice gets the values of a mutable one."""
        pairs = zip(function.item.node["parameters"].parts, arguments, strict=True)
        read = [
            [*own] if isinstance(own, Room) and ": &[" in kind.text else own for kind, own in pairs
        ]
        return super().call(function, read, expected)

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        match receiver, name:
            case (Float(), "into") | ([Room(), *_] | [], "iter_mut"):
                return receiver
            case list(), "as_chunks":
                return self._chunks(receiver)
            case Room(places), "as_chunks_mut":
                chunks, left = self._chunks(places)
                return [Room(own) for own in chunks], Room(left)
            case list(), "zip":
                other = self.evaluate(given[0], frame)
                return list(
                    zip(receiver, other.places if isinstance(other, Room) else other, strict=False)
                )
            case list(), "for_each":
                super()._method(receiver, "map", given, frame, *rest)
                return ()
            case list(), "sum":
                return reduce(lambda a, b: a.operator("+", b), receiver, Float.of(-0.0))
        return super()._method(receiver, name, given, frame, *rest)

    def _chunks(self, items: list[Value]) -> tuple[list[list[Value]], list[Value]]:
        end = len(items) - len(items) % self.lanes
        return [items[at : at + self.lanes] for at in range(0, end, self.lanes)], items[end:]

    def _macro_invocation(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        is_debug = node["macro"].text == "debug_assert"
        return () if is_debug else super()._macro_invocation(node, frame, expected)
