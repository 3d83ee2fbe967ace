"""The part of Rust's standard library that the rules use."""

import math
import sys
from functools import reduce
from typing import Any

from ..logic.path import decide, require
from ..logic.terms import all_of, any_of, not_
from . import operators
from .floats import Float, from_bits
from .integers import WIDTHS, Int
from .operators import Call, either
from .values import NONE, Struct, Type, Value, is_truth, some, struct, type_of

_FLOATS = {
    "INFINITY": math.inf,
    "NEG_INFINITY": -math.inf,
    "NAN": math.nan,
    "MAX": sys.float_info.max,
    "MIN_POSITIVE": sys.float_info.min,
    "EPSILON": sys.float_info.epsilon,
}
_CONSTANTS = {
    "FRAC_1_SQRT_2": 0.7071067811865476,
    "FRAC_2_PI": 0.6366197723675814,
    "FRAC_2_SQRT_PI": 1.1283791670955126,
    "FRAC_PI_2": 1.5707963267948966,
    "FRAC_PI_4": 0.7853981633974483,
    "LN_2": 0.6931471805599453,
    "LOG2_E": 1.4426950408889634,
    "PI": 3.141592653589793,
    "SQRT_2": 1.4142135623730951,
}
PRELUDE = {"None": NONE, "Some": some}


def item(scope: str, name: str, expected: Type | None) -> Value:
    """A constant or a function, as in `f64::MAX`, or `None`."""
    match scope, name:
        case "f64", _ if name in _FLOATS:
            return Float.of(_FLOATS[name])
        case "consts", _ if name in _CONSTANTS:
            return Float.of(_CONSTANTS[name])
        case "f64", "from_bits":
            return from_bits
        case _, "MIN" | "MAX" if scope in WIDTHS:
            return Int(Int(0, scope).limits[name == "MAX"], scope)
        case _, "BITS" if scope in WIDTHS:
            return Int(WIDTHS[scope], "u32")
        case "Ordering", "Less" | "Equal" | "Greater":
            return struct(f"Ordering::{name}")
        case "hint", "select_unpredictable":
            return either
        case "array", "from_fn" if expected:
            return lambda f: [f(Int(index, "usize")) for index in range(expected.arguments[1])]
    return None


def method(receiver: Value, name: str, arguments: list[Value], call: Call) -> Value:
    """A method that takes the same form for many types, or `NotImplemented`."""
    first = arguments[0] if arguments else None
    if isinstance(receiver, list) or type_of(receiver) == Type("Range"):
        return _of_sequence(items_of(receiver), name, arguments)
    if isinstance(receiver, Struct) and receiver.name == "Option":
        return _of_option(receiver, name, arguments)
    match name:
        case "then_some" if is_truth(receiver):
            return some(first) if decide(receiver) else NONE
        case "then" if is_truth(receiver) and first:
            return some(first()) if decide(receiver) else NONE
        case "max" | "min":
            wins = operators.binary(">" if name == "max" else "<=", receiver, first, call)
            return either(wins, receiver, first)
        case "is_multiple_of" if first and int(first) != 0:
            return receiver.operator("%", first).operator("==", Int(0))
        case "wrapping_sub" if first:
            return Int(int(receiver) - int(first)).cast(receiver.name)
        case "partial_cmp":
            return operators.ordering(receiver, first, call)
        case "cmp":
            return operators.ordering(receiver, first, call)._0
        case "is_lt" | "is_le" | "is_gt" | "is_ge":
            strict = "Less" if name[3] == "l" else "Greater"
            return receiver.variant == strict or (name[4] == "e" and receiver.variant == "Equal")
    for operator, own in operators.METHODS.items():
        if own == name:
            return operators.binary(operator, receiver, first, call)
    return NotImplemented


def items_of(sequence: Value) -> list[Value]:
    """Of an array, or of a range whose ends are known."""
    if isinstance(sequence, list):
        return sequence
    kind = sequence.start.name or sequence.end.name
    return [Int(own, kind) for own in range(sequence.start, sequence.end)]


def _of_sequence(items: list[Value], name: str, arguments: list[Any]) -> Value:
    """An array, a slice or an iterator, which is run at once."""
    match name:
        case "iter" | "into_iter" | "each_ref" | "copied":
            return items
        case "len":
            return Int(len(items), "usize")
        case "rev":
            return items[::-1]
        case "split_last":
            return some((items[-1], items[:-1])) if items else NONE
        case "as_flattened":
            return [own for inner in items for own in inner]
        case "map":
            return [arguments[0](own) for own in items]
        case "filter_map":
            return [own._0 for own in map(arguments[0], items) if own.variant == "Some"]
        case "reduce":
            return some(reduce(arguments[0], items)) if items else NONE
        case "fold":
            return reduce(arguments[1], items, arguments[0])
        case "all" | "any":
            return (all_of if name == "all" else any_of)(*map(arguments[0], items))
        case "find":
            return next((some(own) for own in items if decide(arguments[0](own))), NONE)
    return NotImplemented


def _of_option(option: Struct, name: str, arguments: list[Value]) -> Value:
    is_some = option.variant == "Some"
    first: Value = arguments[0] if arguments else None
    match name:
        case "is_some" | "is_none":
            return is_some == (name == "is_some")
        case "is_some_and":
            return is_some and first(option._0)
        case "map":
            return some(first(option._0)) if is_some else NONE
        case "map_or":
            return arguments[1](option._0) if is_some else first
        case "is_none_or":
            return not is_some or first(option._0)
        case "filter":
            return NONE if not is_some or decide(not_(first(option._0))) else option
        case "or":
            return option if is_some else first
        case "or_else":
            return option if is_some else first()
        case "unwrap_or":
            return option._0 if is_some else first
        case "unwrap_or_else":
            return option._0 if is_some else first()
        case "expect":
            require(is_some)
            return option.fields.get("0")
    return NotImplemented
