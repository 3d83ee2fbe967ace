"""Matches a value against a pattern."""

from collections.abc import Callable

from ..logic.terms import Term, all_of, any_of
from .frame import Frame
from .syntax import Node
from .values import Struct, Value

# Compares a value with the constant that a node names, by an operator.
Compare = Callable[[str, Value, Node], Term]


def match(pattern: Node, value: Value, frame: Frame, compare: Compare) -> Term:
    """The condition under which it matches. It gives the pattern's variables to `frame`."""

    def each(patterns: list[Node], values: list[Value]) -> Term:
        patterns = [own for own in patterns if own.is_named or own.text == "_"]
        kinds = [own.kind for own in patterns]
        if "remaining_field_pattern" in kinds:
            at = kinds.index("remaining_field_pattern")
            values = values[:at] + values[len(values) - len(kinds) + at + 1 :]
            del patterns[at]
        return all_of(*(match(*own, frame, compare) for own in zip(patterns, values, strict=True)))

    match pattern.kind:
        case "_":
            return True
        case "identifier" if not pattern.text[0].isupper():
            frame.variables[pattern.text] = value
            return True
        case "reference_pattern" | "ref_pattern" | "mut_pattern":
            return match(pattern.tokens[-1], value, frame, compare)
        case "captured_pattern":
            return each(pattern.parts, [value, value])
        case "or_pattern":
            return any_of(*(match(own, value, frame, compare) for own in pattern.parts))
        case "tuple_pattern" | "slice_pattern":
            return each(pattern.tokens, list(value))
        case "tuple_struct_pattern":
            return _is_variant(pattern, value) and each(
                pattern.tokens[1:], [*value.fields.values()]
            )
        case "struct_pattern":
            return _is_variant(pattern, value) and _fields(pattern, value, frame, compare)
        case "range_pattern":
            low, high = pattern.get("left"), pattern.get("right")
            return all_of(
                not low or compare(">=", value, low),
                not high or compare("<=" if "..=" in pattern.text else "<", value, high),
            )
    return compare("==", value, pattern)


def _is_variant(pattern: Node, value: Struct) -> bool:
    return value.variant in ("", pattern["type"].text.rpartition("::")[2].strip())


def _fields(pattern: Node, value: Struct, frame: Frame, compare: Compare) -> Term:
    conditions = []
    for own in pattern.parts:
        if own.kind == "field_pattern":
            name, inner = own["name"].text, own.get("pattern")
            if inner:
                conditions.append(match(inner, value.fields[name], frame, compare))
            else:
                frame.variables[name] = value.fields[name]
    return all_of(*conditions)
