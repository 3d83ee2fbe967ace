"""What IEEE 754 asks of a binary32 operation, said in the SMT theory of floats.

The theory has no flags, no rounding to odd and only one NaN. Those are defined here.
"""

from collections.abc import Callable

import z3

from ..logic.terms import Term, all_of, any_of, differs, if_, implies, not_
from ..rust.values import Struct
from .ieee32_values import BINARY32, EXPONENT_BITS, AnyVariant, bit, bits, decoded, is_finite

# The places to which the code moves a leading bit.
TOPS = [61, 63]
QUIET = 1 << 22
_DEFAULT_NAN = 0x7FC00000
_MAX, _MIN_NORMAL = (2**24 - 1) * 2.0**104, 2.0**-126
_UNLIMITED_RANGE = z3.FPSort(EXPONENT_BITS, BINARY32.sbits())
_DIRECTIONS = {"NearestEven": z3.RNE, "NearestAway": z3.RNA, "Down": z3.RTN, "Up": z3.RTP}

# An exact result, known by the binary32 number that it rounds to in each direction.
Rounded = Callable[[Term], Term]


def direction(rounding: AnyVariant) -> Term:
    """Rounding to odd counts as rounding toward zero, which stays in the same binade."""
    chosen = z3.RTZ()
    for name, own in _DIRECTIONS.items():
        chosen = if_(rounding.is_[name], own(), chosen)
    return chosen


def narrowed(x: Term) -> Rounded:
    return lambda towards: z3.fpFPToFP(towards, x, BINARY32)


def is_inexact(rounded: Rounded) -> Term:
    return rounded(z3.RTN()) < rounded(z3.RTP())


def is_chosen(result: Term, is_odd: Term, rounded: Rounded, rounding: AnyVariant) -> Term:
    """Equality of terms tells −0 from +0, so this fixes every bit of a result that is not NaN."""
    is_neighbour = any_of(result == rounded(z3.RTN()), result == rounded(z3.RTP()))
    return if_(
        all_of(rounding.is_["ToOdd"], is_inexact(rounded)),
        all_of(is_neighbour, is_odd),
        result == rounded(direction(rounding)),
    )


def flags(
    invalid: Term = False,
    divide_by_zero: Term = False,
    overflow: Term = False,
    underflow: Term = False,
    inexact: Term = False,
) -> Term:
    """The byte of `Flags::to_bits`."""
    each = map(bit, [invalid, divide_by_zero, overflow, underflow, inexact])
    return z3.ZeroExt(3, z3.Concat(*each))


def flags_of_rounding(x: Term, mode: Struct) -> Term:
    """For a finite float of any format."""
    unlimited = z3.fpAbs(z3.fpFPToFP(direction(mode.rounding), x, _UNLIMITED_RANGE))
    is_tiny = if_(
        mode.tininess.is_["AfterRounding"], unlimited < _MIN_NORMAL, z3.fpAbs(x) < _MIN_NORMAL
    )
    inexact = is_inexact(narrowed(x))
    return flags(overflow=unlimited > _MAX, underflow=all_of(is_tiny, inexact), inexact=inexact)


def is_rounding_of(status: Struct, x: Term, mode: Struct) -> list[Term]:
    """The contract of `Unpacked::round`, for the finite float `x`."""
    is_odd = bits(status.value) & 1 == 1
    return [
        is_chosen(decoded(status.value), is_odd, narrowed(x), mode.rounding),
        bits(status.flags) == flags_of_rounding(x, mode),
    ]


def has_the_size_of_a_product(x: Struct) -> Term:
    exponent = x.exponent.value
    return all_of(z3.ULT(x.significand.value, 2**48), -298 <= exponent, exponent <= 208)


def is_normalised(moved: Struct, x: Struct, top: int) -> Term:
    """What callers use of `with_leading_bit`, for a significand of at most 48 bits."""
    shift, digits = x.exponent.value - moved.exponent.value, moved.significand.value
    return all_of(
        not_(differs(moved.negative, x.negative)),
        all_of(top - 47 <= shift, shift <= top),
        z3.LShR(digits, top) == 1,
        z3.Extract(top - 48, 0, digits) == 0,
    )


def can_be_normalised(x: Struct) -> Term:
    return all_of(has_the_size_of_a_product(x), x.significand.value != 0)


def stands_for(significand: Term, whole: Term, has_fraction: Term) -> Term:
    """Whether it is the number with that whole part, or no float or tie lies at or between them.

    Those have at most 25 bits, so the two must agree in 25 and both have more.
    """
    rest = z3.BitVecVal(0, 64)
    for place in range(25, 64):
        rest |= z3.LShR(significand, place)
    is_beside = all_of(
        significand & ~rest == whole & ~rest,
        significand & rest != 0,
        any_of(whole & rest != 0, has_fraction),
    )
    return any_of(all_of(significand == whole, not_(has_fraction)), is_beside)


def is_signalling(x: Struct) -> Term:
    return all_of(z3.fpIsNaN(decoded(x)), bits(x) & QUIET == 0)


def signals(*operands: Struct) -> Term:
    return any_of(*map(is_signalling, operands))


def has_nan(*operands: Struct) -> Term:
    return any_of(*(z3.fpIsNaN(decoded(own)) for own in operands))


def are_finite(*operands: Struct) -> Term:
    return all_of(*(is_finite(decoded(own)) for own in operands))


def nan_from(*operands: Struct) -> Term:
    """The bits of the leftmost signalling NaN, quieted, or else of the leftmost NaN, if any."""
    chosen = z3.BitVecVal(_DEFAULT_NAN, 32)
    for own in reversed(operands):
        chosen = if_(has_nan(own), bits(own), chosen)
    for own in reversed(operands):
        chosen = if_(is_signalling(own), bits(own) | QUIET, chosen)
    return chosen


def is_result(result: Struct, expected: Term, *operands: Struct) -> Term:
    """Bit for bit, with the NaN that `IEEE32Exec` documents."""
    has_right_nan = implies(has_nan(result), bits(result) == nan_from(*operands))
    return all_of(decoded(result) == expected, has_right_nan)


def is_invalid(result: Struct, *operands: Struct) -> Term:
    return any_of(signals(*operands), all_of(has_nan(result), not_(has_nan(*operands))))
