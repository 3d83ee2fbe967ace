"""Asks Z3 whether some formulas can all hold."""

from collections.abc import Callable, Sequence
from typing import Any

import z3

from .terms import Term, as_term

Solver = Callable[[Sequence[Term]], tuple[Any, Any]]

# Z3 counts its own work, so the outcome does not depend on the machine or on its load. A search
# that went astray often ends at once with another seed, so short attempts come first.
EFFORTS = [1, 1, 1, 4, 4, 16, 64]
UNIT_OF_EFFORT = 1_000_000
# The count leaves out arithmetic on long numbers, so there is a limit in time as well.
MILLISECONDS_PER_UNIT = 4_000


def solve(formulas: Sequence[Term], efforts: Sequence[float] | None = None) -> tuple[Any, Any]:
    """`z3.sat` and a model, `z3.unsat`, or `z3.unknown`."""
    for seed, effort in enumerate(efforts or EFFORTS):
        solver = z3.Solver()
        solver.set(
            rlimit=int(effort * UNIT_OF_EFFORT),
            timeout=int(max(effort, 1) * MILLISECONDS_PER_UNIT),
            random_seed=seed,
        )
        solver.add([as_term(own) for own in formulas])
        if (outcome := solver.check()) != z3.unknown:
            return outcome, solver.model() if outcome == z3.sat else None
    return z3.unknown, None
