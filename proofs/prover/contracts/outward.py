"""The contracts of `numbers/span/outward.rs`. `claims/outward.py` proves them."""

from ..logic.rounding import MAX
from ..logic.terms import Term, all_of, any_of, implies, not_
from ..rust.floats import INFINITY, Float, quotient, root
from .contract import Contract, summary
from .directed import are_finite

Ends = list[Float]


def unknown_ends(name: str) -> Ends:
    return [Float.unknown(f"{name} below"), Float.unknown(f"{name} above")]


def surround(ends: Ends, x: Term) -> Term:
    """Whether the real `x` lies between the ends, neither of which is on the other side of 0."""
    low, high = ends
    return all_of(
        not_(low.is_nan),
        not_(high.is_nan),
        any_of(low.value == -INFINITY, all_of(low.value <= x, low.value <= MAX)),
        any_of(high.value == INFINITY, all_of(high.value >= x, high.value >= -MAX)),
        implies(x >= 0, low.value >= 0),
        implies(x <= 0, high.value <= 0),
    )


def of_sum(ends: Ends, a: Float, b: Float) -> Term:
    (low, high), total = ends, a.value + b.value
    are_infinite = all_of(a.is_infinite, b.is_infinite)
    is_undefined = any_of(a.is_nan, b.is_nan, all_of(are_infinite, total == 0))
    is_infinite = all_of(not_(is_undefined), not_(are_finite(a, b)))
    return all_of(
        low.is_nan == is_undefined,
        high.is_nan == is_undefined,
        implies(are_finite(a, b), surround(ends, total), implies(total > 0, low.value > 0)),
        implies(all_of(is_infinite, total > 0), low.value == MAX, high.value == INFINITY),
        implies(all_of(is_infinite, total < 0), low.value == -INFINITY, high.value == -MAX),
    )


def of_product(ends: Ends, a: Float, b: Float) -> Term:
    return all_of(
        implies(are_finite(a, b), surround(ends, a.value * b.value)),
        implies(all_of(a.is_infinite, a.compared("==", b)), not_(ends[1].is_finite)),
    )


def of_quotient(ends: Ends, a: Float, b: Float) -> Term:
    return all_of(
        implies(all_of(are_finite(a, b), b.value != 0), surround(ends, quotient(a.value, b.value))),
        implies(a.compared("==", 0.0), surround(ends, 0)),
    )


def of_root(ends: Ends, a: Float) -> Term:
    is_positive = implies(a.value > 0, ends[0].value > 0)
    return all_of(
        implies(all_of(a.is_finite, a.value >= 0), surround(ends, root(a.value)), is_positive),
        implies(all_of(a.is_infinite, a.value > 0), not_(ends[1].is_finite)),
    )


CONTRACTS: dict[str, Contract] = {
    "outward::sum": of_sum,
    "outward::product": of_product,
    "outward::quotient": of_quotient,
    "outward::root": of_root,
}
SUMMARIES = {name: summary(name, own, unknown_ends) for name, own in CONTRACTS.items()}
