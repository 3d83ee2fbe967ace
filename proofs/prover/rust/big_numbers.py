"""`BigInt` and `BigRational` as the numbers that they stand for."""

import operator as python
from dataclasses import dataclass
from typing import Any

from ..logic.path import decide
from ..logic.terms import Term, size, within
from .floats import quotient
from .frame import Frame
from .integers import Int
from .syntax import Node
from .values import NONE, Opaque, Type, Value, is_truth, some, struct
from .whole_numbers import COMPARISONS, Whole, WholeInterpreter, chosen

_OPERATORS = COMPARISONS | {"+": python.add, "*": python.mul, "/": quotient}


@dataclass(frozen=True, eq=False)
class Big(Opaque):
    value: Term

    type = Type("Big")

    def operator(self, operator: str, *others: Value) -> Value:
        result = _OPERATORS[operator](self.value, others[0].value)
        return result if is_truth(result) else Big(result)

    def method(self, name: str, arguments: list[Value]) -> Value:
        x = self.value
        match name:
            case "is_zero" | "is_negative":
                return x == 0 if name == "is_zero" else x < 0
            case "is_even" | "is_odd":
                return x % 2 == int(name == "is_odd")
            case "magnitude":
                return Big(size(x))
            case "reduced":
                return self
            case "to_i64":
                return some(Whole(x, "i64")) if decide(within(2 * x + 1, 2**64)) else NONE
        return NotImplemented


class BigInterpreter(WholeInterpreter):
    def _identifier(self, node: Node, frame: Frame, expected: Type | None) -> Value:
        if node.text == "Ok":
            return lambda value: struct("Result::Ok", value)
        return super()._identifier(node, frame, expected)

    def _of_type(self, kind: Type, name: str, *rest: Any) -> Value:
        if (kind.name, name) == ("BigInt", "from"):
            return lambda x: Big(x.value if isinstance(x, Int) else chosen(x, 1, 0))
        return super()._of_type(kind, name, *rest)

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        if name == "into" and isinstance(receiver, Big):
            return receiver
        if name not in ("clamp", "saturating_add"):
            return super()._method(receiver, name, given, frame, *rest)
        others = [self._typed(own, frame, receiver.type).value for own in given]
        low, high = others if name == "clamp" else receiver.limits
        x = receiver.value + (0 if name == "clamp" else others[0])
        return Whole(chosen(x < low, low, chosen(x > high, high, x)), receiver.name)
