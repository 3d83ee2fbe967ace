"""What a ball above f64 stands for, and what the functions that the rules call promise."""

from dataclasses import dataclass, replace
from typing import Any

import z3

from ..logic.path import assume, require, symbol, truth
from ..logic.powers import compare, power, split
from ..logic.terms import (
    Term,
    all_of,
    any_of,
    if_,
    implies,
    not_,
    real,
    size,
    within,
)
from ..rust.floats import Float
from ..rust.values import Opaque, Struct, Type, Value, struct
from ..rust.whole_numbers import Whole, chosen, integer
from . import ball as in_f64
from .exact import Exact
from .limbs import BITS, Limbs, Number
from .magnitude import Magnitude, least, limit, top
from .promise import optional, promise

# The capacity, in limbs. Each proof holds for all of them at once.
N = z3.Int("N")
CAPACITIES = all_of(2 <= N, N <= 64)
# The exponent of an infinity.
INFINITE = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Precise(Opaque):
    rad: Magnitude
    exponent: Term
    # The number of limbs in use.
    length: Term
    negative: Term
    # That of the midpoint. An infinity has a size above that of any finite midpoint.
    size: Term

    type = Type("LongBall", (Type("array", (Type("u64"), N)),))

    @staticmethod
    def unknown(name: str) -> "Precise":
        own = Precise(
            Magnitude.unknown(f"rad of {name}"),
            integer(f"exponent of {name}"),
            integer(f"length of {name}"),
            truth(f"{name} is −"),
            symbol(f"size of {name}"),
        )
        assume(own.is_proper)
        compare(own.exponent, limit(), limit() + 1)
        return own

    @staticmethod
    def of(own: Struct) -> "Precise":
        exponent, number = own.exponent.value, own.limbs.read()
        require(any_of(number.worth == 0, number.unit == exponent - BITS * N))
        return Precise(own.rad, exponent, own.len.value, own.negative, number.worth)

    @property
    def fields(self) -> dict[str, Value]:
        number = Number(self.size, self.exponent - BITS * N, (N - self.length, N))
        return {
            "rad": self.rad,
            "exponent": Whole(self.exponent, "i32"),
            "len": Whole(self.length, "u8"),
            "negative": self.negative,
            "limbs": Limbs.of(number),
        }

    def field(self, name: str) -> Value:
        return self.fields[name]

    def with_field(self, name: str, value: Value) -> "Precise":
        own = value.value if isinstance(value, Whole) else value
        return replace(self, **{"length" if name == "len" else name: own})

    def merged(self, condition: Term, other: Value) -> Value:
        return Precise(
            self.rad.merged(condition, other.rad),
            chosen(condition, self.exponent, other.exponent),
            chosen(condition, self.length, other.length),
            if_(condition, self.negative, other.negative),
            if_(condition, self.size, other.size),
        )

    def operator(self, operator: str, *others: Value) -> Value:
        """All that is said of `==` is what follows if it holds."""
        if operator != "==":
            return NotImplemented
        other, are_equal = others[0], truth("equal")
        alike = self.rad.value == other.rad.value, self.exponent == other.exponent
        assume(implies(are_equal, *alike, self.mid == other.mid))
        return are_equal

    @property
    def mid(self) -> Term:
        return if_(self.negative, -self.size, self.size)

    @property
    def is_bounded(self) -> Term:
        return self.rad.is_finite

    @property
    def is_finite(self) -> Term:
        return all_of(self.is_bounded, self.exponent != INFINITE)

    @property
    def is_centred(self) -> Term:
        return self.length == 0

    @property
    def is_exact(self) -> Term:
        return self.rad.value == 0

    @property
    def is_plain(self) -> Term:
        """Whether it is finite, or says nothing at all."""
        return any_of(self.is_finite, self.is_centred)

    @property
    def is_proper(self) -> Term:
        """What holds of every ball, and must be shown of each result."""
        is_zero = all_of(self.size == 0, self.exponent == 0, not_(self.negative))
        is_infinity = all_of(
            self.exponent == INFINITE, self.is_exact, 2 * self.size == power(self.exponent)
        )
        is_normal = all_of(
            *(0 < self.length, self.length <= N),
            *(power(self.exponent) <= 2 * self.size, self.size < power(self.exponent)),
            any_of(within(self.exponent, limit()), is_infinity),
            any_of(self.is_bounded, self.exponent > 0),
        )
        return if_(self.is_centred, is_zero, is_normal)

    def covers(self, x: Term, spread: Term = 0) -> Term:
        """Whether it holds every number within `spread` of x."""
        return size(x - self.mid) + spread <= self.rad.value

    def holds(self, x: Exact) -> Term:
        """An unbounded ball says nothing, unless it is vast."""
        has_its_sign = (x.value < 0) == self.negative
        is_infinity = all_of(x.is_infinite, not_(x.is_undefined), has_its_sign)
        is_inside = if_(self.is_finite, all_of(x.is_real, self.covers(x.value)), is_infinity)
        is_vast = all_of(x.is_real, has_its_sign, 2 * size(x.value) >= power(self.exponent))
        return if_(self.is_bounded, is_inside, any_of(self.is_centred, is_vast))


