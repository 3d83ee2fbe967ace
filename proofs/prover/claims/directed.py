"""`up` and `down` keep their contracts, through underflow and overflow."""

import inspect
from itertools import combinations

from ..contracts.contract import calls
from ..contracts.directed import CONTRACTS, is_size
from ..logic import rounding
from ..logic.path import assume, show, symbol
from ..logic.rounding import round64
from ..logic.terms import all_of, implies, within
from ..registry import claim, claim_for_each
from ..rust import floats
from ..rust.floats import Float
from ..rust.interpreter import Interpreter


def _scaling_passes_no_float() -> None:
    """Among the subnormal numbers, that is all that a factor near 1 is sure to do."""
    for _, a, factor in calls(floats.multiply):
        rounding.rounding_passes_no_float(a.value * factor.value, a)


@claim_for_each(CONTRACTS)
def keeps_its_contract(name: str) -> None:
    contract = CONTRACTS[name]
    operands = {own: Float.unknown(own) for own in list(inspect.signature(contract).parameters)[1:]}
    call = f"{name}({', '.join(operands)})"
    result = Interpreter().run("numbers::ball", call, **operands)
    _scaling_passes_no_float()
    for pair in combinations([*operands.values(), Float.of(0.0)], 2):
        rounding.floats_are_apart(*pair)
    show("the contract", True, contract(result, *operands.values()))


@claim
def rounded_sums_are_bounded() -> None:
    a, b = Float.unknown("a"), Float.unknown("b")
    code = "(a + b, up::rounded(a + b), down::rounded(a + b))"
    total, above, below = Interpreter().run("numbers::ball", code, a=a, b=b)
    _scaling_passes_no_float()
    exact = a.value + b.value
    assume(a.is_finite, b.is_finite, exact >= 0)
    show("up", True, is_size(above), implies(above.is_finite, above.value >= exact))
    show("down", total.is_finite, below.is_finite, below.value <= exact)


@claim
def half_an_ulp_covers_a_rounding() -> None:
    value, exact = Float.unknown("value"), symbol("exact")
    result = Interpreter().run("numbers::ball", "Grid::F64.half_ulp(value)", value=value)
    rounding.rounding_errs_by_half_an_ulp(exact)
    show("only a number has one", True, is_size(result), result.is_finite == value.is_finite)
    is_rounded = all_of(value.is_finite, value.value == round64(exact))
    show("it covers", is_rounded, within(value.value - exact, result.value))
