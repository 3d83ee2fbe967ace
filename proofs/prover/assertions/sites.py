"""The table of asserted ranges, and each expression that the source marks with an entry of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..logic.path import Unproved
from ..rust.crate import SOURCE, module_at
from ..rust.interpreter import Interpreter
from ..rust.syntax import parse_file
from .code import Code

_ENTRY = re.compile(r"^\s*(\w+): (\w+) \[(.*), (.*)\],$", re.MULTILINE)
_MENTION = re.compile(r"\bAssertion::(?!range\b)")


@dataclass(frozen=True)
class Entry:
    is_confined: bool
    low: float
    high: float


def table() -> dict[str, Entry]:
    text = (SOURCE / "graph/assertion.rs").read_text().partition("\ntable! {")[2]
    entries = {}
    for name, kind, low, high in _ENTRY.findall(text):
        is_confined, *ends = Interpreter().run("graph::assertion", f"({kind}, {low}, {high})")
        entries[name] = Entry(is_confined, *(own.known for own in ends))
    return entries


def sites() -> Iterator[tuple[str, Code]]:
    """The name of the entry, and the expression. Any other use of an entry fails the proof."""
    for path in sorted(SOURCE.rglob("*.rs")):
        if not _MENTION.search(text := path.read_text()) or _is_for_tests(path):
            continue
        file = str(path.relative_to(SOURCE))
        module = module_at(file.removesuffix(".rs").removesuffix("/mod").replace("/", "::"))
        everything = list(Code(parse_file(text, file), module).everything())
        marks = [mark for code in everything if (mark := _mark(code))]
        if len({entry.node for entry, _ in marks}) != len(_MENTION.findall(text)):
            raise Unproved(f"{file} has an assertion whose expression cannot be found")
        yield from ((entry.node["name"].text, expression) for entry, expression in marks)


def _is_for_tests(path: Path) -> bool:
    parent = path.with_name("mod.rs")
    return parent.exists() and f"#[cfg(test)]\nmod {path.stem};" in parent.read_text()


def _mark(code: Code) -> tuple[Code, Code] | None:
    callee, arguments = code.call
    if callee == ".asserting":
        return arguments[1].origin, arguments[0]
    if callee == ".composite":
        composite = arguments[1].origin
        while composite.call[0] == ".derived_by":
            composite = composite.call[1][0].origin
        if composite.call[0] == "Composite::asserting":
            return composite.call[1][0].origin, arguments[0]
    return None
