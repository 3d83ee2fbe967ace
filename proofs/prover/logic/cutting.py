"""Cutting a number at a binary place. `coq/Cutting.v` proves these facts."""

import z3

from .calculus import two_to
from .statements import fact
from .terms import Term, all_of, floor, implies

# ⌊x / 2^unit⌋ · 2^unit.
cut = z3.Function("cut", z3.RealSort(), z3.RealSort(), z3.RealSort())


def _are_in_order(low: Term, high: Term) -> Term:
    """Whether they are integers, of which the first is not the greater."""
    return all_of(floor(low) == low, floor(high) == high, low <= high)


@fact
def cutting_loses_less_than_a_unit(x: Term, unit: Term) -> Term:
    y = cut(x, unit)
    return all_of(y <= x, x < y + two_to(unit), implies(0 <= x, 0 <= y))


@fact
def cutting_loses_whole_places(x: Term, fine: Term, coarse: Term) -> Term:
    loses_little = x - cut(x, coarse) <= two_to(coarse) - two_to(fine)
    return implies(all_of(_are_in_order(fine, coarse), cut(x, fine) == x), loses_little)


@fact
def the_coarser_cut_counts(x: Term, fine: Term, coarse: Term) -> Term:
    y = cut(x, coarse)
    return implies(_are_in_order(fine, coarse), cut(y, fine) == y, cut(cut(x, fine), coarse) == y)


@fact
def cutting_keeps_the_top_bit(x: Term, unit: Term, top: Term) -> Term:
    return implies(all_of(_are_in_order(unit, top), two_to(top) <= x), two_to(top) <= cut(x, unit))


@fact
def cutting_at_the_point_is_the_floor(x: Term) -> Term:
    return cut(x, 0) == floor(x)
