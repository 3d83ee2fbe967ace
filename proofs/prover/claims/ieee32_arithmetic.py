"""`IEEE32Exec`'s six arithmetic operations, on all operands and in all modes.

A sum is compared with the theory's own. So is any operation whose result needs no rounding because
an operand is special. Otherwise an operation is shown to return what `round` makes of a number that
stands for the exact result, which is worked out in integers.
"""

import z3

from ..contracts.ieee32 import (
    are_finite,
    direction,
    flags,
    has_nan,
    has_the_size_of_a_product,
    is_invalid,
    is_result,
    stands_for,
)
from ..contracts.ieee32_calls import Call, Normalisation, never_called, rounded_once
from ..contracts.ieee32_values import (
    BINARY32,
    ROOT_DOMAIN,
    AnyVariant,
    any_mode,
    any_number,
    any_status,
    any_unpacked,
    bits,
    decoded,
    is_in_range,
    run,
    value_of,
)
from ..logic.bit_blasting import bit_claim, bit_claim_for_each
from ..logic.path import assume, decide, show
from ..logic.terms import Term, all_of, any_of, differs, if_, not_
from ..rust.integers import Int
from ..rust.values import Struct, struct


@bit_claim
def addition_is_that_of_the_theory() -> None:
    a, b, mode = any_number("a"), any_number("b"), any_mode()
    assume(not_(mode.rounding.is_["ToOdd"]))
    # Each order is much easier than the two together.
    decide(z3.UGE(bits(a) << 1, bits(b) << 1))
    result = run("a.add_with(b, mode).value", a=a, b=b, mode=mode)
    expected = z3.fpAdd(direction(mode.rounding), decoded(a), decoded(b))
    show("the sum", True, is_result(result, expected, a, b))


@bit_claim
def subtraction_adds_the_opposite() -> None:
    """That is how the theory defines it. A NaN is passed on as it is."""
    a, b, mode, addition = any_number("a"), any_number("b"), any_mode(), Call(any_status("sum"))
    status = run("a.sub_with(b, mode)", {"IEEE32Exec::add_with": addition}, a=a, b=b, mode=mode)
    left, right, _ = addition.arguments
    is_opposite = if_(has_nan(b), bits(right) == bits(b), decoded(right) == -decoded(b))
    show("the difference", True, addition.gave(status, mode), bits(left) == bits(a), is_opposite)


_TO_NEAREST = {
    "add_with": "a + b",
    "sub_with": "a - b",
    "mul_with": "a * b",
    "div_with": "a / b",
    "mul_add_with": "a.mul_add(b, c)",
    "sqrt_with": "a.sqrt()",
}


@bit_claim
def operators_round_to_nearest() -> None:
    operands = {name: any_number(name) for name in "abc"}
    for method, code in _TO_NEAREST.items():
        call = Call(any_status("result"))
        result = run(code, {f"IEEE32Exec::{method}": call}, **operands)
        *given, rounding = call.arguments
        are_passed = (bits(x) == bits(y) for x, y in zip(given, operands.values(), strict=False))
        is_nearest = rounding.variant == "NearestEven"
        show(code, True, all_of(is_nearest, bits(result) == bits(call.result.value), *are_passed))
    mode = run("Mode::from(rounding)", rounding=(rounding := AnyVariant.of("Rounding")))
    show("a direction as a mode", True, mode.rounding is rounding)


_OF_THE_THEORY = {
    "add": ("a.add_with(b, mode)", z3.fpAdd, "ab"),
    "mul": ("a.mul_with(b, mode)", z3.fpMul, "ab"),
    "div": ("a.div_with(b, mode)", z3.fpDiv, "ab"),
    "mul_add": ("a.mul_add_with(b, c, mode)", z3.fpFMA, "abc"),
    "sqrt": ("a.sqrt_with(mode)", z3.fpSqrt, "a"),
}


def is_ordinary(name: str, *operands: Struct) -> Term:
    """Whether the exact result is finite, and the code has to work it out."""
    x = [decoded(own) for own in operands]
    also = {"div": all_of(*(not_(z3.fpIsZero(own)) for own in x)), "sqrt": x[0] > 0}
    return all_of(are_finite(*operands), also.get(name, True))


@bit_claim_for_each(_OF_THE_THEORY)
def special_operands(name: str) -> None:
    (code, operation, names), mode = _OF_THE_THEORY[name], any_mode()
    operands = [any_number(own) for own in names]
    assume(not_(is_ordinary(name, *operands)))
    unused = {"IEEE32Exec::unpack": never_called}
    status = run(code, unused, mode=mode, **dict(zip(names, operands, strict=True)))
    x = [decoded(own) for own in operands]
    expected = operation(direction(mode.rounding), *x)
    invalid = is_invalid(status.value, *operands)
    if name == "mul_add":
        # IEEE 754 leaves open whether 0 · ∞ is invalid beside a quiet NaN.
        is_void = (all_of(z3.fpIsZero(p), z3.fpIsInf(q)) for p, q in [x[:2], x[1::-1]])
        invalid = any_of(invalid, *is_void)
    raised = flags(invalid, divide_by_zero=all_of(are_finite(*operands), z3.fpIsInf(expected)))
    show("the value", True, is_result(status.value, expected, *operands))
    show("the flags", True, bits(status.flags) == raised)


def ordinary_operands(name: str) -> dict[str, Struct]:
    operands = {own: any_number(own) for own in _OF_THE_THEORY[name][2]}
    assume(is_ordinary(name, *operands.values()))
    return operands


