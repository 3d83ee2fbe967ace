"""One way through a claim and the code that it runs: what is assumed, and what must follow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import z3

from .solver import Solver, solve
from .terms import Term, all_of, implies, not_

# A branch that this much effort cannot rule out is followed.
BRANCH_EFFORT = [0.05]


class Unproved(Exception):
    """The solver did not show what was asked."""


class Refuted(Unproved):
    """The solver found values at which it fails."""


class Unreachable(Exception):
    """Ends a branch that has been shown never to be taken."""


@dataclass
class Path:
    # The side that each branch takes. Beyond the given ones, the path chooses.
    sides: list[bool]
    solver: Solver = solve
    taken: int = 0
    untried: list[list[bool]] = field(default_factory=list)
    assumptions: list[Term] = field(default_factory=list)
    # The conditions of the `if`s whose two sides are being run one after the other.
    guards: list[Term] = field(default_factory=list)
    # What must hold for the code not to panic.
    requirements: list[Term] = field(default_factory=list)
    # Whether the premise of each goal has been seen to be satisfiable.
    is_witnessed: dict[str, bool] = field(default_factory=dict)
    # Results by operation and operands, so that the same operation gives the same symbols.
    results: dict[Any, Any] = field(default_factory=dict)
    symbols: int = 0


_paths: list[Path] = []


def current() -> Path:
    return _paths[-1]


def symbol(name: str, sort: Any = None) -> Term:
    """A new unknown, which is real unless it has another sort."""
    current().symbols += 1
    return z3.Const(f"{name}.{current().symbols}", z3.RealSort() if sort is None else sort)


def truth(name: str) -> Term:
    return symbol(name, z3.BoolSort())


def assume(*formulas: Term) -> None:
    current().assumptions += [own for own in formulas if own is not True]


def require(formula: Term) -> None:
    """Notes that the code would panic here unless `formula` held."""
    if formula is not True:
        current().requirements.append(implies(all_of(*current().guards), formula))


@contextmanager
def guarded(condition: Term) -> Iterator[None]:
    current().guards.append(condition)
    try:
        yield
    finally:
        current().guards.pop()


def decide(condition: Term) -> bool:
    """Splits the proof into the case that `condition` holds, and the case that it does not."""
    if isinstance(condition, bool):
        return condition
    path = current()
    if path.taken == len(path.sides):
        sides = [
            side
            for side, formula in [(True, condition), (False, not_(condition))]
            if solve([*path.assumptions, formula], BRANCH_EFFORT)[0] != z3.unsat
        ]
        path.untried += [[*path.sides, side] for side in sides[1:]]
        path.sides.append(sides[0] if sides else True)
    side = path.sides[path.taken]
    path.taken += 1
    assume(condition if side else not_(condition))
    return side


def show(name: str, premise: Term, *conclusions: Term) -> None:
    """Proves that the conclusions follow from the premise. Later goals may then use that.

    The premise and the assumptions must be able to hold together, on at least one path.
    """
    path = current()
    for conclusion in conclusions:
        _prove(name, implies(premise, conclusion))
    if not path.is_witnessed.get(name):
        path.is_witnessed[name] = path.solver([*path.assumptions, premise])[0] == z3.sat


def _prove(name: str, goal: Term) -> None:
    if goal is True:
        return
    outcome, model = current().solver([*current().assumptions, not_(goal)])
    if outcome == z3.sat:
        raise Refuted(f"“{name}” fails at {_described(model)}")
    if outcome == z3.unknown:
        raise Unproved(f"the solver gave up on “{name}”")
    assume(goal)


def _described(model: Any) -> str:
    def shown(value: Any) -> str:
        if z3.is_algebraic_value(value):
            value = value.approx(30)
        if z3.is_rational_value(value):
            numerator, denominator = value.numerator_as_long(), value.denominator_as_long()
            return f"{Decimal(numerator) / denominator:.17g}"
        return str(value)

    unknowns = [own for own in model.decls() if own.arity() == 0 and "." in own.name()]
    unknowns.sort(key=lambda own: int(own.name().rpartition(".")[2]))
    return ", ".join(f"{own.name()} = {shown(model[own])}" for own in unknowns)


def explore(claim: Callable[[], None], solver: Solver = solve) -> int:
    """Runs `claim` along every path, and returns the number of its goals."""
    untried: list[list[bool]] = [[]]
    is_witnessed: dict[str, bool] = {}
    while untried:
        _paths.append(path := Path(untried.pop(), solver, is_witnessed=is_witnessed))
        try:
            with suppress(Unreachable):
                claim()
            _prove("the code does not panic", all_of(*path.requirements))
        finally:
            _paths.pop()
        untried += path.untried
    if idle := [name for name, is_seen in is_witnessed.items() if not is_seen]:
        raise Unproved(f"no values were found that meet the assumptions of “{idle[0]}”")
    if not is_witnessed:
        raise Unproved("it shows nothing")
    return len(is_witnessed)
