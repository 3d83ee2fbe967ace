"""The running bound. A ball's centre is the computed value, and its radius bounds the error.

If each operand's ball holds the exact operand, the result's ball holds the exact result. A ball
holds an undefined value only if it is unbounded. These claims use the contract of `enclose`, which
`claims/primitives.py` proves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..contracts import directed
from ..contracts.ball import covers_the_move, encloses, holds, unknown_ball, unknown_known
from ..contracts.exact import FUNCTIONS, MEANINGS, Exact
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..logic import formats, rounding, steps
from ..logic.linear import solve_linearly
from ..logic.path import assume, show, truth
from ..logic.rounding import MAX, round32, round64
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, if_, implies, not_, power_of_two, real, size, within
from ..registry import claim, claim_for_each
from ..rust.floats import INFINITY, Float
from ..rust.interpreter import Interpreter
from ..rust.slices import Place, Room, SliceInterpreter
from ..rust.values import Opaque, Struct, Type, Value, some, struct
from .spread import products_keep_order

MODULE = "execution::running"
# The others take the way of `recentre`, whatever the scalar is.
SINGLE_LOOP = [own for own in PRIMITIVES if own not in FUNCTIONS]
MAX32 = real((2 - 2**-23) * 2.0**127)


def _rounds_to(result: Float, y: Exact, rounded: Term, largest: Term) -> Term:
    """IEEE 754's result for `y`, given its rounding with no upper limit."""
    is_infinite = if_(y.is_infinite, True, not_(within(rounded, largest)))
    is_positive = if_(y.is_infinite, y.value > 0, rounded > 0)
    value = if_(is_infinite, if_(is_positive, INFINITY, -INFINITY), rounded)
    return implies(not_(y.is_undefined), not_(result.is_nan), result.value == value)


def _is_in_f64(result: Float, y: Exact) -> Term:
    return _rounds_to(result, y, round64(y.value), MAX)


def _is_in_f32(result: Float, y: Exact) -> Term:
    return _rounds_to(result, y, round32(y.value), MAX32)


def _recall_of_a_sum(a: Term, b: Term, _: Term) -> None:
    formats.f32_hides_the_rounding_of_sums(a, b)


def _recall_of_a_product(a: Term, b: Term, _: Term) -> None:
    rounding.f32_shows_the_rounding_of_products(a, b)
    products_keep_order(a, b, MAX32, MAX32)


@lemma
def quotients_of_f32s_are_finite(q: Term, b: Term) -> Term:
    return implies(
        all_of(within(q * b, MAX32), size(b) >= 2 * formats.ETA32), within(q, power_of_two(277))
    )


def _recall_of_a_quotient(a: Term, b: Term, q: Term) -> None:
    rounding.f32_shows_the_rounding_of_quotients(a, b, q)
    formats.f32_hides_the_rounding_of_quotients(a, b, q)
    formats.f32s_are_not_tiny(b)
    quotients_of_f32s_are_finite(q, b)


@lemma
def roots_of_f32s_are_finite(s: Term) -> Term:
    return implies(s * s <= MAX32, within(s, MAX32))


def _recall_of_a_root(a: Term, _: Term, s: Term) -> None:
    rounding.f32_shows_the_rounding_of_roots(a, s)
    formats.f32_hides_the_rounding_of_roots(a, s)
    roots_of_f32s_are_finite(s)


# The primitives that round, each with the facts about its f32 operands and its exact result.
_RECALL: dict[str, Callable[[Term, Term, Term], None]] = {
    **dict.fromkeys(["Add", "Sub"], _recall_of_a_sum),
    **dict.fromkeys(["Mul", "Scale", "Square"], _recall_of_a_product),
    "Div": _recall_of_a_quotient,
    "Sqrt": _recall_of_a_root,
}


def _is_value(name: str, value: Float, y_hat: Exact) -> Term:
    """That of an enclosure, where `y_hat` is the primitive at the midpoints."""
    is_exact = name in _RECALL or implies(y_hat.is_real, round64(y_hat.value) == y_hat.value)
    return all_of(_is_in_f64(value, y_hat), is_exact)


