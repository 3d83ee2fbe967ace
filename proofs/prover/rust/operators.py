"""Operators, conversions and default values, for values of any type."""

from collections.abc import Callable

from ..logic.path import decide
from ..logic.terms import Term, all_of, any_of, differs, not_
from . import types
from .floats import Float
from .integers import WIDTHS, Int
from .syntax import Unsupported
from .values import (
    NONE,
    Opaque,
    Struct,
    Type,
    Unmergeable,
    Value,
    is_truth,
    merged,
    some,
    struct,
    type_of,
)

# Calls a function of the source.
Call = Callable[[types.Member, list[Value]], Value]

METHODS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "|": "bitor", "&": "bitand"}
_ORDERS = {
    "<": ["Less"],
    "<=": ["Less", "Equal"],
    ">": ["Greater"],
    ">=": ["Greater", "Equal"],
}


def either(condition: Term, yes: Value, no: Value) -> Value:
    try:
        return merged(condition, yes, no)
    except Unmergeable:
        return yes if decide(condition) else no


def unary(operator: str, a: Value, call: Call) -> Value:
    if operator == "*":
        return a.referent() if isinstance(a, Opaque) else a
    if is_truth(a):
        return not_(a)
    if isinstance(a, Opaque) and (result := a.operator(operator)) is not NotImplemented:
        return result
    return call(_overload(a, "neg" if operator == "-" else "not"), [a])


def binary(operator: str, a: Value, b: Value, call: Call) -> Value:
    if operator == "!=":
        return not_(binary("==", a, b, call))
    if is_truth(a):
        results = {"&": all_of(a, b), "|": any_of(a, b), "^": differs(a, b)}
        return not_(differs(a, b)) if operator == "==" else results[operator]
    if isinstance(a, Opaque) and (result := a.operator(operator, b)) is not NotImplemented:
        return result
    if operator in METHODS:
        return call(_overload(a, METHODS[operator]), [a, b])
    kind = type_of(a)
    if own := kind and types.member(kind, "eq" if operator == "==" else "partial_cmp"):
        result = call(own, [a, b])
        if operator == "==":
            return result
        return result.variant == "Some" and result._0.variant in _ORDERS[operator]
    return _derived(operator, a, b, call)


def _derived(operator: str, a: Value, b: Value, call: Call) -> Term:
    """A comparison field by field."""
    if isinstance(a, Struct):
        if a.variant != b.variant and operator == "==":
            return False
        if a.variant != b.variant or (operator != "==" and len(a.fields) > 1):
            raise Unsupported(f"`{operator}` on `{a.name}`")
        a, b = [a.fields[name] for name in a.fields], [b.fields[name] for name in a.fields]
    result: Term = "=" in operator
    for x, y in reversed(list(zip(a, b, strict=True))):
        decides = operator != "==" and binary(operator[0], x, y, call)
        result = any_of(decides, all_of(binary("==", x, y, call), result))
    return result


def ordering(a: Value, b: Value, call: Call) -> Struct:
    """What `partial_cmp` gives."""
    for operator, name in [("<", "Less"), (">", "Greater"), ("==", "Equal")]:
        if decide(binary(operator, a, b, call)):
            return some(struct(f"Ordering::{name}"))
    return NONE


def _overload(a: Value, name: str) -> types.Member:
    kind = type_of(a)
    if found := kind and types.member(kind, name, is_generic=True):
        return found
    raise Unsupported(f"`{kind}` has no `{name}`")


def coerced(value: Value, kind: Type | None) -> Value:
    """Gives its literals the type that `value` is known to have."""
    if not isinstance(kind, Type):
        return value
    if isinstance(value, Int) and kind.name in WIDTHS:
        if value.typed(kind.name).name != kind.name:
            raise Unsupported(f"a `{value.name}` was inferred where a `{kind.name}` is needed")
        return value.typed(kind.name)
    if isinstance(value, tuple) and kind.name == "tuple":
        return tuple(coerced(*pair) for pair in zip(value, kind.arguments, strict=True))
    if isinstance(value, list) and kind.name == "array":
        return [coerced(own, kind.arguments[0]) for own in value]
    return value


def cast(value: Value, kind: Type) -> Value:
    """`value as kind`."""
    if type_of(value) == kind:
        return value
    if isinstance(value, Opaque) and (own := value.method("as", [kind])) is not NotImplemented:
        return own
    if is_truth(value) and kind.name in WIDTHS:
        return merged(value, Int(1, kind.name), Int(0, kind.name))
    if isinstance(value, Int) and kind.name in WIDTHS:
        return value.cast(kind.name)
    if isinstance(value, Int) and kind.name == "f64":
        return Float.of(float(int(value)))
    raise Unsupported(f"a cast from `{type_of(value)}` to `{kind.name}`")


def converted(value: Value, kind: Type, call: Call) -> Value:
    """`From::from`."""
    source = type_of(value)
    if source and source.name == kind.name:
        return value
    if found := types.member(kind, "from", Type("From", (source,))):
        return call(found, [value])
    return cast(value, kind)


def field_types(kind: Type) -> dict[str, Type | None]:
    """Of a struct of the crate."""
    item = types.definition(kind)
    body = item.node.get("body") if item and item.node.kind == "struct_item" else None
    if not item or not body:
        return {}
    generics = dict.fromkeys(types.variables_of(item.node))
    nodes = {str(index): own for index, own in enumerate(body.all("type"))}
    nodes = nodes or {own["name"].text: own["type"] for own in body.parts}
    return {name: types.resolve(own, item.module, generics) for name, own in nodes.items()}


def default(kind: Type | None) -> Value:
    """A derived `Default::default()`."""
    if kind and kind.name in WIDTHS:
        return Int(0, kind.name)
    if kind and kind.name in ("f64", "bool"):
        return Float.of(0.0) if kind.name == "f64" else False
    item = kind and types.definition(kind)
    if not kind or not item or "Default" not in item.attributes:
        raise Unsupported(f"the default of `{kind}`")
    if item.node.kind == "enum_item":
        tokens = item.node["body"].tokens
        marked = next(index for index, own in enumerate(tokens) if own.text == "#[default]")
        return struct(f"{kind.name}::{tokens[marked + 1].text}")
    return Struct(kind.name, {name: default(own) for name, own in field_types(kind).items()})
