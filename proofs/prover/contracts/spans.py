"""What a `Span` says, and the contracts of its methods. `claims/spans.py` proves them."""

from collections.abc import Callable
from dataclasses import dataclass

from ..logic.path import assume
from ..logic.terms import Term, all_of, any_of, greater_of, if_, implies, not_, size, within
from ..rust.floats import INFINITY, Float
from ..rust.values import Struct, struct
from . import directed, outward
from .contract import summary
from .directed import are_finite, is_size
from .exact import Exact


@dataclass(frozen=True, eq=False)
class Pair:
    """What one element is in the exact execution, and in some computed one."""

    exact: Exact
    computed: Exact

    @staticmethod
    def unknown(name: str) -> "Pair":
        return Pair(Exact.unknown(name), Exact.unknown(f"computed {name}"))

    @staticmethod
    def of(operation: Callable[..., Exact], *operands: "Pair") -> "Pair":
        """Neither execution rounds the result."""
        exact, computed = [own.exact for own in operands], [own.computed for own in operands]
        return Pair(operation(*exact), operation(*computed))

    @property
    def both(self) -> tuple[Exact, Exact]:
        return self.exact, self.computed

    @property
    def values(self) -> tuple[Term, Term]:
        return self.exact.value, self.computed.value

    def is_within(self, distance: Term) -> Term:
        """An infinity is near only itself, and nothing is near a value that is undefined."""
        x, y = self.both
        is_near = if_(
            x.is_infinite, (x.value > 0) == (y.value > 0), within(x.value - y.value, distance)
        )
        are_defined = not_(any_of(x.is_undefined, y.is_undefined))
        are_alike = all_of(
            implies(x.is_infinite, y.is_infinite), implies(y.is_infinite, x.is_infinite)
        )
        return all_of(are_defined, are_alike, is_near)


def unknown_span(name: str) -> Struct:
    return struct(
        "Span", **{own: Float.unknown(f"{own} of {name}") for own in ("low", "high", "error")}
    )


def is_proper(span: Struct) -> Term:
    """What is true of every span. One whose error is infinite is the whole line."""
    is_everything = all_of(span.low.value == -INFINITY, span.high.value == INFINITY)
    return all_of(
        span.low.compared("<=", span.high),
        span.error.compared(">=", 0.0),
        any_of(span.error.is_finite, is_everything),
    )


def contains(span: Struct, x: Exact) -> Term:
    return not_(any_of(Exact.of(span.low).is_above(x), x.is_above(Exact.of(span.high))))


def holds(span: Struct, x: Pair) -> Term:
    """An infinite error says nothing, and a value that is undefined has no other."""
    are_inside = all_of(*(contains(span, own) for own in x.both), x.is_within(span.error.value))
    return all_of(is_proper(span), implies(span.error.is_finite, are_inside))


def any_operand(name: str) -> tuple[Struct, Pair]:
    span, pair = unknown_span(name), Pair.unknown(name)
    assume(holds(span, pair))
    return span, pair


def of_new(span: Struct, low: Float, high: Float, error: Float) -> Term:
    is_bounded = all_of(low.compared("<=", high), error.is_finite)
    is_width = any_of(
        low.value == high.value,
        all_of(are_finite(low, high), span.error.value >= high.value - low.value),
    )
    return implies(
        is_size(error),
        is_proper(span),
        implies(span.error.is_finite, is_bounded),
        implies(
            is_bounded,
            *(span.low.value == low.value, span.high.value == high.value),
            *(span.error.value <= error.value, any_of(span.error.value == error.value, is_width)),
        ),
    )


def of_size(result: Float, span: Struct) -> Term:
    largest = greater_of(-span.low.value, span.high.value)
    return implies(
        is_proper(span), result.value == largest, not_(any_of(result.is_nan, result.is_negative))
    )


def of_least(result: Float, span: Struct) -> Term:
    smallest = greater_of(greater_of(span.low.value, -span.high.value), 0)
    return implies(is_proper(span), result.value == smallest, not_(result.is_nan))


def is_perturbed(v: Exact, moved: Exact, relative: Term, absolute: Term) -> Term:
    """Whether `moved` is within `relative`·|v| + `absolute` of `v`."""
    return any_of(v.is_undefined, Pair(v, moved).is_within(relative * size(v.value) + absolute))


def keeps_its_sign(v: Exact, moved: Exact) -> Term:
    return all_of(implies(v.value >= 0, moved.value >= 0), implies(v.value <= 0, moved.value <= 0))


def follows(result: Struct, span: Struct, x: Pair, moved: Exact, is_allowed: Term) -> Term:
    """If `span` holds `x`, then `result` holds it after an allowed move of its computed value."""
    is_held = implies(all_of(holds(span, x), is_allowed), holds(result, Pair(x.exact, moved)))
    return implies(is_proper(span), is_proper(result), is_held)


def of_perturbed(
    x: Pair, moved: Exact, result: Struct, span: Struct, relative: Float, absolute: Float
) -> Term:
    """For any `x` and `moved`."""
    is_near = is_perturbed(x.computed, moved, relative.value, absolute.value)
    return implies(is_size(relative, absolute), follows(result, span, x, moved, is_near))


SUMMARIES = {
    **directed.SUMMARIES,
    **outward.SUMMARIES,
    "Span::new": summary("Span::new", of_new, unknown_span),
    "Span::size": summary("Span::size", of_size),
    "Span::least": summary("Span::least", of_least),
}