def _at_the_centres(name: str, balls: list[Struct]) -> Exact:
    return MEANINGS[name](*(Exact.of(own.mid) for own in balls))


@claim_for_each(SINGLE_LOOP, solve_linearly)
def value_is_rounded_once(name: str) -> None:
    balls = [unknown_ball(own) for own in "abc"[: arity(name)]]
    known = [unknown_known(own) for own in "abc"[: arity(name)]]
    code = f"{rule(name)}::enclose(x, known).value"
    value = Interpreter(directed.SUMMARIES).run("graph::primitive", code, x=balls, known=known)
    y_hat = _at_the_centres(name, balls)
    rounding.rounding_passes_no_float(y_hat.value, value)
    show("the value", y_hat.is_real, _is_value(name, value, y_hat))
    show("an infinite value", True, _is_value(name, value, y_hat))


@claim_for_each([own for own in SINGLE_LOOP if own != "Cast"], solve_linearly)
def scalars_round_once(name: str) -> None:
    """Every scalar runs the same formula, and f64 stands for them here."""
    x = [Float.unknown(own) for own in "abc"[: arity(name)]]
    value = Interpreter().run("graph::primitive", f"{rule(name)}::value(x)", x=x, S=Type("f64"))
    y = MEANINGS[name](*map(Exact.of, x))
    rounding.rounding_passes_no_float(y.value, value)
    show("the value", y.is_real, _is_in_f64(value, y))


@dataclass(frozen=True, eq=False)
class _Call(Opaque):
    """Gives one element to the closure that would be run on each."""

    balls: list[Struct]
    results: list[Struct]

    type = Type("OneElement")

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name not in ("run", "run_each"):
            return NotImplemented
        self.results.append(arguments[0](self.balls, [None] * len(self.balls)))
        return ()


@dataclass(frozen=True, eq=False)
class _Scalar(Opaque):
    widened: Float

    type = Type("AnyScalar")

    def method(self, name: str, _: list[Value]) -> Value:
        return self.widened if name == "to_f64" else NotImplemented


def _in_f32(y: Exact) -> _Scalar:
    """It is infinite or NaN where `y` is undefined, as at 1/0."""
    result = Float.unknown("f32")
    formats.f32_errs_by_half_an_ulp(y.value)
    rounding.binades_are_near(round32(y.value))
    assume(_is_in_f32(result, y), implies(y.is_undefined, not_(result.is_finite)))
    return _Scalar(result)


def _unknown_enclosure() -> Struct:
    return struct(
        "Enclosure", **{own: Float.unknown(own) for own in ("value", "rounding", "spread")}
    )


def _run_on_one_element(
    name: str, kernel: str, balls: list[Struct], summaries: dict[str, Any], **names: Value
) -> Struct:
    """`kernel` leaves a gap for its generics. `summaries` may name a rule's members alone."""
    kind = "Product" if name in ("Mul", "Scale") else name
    named = {own if "::" in own else f"{kind}::{own}": f for own, f in summaries.items()}
    code = kernel.format(f"{arity(name)}, crate::graph::primitive::homes::{name}")
    call = _Call(balls, [])
    Interpreter(directed.SUMMARIES | named).run(MODULE, code, call=call, **names)
    (result,) = call.results
    return result


