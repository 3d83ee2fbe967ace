"""Each primitive's static range holds its exact result, if those of its operands hold them."""

from collections.abc import Callable
from itertools import pairwise

from ..contracts import directed, elementary, outward
from ..contracts.ball import is_known, unknown_known
from ..contracts.contract import calls
from ..contracts.exact import FUNCTIONS, MEANINGS, Exact
from ..contracts.primitives import PRIMITIVES, arity, rule
from ..logic import calculus, steps
from ..logic.linear import solve_linearly
from ..logic.path import assume, current, show
from ..logic.terms import Term
from ..registry import claim, claim_for_each
from ..rust.interpreter import Interpreter

_Order = Callable[[Term, Term], None]
_RISES: dict[str, _Order] = {
    "Exp": calculus.exp_rises,
    "ExpM1": calculus.exp_rises,
    "Ln": calculus.ln_rises,
    "Ln1p": lambda a, b: calculus.ln_rises(1 + a, 1 + b),
    "Tanh": calculus.tanh_rises,
    "Erf": calculus.erf_rises,
    "Atan": calculus.atan_rises,
}
_KEEPS_ORDER: dict[str, _Order] = {
    "Floor": steps.floors_keep_order,
    "RoundEven": steps.nearest_integers_keep_order,
}


@claim_for_each(PRIMITIVES)
def holds_the_result(name: str) -> None:
    if name in _KEEPS_ORDER:
        current().solver = solve_linearly
    names = "abc"[: arity(name)]
    known, exact = [*map(unknown_known, names)], [*map(Exact.unknown, names)]
    assume(*map(is_known, known, exact))
    interpreter = Interpreter(directed.SUMMARIES | elementary.SUMMARIES | outward.SUMMARIES)
    result = interpreter.run("graph::primitive", f"{rule(name)}::known(x)", x=known)
    if name in FUNCTIONS:
        calculus.constants_are_near()
        calculus.functions_keep_their_ranges(exact[0].value)
        for _, end in calls(FUNCTIONS[name].path) if name in _RISES else []:
            calculus.functions_keep_their_ranges(end.value)
            _RISES[name](end.value, exact[0].value)
    if name in _KEEPS_ORDER:
        for a, b in pairwise([known[0].low.value, exact[0].value, known[0].high.value]):
            _KEEPS_ORDER[name](a, b)
        for end in (known[0].low, known[0].high):
            steps.steps_stay_in_range(end.value)
    show("the range", True, is_known(result, MEANINGS[name](*exact)))


@claim
def intersection_holds_what_both_do() -> None:
    a, b, x = unknown_known("a"), unknown_known("b"), Exact.unknown("x")
    assume(is_known(a, x), is_known(b, x))
    both = Interpreter().run("numbers::ball", "a.intersection(b)", a=a, b=b)
    show("the range", True, is_known(both, x))
