"""`IEEE32Exec`'s classes, signs, comparisons, minima, maxima and neighbours, on all operands."""

import operator

import z3

from ..contracts.ieee32 import flags, has_nan, is_signalling, nan_from, signals
from ..contracts.ieee32_values import (
    BINARY32,
    AnyVariant,
    any_number,
    bits,
    decoded,
    has_sign_bit,
    is_finite,
    run,
)
from ..logic.bit_blasting import bit_claim, bit_claim_for_each
from ..logic.path import show
from ..logic.terms import Term, all_of, any_of, if_, not_
from ..rust.values import Struct, struct

_CLASSES = {
    "Nan": z3.fpIsNaN,
    "Infinite": z3.fpIsInf,
    "Zero": z3.fpIsZero,
    "Subnormal": z3.fpIsSubnormal,
    "Normal": z3.fpIsNormal,
}
_COMPARISONS = {
    "==": z3.fpEQ,
    "!=": z3.fpNEQ,
    "<": z3.fpLT,
    "<=": z3.fpLEQ,
    ">": z3.fpGT,
    ">=": z3.fpGEQ,
}
_ORDERINGS = {"Less": z3.fpLT, "Equal": z3.fpEQ, "Greater": z3.fpGT}


@bit_claim
def classes() -> None:
    a = any_number("a")
    x = decoded(a)
    expected = {
        "is_nan": z3.fpIsNaN(x),
        "is_signalling": is_signalling(a),
        "is_infinite": z3.fpIsInf(x),
        "is_finite": is_finite(x),
        "is_zero": z3.fpIsZero(x),
        "is_sign_negative": if_(has_nan(a), has_sign_bit(a), z3.fpIsNegative(x)),
    }
    for method, truth in expected.items():
        show(method, True, run(f"a.{method}()", a=a) == truth)
    # The interpreter does not know this enum of the standard library.
    names = {f"FpCategory::{own}": struct(f"FpCategory::{own}") for own in _CLASSES}
    show("classify", True, _CLASSES[run("a.classify()", names, a=a).variant](x))


@bit_claim
def signs() -> None:
    """Only the sign bit changes, on a NaN too."""
    a, b = any_number("a"), any_number("b")
    size = z3.fpAbs(decoded(a))
    expected = {
        "-a": (-decoded(a), not_(has_sign_bit(a))),
        "a.abs()": (size, False),
        "a.copysign(b)": (if_(has_sign_bit(b), -size, size), has_sign_bit(b)),
    }
    for code, (value, sign) in expected.items():
        result = run(code, a=a, b=b)
        keeps_the_rest = bits(result) << 1 == bits(a) << 1
        show(code, True, decoded(result) == value, has_sign_bit(result) == sign, keeps_the_rest)


@bit_claim
def comparisons() -> None:
    a, b = any_number("a"), any_number("b")
    x, y = decoded(a), decoded(b)

    def is_their_order(order: Struct) -> Term:
        return has_nan(a, b) if order.variant == "None" else _ORDERINGS[order._0.variant](x, y)

    each = (own(x, y) == run(f"a {symbol} b", a=a, b=b) for symbol, own in _COMPARISONS.items())
    show("the operators", True, all_of(*each))
    code = "(a.partial_cmp(&b), a.compare_quiet(b), a.compare_signalling(b))"
    order, quiet, signalling = run(code, a=a, b=b)
    show("the order", True, is_their_order(order), quiet.value == order, signalling.value == order)
    show("a quiet one's flags", True, bits(quiet.flags) == flags(signals(a, b)))
    show("a signalling one's flags", True, bits(signalling.flags) == flags(has_nan(a, b)))


def precedes(a: Struct, b: Struct) -> Term:
    """IEEE 754's total order. NaNs of one sign are ordered by the quiet bit, then the payload."""
    is_nearer_zero = if_(
        has_nan(a), all_of(has_nan(b), z3.ULT(bits(a) << 9, bits(b) << 9)), has_nan(b)
    )
    is_further = all_of(not_(is_nearer_zero), bits(a) != bits(b))
    of_one_sign = if_(
        has_nan(a, b), if_(has_sign_bit(a), is_further, is_nearer_zero), decoded(a) < decoded(b)
    )
    return if_(has_sign_bit(a) == has_sign_bit(b), of_one_sign, has_sign_bit(a))


@bit_claim
def the_total_order() -> None:
    a, b = any_number("a"), any_number("b")
    expected = {"Less": precedes(a, b), "Equal": bits(a) == bits(b), "Greater": precedes(b, a)}
    show("total_cmp", True, expected[run("a.total_cmp(&b)", a=a, b=b).variant])


@bit_claim_for_each(["minimum", "maximum", "minimum_magnitude", "maximum_magnitude"])
def extremes(name: str) -> None:
    """The theory's own `fp.min` and `fp.max` leave the sign of 0 open, so its order is used."""
    a, b, policy = any_number("a"), any_number("b"), AnyVariant.of("NanPolicy")
    is_lower = precedes(a, b)
    if name.endswith("magnitude"):
        x, y = z3.fpAbs(decoded(a)), z3.fpAbs(decoded(b))
        is_lower = if_(x == y, is_lower, x < y)
    of_numbers = if_(is_lower == name.startswith("minimum"), bits(a), bits(b))
    is_ignored = any_of(
        policy.is_["Ignore"], all_of(policy.is_["IgnoreQuiet"], not_(signals(a, b)))
    )
    with_a_nan = if_(
        all_of(is_ignored, has_nan(a) != has_nan(b)),
        if_(has_nan(a), bits(b), bits(a)),
        nan_from(a, b),
    )
    status = run(f"a.{name}_with(b, policy)", a=a, b=b, policy=policy)
    show("the value", True, bits(status.value) == if_(has_nan(a, b), with_a_nan, of_numbers))
    show("the flags", True, bits(status.flags) == flags(signals(a, b)))
    if not name.endswith("magnitude"):
        result = run(f"a.{name}(b)", a=a, b=b)
        show(name, True, bits(result) == if_(has_nan(a, b), nan_from(a, b), of_numbers))


@bit_claim_for_each(["next_up", "next_down"])
def neighbours(name: str) -> None:
    a, other = any_number("a"), decoded(any_number("other"))
    is_before, end = {
        "next_up": (operator.lt, z3.fpPlusInfinity(BINARY32)),
        "next_down": (operator.gt, z3.fpMinusInfinity(BINARY32)),
    }[name]
    result = run(f"a.{name}()", a=a)
    x, y = decoded(a), decoded(result)
    is_next = all_of(is_before(x, y), not_(all_of(is_before(x, other), is_before(other, y))))
    show("a number", not_(has_nan(a)), if_(x == end, y == end, is_next))
    show("the sign of 0", z3.fpIsZero(y), has_sign_bit(result) == has_sign_bit(a))
    show("a NaN", has_nan(a), bits(result) == nan_from(a))
