"""`Backend::map` holds every value that a backend may compute for an elementwise primitive.

What each profile assumes of a library is assumed here: no root is negative, no result is below its
function's floor, and f(0) is exact if there is a floor.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..contracts import rounder, spans
from ..contracts.backend import Backend, Step
from ..contracts.contract import calls, summary
from ..contracts.directed import are_finite, is_size
from ..contracts.exact import ONE, Exact
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..contracts.spans import Pair, any_operand, holds, is_perturbed, keeps_its_sign, unknown_span
from ..logic import calculus, formats, rounding
from ..logic.linear import solve_linearly
from ..logic.path import assume, decide, show, symbol, truth
from ..logic.rounding import binade
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, greater_of, implies, not_, size
from ..registry import claim_for_each, claim_with
from ..rust.floats import Float
from ..rust.interpreter import Interpreter
from ..rust.values import NONE, Opaque, Struct, Type, Value, some, struct
from .rounder import products_are_ordered, recall_neighbours, recall_that_products_are_exact

MODULE = "backends::range::elementwise"


@dataclass(frozen=True)
class _Op(Opaque):
    """An `Elementwise`. Each of its methods only asks the primitive's rule."""

    name: str

    type = Type("AnyOp")

    def ask(self, member: str, **names: Value) -> Value:
        return Interpreter().run("graph::primitive", f"{rule(self.name)}::{member}", **names)

    def operator(self, operator: str, *others: Value) -> Value:
        return self == others[0] if operator == "==" else NotImplemented

    def method(self, name: str, arguments: list[Value]) -> Value:
        match name:
            case "kernel" | "pole":
                return self.ask(name.upper())
            case "value":
                return self.ask("value(x)", x=arguments[0])
            case "cast_format":
                return some(struct("BinaryFormat"))
        return NotImplemented


def _power_of_two(span: Struct) -> Struct:
    """Stands for the source's test, which looks for one normal number whose fraction is 0."""
    if not decide(summary("is a power of two", lambda *_: True, truth)(span)):
        return NONE
    x = span.low
    assume(x.is_finite, x.value == span.high.value, x.value != 0, binade(x.value) == size(x.value))
    return some(abs(x))


def _span_of(name: str, *contracts: Callable[..., Term]) -> Any:
    return summary(name, lambda *call: all_of(*(own(*call) for own in contracts)), unknown_span)


def _rounding(step: Step) -> Any:
    """Stands for `Backend::mul` or `div`, for a step that the backend may compute."""

    def contract(result: Struct, a: Struct, b: Struct) -> Term:
        is_covered = step.name == "Mul" or are_finite(a.low, a.high, b.low, b.high)
        return implies(is_covered, step.leads_to(step.rounded, result, a, b))

    of_spans = _span_of("rounded", contract)
    return lambda _, *operands: of_spans(*operands)


def _run(
    code: str, backend: Backend, steps: list[Step], summaries: dict[str, Any], **names: Value
) -> Value:
    """With the contracts of the rules and the roundings, each taken at every step."""
    ranges = {
        f"Span::{name.lower()}": _span_of(
            name, *(own.of_range for own in steps if own.name == name)
        )
        for name in ("Mul", "Div")
    }
    summaries = {
        **spans.SUMMARIES,
        **backend.format.accessors,
        **rounder.summaries(backend.format, [(own.unrounded, own.result) for own in steps]),
        **ranges,
        "elementwise::power_of_two": _power_of_two,
        "Backend::stated": lambda *_: some(backend.stated) if backend.stated else NONE,
        **summaries,
    }
    profile = struct("Profile", algorithms=backend.algorithms, underflow=None)
    own = struct("Backend", profile=profile, own=backend.format.rounder)
    return Interpreter(summaries).run(MODULE, code, backend=own, **names)


def _any_step(name: str) -> tuple[list[Struct], Step]:
    operands = [any_operand(own) for own in "abc"[: arity(name)]]
    return [span for span, _ in operands], Step.of(name, *(pair for _, pair in operands))


def _assume_it_is_computed(backend: Backend, step: Step) -> None:
    assume(backend.may_compute(step), *(backend.reads(own.computed) for own in step.operands))
    recall_neighbours(backend.format, step.unrounded.computed.value)


def _recall_scaling(backend: Backend, step: Step) -> None:
    own, v = backend.format, step.unrounded.computed.value
    a, b = (operand.computed.value for operand in step.operands)
    for number, scale in [(a, b), (b, a)]:
        formats.scaling_keeps_the_digits(own.u, own.eta, number, scale, v)
    products_are_ordered(own.min_normal, size(v), own.u)


def _show_held(result: Struct, backend: Backend, step: Step, *results: Pair) -> None:
    # The search for values that meet the assumptions is short if it may take ones, in f32.
    are_ones = all_of(*(own == 1 for operand in step.operands for own in operand.values))
    is_f32 = all_of(backend.format.u == formats.U32, backend.format.eta == formats.ETA32)
    name = "it holds the exact and the computed result"
    show(name, all_of(result.error.is_finite, are_ones, is_f32))
    show(name, True, *(holds(result, own) for own in (step.rounded, *results)))


