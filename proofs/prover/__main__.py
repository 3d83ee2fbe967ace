"""Checks the proofs, and ends with a line of counts."""

import argparse
import sys
from collections import Counter

from . import claims
from .registry import PROOFS
from .runner import attempt, in_processes
from .rust import types


def check(names: list[str], workers: int) -> bool:
    theorems: Counter[str] = Counter()
    failures, seconds = [], 0.0
    # Z3's proofs are the short ones, and fill the gaps at the end.
    ordered = sorted(names, key=lambda name: PROOFS[name].tool == "Z3")
    for outcome in in_processes(attempt, ordered, workers):
        verdict = "FAILS" if outcome.failure else "holds"
        print(f"{verdict} {outcome.seconds:6.1f} s  {outcome.name}", flush=True)
        theorems[PROOFS[outcome.name].tool] += outcome.theorems
        failures += [outcome] if outcome.failure else []
        seconds += outcome.seconds
    for outcome in failures:
        print(f"\n{outcome.name}: {outcome.failure}")
    by_tool = ", ".join(f"{count} by {tool}" for tool, count in theorems.most_common())
    print(
        f"\n{len(names) - len(failures)} proofs hold, {len(failures)} fail; "
        f"{theorems.total()} theorems ({by_tool}); {seconds:.0f} CPU seconds"
    )
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="proofs/check", description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the proofs whose names have one of these")
    parser.add_argument("--workers", type=int, default=2, help="how many processes to use")
    options = parser.parse_args()
    sys.setrecursionlimit(20_000)
    claims.load()
    # The source is parsed once, before the processes part.
    types.impls()
    names = [name for name in PROOFS if any(own in name for own in options.parts or [""])]
    if not names:
        parser.error("no proof has such a name")
    return 0 if check(names, options.workers) else 1


sys.exit(main())
