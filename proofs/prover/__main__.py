"""Checks the proofs, and ends with a line of counts."""

import argparse
import sys
from collections import Counter

from . import claims, mutants
from .registry import PROOFS
from .runner import Outcome, attempt, in_processes
from .rust import types


def check(names: list[str], workers: int) -> bool:
    theorems: Counter[str] = Counter()
    failures, seconds = [], 0.0
    # Z3's proofs are the short ones, and fill the gaps at the end.
    ordered = sorted(names, key=lambda name: PROOFS[name].tool == "Z3")
    for name, result in in_processes(attempt, ordered, workers):
        outcome = result or Outcome(0, "its process died", 0)
        verdict = "FAILS" if outcome.failure else "holds"
        print(f"{verdict} {outcome.seconds:6.1f} s  {name}", flush=True)
        theorems[PROOFS[name].tool] += outcome.theorems
        failures += [f"\n{name}: {outcome.failure}"] if outcome.failure else []
        seconds += outcome.seconds
    for failure in failures:
        print(failure)
    by_tool = ", ".join(f"{count} by {tool}" for tool, count in (+theorems).most_common())
    print(
        f"\n{len(names) - len(failures)} proofs hold, {len(failures)} fail; "
        f"{theorems.total()} theorems ({by_tool}); {seconds:.0f} CPU seconds"
    )
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="proofs/check", description=__doc__)
    parser.add_argument(
        "starts", nargs="*", help="only the proofs whose names start with one of these"
    )
    parser.add_argument("--workers", type=int, default=2, help="how many processes to use")
    parser.add_argument(
        "--mutants", action="store_true", help="see which changes of the rules they notice"
    )
    options = parser.parse_args()
    sys.setrecursionlimit(20_000)
    claims.load()
    # The source is parsed once, before the processes part.
    types.impls()
    names = [name for name in PROOFS if name.startswith(tuple(options.starts or [""]))]
    if not names:
        parser.error("no proof has such a name")
    if options.mutants:
        mutants.try_all(names, options.workers)
        return 0
    return 0 if check(names, options.workers) else 1


sys.exit(main())