@bit_claim
def the_exact_product_is_rounded() -> None:
    operands = ordinary_operands("mul")
    handed = rounded_once("a.mul_with(b, mode)", any_mode(), **operands)
    code = "(a.unpack(), b.unpack(), arithmetic::exact_product(a, b))"
    a, b, product = run(code, **operands)
    show("it does not wrap", True, z3.ULT(a.significand.value | b.significand.value, 2**24))
    for x in (handed, product):
        show(
            "the product",
            True,
            not_(differs(x.negative, differs(a.negative, b.negative))),
            x.significand.value == a.significand.value * b.significand.value,
            x.exponent.value == a.exponent.value + b.exponent.value,
            has_the_size_of_a_product(x),
        )


@bit_claim
def the_exact_quotient_is_rounded() -> None:
    operands, normalisation = ordinary_operands("div"), Normalisation()
    summaries = {"Unpacked::with_leading_bit": normalisation}
    handed = rounded_once("a.div_with(b, mode)", any_mode(), summaries, **operands)
    a, b = run("(a.unpack(), b.unpack())", **operands)
    a = normalisation.of(a)
    x, y = a.significand.value, b.significand.value
    show(
        "the quotient",
        True,
        not_(differs(handed.negative, differs(a.negative, b.negative))),
        handed.exponent.value == a.exponent.value - b.exponent.value,
        stands_for(handed.significand.value, z3.UDiv(x, y), z3.URem(x, y) != 0),
    )


@bit_claim
def the_exact_root_is_rounded() -> None:
    """`ieee32_root` shows that `floor_root` gives the whole part of the root."""
    a, whole = ordinary_operands("sqrt")["a"], Int.unknown("root", "u64")
    assume(z3.UGE(whole.value, 2**25), z3.ULT(whole.value, 2**26))
    floor_root = Call(whole)
    handed = rounded_once("a.sqrt_with(mode)", any_mode(), {"root::floor_root": floor_root}, a=a)
    (square,) = floor_root.arguments
    twice = Int(2 * handed.exponent.value, "i32")
    radicand = struct("Unpacked", negative=False, significand=square, exponent=twice)
    show(
        "the square's size",
        True,
        z3.UGE(square.value, ROOT_DOMAIN.start),
        z3.ULT(square.value, ROOT_DOMAIN.stop),
    )
    is_same = value_of(radicand) == value_of(run("a.unpack()", a=a))
    show("the square keeps its value", True, is_in_range(radicand), is_same)
    has_fraction = whole.value * whole.value != square.value
    is_root = stands_for(handed.significand.value, whole.value, has_fraction)
    show("the root", True, not_(handed.negative), is_root)


def show_sum(terms: list[Struct], status: Struct, rounding: Call, mode: Struct, point: int) -> None:
    """Adds the terms in fixed point, with `point` bits after the point."""
    handed = rounding.arguments[0] if rounding.arguments else terms[0]
    width, total = point + 130, 0
    for term in terms:
        place = term.exponent.value - handed.exponent.value + point
        fits = any_of(term.significand.value == 0, z3.ULE(place, point + 64))
        show("no bit of a term is lost", True, fits)
        size = term.significand.bits(width) << z3.ZeroExt(width - 10, z3.Extract(9, 0, place))
        total += if_(differs(term.negative, handed.negative), -size, size)
    if not rounding.arguments:
        zeros = (
            if_(own.negative, z3.fpMinusZero(BINARY32), z3.fpPlusZero(BINARY32)) for own in terms
        )
        is_zero = decoded(status.value) == z3.fpAdd(direction(mode.rounding), *zeros)
        show("a sum of 0", True, all_of(total == 0, is_zero, bits(status.flags) == flags()))
        return
    show("it returns what `round` does", True, rounding.gave(status, mode), is_in_range(handed))
    whole, fraction = z3.Extract(point + 63, point, total), z3.Extract(point - 1, 0, total)
    is_sum = stands_for(handed.significand.value, whole, fraction != 0)
    show("the sum", True, all_of(total != 0, z3.LShR(total, point + 64) == 0, is_sum))


@bit_claim
def the_exact_sum_is_rounded() -> None:
    """This gives the flags of a sum, and its value when it is rounded to odd."""
    operands, mode, rounding = ordinary_operands("add"), any_mode(), Call(any_status("rounded"))
    decide(z3.UGE(*(bits(own) << 1 for own in operands.values())))
    status = run("a.add_with(b, mode)", {"Unpacked::round": rounding}, mode=mode, **operands)
    show_sum(list(run("(a.unpack(), b.unpack())", **operands)), status, rounding, mode, 216)


@bit_claim
def the_exact_fused_sum_is_rounded() -> None:
    operands, mode, rounding = ordinary_operands("mul_add"), any_mode(), Call(any_status("rounded"))
    product = Call(any_unpacked("product"))
    assume(has_the_size_of_a_product(product.result))
    summaries = {
        "Unpacked::round": rounding,
        "Unpacked::with_leading_bit": (normalisation := Normalisation()),
        "arithmetic::exact_product": product,
    }
    status = run("a.mul_add_with(b, c, mode)", summaries, mode=mode, **operands)
    if not product.arguments:
        never_called()
    factors = zip(product.arguments, [operands["a"], operands["b"]], strict=True)
    show("the factors", True, *(bits(x) == bits(y) for x, y in factors))
    terms = [product.result, run("c.unpack()", **operands)]
    if normalisation.calls:
        terms = [normalisation.of(own) for own in terms]
        decide(terms[0].exponent.value >= terms[1].exponent.value)
    show_sum(terms, status, rounding, mode, 450)
