"""How far a result moves when its operands do. `claims/spread.py` proves it for any `Upward`.

An operand is two real numbers `a` and `a_hat`. Each contract holds for all choices of them.
"""

from dataclasses import dataclass

from ..logic.calculus import exp, keeps_from_zero
from ..logic.terms import Term, all_of, any_of, greater_of, implies, lesser_of, not_, size, within
from ..rust.floats import Float
from .contract import Contract
from .directed import are_finite
from .exact import Function
from .upward import Size


@dataclass(frozen=True, eq=False)
class Operand:
    a: Term
    a_hat: Term

    @property
    def distance(self) -> Term:
        return size(self.a - self.a_hat)


def distance(result: Size, x: Operand) -> Term:
    return result.covers(x.distance)


def least_size(result: Size, x: Operand) -> Term:
    return all_of(result.is_finite, keeps_from_zero(x.a, x.a_hat, result.value))


def clearance(result: Size, x: Operand, pole: Float) -> Term:
    is_below = result.value <= lesser_of(x.a, x.a_hat) - pole.value
    return all_of(result.is_divisor, any_of(result.value == 0, is_below))


def greatest_exp(result: Size, x: Operand) -> Term:
    return result.covers(exp(greater_of(x.a, x.a_hat)))


# What each implementation of `Pair` must keep, if it stands for two real numbers. The pole is that
# of one of the functions. If it does not stand for any, each result must still be a `Size`.
PAIR: dict[str, Contract] = {
    own.__name__: own for own in (distance, least_size, clearance, greatest_exp)
}


def of_function(result: Size, f: Function, x: Operand) -> Term:
    """`Smooth::spread`, for a pair that keeps `PAIR`. For any other it is still a `Size`."""
    is_within = within(f.at(x.a) - f.at(x.a_hat), result.value)
    return implies(result.is_finite, f.is_real_at(x.a), f.is_real_at(x.a_hat), is_within)


def of_product(result: Size, sizes: list[list[Size]], x: Operand, y: Operand) -> Term:
    """`spread::product`."""
    (a, ra), (b, rb) = sizes
    premise = all_of(a.covers(size(x.a_hat)), b.covers(size(y.a)), distance(ra, x), distance(rb, y))
    is_within = implies(premise, within(x.a * y.a - x.a_hat * y.a_hat, result.value))
    return implies(result.is_finite, are_finite(a, ra, b, rb), is_within)


def of_quotient(result: Size, sizes: list[Size], x: Operand, y: Operand, q: Operand) -> Term:
    """`spread::quotient`, where `q` is the two quotients."""
    ra, rb, largest, least = sizes
    premise = all_of(
        *(distance(ra, x), distance(rb, y), largest.covers(size(q.a_hat))),
        *(least.value <= size(y.a), q.a * y.a == x.a, q.a_hat * y.a_hat == x.a_hat),
    )
    is_within = implies(
        least.is_finite, least.value > 0, implies(premise, q.distance <= result.value)
    )
    is_bounded = all_of(result.is_finite, not_(least.is_minus_zero))
    return implies(is_bounded, are_finite(ra, rb, largest), is_within)


def of_root(result: Size, sizes: list[Size], x: Operand, roots: Operand) -> Term:
    """`spread::root`."""
    mid, ra, least = sizes
    premise = all_of(
        *(are_finite(mid, least), ra.is_finite, ra.value > 0, distance(ra, x)),
        *(mid.value <= x.a_hat, least.value <= lesser_of(x.a, mid.value)),
        *(roots.a >= 0, roots.a * roots.a == x.a),
        *(roots.a_hat >= 0, roots.a_hat * roots.a_hat == x.a_hat),
    )
    return implies(result.is_finite, ra.is_finite, implies(premise, roots.distance <= result.value))
