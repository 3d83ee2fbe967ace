"""What the theorems of `coq/Products.v` ask of the code.

Coq checks that each of `PREMISES` implies its own definition of the same name.
"""

from collections.abc import Callable

from ..logic.growth import growth
from ..logic.terms import Term, all_of, any_of, implies
from ..rust.floats import Float
from .directed import is_size

PREMISES: list[Callable[..., Term]] = []


def premise(formula: Callable[..., Term]) -> Callable[..., Term]:
    PREMISES.append(formula)
    return formula


@premise
def covers_term(
    charge: Term, a: Term, ra: Term, b: Term, rb: Term, u: Term, eta: Term, depth: Term, most: Term
) -> Term:
    return all_of(
        (growth(u, depth) - 1) * (a * b) + a * rb + ra * (b + rb) <= charge,
        growth(u, depth) <= most,
        implies(all_of(eta > 0, a * b > 0), charge > 0),
    )


@premise
def covers_sum(radius: Term, charges: Term, count: Term, eta: Term, most: Term) -> Term:
    return all_of(charges <= radius, implies(charges > 0, charges + count * eta * most <= radius))


@premise
def is_converted(term: Term, narrow: Term, scale: Term, least: Term) -> Term:
    return all_of(term <= scale * narrow, any_of(narrow == 0, least <= narrow))


@premise
def regains(bound: Term, computed: Term, scale: Term, u: Term, deepest: Term) -> Term:
    return all_of(scale >= 0, scale * (growth(u, deepest) * computed) <= bound)


@premise
def is_depth(depth: Term, blocks: Term, block: Term, length: Term, place: Term) -> Term:
    return all_of(
        implies(block == 0, depth == length - place + blocks - 1),
        implies(block >= 1, depth == length - place + blocks - block),
    )


@premise
def is_count(count: Term, blocks: Term, length: Term) -> Term:
    return count == length + blocks - 1


def compounded(result: Float, unit: Float, count: Term) -> Term:
    """The contract of `up::compounded`."""
    is_above = implies(result.is_finite, result.value >= growth(unit.value, count) - 1)
    return implies(all_of(unit.is_finite, is_size(unit)), is_size(result), is_above)
