"""Decides formulas about bit vectors and floats.

Z3 spells out each operation of the theory of floats in bit vectors, and Bitwuzla searches. On the
addition of binary32 numbers, that is several times as fast as Bitwuzla's own floats.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import bitwuzla
import z3

from ..registry import register
from . import solver
from .path import explore
from .terms import Term, as_term

# The search is the same on every run, and the limit is in CPU time, so load changes no outcome.
CPU_SECONDS = 200


def solve(formulas: Sequence[Term]) -> tuple[Any, Any]:
    """As `solver.solve`. Z3 confirms the values that Bitwuzla finds."""
    question = z3.And([as_term(own) for own in formulas])
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse(_in_bit_vectors(question), parse_only=True, parse_file=False)
    search, deadline = parser.bitwuzla(), time.process_time() + CPU_SECONDS
    search.configure_terminator(lambda: time.process_time() > deadline)
    outcome = search.check_sat()
    if outcome != bitwuzla.Result.SAT:
        return z3.unsat if outcome == bitwuzla.Result.UNSAT else z3.unknown, None
    values = "".join(
        f"(declare-const {own} {own.sort()}) (assert (= {own} {search.get_value(own)}))"
        for own in parser.get_declared_funs()
    )
    outcome, model = solver.solve([*z3.parse_smt2_string(values), question])
    return (z3.sat, model) if outcome == z3.sat else (z3.unknown, None)


def _in_bit_vectors(question: Term) -> str:
    # In a context of its own, the text does not depend on what was asked before.
    context = z3.Context()
    goal, printer = z3.Goal(ctx=context), z3.Solver(ctx=context)
    goal.add(question.translate(context))
    (converted,) = z3.Then("simplify", "fpa2bv", ctx=context)(goal)
    printer.add(converted.as_expr())
    # Z3 marks a division that gives the standard's result when the divisor is 0.
    return str(printer.to_smt2()).replace("bvudiv_i", "bvudiv").replace("bvurem_i", "bvurem")


def bit_claim(function: Callable[[], None]) -> None:
    """As `registry.claim`, with this solver."""
    _register(function, function, "")


def bit_claim_for_each(cases: Iterable[Any]) -> Callable[[Callable[[Any], None]], None]:
    def each(function: Callable[[Any], None]) -> None:
        for case in cases:
            _register(function, partial(function, case), f"[{case}]")

    return each


def _register(named_after: Callable[..., None], claim: Callable[[], None], case: str) -> None:
    name = f"{named_after.__module__.rpartition('.')[2]}.{named_after.__name__}{case}"
    register(name, "Bitwuzla", partial(explore, claim, solve))
