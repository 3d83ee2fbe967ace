"""What the rules assume of the functions of `elementary::enclose`, as that module documents it."""

from functools import partial

from ..logic.rounding import MIN_NORMAL
from ..logic.terms import Term, all_of, greater_of, if_, implies, size, within
from ..rust.floats import Float
from ..rust.values import Struct, struct
from .contract import summary
from .directed import is_size
from .exact import FUNCTIONS, Exact, Function


def is_narrow(enclosure: tuple[Float, Float]) -> Term:
    """The error is infinite exactly if the value is not finite. Else it is far from this limit."""
    value, error = enclosure
    is_small = error.value <= greater_of(size(value.value), MIN_NORMAL / 2)
    is_proper = if_(value.is_finite, is_small, error.is_infinite)
    return all_of(error.compared(">=", 0.0), is_proper)


def is_enclosure(function: Function, enclosure: tuple[Float, Float], x: Float) -> Term:
    (value, error), y = enclosure, function(Exact.of(x))
    is_inside = all_of(y.is_real, within(y.value - value.value, error.value))
    cannot_overflow = not any(own.is_infinite for own in function.limits)
    is_finite = implies(all_of(cannot_overflow, y.is_real), value.is_finite)
    return all_of(is_narrow(enclosure), is_finite, implies(value.is_finite, is_inside))


def is_end(result: Struct, enclosure: tuple[Float, Float]) -> Term:
    """`Up::end`. An infinite error makes NaN of −∞, so every result is a size."""
    (value, error), end = enclosure, result._0
    total = value.value + error.value
    is_above = implies(end.is_finite, value.is_finite, end.value >= total)
    is_proper = all_of(is_narrow(enclosure), implies(value.is_finite, total >= 0))
    return implies(is_proper, is_size(end), is_above)


def unknown_enclosure(name: str) -> tuple[Float, Float]:
    return Float.unknown(name), Float.unknown(f"error of {name}")


SUMMARIES = {
    own.path: summary(own.path, partial(is_enclosure, own), unknown_enclosure)
    for own in FUNCTIONS.values()
}
END = summary("Up::end", is_end, lambda name: struct("Up", Float.unknown(name)))
