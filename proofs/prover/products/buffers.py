"""Slices of any length, each known by one element that stands for all.

So the arithmetic in a loop is run as it is written, and its indices are not followed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..logic.path import current, symbol
from ..logic.terms import Term
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.syntax import Node, Unsupported
from ..rust.values import Opaque, Type, Value


@dataclass(eq=False)
class Elements(Opaque):
    """A slice, a buffer or an iterator. It is empty, or not yet written, if `one` is `None`."""

    one: Value = None

    type = Type("slice")

    def write(self, value: Value) -> Value:
        if current().guards:
            raise Unsupported("a store on one side of an `if` whose sides are merged")
        self.one = value
        return ()

    def mapped(self, f: Callable[[Value], Value]) -> "Elements":
        return Elements(None if self.one is None else f(self.one))

    def method(self, name: str, arguments: list[Value]) -> Value:
        match name, arguments:
            case "index", [Int()]:
                return self.one
            case "index" | "iter" | "step_by", _:
                return self
            case "len", []:
                return Int(1, "usize")
            case "is_empty", []:
                return self.one is None
            case "iter_mut", []:
                return Elements(_Place(self))
            case "chunks_mut", _:
                return Elements(self)
            case "split_at_mut", _:
                return self, Elements()
            case "zip", [other]:
                return Elements(None if other.one is None else (self.one, other.one))
            case "map" | "for_each", [f]:
                return self.mapped(f)
            case "copy_from_slice", [other]:
                return self.write(other.one)
        return NotImplemented


@dataclass(eq=False)
class _Place(Opaque):
    of: Elements

    type = Type("place")

    def referent(self) -> Value:
        return self.of.one

    def method(self, name: str, arguments: list[Value]) -> Value:
        return self.of.write(*arguments) if name == "store" else NotImplemented


@dataclass(frozen=True, eq=False)
class Count(Opaque):
    """A `usize` below 2^53, of which the solver knows only what is assumed of it."""

    value: Term

    type = Type("usize")

    @staticmethod
    def unknown(name: str) -> "Count":
        return Count(symbol(name))

    def operator(self, operator: str, *others: Value) -> Value:
        return Count(self.value + int(others[0])) if operator == "+" else NotImplemented

    def method(self, name: str, arguments: list[Value]) -> Value:
        is_cast = (name, arguments) == ("as", [Type("f64")])
        return Float(self.value, False, False, False) if is_cast else NotImplemented


@dataclass(frozen=True, eq=False)
class AnyIndex(Opaque):
    """Stands for each number of the range `start..end`."""

    start: Value
    end: Value

    type = Type("usize")


SUMMARIES: dict[str, Callable[..., Value]] = {
    "simd_level::vectorized": lambda f: f(),
    "scratch::with_buffers": lambda lengths, f: f([Elements() for _ in lengths]),
    "buffer::map_into": lambda source, out, f: out.write(f(source.one)),
    "Buffer::scratch": lambda _length: Elements(),
    "Buffer::collect": lambda _length, elements: elements,
}


class BufferInterpreter(Interpreter):
    def _range_expression(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        ends = super()._range_expression(node, frame, expected)
        return Elements(AnyIndex(ends.start, ends.end) if ends.end else ends.start)

    def _for_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        if (one := self.evaluate(node["value"], frame).one) is not None:
            self._match(node["pattern"], one, inner := frame.inner())
            self.evaluate(node["body"], inner)
        return ()

    def _method(self, receiver: Value, name: str, *rest: Any) -> Value:
        if name == "as_ref":
            return receiver
        if name == "unwrap_or_default":
            return receiver.fields.get("0", Elements())
        return super()._method(receiver, name, *rest)
