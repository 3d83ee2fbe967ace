"""Checks that the manual's links resolve, and that all of its Rust is compiled.

A Rust block is a doctest. One marked `ignore` is instead quoted from a program that its page links to.
A table that counts the lines of source files must be within a tenth of the truth.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^```(.*?)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COUNTED = re.compile(r"^\| (`.*`) \| ([\d,]+) \| ", re.MULTILINE)
LANGUAGES = {"diff", "python", "rust", "rust,ignore", "rust,no_run", "sh", "text", "toml"}


def prose(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def source_lines(cell: str) -> int:
    """The lines of the files and folders of `core/src` that a cell names, without their tests."""
    paths = [ROOT / "core/src" / name for name in re.findall(r"`(.*?)`", cell)]
    files = [file for path in paths for file in (path.rglob("*.rs") if path.is_dir() else [path])]
    kept = [file for file in files if "tests" not in (file.stem, file.parent.name)]
    return sum(len(file.read_text().splitlines()) for file in kept)


def faults(page: Path) -> Iterator[str]:
    name = page.relative_to(ROOT).as_posix()
    programs = []
    for link in re.findall(r"\]\((?!https:)(.*?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {link} leads nowhere"
        elif target.suffix == ".rs":
            programs.append(target.read_text())
    for language, code in BLOCK.findall(page.read_text()):
        if language not in LANGUAGES:
            yield f"a block's language is {language!r}"
        if language == "rust,ignore":
            if not any(code in program for program in programs):
                yield f"no program that it links to has the block {code.splitlines()[0]!r}"
        elif language.startswith("rust"):
            if f'"{name}"' not in (ROOT / "tests/src/lib.rs").read_text():
                yield "tests/src/lib.rs does not compile its Rust"
            if re.search(r"^# ", code, re.MULTILINE):
                yield "a block has lines that only rustdoc hides"
    for cell, stated in COUNTED.findall(page.read_text()) if page.stem == "trusted-code" else []:
        if abs(int(stated.replace(",", "")) - (lines := source_lines(cell))) > lines / 10:
            yield f"{cell} has {lines} lines, not {stated}"
    if page in PAGES and f"]({name})" not in (ROOT / "README.md").read_text():
        yield "the README does not list it"


found = [
    f"{page.relative_to(ROOT)}: {fault}"
    for page in [*ROOT.glob("*.md"), *PAGES]
    for fault in faults(page)
]
sys.exit("\n".join(found) or None)
