"""The methods of `Span` keep what a span says true."""

from ..contracts import outward, spans
from ..contracts.ball import holds as ball_holds
from ..contracts.ball import unknown_ball
from ..contracts.contract import calls
from ..contracts.exact import Exact
from ..contracts.spans import Pair, any_operand, contains, holds, is_proper, unknown_span
from ..logic import rounding
from ..logic.linear import solve_linearly
from ..logic.path import assume, show
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, implies, size
from ..registry import claim, claim_with
from ..rust.floats import Float, add
from ..rust.interpreter import Interpreter
from ..rust.values import Value
from .spread import products_keep_order

MODULE = "numbers::span"


def _run(expression: str, **names: Value) -> Value:
    return Interpreter(spans.SUMMARIES).run(MODULE, expression, **names)


@claim
def new() -> None:
    ends = {name: Float.unknown(name) for name in ("low", "high", "error")}
    span = Interpreter(outward.SUMMARIES).run(MODULE, "Span::new(low, high, error)", **ends)
    for _, own, _ in calls(add):
        rounding.rounding_passes_no_float(own.value, own)
    show("the contract", True, spans.of_new(span, *ends.values()))


@claim
def sizes() -> None:
    a = unknown_span("a")
    largest, least = Interpreter().run(MODULE, "(a.size(), a.least())", a=a)
    show("the contracts", True, spans.of_size(largest, a), spans.of_least(least, a))


@claim
def point_and_within() -> None:
    value, ball, x = Float.unknown("value"), unknown_ball("x"), Exact.unknown("x")
    point, within = _run("(Span::point(value), Span::within(ball))", value=value, ball=ball)
    show("a point holds itself", True, holds(point, Pair(Exact.of(value), Exact.of(value))))
    show("a ball's span holds its value", ball_holds(ball, x), holds(within, Pair(x, x)))


@claim
def only_value() -> None:
    a, x = any_operand("a")
    found = _run("a.value()", a=a)
    if found.variant == "Some":
        is_it = (Pair(Exact.of(found._0), own).is_within(0) for own in x.both)
        show("both executions have it", True, *is_it)


@claim
def join_and_meet() -> None:
    (a, x), b = any_operand("a"), unknown_span("b")
    assume(is_proper(b))
    *joins, meet = _run("(a.join(b), b.join(a), a.meet(b))", a=a, b=b)
    show("a join holds what either holds", True, *(holds(own, x) for own in joins))
    show("a meet holds what both hold", holds(b, x), holds(meet, x))


@claim
def clamped() -> None:
    (a, x), limits = any_operand("a"), unknown_span("limits")
    result = _run("a.clamped(limits.low, limits.high)", a=a, limits=limits)
    stay = all_of(is_proper(limits), *(contains(limits, own) for own in x.both))
    show("it holds what stays between the limits", stay, holds(result, x))


@lemma
def shifts_keep_the_order(a: Term, b: Term, relative: Term) -> Term:
    first, second = relative * size(a), relative * size(b)
    premise = all_of(0 <= relative, relative <= 1, a <= b)
    return implies(premise, a - first <= b - second, a + first <= b + second)


@claim_with(solve_linearly)
def perturbed() -> None:
    a, x, moved = unknown_span("a"), Pair.unknown("a"), Exact.unknown("moved")
    relative, absolute = Float.unknown("relative"), Float.unknown("absolute")
    result, largest = _run(
        "(a.perturbed(relative, absolute), a.size())", a=a, relative=relative, absolute=absolute
    )
    v = x.computed.value
    shifts_keep_the_order(a.low.value, v, relative.value)
    shifts_keep_the_order(v, a.high.value, relative.value)
    products_keep_order(relative.value, size(v), relative.value, largest.value)
    products_keep_order(relative.value, size(v), 0, size(v))
    show("the contract", True, spans.of_perturbed(x, moved, result, a, relative, absolute))
