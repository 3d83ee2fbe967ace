"""A solver for claims whose lemmas have already said all that matters about products and floors.

Z3's search among such terms can go on for long even where linear reasoning would do.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import z3

from .solver import EFFORTS, solve
from .terms import Term, as_term

# A linear search seldom goes astray, so the first attempt is long.
_EFFORTS = [16, *EFFORTS]

_any_product = z3.Function("any product", *[z3.RealSort()] * 3)
_any_floor = z3.Function("any floor", *[z3.RealSort()] * 2)


def solve_linearly(formulas: Sequence[Term]) -> tuple[Any, Any]:
    """Like `solve`. It first takes products and floors to be any functions of their operands."""
    formulas = [as_term(own) for own in formulas]
    hard = list(dict.fromkeys(own for formula in formulas for own in _hard_terms(formula)))
    names = [(own, z3.Real(f"hard term {index}")) for index, own in enumerate(hard)]
    meanings = [name == own for term, name in names for own in _vaguely(term)]
    outcome, model = solve([z3.substitute(z3.And(*formulas, *meanings), *names)], _EFFORTS)
    if outcome != z3.sat or not hard:
        return outcome, model
    # That model may multiply wrongly. With one operand of each term fixed, the rest is linear.
    for side in (0, -1):
        operands = [_operands(own)[side] for own in hard]
        fixed = [own == model.eval(own, model_completion=True) for own in operands]
        if (found := solve([*formulas, *fixed], [1]))[0] == z3.sat:
            return found
    return solve(formulas)


def _operands(term: Term) -> list[Term]:
    """Of a floor or a product of unknowns. Any other term has none."""
    parts: list[Term] = term.children()
    if z3.is_to_real(term) and z3.is_to_int(parts[0]):
        parts = parts[0].children()
    elif not (z3.is_mul(term) and term.is_real() and len(parts) == 2):
        return []
    return [] if any(map(_is_number, parts)) else parts


def _is_number(term: Term) -> bool:
    is_arithmetic = term.decl().kind() in (z3.Z3_OP_UMINUS, z3.Z3_OP_MUL, z3.Z3_OP_DIV)
    return z3.is_rational_value(term) or (is_arithmetic and all(map(_is_number, term.children())))


def _vaguely(term: Term) -> list[Term]:
    match _operands(term):
        case [a, b]:
            return [_any_product(a, b), _any_product(b, a)]
        case operands:
            return [_any_floor(*operands)]


@cache
def _hard_terms(term: Term) -> tuple[Term, ...]:
    inner = [own for part in term.children() for own in _hard_terms(part)]
    return tuple(dict.fromkeys([*inner, term] if _operands(term) else inner))
