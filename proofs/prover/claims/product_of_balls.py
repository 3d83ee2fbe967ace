"""The one formula that is evaluated to nearest, with a single allowance for all its roundings."""

from ..contracts.ball import is_spread_of_product, unknown_ball
from ..contracts.contract import calls
from ..contracts.directed import are_finite, is_size
from ..logic.linear import solve_linearly
from ..logic.path import assume, decide, show
from ..logic.rounding import MIN_POSITIVE, U
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, implies, size
from ..registry import claim_with
from ..rust import floats
from ..rust.interpreter import Interpreter


def _steps(
    x: Term, ra: Term, b: Term, b_hat: Term, y: Term, total: Term, result: Term, underflow: Term
) -> list[Term]:
    """The formula is x + ra·b, and `underflow` is the most that a rounding loses absolutely."""
    return [
        all_of(x >= 0, ra >= 0, underflow >= 0),
        b <= b_hat * (1 + U),
        ra * b_hat <= y * (1 + U) + underflow,
        x + y <= total * (1 + U) + underflow,
        total * (1 + 8 * U) <= result * (1 + U) + underflow,
    ]


@lemma
def allowance_covers_the_roundings(
    x: Term, ra: Term, b: Term, b_hat: Term, y: Term, total: Term, result: Term, underflow: Term
) -> Term:
    steps = _steps(x, ra, b, b_hat, y, total, result, underflow)
    return implies(
        all_of(*steps, result * U >= 2 * underflow), x + ra * b + 2 * underflow <= result
    )


@lemma
def products_of_sizes(a: Term, b: Term) -> Term:
    return all_of(
        implies(all_of(a >= 0, b >= 0), a * b >= 0), implies(any_of(a == 0, b == 0), a * b == 0)
    )


@claim_with(solve_linearly)
def keeps_its_contract() -> None:
    a, b = unknown_ball("a"), unknown_ball("b")
    assume(is_size(a.rad, b.rad))
    result = Interpreter().run("numbers::upward", "spread::product_of_balls(a, b)", a=a, b=b)
    size_b, y = calls(floats.add)[1][0], calls(floats.multiply)[0][0]
    total = calls(floats.multiply_add)[0][0]
    size_a, ra, rb = size(a.mid.value), a.rad.value, b.rad.value
    exact_b, underflow = size(b.mid.value) + rb, MIN_POSITIVE / 2
    for factors in [(size_a, rb), (ra, exact_b), (ra, size_b.value)]:
        products_of_sizes(*factors)
    show("it is a size", True, is_size(result))
    if not decide(result.is_finite):
        return
    show(
        "nothing overflows", True, *map(are_finite, (total, y, size_b, a.mid, a.rad, b.mid, b.rad))
    )
    numbers = (
        size_a * rb,
        ra,
        exact_b,
        size_b.value,
        y.value,
        total.value,
        result.value,
        underflow,
    )
    show("each rounding", True, *_steps(*numbers))
    allowance_covers_the_roundings(*numbers)
    decide(result.value * U >= 2 * underflow)
    show("the contract", True, is_spread_of_product(result, a, b))
