"""The inequalities that are written over `Upward` hold for any type that keeps its contract."""

from dataclasses import dataclass
from typing import Any

from ..contracts import spread, upward
from ..contracts.contract import calls, summary
from ..contracts.exact import FUNCTIONS
from ..contracts.spread import PAIR, Operand
from ..contracts.upward import Size
from ..logic import calculus
from ..logic.path import assume, require, show, symbol
from ..logic.rounding import MAX
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, greater_of, implies, size, within
from ..registry import claim, claim_for_each
from ..rust.interpreter import Interpreter
from ..rust.values import Opaque, Type, Value


def _unknown_operand(name: str) -> Operand:
    return Operand(symbol(name), symbol(f"{name} hat"))


def _run(module: str, code: str, **names: Any) -> Size:
    result: Size = Interpreter(upward.SUMMARIES).run(module, code, **names)
    return result


@lemma
def products_keep_order(a: Term, b: Term, limit_a: Term, limit_b: Term) -> Term:
    return implies(all_of(within(a, limit_a), within(b, limit_b)), within(a * b, limit_a * limit_b))


@claim
def of_a_product() -> None:
    x, y = _unknown_operand("a"), _unknown_operand("b")
    (a, ra), (b, rb) = sizes = [[Size.unknown(own), Size.unknown(f"r{own}")] for own in "ab"]
    result = _run("numbers::upward", "spread::product(x, y)", x=sizes[0], y=sizes[1])
    products_keep_order(x.a_hat, y.a - y.a_hat, a.value, rb.value)
    products_keep_order(x.a - x.a_hat, y.a, ra.value, b.value)
    show("the contract", True, spread.of_product(result, sizes, x, y))


@lemma
def factors_cancel(a: Term, b: Term, limit: Term, least: Term) -> Term:
    premise = all_of(0 < least, least <= size(b), within(a * b, limit * least))
    return implies(premise, within(a, limit))


@claim
def of_a_quotient() -> None:
    x, y, q = map(_unknown_operand, "abq")
    _, rb, largest, least = sizes = [Size.unknown(own) for own in ("ra", "rb", "size", "least")]
    code = "spread::quotient([x[0], x[1]], x[2], x[3])"
    result = _run("numbers::upward", code, x=sizes)
    products_keep_order(q.a_hat, y.a - y.a_hat, largest.value, rb.value)
    factors_cancel(q.a - q.a_hat, y.a, result.value, least.value)
    show("the contract", True, spread.of_quotient(result, sizes, x, y, q))


@lemma
def roots_move_little(s: Term, t: Term, ra: Term, least: Term, m: Term, bound: Term) -> Term:
    """For two numbers s² and t², where m² is the larger of `ra` and a lower bound on t²."""
    premise = all_of(
        *(s >= 0, t >= 0, m > 0, least >= 0, least <= s * s, least <= t * t, least <= m * m),
        *(within(s * s - t * t, ra), ra <= m * m, any_of(m <= t, m * m == ra)),
        m * ra <= bound * (m * m + least),
    )
    return implies(premise, within(s - t, bound))


@claim
def of_a_root() -> None:
    x, roots, m = _unknown_operand("a"), _unknown_operand("root"), symbol("m")
    mid, ra, least = sizes = [Size.unknown(own) for own in ("mid", "ra", "least")]
    result = _run("numbers::upward", "spread::root(x[0], x[1], x[2])", x=sizes)
    assume(m >= 0, m * m == greater_of(mid.value, ra.value))
    is_bounded = all_of(
        result.is_finite, mid.is_finite, ra.is_finite, least.is_finite, ra.value > 0
    )
    show("the formula", is_bounded, m * ra.value <= result.value * (m * m + least.value))
    roots_move_little(roots.a, roots.a_hat, ra.value, least.value, m, result.value)
    show("the contract", True, spread.of_root(result, sizes, x, roots))


@dataclass(frozen=True, eq=False)
class _Pair(Opaque):
    """Any `Pair`."""

    of: Operand
    pole: int | None

    type = Type("AnyPair", associated=(("Size", Size.type),))

    def method(self, name: str, arguments: list[Value]) -> Value:
        require(all_of(*(own.known == self.pole for own in arguments)))
        return summary(name, PAIR[name], Size.unknown)(self.of, *arguments)

    def part(self, name: str) -> Term:
        return self.method(name, []).value


def _recall_the_slope(name: str, x: _Pair) -> None:
    a, a_hat, least = x.of.a, x.of.a_hat, x.part("least_size")
    match name:
        case "Exp" | "ExpM1":
            (_, greatest, distance), *_ = calls("Size::mul")
            calculus.exp_moves_little(a, a_hat, greatest.value, distance.value)
            return
        case "Ln" | "Ln1p":
            (ratio, _, clearance), *_ = calls("Size::div")
            a, a_hat = (a, a_hat) if name == "Ln" else (1 + a, 1 + a_hat)
            calculus.ln_moves_little(a, a_hat, clearance.value, ratio.value)
            return
    _, slope, distance = calls("Size::mul")[-1]
    products_keep_order(slope.value, x.of.distance, slope.value, distance.value)
    for own in (a, a_hat):
        calculus.functions_keep_their_ranges(own)
    calculus.constants_are_near()
    match name:
        case "Tanh":
            (e, _, _), *_ = calls("Size::at_most")
            calculus.exp_rises(-2 * least, -MAX)
            calculus.tanh_moves_little(a, a_hat, least, e.value, slope.value)
        case "Erf" | "Erfc":
            (square, _), *_ = calls("Size::square_below")
            calculus.exp_rises(-(least * least), -square.value)
            calculus.functions_keep_their_ranges(-(least * least))
            calculus.erf_moves_little(a, a_hat, least, slope.value)
        case "Atan":
            calculus.atan_moves_little(a, a_hat, least, slope.value)
        case _:
            calculus.waves_move_little(a, a_hat)


@claim_for_each(FUNCTIONS)
def of_a_function(name: str) -> None:
    x = _Pair(_unknown_operand("a"), FUNCTIONS[name].pole)
    result = _run("graph::primitive", f"homes::{name}::spread(x)", x=x)
    _recall_the_slope(name, x)
    show("the contract", result.is_finite, spread.of_function(result, FUNCTIONS[name], x.of))
