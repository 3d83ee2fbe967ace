"""Rust's integers as whole numbers, for code whose integers are digits and exponents of reals.

It must be shown that no operation overflows, that a shift to the left loses no bits, and that a
cast keeps its value. Only a cast to a shorter unsigned type may cut.
"""

import operator as python
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import z3

from ..logic.path import assume, current, decide, require, symbol
from ..logic.powers import power
from ..logic.rounding import MIN_NORMAL, MIN_POSITIVE
from ..logic.terms import Term, all_of, any_of, if_, implies, not_, size, within
from .floats import Float, from_bits
from .frame import Frame
from .integers import WIDTHS, Int
from .interpreter import Interpreter
from .operators import cast
from .syntax import Node, Unsupported
from .values import NONE, Type, Unmergeable, Value, some

COMPARISONS = {"==": python.eq, "<": python.lt, "<=": python.le, ">": python.gt, ">=": python.ge}
_ARITHMETIC = {"+": python.add, "-": python.sub, "*": python.mul}
_FRACTION_BITS, _BIAS = 52, 1023
_INFINITY = 0x7FF << _FRACTION_BITS


def integer(name: str) -> Term:
    return symbol(name, z3.IntSort())


def as_integer(x: Term) -> Term:
    return z3.IntVal(x) if isinstance(x, int) else x


def chosen(condition: Term, yes: Term, no: Term) -> Term:
    """`if_` for integers."""
    if isinstance(condition, bool):
        return yes if condition else no
    return if_(condition, as_integer(yes), as_integer(no))


def worth(digits: Term, unit: Term) -> Term:
    """digits · 2^unit."""
    return z3.ToReal(as_integer(digits)) * power(unit)


@dataclass(frozen=True, eq=False)
class Whole(Int):
    @staticmethod
    def unknown(name: str, kind: str) -> "Whole":
        own = Whole(integer(name), kind)
        assume(own.fits(own.value))
        return own

    @staticmethod
    def of(other: Int) -> "Whole":
        """Of a known integer, a const generic, or a choice between known integers."""
        if other.is_known or z3.is_int(other.value):
            return Whole(other.value, other.name)
        condition, yes, no = other.value.children()
        return Whole(chosen(condition, yes.as_long(), no.as_long()), other.name)

    def fits(self, value: Term) -> Term:
        return all_of(self.limits[0] <= value, value <= self.limits[1])

    def _with(self, value: Term) -> "Whole":
        require(self.fits(value))
        return Whole(value, self.name)

    def typed(self, name: str) -> "Whole":
        return self if self.name or not name else Whole(0, name)._with(self.value)

    def cast(self, name: str) -> "Whole":
        if name.startswith("u") and self.name.startswith("u") and WIDTHS[name] < self.width:
            return Whole(self.value % (1 << WIDTHS[name]), name)
        return Whole(0, name)._with(self.value)

    def merged(self, condition: Term, other: Value) -> Value:
        if not (self.name or other.name):
            raise Unmergeable
        return Whole(chosen(condition, self.value, other.value), self.name or other.name)

    def operator(self, operator: str, *others: Value) -> Value:
        if self.is_known and all(own.is_known for own in others):
            known = Int(self.value, self.name).operator(operator, *others)
            return Whole.of(known) if isinstance(known, Int) else known
        if not others:
            return self._with(-self.value if operator == "-" else sum(self.limits) - self.value)
        if operator in ("<<", ">>"):
            return self._moved(operator, others[0].value)
        if self.name and others[0].name not in ("", self.name):
            raise Unsupported(f"`{operator}` was given a `{self.name}` and a `{others[0].name}`")
        own, x, y = self.typed(others[0].name), self.value, others[0].value
        if operator in COMPARISONS:
            return COMPARISONS[operator](x, y)
        if operator in _ARITHMETIC:
            return own._with(_ARITHMETIC[operator](x, y))
        if operator == "/" and isinstance(y, int) and y > 0:
            return own._with(chosen(x >= 0, x / y, -(-x / y)))
        if operator in ("&", "|"):
            bit = y if isinstance(y, int) and y.bit_count() == 1 else 1
            require((y == 0) | (y == bit))
            shared = chosen(as_integer(x) / bit % 2 == 1, y, 0)
            return own._with(shared if operator == "&" else x + y - shared)
        raise Unsupported(f"`{operator}` on an unknown whole number")

    def _moved(self, operator: str, by: Term) -> "Whole":
        require(all_of(0 <= by, by < self.width))
        if isinstance(by, int):
            return self._with(self.value * 2**by if operator == "<<" else self.value / 2**by)
        x, moved = self.value, integer("shifted")
        if operator == "<<":
            assume(implies(by >= 0, moved == worth(x, by)))
        else:
            assume(implies(by >= 0, worth(moved, by) <= x, x + 1 <= worth(moved + 1, by)))
        return self._with(moved)

    def _leading_zeros(self) -> "Whole":
        zeros = integer("zeros")
        top = worth(self.value, zeros)
        is_normal = all_of(2 ** (self.width - 1) <= top, top < 2**self.width, zeros < self.width)
        assume(implies(self.value == 0, zeros == self.width), zeros >= 0)
        assume(implies(all_of(self.value > 0, self.fits(self.value)), is_normal))
        require(self.value >= 0)
        return Whole(zeros, "u32")

    def _logarithm(self) -> "Whole":
        top = integer("top bit")
        is_top = all_of(
            power(top) <= self.value, self.value + 1 <= 2 * power(top), top < self.width
        )
        assume(top >= 0, implies(self.fits(self.value), is_top))
        return Whole(top, "u32")

    def _least_that(self, name: str, domain: Term, reaches: Value) -> "Whole":
        """The least natural number that `reaches` holds of."""
        least = integer(name)
        require(domain)
        assume(implies(domain, least >= 0, reaches(least), not_(reaches(least - 1))))
        return self._with(least)

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "as" and arguments[0] == Type("f64") and not self.is_known:
            require(within(self.value, 2**53))
            return Float(z3.ToReal(self.value), False, False, self.value < 0)
        if name == "as":
            return NotImplemented
        if self.is_known and all(own.is_known for own in arguments):
            return Int(self.value, self.name).method(name, arguments)
        x, y = self.value, arguments[0].value if arguments else 0
        match name:
            case "min" | "max":
                return self.merged(x <= y if name == "min" else x >= y, arguments[0])
            case "abs":
                return self._with(chosen(x >= 0, x, -x))
            case "abs_diff" if not self.is_signed:
                return self._with(chosen(x >= y, x - y, y - x))
            case "saturating_sub" if not self.is_signed:
                return self._with(chosen(x >= y, x - y, 0))
            case "pow" if y == 2:
                return self._with(x * x)
            case "div_ceil":
                return self._least_that("quotient", all_of(x >= 0, y > 0), lambda q: q * y >= x)
            case "isqrt":
                return self._least_that("root", x >= 0, lambda s: (s + 1) * (s + 1) > x)
            case "checked_ilog2":
                return some(self._logarithm()) if decide(x > 0) else NONE
            case "leading_zeros":
                return self._leading_zeros()
        return NotImplemented


