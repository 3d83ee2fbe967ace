"""`Rounder` holds every value that one rounding may give."""

import sys
from fractions import Fraction
from itertools import product
from typing import Any

from ..contracts import rounder, spans
from ..contracts.contract import Contract, calls
from ..contracts.exact import Exact
from ..contracts.rounder import Format
from ..contracts.spans import Pair, holds, unknown_span
from ..logic import formats, rounding, steps
from ..logic.linear import solve_linearly
from ..logic.path import assume, show, symbol, truth
from ..logic.rounding import binade
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, implies, not_, real, size, within
from ..registry import claim, claim_for_each
from ..rust import floats
from ..rust.floats import Float, quotient
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.values import Struct, Value
from .spread import products_keep_order

MODULE = "backends::range::rounder"
KINDS = ["binary", "f64"]
CASES = [f"{kind}, {direction}" for kind in KINDS for direction in ("nearest", "toward zero")]


def _any_format(case: str) -> Format:
    is_nearest = "toward zero" not in case
    if "f64" not in case:
        format = Format.unknown(is_nearest)
        assume(format.is_binary)
        return format
    formats.f64_is_a_format(Float.of(0.0))
    return Format.f64(truth("flushes"), is_nearest)


def _run(
    format: Format, code: str, summaries: dict[str, Any] | None = None, **names: Value
) -> Value:
    interpreter = Interpreter(spans.SUMMARIES | format.accessors | (summaries or {}))
    return interpreter.run(MODULE, code, rounder=format.rounder, **names)


def recall_neighbours(format: Format, v: Term, *others: Term) -> None:
    """That `v` lies between its neighbours, which pass no number below one of the `others`."""
    for own in (v, -v):
        formats.neighbours_surround(format.u, format.eta, own)
    for own in others:
        for x in (v, -v):
            formats.neighbours_pass_no_number(format.u, format.eta, x, own)


def _recall_half_an_ulp(format: Format, x: Term) -> None:
    """That the code computes it without rounding, and doubles it so."""
    formats.binades_are_floats(x, format.u, Float.of(0.0))
    rounding.binades_are_near(x)
    products_keep_order(binade(x), format.u, binade(x), real(0.25))
    products_are_ordered(0, binade(x), format.u)
    for _, a, b in calls(floats.multiply):
        products_keep_order(a.value, b.value, size(a.value), real(0.25))
    recall_that_products_are_exact()


def recall_that_products_are_exact() -> None:
    """Those of the code so far, where a factor is 1 or 2."""
    for _, *factors in calls(floats.multiply):
        for own in factors:
            rounding.doubling_is_exact(own)
            rounding.rounding_passes_no_float(own.value, own)


@lemma
def products_are_ordered(a: Term, b: Term, factor: Term) -> Term:
    return implies(all_of(factor >= 0, a <= b), a * factor <= b * factor)


@lemma
def counts_are_small(count: Term, u: Term) -> Term:
    return implies(all_of(u >= formats.U32, within(count * u, 1)), within(count, 2**24))


@claim_for_each(KINDS, solve_linearly)
def floor_is_the_number_below(kind: str) -> None:
    format, x = _any_format(kind), Float.unknown("x")
    result = _run(format, "rounder.floor(x)", x=x)
    formats.f64_is_a_format(x)
    recall_neighbours(format, x.value)
    _recall_half_an_ulp(format, x.value)
    for count, _, ulp in calls(floats.divide):
        exact = quotient(x.value, ulp.value)
        formats.ulps_are_counted_exactly(format.u, format.eta, x, exact)
        counts_are_small(exact, format.u)
        steps.floors_are_near(count.value)
    show("the contract", True, rounder.of_floor(format, result, format.rounder, x))


