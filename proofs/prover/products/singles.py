"""Rust's f32, as far as the sizes in a product need it. Any rounding may overflow."""

import math
import struct
from dataclasses import dataclass
from typing import Any

from ..logic.path import assume
from ..logic.products import f32_loses_little_of_a_size
from ..logic.rounding import round32
from ..logic.terms import Term, all_of, implies
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.operators import cast
from ..rust.syntax import Node
from ..rust.values import Opaque, Type, Value
from .buffers import BufferInterpreter


@dataclass(frozen=True, eq=False)
class Single(Opaque):
    widened: Float

    type = Type("f32")

    def operator(self, operator: str, *others: Value) -> Value:
        # A literal beside an f32 comes as an f64.
        x, y = self.widened, others[0].widened if isinstance(others[0], Single) else others[0]
        if operator == "*":
            return _rounded(x.value * y.value, all_of(x.is_finite, y.is_finite))
        return x.compared(operator, y)

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "abs":
            return Single(abs(self.widened))
        return self.widened if (name, arguments) == ("as", [Type("f64")]) else NotImplemented

    def merged(self, condition: Term, other: Value) -> Value:
        return Single(self.widened.merged(condition, other.widened))


def _rounded(exact: Term, is_finite: Term) -> Single:
    result = Float.unknown("f32")
    f32_loses_little_of_a_size(exact)
    assume(implies(result.is_finite, is_finite, result.value == round32(exact)))
    return Single(result)


class SingleInterpreter(BufferInterpreter):
    def _type_cast_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        x, kind = self.evaluate(node["value"], frame), frame.type(node["type"])
        if kind != Single.type:
            return cast(x, kind)
        if x.known is None:
            return _rounded(x.value, x.is_finite)
        return Single(Float.of(*struct.unpack("f", struct.pack("f", x.known))))

    def _of_type(self, kind: Type, name: str, *rest: Any) -> Value:
        if (kind, name) == (Single.type, "NAN"):
            return Single(Float.of(math.nan))
        return super()._of_type(kind, name, *rest)