def begin() -> None:
    """What every claim about these balls starts from."""
    assume(CAPACITIES)
    split(limit() + 1, 1)
    compare(limit(), 64)
    compare(-limit(), -64)


def _are_finite(*arguments: Value) -> Term:
    return all_of(*(own.is_finite for own in arguments if isinstance(own, Precise)))


def _is_a_precision(limbs: Whole) -> Term:
    return all_of(1 <= limbs.value, limbs.value <= N)


def unknown_precision() -> Whole:
    limbs = Whole(integer("limbs"), "usize")
    assume(_is_a_precision(limbs))
    return limbs


def unknown_unrounded(name: str) -> Struct:
    worth, unit, length = symbol(f"worth of {name}"), integer("unit"), integer("length")
    assume(worth >= 0, 0 <= length, length <= 3 * N, within(unit, 1 << 34))
    digits = Limbs.of(Number(worth, unit, (0, length))), Whole(unit, "i64")
    rad = Magnitude.unknown(f"rad of {name}")
    return struct("Unrounded", negative=truth(f"{name} is −"), digits=digits, rad=rad)


def size_of(unrounded: Struct) -> Term:
    (limbs, unit), number = unrounded.digits, unrounded.digits[0].read()
    if not limbs.buffer.number:
        return number.worth
    shift = unit.value - number.unit
    return if_(shift == 0, number.worth, number.worth * power(shift))


def mid_of(unrounded: Struct) -> Term:
    return if_(unrounded.negative, -size_of(unrounded), size_of(unrounded))


# `claims/precise_rounding.py` proves these.


@promise(Magnitude.unknown)
def mid_above(result: Magnitude, a: Precise) -> Term:
    return result.covers(a.size)


@promise(Magnitude.unknown)
def mid_below(result: Magnitude, a: Precise) -> Term:
    return all_of(result.is_finite, result.value <= a.size)


def _can_round(x: Struct, limbs: Whole) -> Term:
    digits, unit = x.digits
    is_modest = all_of(within(unit.value, 1 << 34), digits.length <= 3 * N)
    return all_of(is_modest, _is_a_precision(limbs))


@promise(Precise.unknown, _can_round)
def rounded_inline(result: Precise, x: Struct, _: Whole) -> Term:
    is_in_range = all_of(x.rad.value == 0, least() <= size_of(x), size_of(x) < top())
    return all_of(
        result.is_plain,
        implies(result.is_bounded, result.covers(mid_of(x), x.rad.value)),
        implies(
            is_in_range,
            result.size <= size_of(x),
            not_(result.is_centred),
            size_of(x) < power(result.exponent),
        ),
    )


# `claims/precise_arithmetic.py` and `claims/precise_inexact.py` prove these.


def _total(a: Precise, b: Precise, subtract: Term) -> tuple[Term, Term]:
    """The sum of the midpoints, and that of the radii."""
    return a.mid + if_(subtract, -b.mid, b.mid), a.rad.value + b.rad.value


def _can_sum(operands: list[Precise], _: Term, limbs: Whole, room: tuple[Limbs, Limbs]) -> Term:
    are_ordinary = (all_of(own.is_finite, not_(own.is_centred)) for own in operands)
    has_room = (all_of(own.buffer.number is None, own.length >= N + 2) for own in room)
    return all_of(*are_ordinary, *has_room, _is_a_precision(limbs))


@promise(unknown_unrounded, _can_sum)
def unrounded_sum(result: Struct, operands: list[Precise], subtract: Term, *_: Value) -> Term:
    mid, rad = _total(operands[0], operands[1], subtract)
    return result.rad.covers(size(mid - mid_of(result)) + rad)


@promise(Precise.unknown, lambda *arguments: _is_a_precision(arguments[-1]))
def sum_of(result: Precise, a: Precise, b: Precise, subtract: Term, _: Whole) -> Term:
    return all_of(
        implies(all_of(a.is_plain, b.is_plain), result.is_plain),
        implies(result.is_finite, _are_finite(a, b), result.covers(*_total(a, b, subtract))),
    )


