"""Each primitive in the source's list has a proof of each kind, or a reason to have none."""

from ..contracts.exact import FUNCTIONS
from ..contracts.primitives import PRIMITIVES
from ..logic.path import Unproved
from ..registry import PROOFS, register

_ONLY_IN_BALLS = {"Scale": "it stands in for `Mul` only in f64 balls"}
_RECENTRED = dict.fromkeys(FUNCTIONS, "its f64 ball is only moved to the computed value")

# How the names of the proofs of each kind start, and why some primitives need none.
_KINDS: dict[str, dict[str, str]] = {
    "primitives.encloses_its_result": {},
    "known.": {},
    "precise_": {},
    "running.in_": _RECENTRED,
    "ranges.": _ONLY_IN_BALLS,
}


def _check() -> int:
    for start, reasons in _KINDS.items():
        names = [own for own in PROOFS if own.startswith(start)]
        for primitive in PRIMITIVES:
            if primitive not in reasons and not any(
                own.endswith(f"[{primitive}]") for own in names
            ):
                raise Unproved(f"`{primitive}` has no proof whose name starts with `{start}`")
    return 0


register("coverage.every_primitive_has_its_proofs", "Python", _check)
