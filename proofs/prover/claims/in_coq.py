"""Coq proves each fact that Z3 assumes, in the very form in which Z3 has it."""

from ..coq_runner import check
from ..logic import calculus, rounding  # noqa: F401 (They state the facts.)
from ..logic.coq import proposition
from ..logic.statements import STATEMENTS, Statement
from ..registry import register

HEADER = """\
From Coq Require Import Reals.
From Flocq Require Import Core.
From Ulpine Require Import Definitions.
From Ulpine Require Rounding Calculus.
"""


def _theorem(fact: Statement) -> str:
    """The proof of a fact in `rounding.py` is the theorem of the same name in `Rounding.v`."""
    module = fact.formula.__module__.rpartition(".")[2].capitalize()
    return f"Theorem {fact.name} : {proposition(fact)}.\nProof. exact {module}.{fact.name}. Qed.\n"


def _check_facts() -> int:
    theorems = [_theorem(own) for own in STATEMENTS.values() if own.is_fact]
    return check({"Facts": "\n".join([HEADER, *theorems])})


register("in_coq.facts", "Coq", _check_facts)
