"""A test of the model of f64: at the edges of the range, it allows what the machine gives.

A model that said too much would rule out a real result, and with it a counterexample.
"""

import math
import sys
from dataclasses import replace
from itertools import product

from ..logic.path import show
from ..logic.terms import Term, all_of, differs, not_
from ..registry import claim_for_each
from ..rust.floats import Float
from ..rust.interpreter import Interpreter

_SIZES = [0.0, math.ulp(0.0), 0.75, sys.float_info.max, math.inf]
_EDGES = [*_SIZES, *(-own for own in _SIZES), math.nan]
_OPERATIONS = [
    *("a + b", "a - b", "a * b", "a / b", "a.max(b)", "a.min(b)", "a.sqrt()", "a.floor()"),
    *("a.ceil()", "a.round_ties_even()", "a.next_up()", "a.next_down()", "a.mul_add(a, b)"),
    *("a.mul_add(b, -a)",),
]


def _is(result: Float, machine: Float) -> Term:
    is_alike = all_of(
        result.compared("==", machine), not_(differs(result.is_negative, machine.is_negative))
    )
    return result.is_nan if machine.is_nan else is_alike


@claim_for_each(_OPERATIONS)
def is_allowed_by_the_model(code: str) -> None:
    agreements = []
    for a, b in product(_EDGES, _EDGES if "b" in code else [0.0]):
        known = {"a": Float.of(a), "b": Float.of(b)}
        hidden = {name: replace(own, known=None) for name, own in known.items()}
        agreements.append(
            _is(*(Interpreter().run("numbers", code, **own) for own in (hidden, known)))
        )
    # That a premise can hold is part of what is shown.
    show("all of them at once", all_of(*agreements))
