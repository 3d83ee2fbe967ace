"""Rust's f64: the machine's where it is known, and a real number where it is not.

An operation gives `round64` of its exact result, or ±∞ if that is beyond the largest f64. ±∞ is
held as ±2^1024, so that the order of floats is that of their values.
"""

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from ..logic import rounding
from ..logic.path import assume, current, require, symbol, truth
from ..logic.rounding import MAX, MIN_NORMAL, round64
from ..logic.statements import F64
from ..logic.terms import (
    Term,
    all_of,
    any_of,
    differs,
    floor,
    if_,
    implies,
    nearest_integer,
    not_,
    power_of_two,
    real,
    size,
    within,
)
from .integers import Int
from .syntax import Unsupported
from .values import Opaque, Type, Value

INFINITY = power_of_two(1024)
_EXPONENT_BITS = 0x7FF << 52


@dataclass(frozen=True, eq=False)
class Float(F64, Opaque):
    is_nan: Term
    is_infinite: Term
    # The sign, which says more than the value only at 0.
    is_negative: Term
    known: float | None = None

    type = Type("f64")

    @staticmethod
    def of(x: float) -> "Float":
        is_negative = math.copysign(1, x) < 0
        value = real(x) if math.isfinite(x) else -INFINITY if is_negative else INFINITY
        return Float(value, math.isnan(x), math.isinf(x), is_negative, float(x))

    @staticmethod
    def unknown(name: str) -> "Float":
        value, is_nan, is_negative = symbol(name), truth(f"{name} is NaN"), truth(f"{name} is −")
        is_beyond = any_of(value == INFINITY, value == -INFINITY)
        assume(any_of(within(value, MAX), is_beyond))
        assume(implies(value < 0, is_negative), implies(value > 0, not_(is_negative)))
        return Float(value, is_nan, all_of(not_(is_nan), is_beyond), is_negative)

    def _identity(self) -> tuple[object, ...]:
        fields = (self.value, self.is_nan, self.is_infinite, self.is_negative)
        return tuple(own if isinstance(own, bool) else ("term", own.get_id()) for own in fields)

    def __eq__(self, other: object) -> bool:
        """Whether they are the same terms, so that an operation on them is done once."""
        return isinstance(other, Float) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    @cached_property
    def is_finite(self) -> Term:
        return not_(any_of(self.is_nan, self.is_infinite))

    @cached_property
    def is_zero(self) -> Term:
        return self.known == 0 if self.known is not None else self.value == 0

    def __neg__(self) -> "Float":
        if self.known is not None:
            return Float.of(-self.known)
        return Float(-self.value, self.is_nan, self.is_infinite, not_(self.is_negative))

    def __abs__(self) -> "Float":
        if self.known is not None:
            return Float.of(abs(self.known))
        return Float(size(self.value), self.is_nan, self.is_infinite, False)

    def _sign_bit(self) -> Term:
        """Rust leaves that of a NaN open."""
        if self.is_nan is False:
            return self.is_negative
        return if_(self.is_nan, truth("sign of a NaN"), self.is_negative)

    def compared(self, operator: str, other: "Float | float") -> Term:
        other = other if isinstance(other, Float) else Float.of(other)
        a, b = self.value, other.value
        if self.known is not None and other.known is not None:
            a, b = self.known, other.known
        method = {"==": "eq", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}[operator]
        return all_of(not_(self.is_nan), not_(other.is_nan), getattr(a, f"__{method}__")(b))

    def merged(self, condition: Term, other: Value) -> Value:
        if isinstance(condition, bool):
            return self if condition else other
        fields = ("value", "is_nan", "is_infinite", "is_negative")
        return Float(*(if_(condition, getattr(self, own), getattr(other, own)) for own in fields))

    def operator(self, operator: str, *others: Value) -> Value:
        if not others:
            return -self
        if operator == "-":
            return _apply(add, self, -others[0])
        if operation := {"+": add, "*": multiply, "/": divide}.get(operator):
            return _apply(operation, self, others[0])
        return self.compared(operator, others[0])

    def method(self, name: str, arguments: list[Value]) -> Value:
        match name:
            case "is_nan" | "is_infinite" | "is_finite":
                return getattr(self, name)
            case "is_normal":
                return all_of(self.is_finite, abs(self).compared(">=", sys.float_info.min))
            case "is_sign_negative":
                return self._sign_bit()
            case "is_sign_positive":
                return not_(self._sign_bit())
            case "abs":
                return abs(self)
            case "signum":
                one = Float.of(-1).merged(self.is_negative, Float.of(1))
                return self.merged(self.is_nan, one)
            case "max":
                return _maximum(self, arguments[0])
            case "min":
                return -_maximum(-self, -arguments[0])
            case "clamp":
                low, high = arguments
                require(low.compared("<=", high))
                raised = low.merged(self.compared("<", low), self)
                return high.merged(self.compared(">", high), raised)
            case "copysign":
                return (-abs(self)).merged(arguments[0]._sign_bit(), abs(self))
            case "ceil":
                return -_apply(round_down, -self)
            case "next_down":
                return -_apply(next_up, -self)
            case "to_bits":
                if self.known is None:
                    return Bits(self)
                return Int(int.from_bytes(struct.pack(">d", self.known)), "u64")
        return _apply(_METHODS[name], self, *arguments) if name in _METHODS else NotImplemented