def fields_of(bits: Term) -> tuple[Term, Term]:
    """The digits and the unit of the positive, normal f64 that has this encoding."""
    one = 2**_FRACTION_BITS
    return bits % one + one, bits / one - _BIAS - _FRACTION_BITS


def _is_encoding(bits: Term, x: Float) -> Term:
    """Of an f64 from +0 to +∞."""
    finite = if_(
        bits < 1 << _FRACTION_BITS, z3.ToReal(bits) * MIN_POSITIVE, worth(*fields_of(bits))
    )
    is_the_same = if_(bits == _INFINITY, x.is_infinite, all_of(x.is_finite, x.value == finite))
    return all_of(
        is_the_same, not_(x.is_negative), (x.value >= MIN_NORMAL) == (bits >= 1 << _FRACTION_BITS)
    )


def _from_bits(bits: Whole) -> Float:
    if bits.is_known:
        return from_bits(bits)
    x, is_a_size = Float.unknown("decoded"), all_of(0 <= bits.value, bits.value <= _INFINITY)
    require(is_a_size)
    assume(implies(is_a_size, _is_encoding(bits.value, x)))
    return x


def to_bits(x: Float) -> Whole:
    if x.known is not None:
        return Whole.of(x.method("to_bits", []))
    if (to_bits, x) not in current().results:
        current().results[to_bits, x] = Whole.unknown("bits", "u64")
    bits: Whole = current().results[to_bits, x]
    is_a_size = not_(any_of(x.is_nan, x.is_negative))
    require(is_a_size)
    assume(implies(is_a_size, bits.value <= _INFINITY, _is_encoding(bits.value, x)))
    return bits


def _integer_decode(x: Float) -> tuple[Whole, Whole, Whole]:
    """The digits, the unit and the sign, as `num_traits` has them. ±∞ is ±2^1024 there too."""
    digits, unit = Whole.unknown("digits", "u64"), Whole.unknown("unit", "i16")
    assume(implies(not_(x.is_nan), worth(digits.value, unit.value) == size(x.value)))
    return digits, unit, Whole(chosen(x.is_negative, -1, 1), "i8")


def _truncated(x: Float, name: str) -> Whole:
    """`x as name`, for an x that is in range or NaN."""
    result = Whole.unknown("truncated", name)
    require(any_of(x.is_nan, within(x.value, result.limits[1])))
    rest = if_(x.is_negative, result.value - x.value, x.value - result.value)
    is_cut = implies(within(x.value, result.limits[1]), 0 <= rest, rest < 1)
    assume(if_(x.is_nan, result.value == 0, is_cut))
    return result


_OF_FLOATS: dict[str, Callable[..., Value]] = {
    "to_bits": to_bits,
    "integer_decode": _integer_decode,
}


class WholeInterpreter(Interpreter):
    """Makes every integer a `Whole`."""

    def evaluate(self, node: Node, frame: Frame, expected: Type | None = None) -> Value:
        value = super().evaluate(node, frame, expected)
        return Whole.of(value) if type(value) is Int else value

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        if isinstance(receiver, Float) and name in _OF_FLOATS:
            return _OF_FLOATS[name](receiver)
        if name == "into" and isinstance(receiver, Whole):
            return Whole(receiver.value)
        return super()._method(receiver, name, given, frame, *rest)

    def _type_cast_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
        value, kind = self.evaluate(node["value"], frame), frame.type(node["type"])
        if isinstance(value, Float) and kind.name in WIDTHS:
            return _truncated(value, kind.name)
        return cast(value, kind)

    def _of_type(self, kind: Type, name: str, *rest: Any) -> Value:
        if (kind.name, name) == ("f64", "from_bits"):
            return _from_bits
        return super()._of_type(kind, name, *rest)
