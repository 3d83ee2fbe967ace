"""The short sums and products of balls that have a radius keep their promises."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import z3

from ..contracts import directed, magnitude, precise
from ..contracts.limbs import BITS, as_real
from ..contracts.magnitude import Magnitude, limit
from ..contracts.precise import N, Precise
from ..contracts.precise_interpreter import PreciseInterpreter
from ..contracts.promise import optional, promise
from ..logic import cutting, rounding, terms
from ..logic.linear import solve_linearly
from ..logic.path import assume, current, show, truth
from ..logic.powers import compare, introduce, power, split
from ..logic.solver import Solver, solve
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, if_, implies, size, within
from ..registry import claim, claim_for_each
from ..rust.floats import Float, multiply
from ..rust.interpreter import Interpreter
from ..rust.values import Struct, Value, struct
from ..rust.whole_numbers import Whole, WholeInterpreter

MODULE = "numbers::precise::inexact"


@promise(Float.unknown, lambda exponent: within(exponent.value, 1022))
def _power_of_two(result: Float, exponent: Whole) -> Term:
    return all_of(result.is_finite, result.value == power(exponent.value))


@claim
def power_of_two() -> None:
    exponent = Whole.unknown("exponent", "i32")
    assume(_power_of_two.needs(exponent))
    result = WholeInterpreter().run(MODULE, "power_of_two(exponent)", exponent=exponent)
    split(exponent.value, 52)
    show("its promise", True, _power_of_two.gives(result, exponent))


def _are_moderate(exact: Term, a: Float, b: Float) -> Term:
    return all_of(a.is_finite, b.is_finite, a.value >= 0, b.value >= 0, exact <= power(1020))


def _is_a_little_above(result: Float, exact: Term) -> Term:
    return all_of(result.is_finite, exact <= result.value, result.value <= 2 * exact + 1)


# A radius must not overflow here, which the contracts of `up` leave open.
@promise(Float.unknown, lambda a, b: _are_moderate(a.value + b.value, a, b))
def add(result: Float, a: Float, b: Float) -> Term:
    return _is_a_little_above(result, a.value + b.value)


@promise(Float.unknown, lambda a, b: _are_moderate(a.value * b.value, a, b))
def mul(result: Float, a: Float, b: Float) -> Term:
    return _is_a_little_above(result, a.value * b.value)


_UPWARD = {"up::add": add, "up::mul": mul}


@claim_for_each(_UPWARD)
def does_not_overflow(name: str) -> None:
    a, b = Float.unknown("a"), Float.unknown("b")
    assume(_UPWARD[name].needs(a, b))
    result = Interpreter().run("numbers::ball", f"{name}(a, b)", a=a, b=b)
    assume(directed.CONTRACTS[name](result, a, b))
    show("its promise", True, _UPWARD[name].gives(result, a, b))


def _can_be_a_radius(spread: Struct, shift: Whole, exponent: Whole) -> Term:
    is_moderate = all_of(spread._0.is_finite, 0 <= spread._0.value, spread._0.value <= power(1019))
    is_short = all_of(N <= 4, 0 <= shift.value, shift.value < BITS)
    return all_of(is_moderate, is_short, within(exponent.value, limit() // 2))


@promise(optional(Magnitude.unknown), _can_be_a_radius)
def _radius(result: Struct, spread: Struct, shift: Whole, exponent: Whole) -> Term:
    if result.variant == "None":
        return True
    last_place = power(exponent.value - BITS * N - shift.value)
    total = spread._0.value * power(exponent.value) + last_place
    return all_of(result._0.is_finite, result._0.value >= total)


def _any_power_of_two(exponent: Whole) -> Value:
    return Float.of(2.0**exponent.value) if exponent.is_known else _power_of_two(exponent)


def _interpreter(opened: str) -> PreciseInterpreter:
    precise.begin()
    own = {"binary::power_of_two": _any_power_of_two, "LongBall::radius": _radius, **_UPWARD}
    return PreciseInterpreter.of(opened, others=own)


@claim
def radius() -> None:
    interpreter = _interpreter("LongBall::radius")
    shift, exponent = Whole.unknown("shift", "i32"), Whole.unknown("exponent", "i64")
    arguments = [struct("Up", Float.unknown("spread")), shift, exponent]
    assume(_radius.needs(*arguments))
    result = interpreter.run(MODULE, "Precise::radius(x[0], x[1], x[2])", x=arguments)
    for _, place in _power_of_two.calls:
        compare(place.value, -1022, 0)
    split(exponent.value - BITS * N - shift.value, exponent.value)
    show("its promise", True, _radius.gives(result, *arguments))


def _show_that_it_is_a_ball(result: Precise, worth: Term) -> None:
    """`worth` is what the midpoint was cut from."""
    unit, top = result.exponent - BITS * N, result.exponent - 1
    split(result.exponent, 1)
    cutting.cutting_keeps_the_top_bit(worth, as_real(unit), as_real(top))
    show("the result is a ball", True, result.is_proper)


@claim
def sum_of() -> None:
    interpreter = _interpreter("LongBall::inexact_sum")
    arguments = [Precise.unknown("a"), Precise.unknown("b"), truth("subtract")]
    result = interpreter.run(MODULE, "x[0].inexact_sum(x[1], x[2])", x=arguments)
    a, b, _ = arguments
    if "exponent" in interpreter.variables:
        exponent = interpreter["exponent"].value
        compare(exponent - 1, a.exponent, b.exponent)
        split(exponent, 1)
    if result.variant == "None":
        return
    shift, total = interpreter["shift"].value, interpreter["total"].read()
    split(exponent - shift - 1, 63 - shift)
    _show_that_it_is_a_ball(result._0, total.worth)
    show("its promise", True, precise.inexact_sum.gives(result, *arguments))


@lemma
def binades_multiply(a: Term, b: Term, p: Term, q: Term) -> Term:
    premise = all_of(p <= 2 * a, a < p, q <= 2 * b, b < q)
    return implies(premise, p * q <= 4 * (a * b), a * b < p * q)


@lemma
def signs_multiply(a: Term, b: Term, x: Term, y: Term) -> Term:
    is_signed = a * b == if_((a < 0) == (b < 0), x * y, -(x * y))
    return implies(all_of(size(a) == x, size(b) == y), is_signed)


@lemma
def products_scale(a: Term, b: Term, x: Term, y: Term, p: Term, q: Term) -> Term:
    premise = all_of(0 <= a, a <= x * p, 0 <= b, b <= y * q)
    return implies(premise, a * b <= (x * y) * (p * q))


@lemma
def sums_scale(x: Term, y: Term, total: Term, p: Term) -> Term:
    return implies(all_of(x + y <= total, 0 < p), x * p + y * p <= total * p)


@lemma
def moderate_products(x: Term, y: Term) -> Term:
    most = terms.power_of_two(502)
    return implies(all_of(0 <= x, x <= most, 0 <= y, y <= most), 0 <= x * y, x * y <= most * most)


def _solve_near(example: list[Term], solver: Solver, formulas: Sequence[Term]) -> tuple[Any, Any]:
    """Z3 is slow to find values that meet the assumptions, so it is offered some."""
    found = solve([*formulas, *example], [1])
    return found if found[0] == z3.sat else solver(formulas)


def _example(*balls: Precise) -> list[Term]:
    example = [N == 2, *(rad._0._0.value == 1 for rad, *_ in magnitude.over.calls)]
    for own in balls:
        example += [own.exponent == 0, power(own.exponent) == 1, 4 * own.size == 3, own.is_exact]
    return example


def _show_that_the_sizes_are_covered(*balls: Precise) -> None:
    """The source finds each in the unit of its ball's exponent, by a product in f64."""
    products = [(key[1], own) for key, own in current().results.items() if key[0] is multiply]
    introduce(-53)
    for ball, (digits, found) in zip(balls, products, strict=True):
        rounding.short_numbers_are_floats(digits.value, -53)
        split(ball.exponent, BITS)
        show("a size is exact", True, found.is_finite, found.value == digits.value * power(-53))
        is_covered = ball.size <= found.value * power(ball.exponent)
        show("a size is covered", True, found.value <= 1, is_covered)