def from_bits(bits: Value) -> Float:
    if isinstance(bits, Bits):
        return bits.of
    return Float.of(struct.unpack(">d", int(bits.typed("u64")).to_bytes(8))[0])


@dataclass(frozen=True, eq=False)
class Bits(Opaque):
    """The encoding of an unknown f64. `claims/encoding.py` holds these to the theory of floats."""

    of: Float

    type = Type("u64")

    def operator(self, operator: str, *others: Value) -> Value:
        x, other = self.of, others[0]
        result = Float.unknown("decoded")
        if operator == "&" and isinstance(other, Bits):
            # Nothing is said unless both are the same number.
            y = other.of
            sign = result.is_negative == all_of(x.is_negative, y.is_negative)
            assume(implies(x.compared("==", y), result.compared("==", x), sign))
        elif operator == "&" and other.is_known and other.value == _EXPONENT_BITS:
            rounding.binades_are_near(x.value)
            binade = if_(size(x.value) >= MIN_NORMAL, rounding.binade(x.value), 0)
            assume(not_(result.is_nan), not_(result.is_negative))
            assume(result.value == if_(x.is_finite, binade, INFINITY))
        elif operator == "+":
            is_next = all_of(other.operator("==", Int(1)), x.is_finite, not_(x.is_negative))
            assume(implies(is_next, result.compared("==", _apply(next_up, x))))
            return Bits(x.merged(other.operator("==", Int(0)), result))
        else:
            raise Unsupported(f"`{operator}` on the bits of an unknown f64")
        return Bits(result)

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name != "saturating_sub":
            return NotImplemented
        x, count, result = self.of, arguments[0], Float.unknown("decoded")
        before = x.merged(x.is_zero, -_apply(next_up, -x))
        is_previous = all_of(count.operator("==", Int(1)), x.is_finite, not_(x.is_negative))
        assume(implies(is_previous, result.compared("==", before), not_(result.is_negative)))
        return Bits(x.merged(count.operator("==", Int(0)), result))


def _apply(operation: Callable[..., Float], *operands: Float) -> Float:
    known = [own.known for own in operands if own.known is not None]
    if len(known) == len(operands):
        return Float.of(_ON_THE_MACHINE[operation](*known))
    key = (operation, *operands)
    if key not in current().results:
        current().results[key] = operation(*operands)
    return current().results[key]  # type: ignore[no-any-return]


def _result(name: str, value: Term, is_nan: Term, is_infinite: Term, sign: Term) -> Float:
    """`value` unless it overflows. `sign` is that of a 0, and of the result if it `is_infinite`."""
    result = Float.unknown(name)
    clamped = if_(value > MAX, INFINITY, if_(value < -MAX, -INFINITY, value))
    assume(
        result.is_nan == is_nan,
        result.value == if_(is_infinite, if_(sign, -INFINITY, INFINITY), clamped),
        implies(result.value == 0, result.is_negative == sign),
    )
    return result


def _rounded(exact: Term) -> Term:
    rounding.rounding_errs_little(exact)
    return round64(exact)


def _infinite_sum(a: Term, a_is_negative: Term, b: Float) -> tuple[Term, Term, Term]:
    """Whether a sum is NaN, whether it is infinite, and its sign if so. `a` says if that term is."""
    is_nan = any_of(b.is_nan, all_of(a, b.is_infinite, differs(a_is_negative, b.is_negative)))
    return is_nan, any_of(a, b.is_infinite), if_(a, a_is_negative, b.is_negative)


def add(a: Float, b: Float) -> Float:
    rounding.small_sums_are_exact(a, b)
    is_nan, is_infinite, sign = _infinite_sum(a.is_infinite, a.is_negative, b)
    sign = if_(is_infinite, sign, all_of(a.is_negative, b.is_negative))
    return _result("sum", _rounded(a.value + b.value), any_of(a.is_nan, is_nan), is_infinite, sign)


