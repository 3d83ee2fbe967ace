"""Types, and the values that are made of other values.

A value is a truth value, an `Int`, an f64, a `Struct`, a tuple, a list for an array, a function, or
an `Opaque`. A reference is the value that it refers to, and no value is changed in place.
"""

from dataclasses import dataclass
from typing import Any

import z3

from ..logic.terms import Term, if_
from .syntax import Unsupported

Value = Any


@dataclass(frozen=True)
class Type:
    name: str
    # Types, or the values of const generics. `None` is one that is not known.
    arguments: tuple[Any, ...] = ()
    # The names and the values of its associated types, if it is only a model.
    associated: tuple[tuple[str, "Type"], ...] = ()


class Unmergeable(Exception):
    """Two values have no common form, so the proof has to split."""


class Opaque:
    """A value with a model of its own. A method here comes before one in the source."""

    type: Type

    def method(self, name: str, arguments: list[Value]) -> Value:
        return NotImplemented

    def operator(self, operator: str, *others: Value) -> Value:
        return NotImplemented

    def argument_type(self) -> Type | None:
        """The type of all its methods' arguments, if they have just one."""
        return None

    def referent(self) -> Value:
        """`*self`. Only the model of a mutable place differs from what it refers to."""
        return self

    def field(self, name: str) -> Value:
        raise Unsupported(f"the model of `{self.type.name}` has no field `{name}`")

    def merged(self, condition: Term, other: Value) -> Value:
        """This where `condition` holds, and `other` elsewhere."""
        raise Unmergeable


@dataclass(frozen=True)
class Struct:
    """A struct, or a variant of an enum. Fields without names are numbered."""

    name: str
    fields: dict[str, Value]
    variant: str = ""

    def __hash__(self) -> int:
        return hash((self.name, *self.fields.values()))

    def __getattr__(self, name: str) -> Value:
        try:
            return self.fields[name.removeprefix("_")]
        except KeyError:
            raise AttributeError(name) from None


def struct(name: str, *numbered: Value, **named: Value) -> Struct:
    """`name` may be that of a variant, as in `Option::Some`."""
    kind, _, variant = name.partition("::")
    return Struct(kind, {str(index): own for index, own in enumerate(numbered)} | named, variant)


NONE = struct("Option::None")


def some(value: Value) -> Struct:
    return struct("Option::Some", value)


def is_truth(value: Value) -> bool:
    return isinstance(value, bool | z3.BoolRef)


def type_of(value: Value) -> Type | None:
    if isinstance(value, Opaque):
        return value.type
    if isinstance(value, Struct):
        return Type(value.name)
    if isinstance(value, tuple):
        return Type("tuple", tuple(map(type_of, value)))
    if isinstance(value, list):
        return Type("array", (next(filter(None, map(type_of, value)), None), len(value)))
    return Type("bool") if is_truth(value) else None


def merged(condition: Term, yes: Value, no: Value) -> Value:
    """One value that is `yes` where `condition` holds, and `no` elsewhere."""
    if isinstance(condition, bool) or yes is no:
        return no if condition is False else yes
    if is_truth(yes):
        return if_(condition, yes, no)
    if isinstance(yes, Opaque):
        return yes.merged(condition, no)
    if isinstance(yes, tuple | list) and len(yes) == len(no):
        return type(yes)(merged(condition, *pair) for pair in zip(yes, no, strict=True))
    if isinstance(yes, Struct) and yes.variant == no.variant:
        fields = {name: merged(condition, own, no.fields[name]) for name, own in yes.fields.items()}
        return Struct(yes.name, fields, yes.variant)
    raise Unmergeable
