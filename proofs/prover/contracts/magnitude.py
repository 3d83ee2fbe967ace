"""What a `Magnitude` stands for, and what it promises. `claims/magnitude.py` proves that."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from ..logic import calculus
from ..logic.path import assume, symbol
from ..logic.powers import power
from ..logic.rounding import MIN_NORMAL
from ..logic.terms import (
    Term,
    all_of,
    any_of,
    greater_of,
    if_,
    implies,
    lesser_of,
    not_,
    real,
    size,
    within,
)
from ..rust.floats import Float
from ..rust.interpreter import Interpreter
from ..rust.values import Opaque, Struct, Type, Value, struct
from ..rust.whole_numbers import COMPARISONS, Whole, chosen, worth
from .promise import Promise, optional, promise
from .upward import Size

MODULE = "numbers::precise::magnitude"
# The encoding is an exponent field, above this many bits of a fraction.
FRACTION = 1 << 31


@cache
def limit() -> int:
    return int(Interpreter().run(MODULE, "EXPONENT_LIMIT"))


def top() -> Term:
    """What ∞ is held as, so that the order of magnitudes is that of their values."""
    return power(limit())


def least() -> Term:
    return power(-limit()) / 2


def fields(bits: Term) -> tuple[Term, Term]:
    """The digits and the exponent of an encoding."""
    field = bits // FRACTION if isinstance(bits, int) else bits / FRACTION
    return bits % FRACTION + FRACTION, field - limit() - 1


def value_of(digits: Term, exponent: Term) -> Term:
    return if_(exponent < -limit(), real(0), worth(digits, exponent) / (2 * FRACTION))


@dataclass(frozen=True, eq=False)
class Magnitude(Opaque):
    value: Term

    type = Type("Magnitude")

    @classmethod
    def unknown(cls, name: str) -> Any:
        own = cls(symbol(name))
        assume(own.is_in_range)
        return own

    @staticmethod
    def of(constant: Struct) -> "Magnitude":
        digits, exponent = fields(int(constant._0))
        is_top = (digits, exponent) == (FRACTION, limit() + 1)
        return Magnitude(top() if is_top else value_of(digits, exponent))

    @property
    def is_in_range(self) -> Term:
        return all_of(any_of(self.value == 0, least() <= self.value), self.value <= top())

    @property
    def is_finite(self) -> Term:
        return self.value < top()

    @property
    def size(self) -> Size:
        return Size(self.value, self.is_finite)

    def covers(self, x: Term) -> Term:
        return any_of(self.value >= x, not_(self.is_finite))

    def operator(self, operator: str, *others: Value) -> Value:
        if operator not in COMPARISONS:
            return NotImplemented
        return COMPARISONS[operator](self.value, others[0].value)

    def merged(self, condition: Term, other: Value) -> Value:
        return Magnitude(if_(condition, self.value, other.value))


def _is_clamped(result: Magnitude, x: Term) -> Term:
    return result.value == lesser_of(greater_of(x, least()), top())


def _is_modest(*arguments: Value) -> Term:
    """Whether the last argument, an exponent, is far from overflowing an i64."""
    return within(arguments[-1].value, 1 << 40)


def _are_normal(digits: Whole, exponent: Whole) -> Term:
    are_normal = all_of(FRACTION <= digits.value, digits.value <= 2 * FRACTION)
    return all_of(are_normal, within(exponent.value, 1 << 50))


_promise = partial(promise, Magnitude.unknown)


@_promise(_are_normal)
def encode(result: Magnitude, digits: Whole, exponent: Whole) -> Term:
    return _is_clamped(result, worth(digits.value, exponent.value) / (2 * FRACTION))


@_promise(_is_modest)
def power_of_two(result: Magnitude, exponent: Whole) -> Term:
    return _is_clamped(result, power(exponent.value))


@_promise(_is_modest)
def above(result: Magnitude, digits: Whole, unit: Whole) -> Term:
    """An odd number of 64 bits is always rounded."""
    is_rounded = all_of(digits.value >= 1 << 63, digits.value % 2 == 1)
    return result.covers(worth(digits.value + chosen(is_rounded, 1, 0), unit.value))


@_promise(_is_modest)
def below(result: Magnitude, digits: Whole, unit: Whole) -> Term:
    return all_of(result.is_finite, result.value <= worth(digits.value, unit.value))


@_promise()
def above_f64(result: Magnitude, x: Float) -> Term:
    return implies(result.is_finite, x.is_finite, result.value >= size(x.value))


@_promise()
def below_f64(result: Magnitude, x: Float) -> Term:
    return all_of(result.is_finite, result.value <= if_(x.compared(">", 0.0), x.value, 0))


@promise(Float.unknown)
def to_f64(result: Float, a: Magnitude) -> Term:
    is_above = all_of(a.is_finite, result.value >= a.value)
    is_exact = if_(result.is_finite, result.value == a.value, result.value <= a.value)
    return all_of(
        result.compared(">=", 0.0),
        implies(result.is_finite, is_above),
        implies(a.value >= 4 * MIN_NORMAL, is_exact),
    )


@promise(partial(Whole.unknown, kind="i64"))
def exponent(result: Whole, a: Magnitude) -> Term:
    is_least = any_of(a.value == 0, power(result.value) <= 2 * a.value)
    return all_of(within(result.value, limit() + 1), a.value < power(result.value), is_least)


@_promise(_is_modest)
def scaled(result: Magnitude, a: Magnitude, by: Whole) -> Term:
    is_kept = any_of(a.value == 0, not_(a.is_finite))
    return if_(is_kept, result.value == a.value, _is_clamped(result, a.value * power(by.value)))


@_promise()
def plus(result: Magnitude, a: Magnitude, b: Magnitude) -> Term:
    total = a.value + b.value
    is_exact = implies(any_of(a.value == 0, b.value == 0), result.value == total)
    return all_of(result.covers(total), is_exact)


@_promise()
def times(result: Magnitude, a: Magnitude, b: Magnitude) -> Term:
    return implies(result.is_finite, a.is_finite, b.is_finite, result.value >= a.value * b.value)


@_promise()
def div(result: Magnitude, a: Magnitude, b: Magnitude) -> Term:
    return implies(result.is_finite, a.is_finite, b.value > 0, result.value * b.value >= a.value)


@_promise()
def excess_below(result: Magnitude, a: Magnitude, b: Magnitude) -> Term:
    return result.value <= greater_of(a.value - b.value, 0)


@_promise()
def excess_above(result: Magnitude, a: Magnitude, b: Magnitude) -> Term:
    return result.covers(a.value - b.value)


@_promise()
def exp(result: Magnitude, x: Float) -> Term:
    is_above = result.value >= calculus.exp(greater_of(x.value, -limit()))
    return implies(result.is_finite, x.compared("<", math.inf), is_above)


def _unknown_up(name: str) -> Struct:
    return struct("Up", Float.unknown(name))


@promise(optional(_unknown_up), lambda _, unit: within(unit.value, limit() // 4))
def over(result: Struct, a: Magnitude, unit: Whole) -> Term:
    if result.variant == "None":
        return True
    x = result._0._0
    is_moderate = all_of(x.is_finite, power(-500) <= x.value, x.value <= power(500))
    return all_of(a.is_finite, is_moderate, x.value * power(unit.value) >= a.value)


def _stays_in_range(x: Struct, unit: Whole) -> Term:
    return all_of(x._0.is_finite, x._0.value >= MIN_NORMAL, within(unit.value, limit() // 2))


@_promise(_stays_in_range)
def in_units(result: Magnitude, x: Struct, unit: Whole) -> Term:
    return all_of(result.is_finite, result.value >= x._0.value * power(unit.value))


PROMISES: dict[str, Promise] = {
    f"Magnitude::{own.gives.__name__}": own
    for own in (
        *(encode, power_of_two, above, below, above_f64, below_f64, to_f64, exponent),
        *(scaled, plus, times, div, excess_below, excess_above, exp, over, in_units),
    )
}
