"""Coq proves the error bounds of `elementary::enclose`, from a translation of their source.

The proofs are in `coq/elementary`, and `docs/elementary.md` says what they cover.
"""

from ..coq_runner import SOURCES, check
from ..elementary.source import MODULE, source
from ..logic.path import explore, show
from ..registry import register
from ..rust.floats import Float
from ..rust.interpreter import Interpreter

# What `Source` needs, and what needs `Source`. Each comes after those that it imports.
_BEFORE = ["Model", "Floats", "Bounds", "Horner"]
_AFTER = [
    *("Wides", "Estimates", "Exponentials", "Logarithm", "Arctangent", "Trigonometric"),
    *("Fits", "ErrorFunction", "Enclosures"),
]


def _power_of_two(exponent: int) -> float | None:
    argument = Float.of(float(exponent))
    power: Float = Interpreter().run(f"{MODULE}::estimate", "power_of_two(k)", k=argument)
    return power.known


def _files(names: list[str]) -> dict[str, str]:
    return {name: (SOURCES / "elementary" / f"{name}.v").read_text() for name in names}


def _check_enclosures() -> int:
    translated = {}

    def translate() -> None:
        translated["Source"] = source()
        is_right = all(_power_of_two(k) == 2.0**k for k in range(-1022, 1024))
        show("`power_of_two` is as `Model.v` restates it, at every exponent", True, is_right)

    return explore(translate) + check(_files(_BEFORE) | translated | _files(_AFTER))


register("polynomials.enclosures", "Coq", _check_enclosures)
