"""The list of the elementwise primitives, as the source has it."""

import inspect
import re

from ..rust.crate import SOURCE
from .exact import MEANINGS

_LIST = re.findall(
    r"primitives! \{ \$([\w\s]+)\}", (SOURCE / "graph/primitive/elementwise.rs").read_text()
)
# The casts are outside the macro's list, and `Scale` stands in for some multiplications.
PRIMITIVES: list[str] = ["Cast", *_LIST[0].split(), "Scale"]


def arity(name: str) -> int:
    """A primitive whose meaning is not stated fails here."""
    return len(inspect.signature(MEANINGS[name]).parameters)


def rule(name: str) -> str:
    """Its rule, as the module `graph::primitive` would write it."""
    return f"<homes::{name} as Rule<{arity(name)}>>"
