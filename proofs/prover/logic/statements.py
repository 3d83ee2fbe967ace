"""Statements about all real numbers, which a claim may use at any values.

Coq proves each `fact`, and Z3 proves each `lemma`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import z3

from ..registry import register_claim
from .path import assume, show
from .terms import Term, as_term


@dataclass(frozen=True)
class F64:
    """A number that f64 holds, or would hold if its exponent had no upper limit.

    A parameter of this type ranges over those numbers, and takes only a value of the code.
    """

    value: Term


@dataclass(frozen=True)
class Statement:
    formula: Callable[..., Term]
    is_fact: bool

    @property
    def name(self) -> str:
        return self.formula.__name__

    def is_float(self) -> dict[str, bool]:
        """Which of its parameters range over floats only."""
        parameters = inspect.signature(self.formula).parameters
        return {name: own.annotation is F64 for name, own in parameters.items()}

    def __call__(self, *arguments: Any) -> None:
        """Assumes it at these values."""
        kinds = list(self.is_float().values())
        if kinds != [isinstance(own, F64) for own in arguments]:
            raise TypeError(f"`{self.name}` takes floats exactly where it says so")
        assume(self.formula(*(own if isinstance(own, F64) else as_term(own) for own in arguments)))

    def in_general(self) -> Term:
        """The formula, with a variable for each parameter."""
        variables = {name: z3.Real(name) for name in self.is_float()}
        return self.formula(
            *(F64(own) if self.is_float()[name] else own for name, own in variables.items())
        )


STATEMENTS: dict[str, Statement] = {}


def _listed(statement: Statement) -> Statement:
    if STATEMENTS.setdefault(statement.name, statement) is not statement:
        raise NameError(f"two statements are called `{statement.name}`")
    return statement


def fact(formula: Callable[..., Term]) -> Statement:
    return _listed(Statement(formula, True))


def lemma(formula: Callable[..., Term]) -> Statement:
    """It becomes a claim too, in which even a parameter of the type `F64` is any real number."""
    statement = Statement(formula, False)
    register_claim(formula, lambda: show("the lemma", True, statement.in_general()))
    return statement


def function(name: str) -> Any:
    """A function from the reals to the reals, which `coq/Definitions.v` defines under this name."""
    return z3.Function(name, z3.RealSort(), z3.RealSort())
