"""Halves or drops each term of each rule, and runs the proofs that executed it again.

This tests the proofs. A mutant that is still proved is sound, unless a claim says too little, so
each of those is listed. A refutation is in the solver's model of rounding, and is not replayed.
"""

import math
import signal
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial

import z3

from .claims.magnitude import Encoded
from .contracts.magnitude import FRACTION, Magnitude, limit
from .contracts.upward import Size
from .logic.path import Refuted, current
from .logic.terms import if_, real
from .products.buffers import Count
from .registry import PROOFS
from .runner import attempt, in_processes
from .rust.floats import Float, multiply
from .rust.integers import Int
from .rust.interpreter import MUTATIONS
from .rust.syntax import Node
from .rust.values import Struct, Value, struct

RULES = (
    *("numbers/ball/", "numbers/upward/", "numbers/span/", "numbers/precise/", "graph/primitive/"),
    *("execution/", "bounds/measure.rs", "backends/range"),
)
_ARITHMETIC = ("+", "-", "*", "/")
_Integer = Int | Count
VERDICTS = REFUTED, NOT_PROVED, STILL_PROVED = "refuted", "not proved", "still proved"


@dataclass(frozen=True, order=True)
class Site:
    """A term of the source."""

    place: str
    offset: int
    text: str
    # Dropping a factor leaves 1, and dropping any other term leaves 0.
    is_factor: bool


# A term, and whether it is "halved" or "dropped".
Mutant = tuple[Site, str]


def _site(node: Node, value: Value) -> Site | None:
    """A term is an operand, an argument, a field, or what a block gives, if it is a number.

    Of the integers, which are digits, exponents and counts of roundings, only summands are terms.
    """
    number = value._0 if isinstance(value, Struct) and value.name == "Up" else value
    is_number = isinstance(number, Float | Size | Magnitude | _Integer)
    if not (is_number and node.place.startswith(RULES)):
        return None
    around = node.parent
    if not around or node.kind in ("parenthesized_expression", "block"):
        return None
    while around.kind == "parenthesized_expression" and around.parent:
        around = around.parent
    operator = around["operator"].text if around.kind == "binary_expression" else ""
    holders = ("arguments", "field_initializer", "shorthand_field_initializer", "array_expression")
    is_result = around.kind == "block" and around.parent and around.parent.kind != "function_item"
    if isinstance(number, _Integer) and operator not in ("+", "-"):
        return None
    if operator in _ARITHMETIC or around.kind in holders or is_result:
        return Site(node.place, node.offset, " ".join(node.text.split()), operator in ("*", "/"))
    return None


def _halved(value: Value) -> Value:
    if isinstance(value, Struct):
        return struct("Up", _halved(value._0))
    if isinstance(value, Encoded):
        return value.halved()
    if not isinstance(value, Float):
        return replace(value, value=if_(value.is_finite, value.value / 2, value.value))
    if value.known is not None:
        return Float.of(value.known / 2)
    # It is kept apart from the source's products, which claims look up by their order.
    results, key = current().results, ("halved", value)
    if key not in results:
        results[key] = multiply(value, Float.of(0.5))
    return results[key]


def _dropped(value: Value, rest: int) -> Value:
    if isinstance(value, Struct):
        return struct("Up", Float.of(rest))
    if isinstance(value, _Integer):
        return replace(value, value=0)
    if isinstance(value, Encoded):
        return Encoded.of_fields(FRACTION, 1 if rest else -limit() - 1)
    if isinstance(value, Size):
        return Size(real(rest), True)
    return Float.of(rest) if isinstance(value, Float) else Magnitude(real(rest))


def _changes(site: Site, value: Value) -> list[str]:
    """Those that make a difference, as halving 0 or ∞ does not."""
    if isinstance(value, _Integer):
        return ["dropped"]
    known = value.known if isinstance(value, Float) else None
    if isinstance(value, Magnitude) and z3.is_true(z3.simplify(value.value == real(0))):
        known = 0.0
    is_idle = {
        "halved": known is not None and (known == 0 or not math.isfinite(known)),
        "dropped": known == int(site.is_factor),
    }
    return [change for change in is_idle if not is_idle[change]]


def _survey(name: str) -> tuple[float, set[Mutant]]:
    """How long a proof takes, and the mutants that it would execute."""
    mutants: set[Mutant] = set()

    def note(node: Node, value: Value) -> Value:
        if site := _site(node, value):
            mutants.update((site, change) for change in _changes(site, value))
        return value

    MUTATIONS.append(note)
    outcome = attempt(name)
    if outcome.failure:
        raise SystemExit(f"{name} fails with no mutation: {outcome.failure}")
    return outcome.seconds, mutants


def _verdict(proofs: dict[Mutant, list[tuple[float, str]]], mutant: Mutant) -> str:
    site, change = mutant

    def mutate(node: Node, value: Value) -> Value:
        if node.offset != site.offset or _site(node, value) != site:
            return value
        return _halved(value) if change == "halved" else _dropped(value, int(site.is_factor))

    MUTATIONS.append(mutate)
    for seconds, name in sorted(proofs[mutant]):
        # The signal ends a process whose search has gone on far longer than it should.
        signal.setitimer(signal.ITIMER_PROF, 3 + 3 * seconds)
        try:
            PROOFS[name].run()
        except Refuted:
            return REFUTED
        except Exception:  # noqa: BLE001
            return NOT_PROVED
    return STILL_PROVED


def try_all(names: list[str], workers: int) -> None:
    proofs: dict[Mutant, list[tuple[float, str]]] = defaultdict(list)
    by_solver = [name for name in names if PROOFS[name].tool != "Coq"]
    for name, survey in in_processes(_survey, by_solver, workers):
        if survey is None:
            raise SystemExit(1)
        for mutant in survey[1]:
            proofs[mutant].append((survey[0], name))
    mutants = sorted(proofs)
    print(f"{len(mutants)} mutants in {len(by_solver)} proofs", flush=True)
    counts: Counter[str] = Counter()
    for (site, change), verdict in in_processes(partial(_verdict, proofs), mutants, workers):
        counts[verdict or NOT_PROVED] += 1
        if verdict != REFUTED:
            print(f"{verdict or NOT_PROVED}: {site.place}: `{site.text}` {change}", flush=True)
    print(f"{len(mutants)} mutants: {', '.join(f'{counts[own]} {own}' for own in VERDICTS)}")