@claim_for_each(CASES, solve_linearly)
def loss_is_the_most_that_is_lost(case: str) -> None:
    format, v, largest = _any_format(case), symbol("v"), Float.unknown("size")
    result = _run(format, "rounder.loss(size)", size=largest)
    before = -rounding.successor(-largest.value)
    recall_neighbours(format, v)
    formats.neighbours_are_an_ulp_apart(format.u, format.eta, v)
    formats.binades_are_floats(v, format.u, largest)
    formats.binades_are_ordered(v, before)
    formats.powers_of_two_are_numbers(format.u, format.eta, v)
    for own in (v, before, 0):
        _recall_half_an_ulp(format, own)
    products_are_ordered(binade(v), binade(before), format.u)
    show("the contract", True, rounder.of_loss(format, v, result, format.rounder, largest))


@claim_for_each(CASES, solve_linearly)
def unit_and_underflow_cover_a_rounding(case: str) -> None:
    format, v, rounded = _any_format(case), Exact(symbol("v")), Exact.unknown("rounded")
    unit, underflow = _run(format, "(rounder.unit(), rounder.underflow())")
    recall_that_products_are_exact()
    recall_neighbours(format, v.value)
    formats.neighbours_are_an_ulp_apart(format.u, format.eta, v.value)
    rounding.binades_are_near(v.value)
    products_are_ordered(binade(v.value), size(v.value), format.u)
    half_ulps = 1 if format.is_nearest else 2
    assume(format.may_round(v, rounded), not_(format.saturates), not_(format.may_overflow(v.value)))
    show("the unit", True, unit.compared(">=", 0.0), unit.value == format.u * half_ulps)
    most = half_ulps * (size(v.value) * format.u) + underflow.value
    show("the loss", True, underflow.is_finite, within(rounded.value - v.value, most))


@claim_for_each(KINDS, solve_linearly)
def overflows_is_cautious(kind: str) -> None:
    format, v, largest = _any_format(kind), symbol("v"), Float.unknown("size")
    result = _run(format, "rounder.overflows(size)", size=largest)
    formats.f64_is_a_format(Float.of(sys.float_info.max))
    formats.f64_is_a_format(Float.of(-sys.float_info.max))
    recall_neighbours(format, v, format.largest)
    _recall_half_an_ulp(format, format.largest)
    for _, a, b in calls(floats.add):
        rounding.rounding_passes_no_float(a.value + b.value, largest)
    for own in (v, -v):
        for beyond in (own, format.neighbours(own)[1]):
            formats.numbers_are_an_ulp_apart(format.u, format.eta, format.largest, beyond)
    show("the contract", True, rounder.of_overflows(format, v, result, format.rounder, largest))


def _run_on_a_span(format: Format, method: str) -> tuple[Struct, Struct, Pair, Exact]:
    """The result and the operand, with a pair and a value that it may become."""
    span, x, moved = unknown_span("x"), Pair.unknown("x"), Exact.unknown("moved")
    assume(holds(span, x))
    summaries = rounder.summaries(format, [(x, moved), (x, x.computed)])
    summaries.pop(f"Rounder::{method}", None)
    return _run(format, f"rounder.{method}(x)", summaries, x=span), span, x, moved


def _show_contract(
    contract: Contract, format: Format, x: Pair, rounded: Exact, result: Struct, span: Struct
) -> None:
    is_kept = contract(format, x, rounded, result, format.rounder, span)
    is_telling = all_of(
        result.error.is_finite, x.computed.is_real, format.may_round(x.computed, rounded)
    )
    show("a real number that is rounded", is_telling, is_kept)
    show("the contract", True, is_kept)


@claim_for_each(CASES, solve_linearly)
def round_holds_every_rounding(case: str) -> None:
    format = _any_format(case)
    result, span, x, rounded = _run_on_a_span(format, "round")
    ends = [own.value for _, _, own in calls("Rounder::floor")]
    recall_neighbours(format, x.computed.value, *ends, format.largest)
    for own in ends:
        recall_neighbours(format, own, format.largest)
    _show_contract(rounder.of_round, format, x, rounded, result, span)


