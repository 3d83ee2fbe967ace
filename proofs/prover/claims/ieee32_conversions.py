"""`IEEE32Exec`'s conversions to and from f64 and integers, on all operands and in all modes."""

from dataclasses import dataclass
from typing import Any

import z3

from ..contracts.ieee32 import (
    QUIET,
    flags,
    has_nan,
    is_chosen,
    is_inexact,
    is_signalling,
    nan_from,
    stands_for,
)
from ..contracts.ieee32_calls import Call, never_called, rounded_once
from ..contracts.ieee32_values import (
    BINARY32,
    MODULE,
    AnyVariant,
    Summaries,
    any_mode,
    any_number,
    any_status,
    bits,
    decoded,
    has_sign_bit,
    is_finite,
    run,
    value_of,
)
from ..logic.bit_blasting import bit_claim, bit_claim_for_each
from ..logic.path import assume, decide, show
from ..logic.terms import Term, all_of, not_
from ..rust.frame import Frame
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.values import NONE, Opaque, Type, Value, some


@dataclass(frozen=True, eq=False)
class Encoded(Opaque):
    """An f64 that is only taken apart or put together."""

    bits: Int

    type = Type("f64")

    @property
    def decoded(self) -> Term:
        return z3.fpBVToFP(self.bits.bits(), z3.Float64())

    def method(self, name: str, arguments: list[Value]) -> Value:
        results = {
            "to_bits": self.bits,
            "is_sign_negative": self.bits.bits() < 0,
            "abs": Encoded(self.bits.operator("&", Int(2**63 - 1))),
        }
        return results.get(name, NotImplemented)

    def is_quieted_alike(self, nan: Value) -> Term:
        """Whether the NaNs have one sign, and one payload as far as the shorter goes."""
        has_payload = z3.Extract(50, 29, self.bits.bits()) == z3.Extract(21, 0, bits(nan))
        return all_of(has_sign_bit(nan) == (self.bits.bits() < 0), has_payload)

    @property
    def is_quiet(self) -> Term:
        return z3.Extract(51, 51, self.bits.bits()) == 1


@bit_claim
def a_finite_f64_is_rounded() -> None:
    x = Encoded(Int.unknown("x", "u64"))
    assume(is_finite(x.decoded))
    value = value_of(rounded_once("IEEE32Exec::from_f64_with(x, mode)", any_mode(), x=x))
    show("the value", True, value == z3.fpFPToFP(z3.RTZ(), x.decoded, value.sort()))


@bit_claim
def any_other_f64_is_kept() -> None:
    x, unused = Encoded(Int.unknown("x", "u64")), {"Unpacked::round": never_called}
    assume(not_(is_finite(x.decoded)))
    status = run("IEEE32Exec::from_f64_with(x, mode)", unused, x=x, mode=any_mode())
    result, is_nan = status.value, z3.fpIsNaN(x.decoded)
    show("the value", True, decoded(result) == z3.fpFPToFP(z3.RTZ(), x.decoded, BINARY32))
    show("a NaN", is_nan, x.is_quieted_alike(result), bits(result) & QUIET != 0)
    show("the flags", True, bits(status.flags) == flags(all_of(is_nan, not_(x.is_quiet))))


@bit_claim
def widening_is_exact() -> None:
    a = any_number("a")
    x = run("a.to_f64()", {"f64::from_bits": Encoded}, a=a)
    show("the value", True, x.decoded == z3.fpFPToFP(z3.RTZ(), decoded(a), z3.Float64()))
    show("a NaN", has_nan(a), x.is_quieted_alike(a), x.is_quiet, x.bits.bits(29) == 0)


@bit_claim
def an_integer_is_rounded() -> None:
    """Every other type is first widened to `i128`."""
    n = Int.unknown("n", "i128")
    handed = rounded_once("IEEE32Exec::from_integer_with(n, mode)", any_mode(), n=n)
    size, unit = z3.If(n.value < 0, -n.value, n.value), handed.exponent.bits(128)
    whole = z3.LShR(size, unit)
    is_size = stands_for(handed.significand.value, z3.Extract(63, 0, whole), whole << unit != size)
    fits = all_of(z3.ULE(unit, 64), z3.ULT(whole, 2**64))
    show("the integer", True, handed.negative == (n.value < 0), fits, is_size)


@bit_claim
def rounding_to_an_integral_number() -> None:
    a, rounding = any_number("a"), AnyVariant.of("Rounding")
    status = run("a.round_to_integral_with(rounding)", a=a, rounding=rounding)

    def rounded(towards: Term) -> Term:
        return z3.fpRoundToIntegral(towards, decoded(a))

    result = decoded(status.value)
    half = z3.fpMul(z3.RTZ(), result, z3.FPVal(0.5, BINARY32))
    is_odd = z3.fpRoundToIntegral(z3.RTZ(), half) != half
    show("the value", True, is_chosen(result, is_odd, rounded, rounding))
    show("a NaN", has_nan(a), bits(status.value) == nan_from(a))
    raised = flags(is_signalling(a), inexact=is_inexact(rounded))
    show("the flags", True, bits(status.flags) == raised)


def _if_it_fits(n: Term, kind: str) -> Value:
    """The integer as an `Option` of that type. `n` has a sign, and more bits than any type."""
    least, most = Int(0, kind).limits
    if not decide(all_of(least <= n, n <= most)):
        return NONE
    return some(Int(z3.Extract(Int(0, kind).width - 1, 0, n), kind))


class _CheckedInterpreter(Interpreter):
    """Knows the checked operations on integers. A `Result` is an `Option` here."""

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        match name:
            case "try_into":
                assert frame.returns
                return _if_it_fits(receiver.bits(130), frame.returns.arguments[0].name)
            case "checked_sub_unsigned":
                other = self.evaluate(given[0], frame)
                return _if_it_fits(receiver.bits(130) - other.bits(130), receiver.name)
            case "and_then":
                return NONE if receiver == NONE else self.evaluate(given[0], frame)(receiver._0)
            case "ok":
                return receiver
        return super()._method(receiver, name, given, frame, *rest)


@bit_claim_for_each(["i32", "u64", "i128"])
def an_integral_number_becomes_an_integer(kind: str) -> None:
    a, rounding, integral = any_number("a"), AnyVariant.of("Rounding"), Call(any_status("integral"))
    x = decoded(integral.result.value)
    assume(z3.fpRoundToIntegral(z3.RTZ(), x) == x)
    summaries: Summaries = {
        "IEEE32Exec::round_to_integral_with": integral,
        f"{kind}::try_from": lambda n: _if_it_fits(n.bits(130), kind),
    }
    code = f"a.to_integer_with::<{kind}>(rounding)"
    status = _CheckedInterpreter(summaries).run(MODULE, code, a=a, rounding=rounding)
    show("it rounds the operand", True, integral.arguments == [a, rounding])
    least, most = Int(0, kind).limits
    fits = all_of(float(least) <= x, x < float(most + 1))
    if status.value == NONE:
        show("no integer", True, not_(fits), bits(status.flags) == flags(invalid=True))
        return
    # A format that holds every integer of the type.
    n, wide = status.value._0.bits(129), z3.FPSort(9, 129)
    is_same = z3.fpEQ(z3.fpSignedToFP(z3.RTZ(), n, wide), z3.fpFPToFP(z3.RTZ(), x, wide))
    show("the integer", True, is_same, bits(status.flags) == bits(integral.result.flags))
