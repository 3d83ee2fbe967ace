"""Formulas over Z3's terms. Python's own truth values are folded away."""

from fractions import Fraction
from functools import cache
from typing import Any

import z3

# A Z3 term, or a Python number or truth value.
Term = Any


@cache
def real(value: float | Fraction) -> Term:
    return z3.RealVal(str(Fraction(value)))


def power_of_two(exponent: int) -> Term:
    return real(Fraction(2) ** exponent)


def as_term(value: Term) -> Term:
    if isinstance(value, bool):
        return z3.BoolVal(value)
    return real(value) if isinstance(value, int | float | Fraction) else value


def all_of(*formulas: Term) -> Term:
    if any(own is False for own in formulas):
        return False
    rest = [own for own in formulas if own is not True]
    return z3.And(rest) if rest[1:] else rest[0] if rest else True


def any_of(*formulas: Term) -> Term:
    if any(own is True for own in formulas):
        return True
    rest = [own for own in formulas if own is not False]
    return z3.Or(rest) if rest[1:] else rest[0] if rest else False


def not_(formula: Term) -> Term:
    return not formula if isinstance(formula, bool) else z3.Not(formula)


def implies(premise: Term, *conclusions: Term) -> Term:
    conclusion = all_of(*conclusions)
    if isinstance(premise, bool) or isinstance(conclusion, bool):
        return any_of(not_(premise), conclusion)
    return z3.Implies(premise, conclusion)


def differs(a: Term, b: Term) -> Term:
    """Exclusive or."""
    if isinstance(a, bool):
        return not_(b) if a else b
    return differs(b, a) if isinstance(b, bool) else z3.Xor(a, b)


def if_(condition: Term, yes: Term, no: Term) -> Term:
    if isinstance(condition, bool):
        return yes if condition else no
    return yes if yes is no else z3.If(condition, as_term(yes), as_term(no))


def size(x: Term) -> Term:
    return if_(x >= 0, x, -x)


def within(x: Term, limit: Term) -> Term:
    return all_of(-limit <= x, x <= limit)


def greater_of(a: Term, b: Term) -> Term:
    return if_(a >= b, a, b)


def lesser_of(a: Term, b: Term) -> Term:
    return if_(a <= b, a, b)


def floor(x: Term) -> Term:
    return z3.ToReal(z3.ToInt(x))


def nearest_integer(x: Term) -> Term:
    """A tie goes to the even one."""
    up = floor(x + real(0.5))
    return if_(all_of(up - x == real(0.5), floor(up / 2) * 2 != up), up - 1, up)
