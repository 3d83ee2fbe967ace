"""The contracts of `up` and `down`. `claims/directed.py` proves them."""

from typing import Any

from ..logic.rounding import MAX
from ..logic.terms import Term, all_of, any_of, if_, implies, not_, size, within
from ..rust.floats import INFINITY, Float
from .contract import Contract, summary


def is_size(*numbers: Float) -> Term:
    """Whether none is below 0. A NaN or +∞ is a size that says nothing."""
    return all_of(*(not_(own.compared("<", 0.0)) for own in numbers))


def are_finite(*numbers: Any) -> Term:
    return all_of(*(own.is_finite for own in numbers))


def _upper_bound(result: Float, operands: list[Float], *if_finite: Term) -> Term:
    finite = implies(result.is_finite, are_finite(*operands), *if_finite)
    return implies(is_size(*operands), is_size(result), finite)


def up_add(result: Float, a: Float, b: Float) -> Term:
    total = a.value + b.value
    keeps_zero = implies(all_of(are_finite(a, b), total == 0), result.compared("==", 0.0))
    return all_of(_upper_bound(result, [a, b], result.value >= total), keeps_zero)


def up_mul(result: Float, a: Float, b: Float) -> Term:
    return _upper_bound(result, [a, b], result.value >= a.value * b.value)


def up_both(result: Float, g: Float, h: Float) -> Term:
    return _upper_bound(result, [g, h], result.value >= g.value + h.value + g.value * h.value)


def up_div(result: Float, a: Float, b: Float) -> Term:
    """The divisor must not be −0, which would turn +∞ into a small bound."""
    is_above = all_of(b.value > 0, implies(b.is_finite, result.value * b.value >= a.value))
    is_bound = _upper_bound(result, [a], not_(b.is_nan), is_above)
    return all_of(is_size(result), implies(any_of(b.is_nan, not_(b.is_negative)), is_bound))


def up_sqrt(result: Float, a: Float) -> Term:
    return _upper_bound(result, [a], result.value * result.value >= a.value)


def up_distance(result: Float, a: Float, b: Float) -> Term:
    is_above = all_of(are_finite(a, b), within(a.value - b.value, result.value))
    equal = a.compared("==", b)
    return all_of(
        result.is_nan == any_of(a.is_nan, b.is_nan),
        is_size(result),
        if_(equal, result.compared("==", 0.0), implies(result.is_finite, is_above)),
    )


def down_sub(result: Float, a: Float, b: Float) -> Term:
    """It is never +∞, so a lower bound does not overflow. It is −0 only if `a` is."""
    is_undefined = any_of(a.is_nan, b.is_nan, all_of(a.is_infinite, a.compared("==", b)))
    is_below = if_(
        are_finite(a, b),
        all_of(
            any_of(result.is_infinite, result.value <= a.value - b.value),
            (result.value > 0) == (a.value > b.value),
            (result.value < 0) == (a.value < b.value),
        ),
        result.value == if_(a.value > b.value, MAX, -INFINITY),
    )
    keeps_sign = implies(all_of(result.value == 0, result.is_negative), a.is_negative)
    return all_of(
        result.is_nan == is_undefined,
        implies(not_(is_undefined), result.value <= MAX, is_below, keeps_sign),
    )


def down_distance(result: Float, a: Float, b: Float) -> Term:
    is_below = implies(are_finite(a, b), result.value <= size(a.value - b.value))
    is_undefined = any_of(a.is_nan, b.is_nan)
    return all_of(
        result.is_nan == is_undefined,
        implies(a.compared("==", b), result.value == 0),
        implies(not_(is_undefined), result.is_finite, result.value >= 0, is_below),
    )


def down_square(result: Float, a: Float) -> Term:
    is_below = implies(a.is_finite, result.value <= a.value * a.value)
    return all_of(result.is_finite, not_(result.is_negative), is_below)


def down_sqrt(result: Float, a: Float) -> Term:
    is_below = all_of(result.is_finite, result.value >= 0, result.value * result.value <= a.value)
    return implies(all_of(a.is_finite, a.value >= 0), is_below)


CONTRACTS: dict[str, Contract] = {
    "up::add": up_add,
    "up::mul": up_mul,
    "up::both": up_both,
    "up::div": up_div,
    "up::sqrt": up_sqrt,
    "up::distance": up_distance,
    "down::sub": down_sub,
    "down::distance": down_distance,
    "down::square": down_square,
    "down::sqrt": down_sqrt,
}
SUMMARIES = {name: summary(name, own) for name, own in CONTRACTS.items()}
