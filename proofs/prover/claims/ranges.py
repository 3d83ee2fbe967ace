"""Each primitive's `range` holds its results, in both executions and before any rounding."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..contracts import elementary, spans, spread
from ..contracts.backend import NEED_BOUNDED_OPERANDS
from ..contracts.contract import calls
from ..contracts.directed import is_size
from ..contracts.exact import FUNCTIONS, MEANINGS
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..contracts.spans import Pair, any_operand, holds, is_proper, unknown_span
from ..contracts.spread import PAIR, Operand
from ..contracts.upward import Size
from ..logic import calculus, rounding, steps
from ..logic.linear import solve_linearly
from ..logic.path import assume, show
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, greater_of, implies, size, within
from ..registry import claim_for_each
from ..rust.floats import Float, quotient, root
from ..rust.interpreter import Interpreter
from ..rust.values import Struct, Value, struct
from .spread import products_keep_order

WAVES = ("Sin", "Cos")

# Assumes some facts or lemmas at the values that it is given.
_Recall = Callable[..., None]


def _run(expression: str, summaries: dict[str, Any] | None = None, **names: Value) -> Value:
    summaries = spans.SUMMARIES | elementary.SUMMARIES | (summaries or {})
    return Interpreter(summaries).run("graph::primitive", expression, **names)


def _is_between(x: Term, a: Term, b: Term) -> Term:
    return any_of(all_of(a <= x, x <= b), all_of(b <= x, x <= a))


def _ends(span: Struct) -> tuple[Term, Term]:
    return span.low.value, span.high.value


def _recall_nothing(*_: Value) -> None:
    pass


@lemma
def products_lie_between(x: Term, low: Term, high: Term, y: Term) -> Term:
    return implies(all_of(low <= x, x <= high), _is_between(x * y, low * y, high * y))


@lemma
def products_move_little(
    a: Term, a_hat: Term, b: Term, b_hat: Term, size_a: Term, size_b: Term, ea: Term, eb: Term
) -> Term:
    are_small = all_of(within(a_hat, size_a), within(b, size_b))
    premise = all_of(are_small, within(a - a_hat, ea), within(b - b_hat, eb))
    return implies(premise, within(a * b - a_hat * b_hat, size_a * eb + ea * size_b))


def _recall_products(a: Struct, x: Pair, b: Struct, y: Pair) -> None:
    for left, right in zip(x.values, y.values, strict=True):
        products_lie_between(left, *_ends(a), right)
        for end in _ends(a):
            products_lie_between(right, *_ends(b), end)
    sizes = [own.value for own in _run("[a.size(), b.size()]", a=a, b=b)]
    products_move_little(*x.values, *y.values, *sizes, a.error.value, b.error.value)


@lemma
def squares_keep_order(x: Term, least: Term, largest: Term) -> Term:
    premise = all_of(0 <= least, least <= size(x), size(x) <= largest)
    return implies(premise, least * least <= x * x, x * x <= largest * largest)


@lemma
def squares_move_little(a: Term, a_hat: Term, total: Term, error: Term) -> Term:
    premise = all_of(within(a + a_hat, total), within(a - a_hat, error))
    return implies(premise, within(a * a - a_hat * a_hat, total * error))


def _recall_squares(a: Struct, x: Pair) -> None:
    least, largest, doubled = _run("(a.least(), a.size(), 2.0 * a.size())", a=a)
    rounding.doubling_is_exact(largest)
    for own in x.values:
        squares_keep_order(own, least.value, largest.value)
    squares_move_little(*x.values, doubled.value, a.error.value)


@lemma
def quotients_lie_between(q: Term, first: Term, last: Term, y: Term) -> Term:
    """For three dividends, and the divisor `y`."""
    premise = all_of(y != 0, first * y <= q * y, q * y <= last * y)
    return implies(premise, _is_between(q, first, last))


@lemma
def inverses_lie_between(q: Term, first: Term, last: Term, y: Term, low: Term, high: Term) -> Term:
    """For one dividend, and three divisors of one sign."""
    is_one_dividend = all_of(first * low == q * y, last * high == q * y)
    premise = all_of(is_one_dividend, low <= y, y <= high, any_of(low > 0, high < 0))
    return implies(premise, _is_between(q, first, last))


@lemma
def quotients_move_little(
    q: Term,
    q_hat: Term,
    b: Term,
    b_hat: Term,
    ea: Term,
    eb: Term,
    largest: Term,
    least: Term,
    bound: Term,
) -> Term:
    premise = all_of(
        *(within(q * b - q_hat * b_hat, ea), within(b - b_hat, eb), within(q_hat, largest)),
        *(0 < least, least <= size(b), ea + largest * eb <= bound * least),
    )
    return implies(premise, within(q - q_hat, bound))


def _recall_quotients(a: Struct, x: Pair, b: Struct, y: Pair) -> None:
    for top, bottom in zip(x.values, y.values, strict=True):
        sides = [quotient(end, bottom) for end in _ends(a)]
        quotients_lie_between(quotient(top, bottom), *sides, bottom)
        for end, side in zip(_ends(a), sides, strict=True):
            inverses_lie_between(side, *(quotient(end, own) for own in _ends(b)), bottom, *_ends(b))
    quotients = map(quotient, x.values, y.values)
    for (_, largest, _), (bound, _, least) in zip(calls("up::mul"), calls("up::div"), strict=True):
        sizes = (a.error, b.error, largest, least, bound)
        quotients_move_little(*quotients, *y.values, *(own.value for own in sizes))


@lemma
def roots_keep_order(s: Term, t: Term) -> Term:
    return implies(all_of(t >= 0, s * s <= t * t), s <= t)


@lemma
def roots_differ_most_at_the_low_end(
    s: Term, t: Term, first: Term, second: Term, error: Term, total: Term, bound: Term
) -> Term:
    """`first` is the root of the low end, and `second` is at most that of `error` above it."""
    premise = all_of(
        *(0 <= first, first <= s, first <= t, within(s * s - t * t, error)),
        *(0 <= second, second * second <= first * first + error),
        *(0 < total, total <= first + second, bound * total == error),
    )
    return implies(premise, within(s - t, bound))


def _recall_roots(a: Struct, x: Pair) -> None:
    (first, last), roots = map(root, _ends(a)), [root(own) for own in x.values]
    for own, other in (roots, roots[::-1]):
        roots_keep_order(own, other)
        roots_keep_order(first, own)
        roots_keep_order(own, last)
    for _, error, total in calls("outward::quotient"):
        second = root(calls("outward::root")[1][1].value)
        bound = quotient(error.value, total.value)
        roots_differ_most_at_the_low_end(*roots, first, second, error.value, total.value, bound)


def _recall_steps(keep_order: _Recall, move_little: _Recall, a: Struct, x: Pair) -> None:
    low, high = _ends(a)
    for own in x.values:
        keep_order(low, own)
        keep_order(own, high)
    move_little(*x.values, a.error.value)
    for own in (low, high):
        steps.steps_stay_in_range(own)
    for own in (a.error.value, -a.error.value):
        steps.floors_are_near(own)


_RECALL: dict[str, _Recall] = {
    "Mul": _recall_products,
    "Square": _recall_squares,
    "Div": _recall_quotients,
    "Sqrt": _recall_roots,
    "Floor": partial(_recall_steps, steps.floors_keep_order, steps.floors_move_little),
    "RoundEven": partial(
        _recall_steps, steps.nearest_integers_keep_order, steps.nearest_integers_move_little
    ),
}


@claim_for_each([own for own in PRIMITIVES if own not in (*FUNCTIONS, "Scale")], solve_linearly)
def of_a_primitive(name: str) -> None:
    operands = [any_operand(own) for own in "abc"[: arity(name)]]
    if name in NEED_BOUNDED_OPERANDS:
        assume(*(span.error.is_finite for span, _ in operands))
    result = _run(f"{rule(name)}::range(x)", x=[span for span, _ in operands])
    _RECALL.get(name, _recall_nothing)(*(own for operand in operands for own in operand))
    y = Pair.of(MEANINGS[name], *(pair for _, pair in operands))
    show("it is a span", True, is_proper(result))
    show("it holds both results", result.error.is_finite, holds(result, y))


@claim_for_each(PAIR)
def keeps_the_contract_of_a_pair(method: str) -> None:
    a, x = unknown_span("a"), Pair.unknown("a")
    assume(holds(a, x))
    poles = {own.pole for own in FUNCTIONS.values()} - {None} if method == "clearance" else {None}
    for pole in poles:
        rest = [] if pole is None else [Float.of(pole)]
        code = f"a.{method}({'rest[0]' * len(rest)})"
        result = _run(code, {"Up::end": elementary.END}, a=a, rest=rest)._0
        calculus.exp_rises(greater_of(*x.values), a.high.value)
        calculus.functions_keep_their_ranges(a.high.value)
        show("it is a size", True, is_size(result))
        applies = all_of(a.error.is_finite, x.exact.is_real)
        show("the contract", applies, PAIR[method](Size.of(result), Operand(*x.values), *rest))


_RISES: dict[str, _Recall] = {
    "Exp": calculus.exp_rises,
    "ExpM1": calculus.exp_rises,
    "Ln": calculus.ln_rises,
    "Ln1p": lambda a, b: calculus.ln_rises(1 + a, 1 + b),
    "Tanh": calculus.tanh_rises,
    "Erf": calculus.erf_rises,
    "Erfc": calculus.erf_rises,
    "Atan": calculus.atan_rises,
}


@claim_for_each(own for own in FUNCTIONS if own not in WAVES)
def of_a_monotone_function(name: str) -> None:
    (a, x), f, bound = any_operand("a"), FUNCTIONS[name], Float.unknown("spread")
    is_a_pair = all_of(a.error.is_finite, x.exact.is_real)
    is_bound = spread.of_function(Size.of(bound), f, Operand(*x.values))
    assume(is_size(bound), implies(is_a_pair, is_bound))
    result = _run(
        f"{rule(name)}::range([a])", {f"{name}::spread": lambda _: struct("Up", bound)}, a=a
    )
    rounding.rounding_passes_no_float(bound.value, bound)
    calculus.constants_are_near()
    for own in x.values:
        calculus.functions_keep_their_ranges(own)
        for end in _ends(a):
            _RISES[name](own, end)
            calculus.functions_keep_their_ranges(end)
    show("it is a span", True, is_proper(result))
    show("it holds both results", result.error.is_finite, holds(result, Pair.of(f, x)))


@claim_for_each(WAVES, solve_linearly)
def of_a_wave(name: str) -> None:
    a, x = any_operand("a")
    result = _run(f"{rule(name)}::range([a])", a=a)
    (_, slope, _), *_ = calls("up::mul")
    for own in (*x.values, *_ends(a)):
        calculus.functions_keep_their_ranges(own)
        calculus.sine_is_odd(own)
    for own in x.values:
        calculus.waves_turn_once(*_ends(a), own)
    calculus.waves_move_little(*x.values)
    calculus.waves_move_with_their_slopes(*_ends(a), *x.values, slope.value)
    distance = Operand(*x.values).distance
    for own in (1, slope.value):
        products_keep_order(own, distance, slope.value, a.error.value)
    show("it is a span", True, is_proper(result))
    show(
        "it holds both results", result.error.is_finite, holds(result, Pair.of(FUNCTIONS[name], x))
    )