@promise(optional(Precise.unknown))
def inexact_sum(result: Struct, a: Precise, b: Precise, subtract: Term) -> Term:
    if result.variant == "None":
        return True
    return all_of(_are_finite(result._0, a, b), result._0.covers(*_total(a, b, subtract)))


@promise(optional(Precise.unknown))
def inexact_product(result: Struct, a: Precise, b: Precise) -> Term:
    if result.variant == "None":
        return True
    spread = a.size * b.rad.value + a.rad.value * (b.size + b.rad.value)
    return all_of(_are_finite(result._0, a, b), result._0.covers(a.mid * b.mid, spread))


# `claims/precise_branch.py` proves these.


@promise(Magnitude.unknown, _are_finite)
def least_gap(result: Magnitude, a: Precise, b: Precise, _: Magnitude) -> Term:
    return result.value <= size(a.mid - b.mid)


@promise(Precise.unknown)
def greater(result: Precise, a: Precise, b: Precise) -> Term:
    reach = a.rad.value + b.rad.value
    is_decided = any_of(reach == 0, size(a.mid - b.mid) > reach, not_(_are_finite(a, b)))
    return all_of(
        result.is_bounded == all_of(a.is_bounded, b.is_bounded),
        implies(result.is_bounded, result.mid == if_(a.mid > b.mid, 1, 0)),
        implies(result.is_exact, is_decided),
        implies(reach == 0, result.is_exact),
    )


# `claims/precise_conversions.py` proves this.


@promise(in_f64.unknown_ball)
def to_ball(result: Struct, a: Precise) -> Term:
    """Of a finite ball, the midpoint is the nearest f64, or an infinity with no bound."""
    mid, rad = result.mid, result.rad
    after = mid.method("next_up", [])
    is_inside = all_of(mid.is_finite, size(a.mid - mid.value) + a.rad.value <= rad.value)
    is_near = all_of(not_(mid.is_nan), any_of(after.is_infinite, a.mid <= after.value))
    is_the_same = all_of(a.is_bounded, mid.is_infinite, (mid.value < 0) == a.negative)
    return all_of(
        rad.compared(">=", 0.0),
        implies(a.is_finite, is_near),
        implies(rad.is_finite, if_(a.is_finite, is_inside, is_the_same)),
    )


# These are assumed. They only read or lay out a midpoint's limbs, and hold no term of a radius.


def of_a_power(negative: Term, exponent: Whole) -> Precise:
    """`power_of_two`."""
    return Precise(Magnitude(real(0)), exponent.value, 1, negative, power(exponent.value) / 2)


def normal(negative: Term, exponent: Whole, limbs: Limbs, rad: Magnitude) -> Precise:
    number, length = limbs.read(), integer("length")
    require(all_of(limbs.length == N, number.unit == exponent.value - BITS * N))
    assume(1 <= length, length <= N)
    return Precise(rad, exponent.value, length, negative, number.worth)


@promise(Precise.unknown)
def from_f64(result: Precise, x: Float) -> Term:
    is_infinity = all_of(result.exponent == INFINITE, result.negative == (x.value < 0))
    is_the_same = if_(x.is_infinite, is_infinity, all_of(result.is_finite, result.mid == x.value))
    is_unbounded = all_of(not_(result.is_bounded), result.is_centred)
    return if_(x.is_nan, is_unbounded, all_of(result.is_exact, is_the_same))


@promise(Float.unknown)
def estimate(*_: Value) -> Term:
    return True


@dataclass(frozen=True)
class _Order(Opaque):
    a: Term
    b: Term

    type = Type("Ordering")

    def method(self, name: str, arguments: list[Value]) -> Value:
        return {"is_ge": self.a >= self.b, "is_gt": self.a > self.b}[name]


def compare_midpoints(a: Precise, b: Precise) -> _Order:
    return _Order(a.mid, b.mid)


SUMMARIES: dict[str, Any] = {
    "LongBall::mid_above": mid_above,
    "LongBall::mid_below": mid_below,
    "Unrounded::rounded_inline": rounded_inline,
    "arithmetic::sum": unrounded_sum,
    "LongBall::sum": sum_of,
    "LongBall::inexact_sum": inexact_sum,
    "LongBall::inexact_product": inexact_product,
    "LongBall::least_gap": least_gap,
    "LongBall::greater": greater,
    "LongBall::power_of_two": of_a_power,
    "LongBall::normal": normal,
    "LongBall::to_ball": to_ball,
    "LongBall::estimate": estimate,
    "LongBall::compare_midpoints": compare_midpoints,
}
