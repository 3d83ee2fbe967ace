"""The contract of the trait `Upward`, and a type of which nothing else is known.

Each contract takes the result and then the operands, as `Size`s. It must hold for all operands,
and the result must again be a number from 0 to ∞.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..logic.calculus import exp, ln
from ..logic.path import assume, require, symbol, truth
from ..logic.rounding import MAX
from ..logic.terms import Term, all_of, any_of, greater_of, if_, implies, lesser_of, not_, real
from ..rust.floats import Float
from ..rust.operators import METHODS
from ..rust.values import Opaque, Type, Value
from .contract import Contract, summary
from .directed import are_finite


@dataclass(frozen=True, eq=False)
class Size(Opaque):
    """A number that is not negative, or else ∞ or NaN, whose `value` means nothing."""

    value: Term
    is_finite: Term
    # Only `Up` has this. Dividing by it would give −∞.
    is_minus_zero: Term = False

    type = Type("Size")

    @staticmethod
    def unknown(name: str) -> "Size":
        size = Size(symbol(name), truth(f"{name} is finite"), truth(f"{name} is −0"))
        assume(size.value >= 0, implies(size.is_minus_zero, size.is_finite, size.value == 0))
        return size

    @staticmethod
    def of(x: Float) -> "Size":
        """For an f64 that is not below 0."""
        return Size(x.value, x.is_finite, all_of(x.compared("==", 0.0), x.is_negative))

    @property
    def is_divisor(self) -> Term:
        return all_of(self.is_finite, not_(self.is_minus_zero))

    def covers(self, x: Term) -> Term:
        return implies(self.is_finite, self.value >= x)

    def argument_type(self) -> Type:
        return self.type

    def operator(self, operator: str, *others: Value) -> Value:
        return self.method(METHODS[operator], list(others))

    def method(self, name: str, arguments: list[Value]) -> Value:
        return summary(f"Size::{name}", CONTRACTS[name], Size.unknown)(self, *arguments)


def _upper_bound(result: Size, operands: list[Size], *conditions: Term) -> Term:
    return implies(result.is_finite, are_finite(*operands), *conditions)


def _is(result: Size, x: Term) -> Term:
    return all_of(result.is_finite, result.value == x)


def one(result: Size) -> Term:
    return _is(result, 1)


def above(result: Size, x: Float) -> Term:
    """The caller must not pass a number below 0."""
    return implies(result.is_finite, x.is_finite, result.value >= x.value)


def add(result: Size, a: Size, b: Size) -> Term:
    return _upper_bound(result, [a, b], result.value >= a.value + b.value)


def mul(result: Size, a: Size, b: Size) -> Term:
    return _upper_bound(result, [a, b], result.value >= a.value * b.value)


def mul_add(result: Size, a: Size, b: Size, c: Size) -> Term:
    return _upper_bound(result, [a, b, c], result.value >= a.value * b.value + c.value)


def div(result: Size, a: Size, b: Size) -> Term:
    is_above = implies(b.is_finite, b.value > 0, result.value * b.value >= a.value)
    return any_of(b.is_minus_zero, _upper_bound(result, [a], is_above))


def root(result: Size, a: Size) -> Term:
    return _upper_bound(result, [a], result.value * result.value >= a.value)


def at_least(result: Size, a: Size, floor: Size) -> Term:
    is_greater = implies(a.is_finite, _is(result, greater_of(a.value, floor.value)))
    return if_(floor.is_finite, is_greater, not_(result.is_finite))


def at_most(result: Size, a: Size, ceiling: Size) -> Term:
    least = if_(a.is_finite, lesser_of(a.value, ceiling.value), ceiling.value)
    return if_(
        ceiling.is_finite, _is(result, least), _upper_bound(result, [a], result.value == a.value)
    )


def doubled(result: Size, a: Size) -> Term:
    overflows = implies(a.is_finite, 2 * a.value >= MAX)
    return if_(result.is_finite, all_of(a.is_finite, result.value == 2 * a.value), overflows)


def sum_below(result: Size, a: Size, b: Size) -> Term:
    total = a.value + b.value
    is_below = all_of(result.is_finite, result.value <= total)
    return implies(are_finite(a, b), is_below, implies(total > 0, result.is_divisor))


def square_below(result: Size, a: Size) -> Term:
    return implies(a.is_finite, result.is_divisor, result.value <= a.value * a.value)


def decay(result: Size, a: Size) -> Term:
    """An operand that is not finite may stand for an overflow."""
    return result.covers(exp(-if_(a.is_finite, a.value, MAX)))


def ln_1p(result: Size, a: Size) -> Term:
    return _upper_bound(result, [a], result.value >= ln(1 + a.value))


# The methods whose operands are all of the type itself.
CONTRACTS: dict[str, Contract] = {
    own.__name__: own
    for own in (
        *(add, mul, mul_add, div, root, at_least, at_most, doubled),
        *(sum_below, square_below, decay, ln_1p),
    )
}


def _above(x: Float) -> Size:
    require(not_(x.compared("<", 0.0)))
    return summary("Size::above", above, Size.unknown)(x)  # type: ignore[no-any-return]


SUMMARIES: dict[str, Callable[..., Value]] = {
    "Size::ONE": lambda: Size(real(1), True),
    "Size::above": _above,
}
