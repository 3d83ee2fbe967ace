"""The list of the proofs that `proofs/check` runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .logic.path import explore
from .logic.solver import Solver, solve


@dataclass(frozen=True)
class Proof:
    name: str
    tool: str
    # Gives the number of theorems that it has shown, or raises.
    run: Callable[[], int]


PROOFS: dict[str, Proof] = {}


def register(name: str, tool: str, run: Callable[[], int]) -> None:
    if name in PROOFS:
        raise NameError(f"two proofs are called `{name}`")
    PROOFS[name] = Proof(name, tool, run)


def register_claim(
    named_after: Callable[..., Any], run: Callable[[], None], case: str = "", solver: Solver = solve
) -> None:
    module = named_after.__module__.rpartition(".")[2]
    register(f"{module}.{named_after.__name__}{case}", "Z3", partial(explore, run, solver))


def claim_with(solver: Solver) -> Callable[[Callable[[], None]], None]:
    """Has the solver prove what the function shows, along every path."""
    return lambda function: register_claim(function, function, solver=solver)


claim = claim_with(solve)


def claim_for_each(
    cases: Iterable[Any], solver: Solver = solve
) -> Callable[[Callable[[Any], None]], None]:
    """One claim for each case, which the function takes as its argument."""

    def each(function: Callable[[Any], None]) -> None:
        for case in cases:
            register_claim(function, partial(function, case), f"[{case}]", solver)

    return each