@claim_for_each(["Mul", "Div"], solve_linearly)
def scales_or_rounds(name: str) -> None:
    """A power of two adds no rounding, unless the result is subnormal."""
    backend, (operands, step) = Backend.unknown(may_state=name == "Div"), _any_step(name)
    _assume_it_is_computed(backend, step)
    _recall_scaling(backend, step)
    result = _run(f"backend.{name.lower()}(x[0], x[1])", backend, [step], {}, x=operands)
    _show_held(result, backend, step)


@claim_with(solve_linearly)
def moves_scales() -> None:
    """Where a profile lets scales move, a product errs by its relative error and keeps its sign."""
    backend, (operands, step) = Backend.unknown(may_state=False), _any_step("Cast")
    v, own = step.unrounded.computed, backend.format
    result = _run("backend.multiplied(x[0])", backend, [step], {}, x=operands)
    recall_that_products_are_exact()
    assume(any_of(backend.algorithms.folded_scales, backend.algorithms.late_scales))
    assume(is_perturbed(v, step.result, own.u, 0), keeps_its_sign(v, step.result))
    _show_held(result, backend, step)


@claim_with(solve_linearly)
def stated_errors_cause_no_overflow() -> None:
    """Anything may come of a result that a stated error carries past the largest number."""
    backend, (operands, step) = Backend.unknown(may_state=False), _any_step("Cast")
    slack = struct("Slack", relative=Float.unknown("relative"), absolute=Float.unknown("absolute"))
    v, steps = step.unrounded.computed, [step, Step.of("Cast", step.rounded)]
    assume(is_size(slack.relative, slack.absolute), are_finite(operands[0].low, operands[0].high))
    assume(v.is_real, is_perturbed(v, step.result, slack.relative.value, slack.absolute.value))
    result = _run("backend.moved(x[0], slack)", backend, steps, {}, x=operands, slack=slack)
    is_bounded = are_finite(result.low, result.high, result.error)
    show("it fits", is_bounded, not_(backend.format.may_overflow(step.result.value)))


@dataclass(frozen=True)
class _Table(Opaque):
    """A map that has one value for every key."""

    value: Value

    type = Type("AnyTable")

    def method(self, name: str, _: list[Value]) -> Value:
        return some(self.value) if name == "get" else NotImplemented


@lemma
def ulps_are_covered(
    count: Term, binade: Term, v: Term, u: Term, eta: Term, half_ulp: Term, relative: Term
) -> Term:
    are_sizes = all_of(*(own >= 0 for own in (count, binade, u, eta)))
    premise = all_of(
        are_sizes, binade <= v, half_ulp <= greater_of(eta, binade * u), count * u <= relative
    )
    return implies(premise, count * half_ulp <= relative * v + count * eta)


@claim_with(solve_linearly)
def states_an_ulp_generously() -> None:
    """`Backend::stated` allows what a profile states, for any result `v`."""
    own, v = Backend.unknown(may_state=False).format, symbol("v")
    ulps, absolute = Float.unknown("ulps"), Float.unknown("absolute")
    assume(are_finite(ulps, absolute), ulps.value >= 0, absolute.value >= 0)
    profile = struct("Profile", accuracy=_Table(struct("Accuracy", ulps=ulps, absolute=absolute)))
    backend = struct("Backend", profile=profile, own=own.rounder)
    interpreter = Interpreter(spans.SUMMARIES | own.accessors)
    slack = interpreter.run(MODULE, "backend.stated(())", backend=backend)._0
    recall_that_products_are_exact()
    rounding.binades_are_near(v)
    (_, twice, unit), (_, _, underflow) = calls("up::mul")[0], calls("up::mul")[-1]
    half_ulp = formats.half_ulp(own.u, own.eta, v)
    ulps_are_covered(
        twice.value, binade(v), size(v), unit.value, underflow.value, half_ulp, slack.relative.value
    )
    allowed = slack.relative.value * size(v) + slack.absolute.value
    show("they are sizes", True, is_size(slack.relative, slack.absolute))
    is_finite = are_finite(slack.relative, slack.absolute)
    show("they cover it", is_finite, (2 * ulps.value) * half_ulp + absolute.value <= allowed)


@lemma
def quotients_are_products(q: Term, a: Term, b: Term, inverse: Term) -> Term:
    return implies(all_of(q * b == a, inverse * b == 1), a * inverse == q)


