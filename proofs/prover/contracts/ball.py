"""What a `Ball` and a `Known` say of an exact value."""

from ..logic.rounding import MIN_POSITIVE
from ..logic.terms import Term, all_of, any_of, differs, if_, implies, not_, size, within
from ..rust.floats import Float
from ..rust.values import Struct, struct
from .directed import are_finite, is_size
from .exact import Exact


def unknown_ball(name: str) -> Struct:
    return struct("Ball", mid=Float.unknown(f"mid of {name}"), rad=Float.unknown(f"rad of {name}"))


def unknown_known(name: str) -> Struct:
    low, high = Float.unknown(f"low of {name}"), Float.unknown(f"high of {name}")
    return struct("Known", low=low, high=high)


def is_near(x: Exact, mid: Float, distance: Term) -> Term:
    """An infinity is near only itself, and nothing is near a NaN."""
    is_the_same_infinity = all_of(x.is_infinite, (x.value > 0) == (mid.value > 0))
    is_within = all_of(not_(x.is_infinite), within(x.value - mid.value, distance))
    are_defined = not_(any_of(x.is_undefined, mid.is_nan))
    return all_of(are_defined, if_(mid.is_infinite, is_the_same_infinity, is_within))


def holds(ball: Struct, x: Exact) -> Term:
    """A radius that is not finite says nothing, and an undefined value has no other."""
    is_inside = is_near(x, ball.mid, ball.rad.value)
    return all_of(is_size(ball.rad), implies(ball.rad.is_finite, is_inside))


def encloses(enclosure: Struct, x: Exact) -> Term:
    """The same for an `Enclosure`, whose radius is in two parts."""
    rounding, spread = enclosure.rounding, enclosure.spread
    is_inside = is_near(x, enclosure.value, rounding.value + spread.value)
    is_bounded = all_of(rounding.is_finite, spread.is_finite)
    return all_of(is_size(rounding, spread), implies(is_bounded, is_inside))


def covers_the_move(enclosure: Struct, y: Exact, y_hat: Exact) -> Term:
    """The `spread` alone, where `y_hat` is the primitive at the midpoints, with no rounding."""
    is_alike = all_of(
        not_(differs(y.is_infinite, y_hat.is_infinite)),
        not_(any_of(y.is_undefined, y_hat.is_undefined)),
    )
    is_within = if_(
        y.is_infinite,
        (y.value > 0) == (y_hat.value > 0),
        within(y.value - y_hat.value, enclosure.spread.value),
    )
    says_something = all_of(enclosure.spread.is_finite, not_(enclosure.value.is_nan))
    return implies(says_something, is_alike, is_within)


def is_spread_of_product(result: Float, a: Struct, b: Struct) -> Term:
    """`spread::product_of_balls`. If no factor is exactly 0, a radius leaves something to spare."""
    size_a, size_b = size(a.mid.value), size(b.mid.value)
    moved = size_a * b.rad.value + a.rad.value * (size_b + b.rad.value)
    has_spare = all_of(size_a > 0, size_b > 0, a.rad.value + b.rad.value > 0)
    is_above = result.value >= moved + if_(has_spare, MIN_POSITIVE, 0)
    is_bound = implies(result.is_finite, are_finite(a.mid, a.rad, b.mid, b.rad), is_above)
    return implies(is_size(a.rad, b.rad), is_size(result), is_bound)


def is_known(known: Struct, x: Exact) -> Term:
    """It holds every value that is defined. No end is NaN, or the infinity of the other end."""
    is_proper = all_of(
        known.low.compared("<", float("inf")), known.high.compared(">", -float("inf"))
    )
    is_outside = any_of(Exact.of(known.low).is_above(x), x.is_above(Exact.of(known.high)))
    return all_of(is_proper, any_of(x.is_undefined, not_(is_outside)))