def _infinite_product(a: Float, b: Float) -> tuple[Term, Term, Term]:
    """Whether a product is NaN, whether it is infinite, and its sign."""
    is_infinite = any_of(a.is_infinite, b.is_infinite)
    is_nan = any_of(a.is_nan, b.is_nan, all_of(is_infinite, any_of(a.is_zero, b.is_zero)))
    return is_nan, is_infinite, differs(a.is_negative, b.is_negative)


def multiply(a: Float, b: Float) -> Float:
    return _result("product", _rounded(a.value * b.value), *_infinite_product(a, b))


def multiply_add(a: Float, b: Float, c: Float) -> Float:
    product_is_nan, product_is_infinite, product_sign = _infinite_product(a, b)
    is_nan, is_infinite, sign = _infinite_sum(product_is_infinite, product_sign, c)
    exact = a.value * b.value + c.value
    sign = if_(is_infinite, sign, if_(exact == 0, all_of(product_sign, c.is_negative), exact < 0))
    return _result("fused", _rounded(exact), any_of(product_is_nan, is_nan), is_infinite, sign)


def quotient(a: Term, b: Term) -> Term:
    """The real a / b, if b is not 0."""
    return _solution("quotient", (a, b), lambda q: implies(b != 0, q * b == a))


def root(a: Term) -> Term:
    """The real √a, if a is not negative."""
    return _solution("root", (a,), lambda s: implies(a >= 0, s >= 0, s * s == a))


def _solution(name: str, operands: tuple[Term, ...], equation: Callable[[Term], Term]) -> Term:
    key = (name, *(own.get_id() for own in operands))
    if key not in current().results:
        current().results[key] = symbol(f"exact {name}"), operands
        assume(equation(current().results[key][0]))
    return current().results[key][0]


def divide(a: Float, b: Float) -> Float:
    is_invalid = any_of(all_of(a.is_zero, b.is_zero), all_of(a.is_infinite, b.is_infinite))
    return _result(
        "quotient",
        if_(b.is_infinite, 0, _rounded(quotient(a.value, b.value))),
        any_of(a.is_nan, b.is_nan, is_invalid),
        any_of(a.is_infinite, b.is_zero),
        differs(a.is_negative, b.is_negative),
    )


def square_root(a: Float) -> Float:
    is_nan = any_of(a.is_nan, a.value < 0)
    return _result("root", _rounded(root(a.value)), is_nan, a.is_infinite, a.is_negative)


def round_down(a: Float) -> Float:
    return _to_integer(a, floor(a.value))


def round_ties_even(a: Float) -> Float:
    return _to_integer(a, nearest_integer(a.value))


def _to_integer(a: Float, integer: Term) -> Float:
    # That is what makes the result an f64.
    rounding.integers_beside_floats_are_floats(a)
    return _result("integer", integer, a.is_nan, a.is_infinite, a.is_negative)


def next_up(a: Float) -> Float:
    rounding.successors_are_next(a)
    after = if_(a.value < -MAX, -MAX, rounding.successor(a.value))
    return _result("next", after, a.is_nan, False, True)


def _maximum(a: Float, b: Float) -> Float:
    """It passes over a NaN. Rust leaves open which of two zeros it gives."""
    is_known = a.known is not None and b.known is not None
    at_a_tie = is_known or truth("first of a tie")
    wins = any_of(b.is_nan, a.compared(">", b), all_of(a.compared("==", b), at_a_tie))
    return a.merged(wins, b)  # type: ignore[no-any-return]


def _divide_on_the_machine(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _multiply_add_on_the_machine(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if abs(exact) >= Fraction(sys.float_info.max) + 2**970:
        return math.inf if exact > 0 else -math.inf
    return float(exact) if exact else a * b + c


def _to_integer_on_the_machine(how: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(how(a), a) if math.isfinite(a) else a


_METHODS: dict[str, Callable[..., Float]] = {
    "mul_add": multiply_add,
    "sqrt": square_root,
    "floor": round_down,
    "round_ties_even": round_ties_even,
    "next_up": next_up,
}
_ON_THE_MACHINE: dict[Callable[..., Float], Callable[..., float]] = {
    add: lambda a, b: a + b,
    multiply: lambda a, b: a * b,
    divide: _divide_on_the_machine,
    multiply_add: _multiply_add_on_the_machine,
    square_root: lambda a: math.sqrt(a) if a >= 0 else math.nan,
    round_down: _to_integer_on_the_machine(math.floor),
    round_ties_even: _to_integer_on_the_machine(round),
    next_up: lambda a: math.nextafter(a, math.inf),
}
