"""Values that record what is done to them, as terms of Coq's language Gallina.

`Model.v` says what the words in those terms mean.
"""

import math
from dataclasses import dataclass

import z3

from ..rust.floats import Float
from ..rust.integers import Int
from ..rust.syntax import Unsupported
from ..rust.values import Opaque, Struct, Type, Value

_OF_FLOATS = {
    "neg": "(- {})",
    "+": "(rnd ({} + {}))",
    "-": "(rnd ({} - {}))",
    "*": "(rnd ({} * {}))",
    "/": "(rnd ({} / {}))",
    "mul_add": "(rnd ({} * {} + {}))",
    "abs": "(Rabs {})",
    "clamp": "(clamp {} {} {})",
    "copysign": "(copysign {} {})",
}
_OF_INTEGERS = {"&": "(Z.land {} {})", "wrapping_add": "(({} + {}) mod 2 ^ 64)%Z"}
_TESTS = {
    "==": "(Req_bool {} {})",
    "<": "(Rlt_bool {} {})",
    ">": "(Rlt_bool {1} {0})",
    ">=": "(Rle_bool {1} {0})",
}


@dataclass(frozen=True, eq=False)
class Real(Opaque):
    """A finite f64. An operation on `known` ones is done at once, as the compiler does it."""

    text: str
    known: Float | None = None

    type = Type("f64")

    @staticmethod
    def of(x: Float) -> "Real":
        return Real(_literal(x.known), x)

    def operator(self, operator: str, *others: Value) -> Value:
        if self.known and all(own.known for own in others):
            return self.known.operator(operator, *(own.known for own in others))
        if operator == "==" and others[0].text == "not_finite":
            return False
        if operator in _TESTS:
            return z3.Bool(_TESTS[operator].format(self.text, others[0].text))
        return self.method(operator if others else "neg", list(others))

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name in ("is_finite", "is_infinite"):
            return name == "is_finite"
        if name not in _OF_FLOATS:
            return NotImplemented
        return Real(_OF_FLOATS[name].format(self.text, *map(text_of, arguments)))


@dataclass(frozen=True, eq=False)
class Integer(Opaque):
    text: str

    type = Type("u64")

    def operator(self, operator: str, *others: Value) -> Value:
        if operator == "==":
            return z3.Bool(f"(Z.eqb {self.text} {text_of(others[0])})")
        return self.method(operator, list(others))

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name not in _OF_INTEGERS:
            return NotImplemented
        return Integer(_OF_INTEGERS[name].format(self.text, *map(text_of, arguments)))


@dataclass(frozen=True)
class Record(Struct):
    """A struct that one term stands for."""

    text: str = ""


@dataclass(frozen=True, eq=False)
class Coefficients(Opaque):
    text: str
    items: list[Real]

    @property
    def type(self) -> Type:  # type: ignore[override]
        return Type("array", (Real.type, len(self.items)))


def _literal(x: float | None) -> str:
    if x is None or not math.isfinite(x):
        return "not_finite"
    numerator, denominator = x.as_integer_ratio()
    if denominator > 1:
        return f"({numerator} / 2 ^ {denominator.bit_length() - 1})"
    return f"({numerator})" if x < 0 else str(numerator)


def fraction(x: Real) -> str:
    """A known f64, as a rational number that Coq can compute with."""
    assert x.known and x.known.known is not None
    return "({} # {})%Q".format(*x.known.known.as_integer_ratio())


def text_of(value: Value) -> str:
    if isinstance(value, Real | Integer | Record | Coefficients):
        return value.text
    if isinstance(value, Int):
        return f"{int(value)}%Z"
    if isinstance(value, Struct):
        fields = (f"{value.name}_{name} := {text_of(own)}" for name, own in value.fields.items())
        return f"{{| {'; '.join(fields)} |}}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(text_of, value))})"
    if isinstance(value, bool):
        return str(value).lower()
    if z3.is_or(value) or z3.is_and(value):
        return f"({(' || ' if z3.is_or(value) else ' && ').join(map(text_of, value.children()))})"
    if z3.is_const(value):
        return str(value.decl().name())
    raise Unsupported(f"`{value}` has no form in Coq")


def type_text(value: Value) -> str:
    if isinstance(value, tuple | list):
        return f"({' * '.join(map(type_text, value))})"
    if isinstance(value, Struct):
        return value.name
    return {Real: "R", Integer: "Z", Coefficients: "list Q"}.get(type(value), "bool")


def shaped_like(value: Value, text: str) -> Value:
    """The value that `text` stands for, which has the type of `value`."""
    if isinstance(value, Struct):
        fields = {
            name: shaped_like(own, f"({value.name}_{name} {text})")
            for name, own in value.fields.items()
        }
        return Record(value.name, fields, text=text)
    if isinstance(value, tuple | list):
        parts = []
        for own in reversed(value[1:]):
            parts.append(shaped_like(own, f"(snd {text})"))
            text = f"(fst {text})"
        return type(value)([shaped_like(value[0], text), *reversed(parts)])
    if isinstance(value, Coefficients):
        return Coefficients(text, value.items)
    return type(value)(text) if isinstance(value, Real | Integer) else z3.Bool(text)
