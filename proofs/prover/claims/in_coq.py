"""Coq proves each fact that Z3 assumes, in the very form in which Z3 has it.

The proof of a fact in `rounding.py` is the theorem of the same name in `coq/Rounding.v`, and
likewise for any other module. A fact that has no such theorem fails the check.
"""

from ..coq_runner import check
from ..logic.coq import proposition
from ..logic.statements import STATEMENTS, Statement
from ..registry import register
from . import load


def _home(fact: Statement) -> str:
    return fact.formula.__module__.rpartition(".")[2].title().replace("_", "")


def module_of(facts: list[Statement]) -> str:
    homes = " ".join(sorted({_home(own) for own in facts}))
    lines = [
        "From Coq Require Import Reals.",
        "From Flocq Require Import Core.",
        # `Definitions` comes last, so that no other file can give its words another meaning.
        f"From Ulpine Require Import {homes} Definitions.",
    ]
    for own in facts:
        lines.append(f"Theorem {own.name} : {proposition(own)}.")
        lines.append(f"Proof. exact {_home(own)}.{own.name}. Qed.")
    return "\n".join(lines)


def _check_facts() -> int:
    # A fact is listed when its module is imported.
    load()
    return check({"Facts": module_of([own for own in STATEMENTS.values() if own.is_fact])})


register("in_coq.facts", "Coq", _check_facts)