@claim_with(solve_linearly)
def divides_or_takes_the_reciprocal() -> None:
    """Where the profile allows both, for finite operands."""
    backend, ((a, b), direct) = Backend.unknown(may_state=True, reciprocal=True), _any_step("Div")
    assume(are_finite(a.low, a.high, b.low, b.high))
    x, y = direct.operands
    inverse = Step.of("Div", Pair(ONE, ONE), y)
    product = Step.of("Mul", x, inverse.rounded)
    # The claim above gives the contract of `mul`, so nothing more is needed of `product`.
    for own in (direct, inverse):
        assume(backend.may_compute(own))
        recall_neighbours(backend.format, own.unrounded.computed.value)
        _recall_scaling(backend, own)
    assume(*map(backend.reads, (x.computed, y.computed, ONE)))
    q, reciprocal = (own.unrounded.exact.value for own in (direct, inverse))
    quotients_are_products(q, x.exact.value, y.exact.value, reciprocal)
    summaries = {"Backend::mul": _rounding(product)}
    result = _run("backend.div(a, b)", backend, [direct, inverse], summaries, a=a, b=b)
    _show_held(result, backend, direct, Pair(direct.unrounded.exact, product.result))


@claim_for_each(["Add", "Sub", "Mul", "Div"], solve_linearly)
def beside_an_infinity(name: str) -> None:
    (a, b), step = _any_step(name)
    result = Interpreter(spans.SUMMARIES).run(
        MODULE, "at_infinity(op, a, b)", op=_Op(name), a=a, b=b
    )
    is_kept = step.of_at_infinity(result, a, b)
    show(
        "a bounded result",
        all_of(a.low.is_infinite, are_finite(a.error, b.error, result.error)),
        is_kept,
    )
    show("the contract", True, is_kept)


def _assume_the_kernel(kernel: Struct, backend: Backend, step: Step) -> None:
    if kernel.variant == "Exact":
        return assume(step.is_exact)
    if kernel.variant == "Cast":
        return assume(backend.may_compute(step))
    _assume_it_is_computed(backend, step)
    # A profile computes only in formats that keep infinities.
    assume(backend.format.has_infinity, not_(backend.format.saturates))
    if kernel.variant == "Root":
        assume(step.result.value >= 0)
    if kernel.variant == "Library" and kernel._0.floor.variant == "Some":
        x = step.operands[0].computed
        assume(not_(Exact.of(kernel._0.floor._0).is_above(step.result)))
        assume(implies(all_of(x.is_real, x.value == 0), step.is_exact))
    return None


def _summaries_of_map(backend: Backend, step: Step) -> dict[str, Any]:
    unrounded = _span_of("range", step.of_range)
    at_infinity = _span_of("at infinity", step.of_at_infinity)
    # The claims above cover each of these two for its own primitive only.
    scaling = [f"Backend::{step.name.lower()}"] if step.name in ("Mul", "Div") else []
    return {
        "Elementwise::Select": _Op("Select"),
        "elementwise::unrounded": lambda _, x: unrounded(*x),
        "elementwise::at_infinity": lambda _, a, b: at_infinity(a, b),
        "Rounder::new": lambda *_: backend.format.rounder,
        **dict.fromkeys(scaling, _rounding(step)),
    }


@claim_for_each([own for own in PRIMITIVES if own != "Scale"], solve_linearly)
def holds_what_is_computed(name: str) -> None:
    kernel, (operands, step) = _Op(name).ask("KERNEL"), _any_step(name)
    backend = Backend.unknown(may_state=kernel.variant in ("Quotient", "Root", "Library"))
    _assume_the_kernel(kernel, backend, step)
    calculus.functions_keep_their_ranges(step.operands[0].exact.value)
    summaries = _summaries_of_map(backend, step)
    result = _run("backend.map(op, &x)", backend, [step], summaries, op=_Op(name), x=operands)
    _show_held(result, backend, step)


@lemma
def products_have_signs(a: Term, b: Term) -> Term:
    are_alike = any_of(all_of(a > 0, b > 0), all_of(a < 0, b < 0))
    return all_of((a * b == 0) == any_of(a == 0, b == 0), (a * b > 0) == are_alike)


@claim_with(solve_linearly)
def takes_the_reciprocal_beside_an_infinity() -> None:
    """A reciprocal that is flushed would make NaN of an infinite dividend."""
    backend, ((a, b), direct) = Backend.unknown(may_state=True, reciprocal=True), _any_step("Div")
    assume(not_(are_finite(a.low, a.high, b.low, b.high)))
    x, y = direct.operands
    inverse = Step.of("Div", Pair(ONE, ONE), y)
    product = Step.of("Mul", x, inverse.rounded)
    for own in (inverse, product):
        _assume_the_kernel(_Op(own.name).ask("KERNEL"), backend, own)
    products_have_signs(x.computed.value, inverse.result.value)
    products_have_signs(inverse.unrounded.exact.value, y.exact.value)
    summaries = _summaries_of_map(backend, direct) | {"Backend::div": _rounding(inverse)}
    result = _run("backend.map(op, &[a, b])", backend, [], summaries, op=_Op("Div"), a=a, b=b)
    computed = Pair(direct.unrounded.exact, product.result)
    show("it holds the product", result.error.is_finite, holds(result, computed))
