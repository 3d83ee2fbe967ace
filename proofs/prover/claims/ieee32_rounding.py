"""`IEEE32Exec` takes a number apart, and rounds one, as the SMT theory of floats does."""

import z3

from ..contracts.ieee32 import (
    TOPS,
    are_finite,
    can_be_normalised,
    direction,
    flags_of_rounding,
    is_normalised,
    is_rounding_of,
    narrowed,
    stands_for,
)
from ..contracts.ieee32_values import (
    BIAS,
    EXPONENT_BITS,
    any_mode,
    any_number,
    any_unpacked,
    bit,
    decoded,
    is_in_range,
    run,
    value_of,
)
from ..logic.bit_blasting import bit_claim, bit_claim_for_each
from ..logic.path import assume, show
from ..rust.integers import Int
from ..rust.values import struct


@bit_claim
def the_meaning_of_a_significand() -> None:
    """`value_of` lays out the bits itself, since that makes the other proofs much shorter."""
    assume(is_in_range(x := any_unpacked("x")))
    wide, field = value_of(x).sort(), x.exponent.bits(EXPONENT_BITS) + BIAS
    power = z3.fpFP(bit(x.negative), field, z3.BitVecVal(0, wide.sbits() - 1))
    digits = z3.fpUnsignedToFP(z3.RTZ(), x.significand.value, wide)
    show("the value", True, value_of(x) == z3.fpMul(z3.RTZ(), digits, power))


@bit_claim
def unpacking_keeps_the_value() -> None:
    x = any_number("x")
    assume(are_finite(x))
    value = value_of(unpacked := run("x.unpack()", x=x))
    is_same = value == z3.fpFPToFP(z3.RTZ(), decoded(x), value.sort())
    show("the value", True, is_in_range(unpacked), is_same)


@bit_claim_for_each(TOPS)
def normalising_keeps_the_value(top: int) -> None:
    assume(can_be_normalised(x := any_unpacked("x")))
    moved = run(f"x.with_leading_bit({top})", x=x)
    show("the value", True, is_normalised(moved, x, top), value_of(moved) == value_of(x))


@bit_claim
def rounding_is_correct() -> None:
    x, mode = any_unpacked("x"), any_mode()
    assume(is_in_range(x))
    status = run("x.round(mode)", x=x, mode=mode)
    show("the value and the flags", True, *is_rounding_of(status, value_of(x), mode))


@bit_claim
def a_stand_in_rounds_alike() -> None:
    """This checks what `stands_for` means, on the numbers that have 64 bits after the point."""
    x, digits, mode = any_unpacked("x"), Int.unknown("digits", "u128"), any_mode()
    whole, fraction = z3.Extract(127, 64, digits.value), z3.Extract(63, 0, digits.value)
    assume(is_in_range(x), stands_for(x.significand.value, whole, fraction != 0))
    stand_in, exact = (
        value_of(struct("Unpacked", **x.fields | {"significand": own}))
        for own in (Int(x.significand.bits(128) << 64, "u128"), digits)
    )
    towards = direction(mode.rounding)
    show("the value", True, narrowed(stand_in)(towards) == narrowed(exact)(towards))
    show("the flags", True, flags_of_rounding(stand_in, mode) == flags_of_rounding(exact, mode))
