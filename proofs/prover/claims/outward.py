"""The ends that `outward` gives lie on either side of the exact result.

Each function looks at the sign of a residual. So the proofs rest on the facts that a computed
residual has the true one's sign.
"""

from ..contracts import outward
from ..logic import rounding
from ..logic.path import show
from ..logic.terms import Term
from ..registry import claim
from ..rust.floats import Float, quotient, root
from ..rust.interpreter import Interpreter
from ..rust.values import Value


def _run(expression: str, **operands: Float) -> Value:
    return Interpreter().run("numbers::span::outward", expression, **operands)


def _keeps_contract(name: str, exact: Term, **operands: Float) -> None:
    rounding.rounding_stays_between_neighbours(exact)
    ends = _run(f"{name}({', '.join(operands)})", **operands)
    show("the contract", True, outward.CONTRACTS[f"outward::{name}"](ends, *operands.values()))


@claim
def of_sum() -> None:
    """The second step of two-sum can overflow where the sum does not. The residual is then NaN."""
    a, b = Float.unknown("a"), Float.unknown("b")
    rounding.two_sum_is_exact(a, b)
    rounding.fast_two_sum_is_exact(a, b)
    for own in (a, b):
        rounding.rounding_passes_no_float(own.value, own)
    _keeps_contract("sum", a.value + b.value, a=a, b=b)


@claim
def of_product() -> None:
    a, b = Float.unknown("a"), Float.unknown("b")
    rounding.residual_of_product_is_exact(a, b)
    _keeps_contract("product", a.value * b.value, a=a, b=b)


@claim
def of_quotient() -> None:
    a, b = Float.unknown("a"), Float.unknown("b")
    rounded = _run("a / b", a=a, b=b)
    rounding.residuals_do_not_vanish(-rounded, b, -a)
    # The product with the divisor's sign is exact.
    residual = _run("(-rounded).mul_add(b, a)", rounded=rounded, a=a, b=b)
    for own in (residual, -residual):
        rounding.rounding_passes_no_float(own.value, own)
    _keeps_contract("quotient", quotient(a.value, b.value), a=a, b=b)


@claim
def of_root() -> None:
    a = Float.unknown("a")
    rounded = _run("a.sqrt()", a=a)
    rounding.residuals_do_not_vanish(-rounded, rounded, -a)
    rounding.floats_are_apart(a, Float.of(0.0))
    _keeps_contract("root", root(a.value), a=a)
