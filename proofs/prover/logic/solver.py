"""Asks Z3 whether some formulas can all hold."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import z3

from .terms import Term, as_term

Solver = Callable[[Sequence[Term]], tuple[Any, Any]]

# Z3 counts its own work, so the outcome does not depend on the machine or on its load. A search
# that went astray often ends at once with another seed, so short attempts come first.
EFFORTS = [1, 1, 1, 4, 4, 16, 64]
UNIT_OF_EFFORT = 1_000_000
# The count leaves out arithmetic on long numbers, so there is a limit in CPU time as well.
SECONDS_PER_UNIT = 3


def solve(formulas: Sequence[Term], efforts: Sequence[float] | None = None) -> tuple[Any, Any]:
    """`z3.sat` and a model, `z3.unsat`, or `z3.unknown`."""
    question = z3.And([as_term(own) for own in formulas])
    attempts = [(z3.Solver, *own) for own in enumerate(efforts or EFFORTS)]
    # Z3's preprocessing is slow on nested choices, so the first attempt goes without it.
    for kind, seed, effort in [(z3.SimpleSolver, *attempts[0][1:]), *attempts]:
        # In a context of its own, the search does not depend on what was asked before.
        context = z3.Context()
        solver = kind(ctx=context)
        solver.set(rlimit=int(effort * UNIT_OF_EFFORT), random_seed=seed)
        solver.add(question.translate(context))
        if (outcome := _check(solver, max(effort, 1) * SECONDS_PER_UNIT)) != z3.unknown:
            return outcome, solver.model().translate(question.ctx) if outcome == z3.sat else None
    return z3.unknown, None


def _check(solver: Any, seconds: float) -> Any:
    deadline, is_done = time.process_time() + seconds, threading.Event()

    def watch() -> None:
        while not is_done.wait(0.1):
            if time.process_time() > deadline:
                solver.interrupt()

    (watcher := threading.Thread(target=watch)).start()
    try:
        return solver.check()
    finally:
        is_done.set()
        watcher.join()
