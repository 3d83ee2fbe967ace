"""`Up` keeps the contract of `Upward`."""

import inspect

from ..contracts import directed, elementary, upward
from ..contracts.contract import calls
from ..contracts.directed import is_size
from ..contracts.upward import CONTRACTS, Size
from ..logic import calculus, rounding
from ..logic.path import assume, show
from ..registry import claim, claim_for_each
from ..rust.floats import Float
from ..rust.interpreter import Interpreter
from ..rust.values import struct


def _run(code: str, **names: object) -> Float:
    summaries = directed.SUMMARIES | elementary.SUMMARIES | {"Up::end": elementary.END}
    result: Float = Interpreter(summaries).run("numbers::upward", code, **names)._0
    return result


@claim
def end_is_above_an_enclosure() -> None:
    value, error = enclosure = elementary.unknown_enclosure("value")
    result = Interpreter().run("numbers::upward", "Up::end(enclosure)", enclosure=enclosure)
    total = value.value + error.value
    rounding.fast_two_sum_is_exact(value, error)
    rounding.rounding_stays_between_neighbours(total)
    rounding.rounding_passes_no_float(error.value, error)
    show("the contract", True, elementary.is_end(result, enclosure))


@claim
def makes_its_constants() -> None:
    x = Float.unknown("x")
    one, above = _run("Up::ONE"), _run("Up::above(x)", x=x)
    show("one", True, upward.one(Size.of(one)))
    show("above", is_size(x), is_size(above), upward.above(Size.of(above), x))


@claim_for_each(CONTRACTS)
def keeps_its_contract(name: str) -> None:
    contract = CONTRACTS[name]
    operands = {own: Float.unknown(own) for own in list(inspect.signature(contract).parameters)[1:]}
    assume(is_size(*operands.values()))
    first, *rest = operands
    ups = {own: struct("Up", value) for own, value in operands.items()}
    result, a = _run(f"{first}.{name}({', '.join(rest)})", **ups), operands[first]
    rounding.doubling_is_exact(a)
    for _, x in calls("exponential::exp"):
        calculus.functions_keep_their_ranges(x.value)
    # This says that ln(1 + a) is not negative.
    calculus.ln_moves_little(1, 1, 1, a.value)
    show("it is a size", True, is_size(result))
    show("the contract", True, contract(Size.of(result), *map(Size.of, operands.values())))
