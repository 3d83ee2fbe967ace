"""Each expression that the source asserts a range of lies in that range, for rows of any length.

The expression and the ends come from the source, and `coq/Assertions.v` has a lemma for each entry
of the table. A confined range is proved for computed values, of which exact ones are a case.
"""

import math
from fractions import Fraction

from ..assertions.code import Code
from ..assertions.sites import Entry, sites, table
from ..assertions.translation import Translation, number
from ..coq_runner import check
from ..logic.path import Unproved
from ..registry import register


def _statement(entry: Entry, expression: Code) -> str:
    translation = Translation(entry.is_confined)
    value = translation.of(expression)
    ends = [own for own in (entry.low, entry.high) if math.isfinite(own)]
    if entry.low == math.inf or entry.high == -math.inf or not ends:
        raise Unproved(f"{entry} is empty or says nothing")
    word = "between" if ends[1:] else "at_least" if math.isfinite(entry.low) else "at_most"
    claim = " ".join([word, *(number(Fraction(own)) for own in ends), value])
    return f"forall last i {' '.join(translation.variables)}, (i <= last)%nat -> {claim}"


def _check_ranges() -> int:
    entries, marked = table(), list(sites())
    if unmatched := {name for name, _ in marked} ^ entries.keys():
        raise Unproved(f"the table and the source do not both have {', '.join(sorted(unmatched))}")
    lines = ["From Coq Require Import Reals.", "From Ulpine Require Import Assertions Values."]
    for index, (name, expression) in enumerate(marked):
        lines += [
            f"Theorem {name}_{index} : {_statement(entries[name], expression)}.",
            "Proof. intros.",
            f'first [apply {name}; assumption | fail 1 "{name} at {expression.node.place}"]. Qed.',
        ]
    return check({"AssertedRanges": "\n".join(lines)})


register("assertions.ranges_hold", "Coq", _check_ranges)