def _recall_the_gap(format: Format, v: Term) -> None:
    """That the neighbours of a subnormal `v` are at most 2η apart."""
    recall_neighbours(format, v)
    formats.neighbours_are_an_ulp_apart(format.u, format.eta, v)
    rounding.binades_are_near(v)
    products_are_ordered(binade(v), format.min_normal, format.u)


@claim_for_each(KINDS, solve_linearly)
def keep_holds_what_has_few_digits(kind: str) -> None:
    format = _any_format(kind)
    result, span, x, rounded = _run_on_a_span(format, "keep")
    _recall_the_gap(format, x.computed.value)
    _show_contract(rounder.of_keep, format, x, rounded, result, span)


@claim_for_each(CASES, solve_linearly)
def round_at_any_scale(case: str) -> None:
    """A multiple of the value that is rounded and scaled back has the format's relative error."""
    format = _any_format(case)
    result, _, x, moved = _run_on_a_span(format, "round_at_any_scale")
    v, unit = x.computed, _run(format, "rounder.unit()")
    recall_that_products_are_exact()
    is_scaled = all_of(spans.is_perturbed(v, moved, unit.value, 0), spans.keeps_its_sign(v, moved))
    is_allowed = any_of(format.may_round(v, moved), all_of(v.is_real, is_scaled))
    show(
        "it holds both",
        all_of(result.error.is_finite, is_allowed),
        holds(result, Pair(x.exact, moved)),
    )


@claim
def every_binary_format_fits_the_model() -> None:
    """By running the source on each layout, and on each choice of switches for one layout."""
    layouts = [(p, e, keeps) for p in range(2, 25) for e in range(2, 9) for keeps in (True, False)]
    flushing: tuple[bool, ...] = (False, False, True)
    cases = [(own, flushing) for own in layouts if own[1] < 8 or own[2]]
    cases += [((4, 4, False), own) for own in product([False, True], repeat=3)]
    fits = [_fits_the_model(*layout, *switches) for layout, switches in cases]
    show("all fit", True, all_of(*fits))


@claim_for_each(["Gradual", "Flush"])
def f64_fits_the_model(underflow: str) -> None:
    model = Format.f64(underflow == "Flush", is_nearest=True).rounder
    made = Interpreter().run(MODULE, f"Rounder::new(None, Underflow::{underflow})")
    is_alike = Interpreter().run(MODULE, "made == model", made=made, model=model)
    show("it is the same", True, is_alike)


def _fits_the_model(precision: int, exponent_bits: int, has_infinity: bool, *flushes: bool) -> Term:
    code = """{
        let format = BinaryFormat::unchecked(precision, exponent_bits, has_infinity);
        let switched = format.flushing_results(flushes[0]).flushing_operands(flushes[1]);
        let underflow = if flushes[2] { Underflow::Flush } else { Underflow::Gradual };
        let own = Rounder::new(Some(switched), underflow);
        let grid = own.grid;
        let limits = [grid.unit(), grid.underflow, format.min_normal(), format.max_finite()];
        (limits, own.flushes_below, own.format == Some(format))
    }"""
    widths = {"precision": Int(precision, "u8"), "exponent_bits": Int(exponent_bits, "u8")}
    limits, flushes_below, is_gradual = Interpreter().run(
        MODULE, code, has_infinity=has_infinity, flushes=[*flushes], **widths
    )
    u, eta, min_normal, largest = (Fraction(own.known) for own in limits)
    bias = 2 ** (exponent_bits - 1) - 1
    top_binade = Fraction(2) ** (bias + (not has_infinity))
    return (
        (u, min_normal) == (Fraction(1, 2**precision), Fraction(2) ** (1 - bias))
        and largest == top_binade * (2 - (2 if has_infinity else 4) * u)
        and flushes_below.known == (min_normal if any(flushes) else 0)
        and is_gradual
        and Format(False, *map(real, (u, eta, min_normal, largest)), *[False] * 4).has_its_limits
    )
