"""Above f64, the rules that choose hold the exact result."""

from ..contracts import precise
from ..contracts.limbs import BITS, as_real
from ..contracts.magnitude import Magnitude
from ..contracts.precise import N, Precise
from ..contracts.precise_interpreter import PreciseInterpreter
from ..contracts.precise_rule import Application
from ..logic import cutting
from ..logic.linear import solve_linearly
from ..logic.path import assume, decide, show
from ..logic.powers import compare, split
from ..logic.statements import lemma
from ..logic.steps import floors_are_near
from ..logic.terms import (
    Term,
    all_of,
    any_of,
    floor,
    if_,
    implies,
    not_,
    real,
    size,
)
from ..registry import claim, claim_for_each

MODULE = "numbers::precise::branch"


@claim
def least_gap() -> None:
    precise.begin()
    arguments = [Precise.unknown("a"), Precise.unknown("b"), Magnitude.unknown("enough")]
    assume(precise.least_gap.needs(*arguments))
    interpreter = PreciseInterpreter.of("LongBall::least_gap")
    result = interpreter.run(MODULE, "x[0].least_gap(x[1], x[2])", x=arguments)
    show("its promise", True, precise.least_gap.gives(result, *arguments))


@claim
def greater() -> None:
    precise.begin()
    a, b = Precise.unknown("a"), Precise.unknown("b")
    result = PreciseInterpreter.of("LongBall::greater").run(MODULE, "a.greater(b)", a=a, b=b)
    show("its promise", True, result.is_proper, precise.greater.gives(result, a, b))


@claim_for_each(["Cast", "Neg", "Abs", "Max", "Relu", "Greater"])
def holds_the_result(name: str) -> None:
    application = Application(name)
    application.run(PreciseInterpreter.of("LongBall::greater"))
    application.conclude()


@claim_for_each(["Select"])
def holds_the_chosen_side(name: str) -> None:
    """A condition is 0 or 1, if it is defined."""
    application = Application(name)
    condition = application.exact[0]
    is_truth = all_of(condition.is_real, any_of(condition.value == 0, condition.value == 1))
    assume(any_of(condition.is_undefined, is_truth))
    application.run(PreciseInterpreter.of())
    application.conclude()


@lemma
def floors_are_whole_numbers_apart(a: Term, b: Term, c: Term) -> Term:
    distances = floor(a) - floor(b) - floor(c), floor(a) + floor(b) - floor(c)
    return all_of(*(any_of(own <= 0, own >= 1) for own in distances))


def _compare_floors(a: Term, *others: Term) -> None:
    floors_are_near(a)
    for other in others:
        floors_are_near(other)
        for gap in range(-3, 3):
            floors_are_whole_numbers_apart(a, other, gap)


def _apply_to_integers(name: str) -> tuple[Application, Precise, Term]:
    """Gives the operand's ball and its exact value too."""
    application = Application(name)
    application.run(PreciseInterpreter.of())
    [a], [x] = application.balls, application.exact
    # The least size of a vast number is an integer.
    split(a.exponent, 1)
    cutting.cutting_keeps_the_top_bit(size(x.value), 0, as_real(a.exponent - 1))
    cutting.cutting_at_the_point_is_the_floor(size(x.value))
    return application, a, x.value


@claim_for_each(["Floor"], solve_linearly)
def holds_the_floor(name: str) -> None:
    application, a, x = _apply_to_integers(name)
    cutting.cutting_at_the_point_is_the_floor(a.size)
    compare(a.exponent, 0, BITS * N)
    decide(a.negative)
    _compare_floors(x, a.size, size(x))
    for whole, *_ in precise.rounded_inline.calls:
        below = if_(a.negative, -floor(a.size), floor(a.size))
        show("the midpoint is cut", whole.is_bounded, whole.covers(below))
    application.conclude()


@claim_for_each(["RoundEven"], solve_linearly)
def holds_the_nearest_integer(name: str) -> None:
    """It is assumed that at an exact tie below 2^52, the estimate and the first try are exact."""
    application, a, x = _apply_to_integers(name)
    [(estimate, _)], half = precise.estimate.calls, real(0.5)
    is_tie = all_of(a.is_finite, a.is_exact, floor(a.mid + half) == a.mid + half)
    is_small = all_of(is_tie, not_(abs(estimate).compared(">=", 2.0**52)))
    assume(implies(is_small, estimate.is_finite, estimate.value == a.mid))
    for distance, *_ in precise.sum_of.calls[:1]:
        assume(implies(is_small, distance.is_exact))
    tries = estimate, *(estimate.method(own, []) for own in ("next_up", "next_down"))
    _compare_floors(x + half, size(x), *(own.value + half for own in tries))
    application.conclude()
