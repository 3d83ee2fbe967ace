"""The values that `IEEE32Exec`'s code takes, and what they mean in the SMT theory of floats."""

from dataclasses import dataclass
from typing import Any

import z3

from ..logic.path import assume, symbol, truth
from ..logic.terms import Term, all_of, any_of, differs, if_, not_
from ..rust.crate import Item, root
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.values import Opaque, Struct, Type, Value, struct

MODULE = "numbers::float::ieee32"
BINARY32 = z3.Float32()
# These hold the exponent of every intermediate result.
EXPONENT_BITS, EXPONENT_LIMIT = 12, 1100
BIAS = 2 ** (EXPONENT_BITS - 1) - 1
# The squares that `floor_root` takes.
ROOT_DOMAIN = range(2**50, 2**52)

Summaries = dict[str, Any]


def run(code: str, summaries: Summaries | None = None, /, **names: Any) -> Value:
    return Interpreter(summaries or {}).run(MODULE, code, **names)


@dataclass(frozen=True, eq=False)
class AnyVariant(Opaque):
    """An unknown value of an enum whose variants have no fields."""

    type: Type
    is_: dict[str, Term]

    @staticmethod
    def of(name: str) -> "AnyVariant":
        enum = root().follow(("numbers", "float", name))
        assert isinstance(enum, Item)
        variants = [own["name"].text for own in enum.node["body"].parts]
        index = symbol(name, z3.BitVecSort(len(variants).bit_length()))
        assume(z3.ULT(index, len(variants)))
        return AnyVariant(Type(name), {own: index == at for at, own in enumerate(variants)})

    def operator(self, operator: str, *others: Value) -> Value:
        return self.is_[others[0].variant] if operator == "==" else NotImplemented


def any_number(name: str) -> Struct:
    return struct("IEEE32Exec", Int.unknown(name, "u32"))


def any_mode() -> Struct:
    return struct("Mode", rounding=AnyVariant.of("Rounding"), tininess=AnyVariant.of("Tininess"))


def any_status(name: str) -> Struct:
    flags = struct("Flags", Int.unknown(f"flags of {name}", "u8"))
    return struct("Status", value=any_number(name), flags=flags)


def any_unpacked(name: str) -> Struct:
    return struct(
        "Unpacked",
        negative=truth(f"{name} is −"),
        significand=Int.unknown(f"significand of {name}", "u64"),
        exponent=Int.unknown(f"exponent of {name}", "i32"),
    )


def bit(condition: Term) -> Term:
    return if_(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def bits(x: Struct) -> Term:
    return x._0.bits()


def decoded(x: Struct) -> Term:
    return z3.fpBVToFP(bits(x), BINARY32)


def has_sign_bit(x: Struct) -> Term:
    return bits(x) < 0


def is_finite(x: Term) -> Term:
    return not_(any_of(z3.fpIsNaN(x), z3.fpIsInf(x)))


def are_the_same(x: Struct, y: Struct) -> Term:
    """Of two `Unpacked`, field by field."""
    return all_of(
        not_(differs(x.negative, y.negative)),
        x.significand.bits() == y.significand.bits(),
        x.exponent.bits() == y.exponent.bits(),
    )


def is_in_range(x: Struct) -> Term:
    """Whether `value_of` can hold this `Unpacked`."""
    exponent = x.exponent.bits()
    return all_of(-EXPONENT_LIMIT <= exponent, exponent <= EXPONENT_LIMIT)


def value_of(x: Struct) -> Term:
    """±significand · 2^exponent as a float that is wide enough to be exact."""
    digits, width = x.significand.bits(), x.significand.width
    zeros = x.significand.method("leading_zeros", [])
    field = x.exponent.bits(EXPONENT_BITS) - zeros.bits(EXPONENT_BITS) + (BIAS + width - 1)
    fraction = z3.Extract(width - 2, 0, digits << zeros.bits(width))
    return z3.fpFP(bit(x.negative), z3.If(digits == 0, 0, field), fraction)
