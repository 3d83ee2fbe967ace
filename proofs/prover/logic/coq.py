"""Writes the facts in Coq's language, so that Coq proves exactly what the solver assumes."""

import z3

from .statements import Statement
from .terms import Term

INFIX = {
    z3.Z3_OP_AND: "/\\",
    z3.Z3_OP_OR: "\\/",
    z3.Z3_OP_IMPLIES: "->",
    z3.Z3_OP_EQ: "=",
    z3.Z3_OP_DISTINCT: "<>",
    z3.Z3_OP_LE: "<=",
    z3.Z3_OP_LT: "<",
    z3.Z3_OP_ADD: "+",
    z3.Z3_OP_SUB: "-",
    z3.Z3_OP_MUL: "*",
    z3.Z3_OP_DIV: "/",
}
# Python turns some comparisons round as it builds them. So that Coq's side need not follow that,
# an inequality is written with its lesser side first, and an equation with its number last.
MIRRORED = {z3.Z3_OP_GE: z3.Z3_OP_LE, z3.Z3_OP_GT: z3.Z3_OP_LT}
SYMMETRIC = {z3.Z3_OP_EQ, z3.Z3_OP_DISTINCT}
# `coq/Definitions.v` has those that Coq's library lacks.
PREFIX = {
    z3.Z3_OP_NOT: "~",
    z3.Z3_OP_UMINUS: "-",
    z3.Z3_OP_ITE: "choose",
    z3.Z3_OP_TO_REAL: "IZR",
    z3.Z3_OP_TO_INT: "Zfloor",
}


def proposition(statement: Statement) -> str:
    is_float = statement.is_float()
    variables = f"forall {' '.join(is_float)} : R, " if is_float else ""
    floats = "".join(f"is_f64 {name} -> " for name, own in is_float.items() if own)
    return variables + floats + _written(statement.in_general())


def _written(term: Term) -> str:
    if z3.is_rational_value(term):
        return _number(term.numerator_as_long(), term.denominator_as_long())
    kind, parts = term.decl().kind(), [_written(own) for own in term.children()]
    if kind in MIRRORED:
        kind, parts = MIRRORED[kind], parts[::-1]
    if kind in SYMMETRIC and z3.is_rational_value(term.arg(0)):
        parts.reverse()
    if kind in INFIX:
        return "(" + f" {INFIX[kind]} ".join(parts) + ")"
    name = str(term.decl().name()) if kind == z3.Z3_OP_UNINTERPRETED else PREFIX[kind]
    return f"({name} {' '.join(parts)})" if parts else name


def _number(numerator: int, denominator: int) -> str:
    if denominator == 1 and abs(numerator) < 1 << 16:
        return f"({numerator})"
    if denominator & denominator - 1:
        return f"({numerator} / {denominator})"
    zeros = (numerator & -numerator).bit_length() - 1
    digits, power = numerator >> zeros, f"bpow radix2 ({zeros + 1 - denominator.bit_length()})"
    return f"({power})" if digits == 1 else f"({digits} * {power})"