def _show_that_the_top_bit_is_found(a: Precise, b: Precise, whole: Term, shift: Term) -> None:
    exponent = a.exponent + b.exponent
    split(exponent, a.exponent)
    split(exponent, BITS)
    compare(exponent - shift, exponent)
    binades_multiply(a.size, b.size, power(a.exponent), power(b.exponent))
    unit = power(exponent)
    show("the product is exact", True, whole == a.size * b.size, unit <= 4 * whole, whole < unit)
    show("its top bit is found", True, if_(2 * whole < unit, shift == 1, shift == 0))


def _show_that_the_spread_is_covered(a: Precise, b: Precise) -> None:
    """The source finds it in the unit of the product's exponent."""
    p, q, unit = (power(own) for own in (a.exponent, b.exponent, a.exponent + b.exponent))
    [(_, spread, *_)], (far_end, *parts) = _radius.calls, add.calls[0]
    sums_scale(*(own.value for own in parts), far_end.value, q)
    factors = [(a.rad.value, b.size + b.rad.value), (a.size, b.rad.value)]
    for exact, (_, x, y) in zip(factors, mul.calls, strict=True):
        products_scale(*exact, x.value, y.value, p, q)
    sums_scale(*(x.value * y.value for _, x, y in mul.calls), spread._0.value, unit)
    show("the spread is covered", True, sum(x * y for x, y in factors) <= spread._0.value * unit)


@claim
def product() -> None:
    interpreter = _interpreter("LongBall::inexact_product")
    a, b = Precise.unknown("a"), Precise.unknown("b")
    result = interpreter.run(MODULE, "a.inexact_product(b)", a=a, b=b)
    if not _radius.calls:
        return
    whole = interpreter["product"].read().worth
    current().solver = partial(_solve_near, _example(a, b), solve)
    _show_that_the_sizes_are_covered(a, b)
    if result.variant == "Some":
        _show_that_the_top_bit_is_found(a, b, whole, interpreter["shift"].value)

    # From here on, the lemmas say all that matters of products.
    current().solver = partial(_solve_near, _example(a, b), solve_linearly)
    for _, x, y in mul.calls:
        moderate_products(x.value, y.value)
    if result.variant == "Some":
        _show_that_it_is_a_ball(result._0, whole)
        _show_that_the_spread_is_covered(a, b)
        signs_multiply(a.mid, b.mid, a.size, b.size)
        show("its promise", True, precise.inexact_product.gives(result, a, b))
