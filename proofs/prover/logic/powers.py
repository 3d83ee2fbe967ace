"""Powers of two whose exponents are unknown integers, or too large to write out."""

from functools import cache

import z3

from .calculus import powers_of_two_multiply, powers_of_two_rise, two_to
from .path import assume, current
from .terms import Term, power_of_two

# Up to this exponent, a power is written as a number.
_WRITTEN_OUT = 2200


def _exponents() -> dict[Term, None]:
    return current().results.setdefault(("exponents",), {})  # type: ignore[no-any-return]


def _simplified(exponent: Term) -> Term:
    return z3.IntVal(exponent) if isinstance(exponent, int) else z3.simplify(exponent)


def _is_small(exponent: Term) -> bool:
    return bool(z3.is_int_value(exponent) and abs(exponent.as_long()) <= _WRITTEN_OUT)


@cache
def _symbolic(exponent: Term) -> Term:
    return two_to(z3.ToReal(exponent))


@cache
def _ordered(a: Term, b: Term) -> Term:
    a, b = z3.ToReal(a), z3.ToReal(b)
    return z3.And(powers_of_two_rise.formula(a, b), powers_of_two_rise.formula(b, a))


def power(exponent: Term) -> Term:
    """2^`exponent`."""
    exponent = _simplified(exponent)
    if _is_small(exponent):
        return power_of_two(exponent.as_long())
    if exponent not in _exponents():
        _exponents()[exponent] = None
        assume(_symbolic(exponent) > 0)
    return _symbolic(exponent)


def introduce(exponent: Term) -> Term:
    """Tells the solver of the power, and gives the exponent in its simplest form."""
    exponent = _simplified(exponent)
    written = power(exponent)
    if _is_small(exponent):
        assume(_symbolic(exponent) == written)
    return exponent


def split(whole: Term, part: Term) -> None:
    """Tells the solver that 2^whole = 2^part · 2^(whole − part)."""
    whole, part, rest = introduce(whole), introduce(part), introduce(whole - part)
    formula = powers_of_two_multiply.formula(z3.ToReal(part), z3.ToReal(rest))
    names = [(_symbolic(own), power(own)) for own in (part, rest)]
    assume(z3.substitute(formula, *names))


def compare(exponent: Term, *others: Term) -> None:
    """Tells the solver how a power compares with others, and with their halves and doubles."""
    assume(*(_ordered(introduce(exponent), introduce(own)) for own in others))


def compare_all() -> None:
    """The same for every two powers that have come up."""
    exponents = list(_exponents())
    assume(*(_ordered(a, b) for at, a in enumerate(exponents) for b in exponents[:at]))
