"""Terms of Coq's language, Gallina. `coq/elementary/Model.v` says what their words mean."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..rust.floats import Float
from ..rust.integers import Int
from ..rust.syntax import Unsupported
from ..rust.values import Struct, Type, Value, type_of

F64, U64, BOOL = Type("f64"), Type("u64"), Type("bool")

# The operators and the methods that Rust has built in, by the type of the first operand.
_PRIMITIVES = {
    F64: {
        "neg": ("(- {})", F64),
        "+": ("(rnd ({} + {}))", F64),
        "-": ("(rnd ({} - {}))", F64),
        "*": ("(rnd ({} * {}))", F64),
        "/": ("(rnd ({} / {}))", F64),
        "mul_add": ("(rnd ({} * {} + {}))", F64),
        "abs": ("(Rabs {})", F64),
        "clamp": ("(clamp {} {} {})", F64),
        "copysign": ("(copysign {} {})", F64),
        "==": ("(Req_bool {} {})", BOOL),
        "<": ("(Rlt_bool {} {})", BOOL),
        ">": ("(Rlt_bool {1} {0})", BOOL),
        ">=": ("(Rle_bool {1} {0})", BOOL),
        "is_finite": ("true", BOOL),
        "is_infinite": ("false", BOOL),
    },
    U64: {
        "&": ("(Z.land {} {})", U64),
        "wrapping_add": ("(({} + {}) mod 2 ^ 64)%Z", U64),
        "==": ("(Z.eqb {} {})", BOOL),
    },
    BOOL: {"|": ("(orb {} {})", BOOL), "&&": ("(andb {} {})", BOOL)},
}


@dataclass(frozen=True)
class Code:
    text: str
    type: Type
    # Its value, if it is a constant.
    known: Value = None


def constant(value: Value) -> Code:
    if isinstance(value, Float):
        return Code(_real(value), F64, value)
    if isinstance(value, Int):
        return Code(f"{int(value)}%Z", U64, value)
    if isinstance(value, Struct):
        fields = {name: constant(own) for name, own in value.fields.items()}
        return Code(record(value.name, fields).text, Type(value.name), value)
    entries = "; ".join(map(_entry, value))
    return Code(f"[{entries}]", type_of(value) or Type("array"), value)


def _real(x: Float) -> str:
    if x.known is None or not math.isfinite(x.known):
        return "unspecified"
    numerator, denominator = x.known.as_integer_ratio()
    return f"({numerator} / {denominator})" if denominator > 1 else f"({numerator})"


def _entry(x: Float) -> str:
    """An entry of a table, in the form in which Coq can compute with it."""
    assert x.known is not None
    numerator, denominator = x.known.as_integer_ratio()
    return f"Float radix2 ({numerator}) ({1 - denominator.bit_length()})"


def primitive(name: str, operands: list[Code]) -> Code:
    if name not in _PRIMITIVES[operands[0].type]:
        raise Unsupported(f"`{name}` of a `{operands[0].type.name}` has no form in Coq")
    if name in ("neg", "+", "-", "*", "/") and all(own.known for own in operands):
        first, *others = (own.known for own in operands)
        return constant(first.operator(name if others else "-", *others))
    if name == "==" and operands[1].text == "unspecified":
        return Code("false", BOOL)
    form, result = _PRIMITIVES[operands[0].type][name]
    return Code(form.format(*(own.text for own in operands)), result)


def is_primitive(kind: Type) -> bool:
    return kind in _PRIMITIVES


def record(name: str, fields: Mapping[str, Code]) -> Code:
    listed = "; ".join(f"{name}_{field} := {own.text}" for field, own in fields.items())
    return Code(f"{{| {listed} |}}", Type(name))


def tuple_of(parts: list[Code]) -> Code:
    listed = ", ".join(own.text for own in parts)
    return Code(f"({listed})", Type("tuple", tuple(own.type for own in parts)))


def choice(condition: Code, yes: Code, no: Code) -> Code:
    return Code(f"(if {condition.text} then {yes.text} else {no.text})", yes.type)


def type_text(kind: Type) -> str:
    if kind.name == "tuple":
        return f"({' * '.join(map(type_text, kind.arguments))})"
    return {"f64": "R", "u64": "Z", "array": "table"}.get(kind.name, kind.name)
