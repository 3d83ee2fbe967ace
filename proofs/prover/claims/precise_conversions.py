"""A ball still holds its exact value after a conversion between f64 and the precisions above it."""

from ..contracts import ball, precise
from ..contracts.exact import ZERO, Exact, add, chosen, negative
from ..contracts.limbs import BITS, as_real
from ..contracts.precise import Precise
from ..contracts.precise_interpreter import Arithmetic, PreciseInterpreter
from ..contracts.precise_rule import relate_vast_powers
from ..logic import cutting, rounding
from ..logic.path import assume, decide, show
from ..logic.powers import compare, power, split
from ..logic.terms import all_of, implies, not_, size
from ..registry import claim
from ..rust.floats import Float
from ..rust.whole_numbers import fields_of, worth

MODULE = "numbers::precise::convert"


def _held(name: str) -> tuple[Precise, Exact]:
    precise.begin()
    a, x = Precise.unknown(name), Exact.unknown(name)
    assume(a.holds(x))
    return a, x


@claim
def from_a_ball() -> None:
    precise.begin()
    a, x = ball.unknown_ball("a"), Exact.unknown("a")
    assume(ball.holds(a, x))
    result = PreciseInterpreter.of().run(MODULE, "<Precise as From<Ball>>::from(a)", a=a)
    show("it holds the same value", True, result.is_proper, result.holds(x))


@claim
def to_another_precision() -> None:
    a, x = _held("a")
    result = PreciseInterpreter.of().run(MODULE, "it.convert(a)", it=Arithmetic(), a=a)
    show("it holds the same value", True, result.is_proper, result.holds(x))


def _show_that_the_nearest_is_encoded(a: Precise, interpreter: PreciseInterpreter) -> None:
    unit, nearest, dropped = (interpreter[own].value for own in ("unit", "nearest", "dropped"))
    found, rounded = interpreter["size"], worth(nearest, unit)
    split(a.exponent, BITS)
    split(a.exponent, 1)
    cutting.cutting_keeps_the_top_bit(a.size, as_real(a.exponent - BITS), as_real(a.exponent - 1))
    split(unit, dropped)
    split(dropped, 1)
    compare(dropped, BITS - 53, BITS)
    is_normal = decide(dropped == BITS - 53)
    show("the digits fit", True, nearest <= 2**53, implies(is_normal, nearest >= 2**52))
    show("they are the nearest", True, 2 * size(a.size - rounded) <= power(unit))
    lost = worth(interpreter["lost"].value, a.exponent - BITS)
    show("what is lost is counted", True, size(a.size - rounded) <= lost)
    compare(unit, -1074, 971)
    compare(fields_of(interpreter["bits"].value)[1], unit)
    show("they are encoded", found.is_finite, found.value == rounded)
    show("or they overflow", not_(found.is_finite), a.size >= rounding.MAX)


@claim
def to_ball() -> None:
    precise.begin()
    a, interpreter = Precise.unknown("a"), PreciseInterpreter.of("LongBall::to_ball")
    result = interpreter.run(MODULE, "a.to_ball()", a=a)
    if "nearest" in interpreter.variables:
        _show_that_the_nearest_is_encoded(a, interpreter)
    else:
        compare(a.exponent, -1074)
    rounding.successors_are_apart(result.mid)
    show("its promise", True, precise.to_ball.gives(result, a))


@claim
def to_an_offset() -> None:
    """Equal infinities differ by 0."""
    (a, x), computed = _held("a"), Float.unknown("computed")
    interpreter = PreciseInterpreter.of("LongBall::sum")
    result = interpreter.run(MODULE, "a.offset_from(computed)", a=a, computed=computed)
    y = Exact.of(computed)
    are_equal = all_of(
        x.is_infinite, not_(x.is_undefined), y.is_infinite, (x.value > 0) == (y.value > 0)
    )
    relate_vast_powers()
    show(
        "it holds the difference",
        True,
        ball.holds(result, chosen(are_equal, ZERO, add(x, negative(y)))),
    )
