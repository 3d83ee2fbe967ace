"""What `Bits` in `rust/floats.py` says of an f64's encoding holds in the theory of floats."""

import z3

from ..logic.path import show, symbol
from ..logic.terms import Term, all_of, any_of, implies, not_
from ..registry import claim

_F64 = z3.Float64()


def _unknown_bits(name: str) -> Term:
    return symbol(name, z3.BitVecSort(64))


def _decoded(bits: Term) -> Term:
    return z3.fpBVToFP(bits, _F64)


def _is_finite(x: Term) -> Term:
    return not_(any_of(z3.fpIsNaN(x), z3.fpIsInf(x)))


@claim
def equal_numbers_share_their_bits() -> None:
    a, b = _unknown_bits("a"), _unknown_bits("b")
    x, y, both = map(_decoded, (a, b, a & b))
    is_signed = z3.fpIsNegative(both) == all_of(z3.fpIsNegative(x), z3.fpIsNegative(y))
    show("but for the sign of 0", z3.fpEQ(x, y), z3.fpEQ(both, x), is_signed)


@claim
def the_next_encoding_is_the_next_number() -> None:
    bits, other = _unknown_bits("bits"), _decoded(_unknown_bits("other"))
    x, after = _decoded(bits), _decoded(bits + 1)
    is_next = all_of(x < after, not_(all_of(x < other, other < after)))
    show("nothing is between", all_of(_is_finite(x), z3.fpIsPositive(x)), is_next)


@claim
def the_exponent_bits_give_the_binade() -> None:
    bits = _unknown_bits("bits")
    x, binade = z3.fpAbs(_decoded(bits)), _decoded(bits & (0x7FF << 52))
    twice = z3.fpAdd(z3.RNE(), binade, binade)
    show("a normal number", z3.fpIsNormal(x), z3.fpIsNormal(binade), binade <= x, x < twice)
    is_small = all_of(_is_finite(x), not_(z3.fpIsNormal(x)))
    show(
        "any other",
        True,
        implies(is_small, binade == z3.fpPlusZero(_F64)),
        any_of(_is_finite(x), binade == z3.fpPlusInfinity(_F64)),
    )
