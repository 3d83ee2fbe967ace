"""Runs `ulpine judge` on a folder from make.py, and compares it with the tolerance rules.

Exits with 1 if Ulpine raises a false alarm, refuses a case, or has more than half the misses of
the best rule that passes 90% of the sound runs.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cases import Case, read_index, read_verdict

ULPINE = "ulpine"
PROFILES = {"f32": "any-order", "bf16": "bf16", "f16": "f16"}


@dataclass(frozen=True)
class Outcome:
    case: Case
    exit_code: int
    # The verdict, or why there is none
    said: str

    @property
    def refused(self) -> bool:
        return self.exit_code not in (0, 1)

    def passes(self, judge: str) -> bool:
        return self.exit_code == 0 if judge == ULPINE else self.case.rules[judge]


def run_case(case: Case, command: list[str], folder: Path) -> Outcome:
    environment = {"RAYON_NUM_THREADS": "1"} | dict(os.environ)
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    (folder / f"{case.name}.json").write_text(done.stdout)
    return Outcome(case, done.returncode, read_verdict(done))


def false_alarms(outcomes: list[Outcome], judge: str) -> list[Outcome]:
    return [o for o in outcomes if o.case.fault is None and not o.passes(judge)]


def misses(outcomes: list[Outcome], judge: str) -> list[Outcome]:
    return [o for o in outcomes if o.case.fault is not None and o.passes(judge)]


def count_sound(outcomes: list[Outcome]) -> int:
    return sum(o.case.fault is None for o in outcomes)


def grouped(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    groups = {"all": outcomes}
    groups |= {name: [o for o in outcomes if o.case.format == name] for name in PROFILES}
    groups["forward"] = [o for o in outcomes if not o.case.backward]
    groups["backward"] = [o for o in outcomes if o.case.backward]
    for kind in sorted({o.case.fault for o in outcomes if o.case.fault}):
        groups[kind] = [o for o in outcomes if o.case.fault == kind]
    return {name: group for name, group in groups.items() if group}


def print_table(outcomes: list[Outcome], judges: list[str]) -> None:
    print("False alarms / misses\n")
    print(f"{'':16}{'sound':>6}{'faulty':>7}" + "".join(f"{judge:>17}" for judge in judges))
    for name, group in grouped(outcomes).items():
        sound = count_sound(group)
        cells = (
            f"{len(false_alarms(group, judge)) if sound else '-'} / {len(misses(group, judge)):3}"
            for judge in judges
        )
        print(f"{name:16}{sound:6}{len(group) - sound:7}" + "".join(f"{c:>17}" for c in cells))


def print_list(title: str, outcomes: list[Outcome]) -> None:
    if outcomes:
        print(f"\n{title} ({len(outcomes)})")
    for o in outcomes:
        error = f"{o.case.times_plain:.3g} times plain PyTorch's error"
        print(f"  {o.case.name}: {o.said} (exit {o.exit_code}; {error})")


def meets_target(outcomes: list[Outcome], rules: list[str]) -> bool:
    sound = count_sound(outcomes)
    usable = [rule for rule in rules if 10 * len(false_alarms(outcomes, rule)) <= sound]
    if usable:
        best = min(usable, key=lambda rule: len(misses(outcomes, rule)))
        print(f"\nThe best rule that passes 90% of the sound runs is {best}.")
    else:
        best = min(rules, key=lambda rule: len(false_alarms(outcomes, rule)))
        print(f"\nNo rule passes 90% of the sound runs. The nearest is {best}.")
    alarms, missed = len(false_alarms(outcomes, ULPINE)), len(misses(outcomes, ULPINE))
    allowed = len(misses(outcomes, best)) // 2
    print(f"Ulpine has {alarms} false alarms (0 allowed) and {missed} misses ({allowed} allowed).")
    return alarms == 0 and missed <= allowed


def report(outcomes: list[Outcome]) -> bool:
    rules = list(outcomes[0].case.rules)
    refusals = [o for o in outcomes if o.refused]
    print_table(outcomes, [ULPINE, *rules])
    print_list("False alarms", [o for o in false_alarms(outcomes, ULPINE) if not o.refused])
    print_list("Misses", misses(outcomes, ULPINE))
    print_list("REFUSED OR CRASHED", refusals)
    print("\nEach answer is in FOLDER/NAME.json. `--only NAME --commands` prints its command line.")
    met = meets_target(outcomes, rules)
    if refusals:
        print(f"{len(refusals)} CASES WERE NOT JUDGED, so the misses may be too few.")
    return met and not refusals


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", help="the command")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="PATTERN", help="part of a name, with *")
    parser.add_argument("--jobs", type=int, default=1, help="commands at once, of one thread each")
    parser.add_argument("--commands", action="store_true", help="print them, and run nothing")
    parser.add_argument("--with-profile", action="store_true", help="name each format's profile")
    arguments = parser.parse_args()

    def command(case: Case) -> list[str]:
        profile = ["--profile", PROFILES[case.format]] if arguments.with_profile else []
        return case.command(arguments.ulpine, arguments.folder) + profile

    cases = [c for c in read_index(arguments.folder) if fnmatchcase(c.name, f"*{arguments.only}*")]
    if not cases:
        parser.error(f"no case's name matches {arguments.only}")
    if arguments.commands:
        print("\n".join(shlex.join(command(case)) for case in cases))
        return 0
    start = time.perf_counter()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(lambda c: run_case(c, command(c), arguments.folder), cases))
    print(f"{len(cases)} cases took {time.perf_counter() - start:.0f} s.\n")
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