def _nearest(name: str, scalar: str) -> None:
    balls, enclosure = [unknown_ball(own) for own in "abc"[: arity(name)]], _unknown_enclosure()
    y, y_hat = Exact.unknown("exact result"), _at_the_centres(name, balls)
    assume(encloses(enclosure, y), covers_the_move(enclosure, y, y_hat))
    assume(_is_value(name, enclosure.value, y_hat))

    def in_the_scalar(operands: list[_Scalar]) -> _Scalar:
        are_centres = [own.widened for own in operands] == [own.mid for own in balls]
        show("the scalar is given the centres", True, are_centres)
        return _in_f32(y_hat)

    summaries = {
        "enclose": lambda *_: enclosure,
        "f32::from_f64": lambda x: _in_f32(Exact.of(x)),
        "IEEE32Exec::from_f64": _Scalar,
        "value": in_the_scalar,
    }
    kernel = "<Nearest<S> as WithRule>::run::<{}>(Nearest(call, ()))"
    result = _run_on_one_element(name, kernel, balls, summaries, S=Type(scalar))
    rounding.rounding_errs_little(y_hat.value)
    rounding.rounding_errs_by_half_an_ulp(y_hat.value)
    if scalar != "f64":
        mids = [own.mid for own in balls]
        formats.f32_errs_by_half_an_ulp(y_hat.value)
        steps.steps_stay_in_range(mids[0].value)
        assume(*(_is_in_f32(own, Exact.of(own)) for own in mids))
        formats.binades_are_floats(result.mid.value, formats.U32, result.mid)
        if name in _RECALL:
            _RECALL[name](mids[0].value, mids[-1].value, y_hat.value)
    is_computed = _is_in_f64 if scalar == "f64" else _is_in_f32
    show("the centre is the computed value", True, is_computed(result.mid, y_hat))
    show("the radius is a size", True, directed.is_size(result.rad))
    show("the ball holds the exact result", result.rad.is_finite, holds(result, y))


@claim_for_each(SINGLE_LOOP, solve_linearly)
def in_f32(name: str) -> None:
    _nearest(name, "f32")


@claim_for_each(SINGLE_LOOP, solve_linearly)
def in_f64(name: str) -> None:
    _nearest(name, "f64")


@claim_for_each(SINGLE_LOOP, solve_linearly)
def in_software(name: str) -> None:
    """For a scalar that rounds as f32 does."""
    _nearest(name, "IEEE32Exec")


@dataclass(frozen=True, eq=False)
class _AnyGrid(Opaque):
    """The next claims hold whatever is charged for a rounding."""

    type = Type("AnyGrid")

    def method(self, name: str, _: list[Value]) -> Value:
        return Float.unknown(name) if name == "half_ulp" else truth(name)


@claim_for_each(SINGLE_LOOP, solve_linearly)
def on_a_grid(name: str) -> None:
    """For a narrow format, the exact result is enclosed first."""
    enclosure, y = _unknown_enclosure(), Exact.unknown("exact result")
    assume(encloses(enclosure, y))
    summaries = {"enclose": lambda *_: enclosure}
    result = _run_on_one_element(
        name, "OnGrid(call, grid).run::<{}>()", [], summaries, grid=_AnyGrid()
    )
    show("the radius is a size", True, directed.is_size(result.rad))
    show("the ball holds the exact result", result.rad.is_finite, holds(result, y))


@claim
def recentring() -> None:
    """Narrow formats, elementary functions, stand-ins and loads may compute any value at all."""
    ball, y, computed = unknown_ball("y"), Exact.unknown("y"), Float.unknown("computed")
    assume(holds(ball, y))
    interpreter = SliceInterpreter(directed.SUMMARIES | {"simd_level::vectorized": lambda f: f()})
    run = partial(interpreter.run, MODULE, ball=ball, computed=computed, grid=some(_AnyGrid()))
    mid, rad = Place(ball.mid), Place(ball.rad)
    planes = struct("PlanesMut", mid=Room([mid]), rad=Room([rad]))
    run("recentre::<f64>(planes, &[computed], grid)", planes=planes)
    results = [
        struct("Ball", mid=mid.value, rad=rad.value),
        run("moved(ball, computed, charge)", charge=Float.unknown("charge")),
        run("ball.recentred(computed)"),
    ]
    for own in results:
        show("the centre is the computed value", True, own.mid == computed)
        show("the radius is a size", True, directed.is_size(own.rad))
        show("the ball holds the exact value", own.rad.is_finite, holds(own, y))
