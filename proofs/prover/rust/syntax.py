"""Rust's syntax tree, as tree-sitter parses it."""

from functools import cache, cached_property
from typing import Any

import tree_sitter
import tree_sitter_rust

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
_COMMENTS = ("line_comment", "block_comment")


class Unsupported(Exception):
    """The code is outside the part of Rust that is interpreted. That fails the proof."""


class Node:
    def __init__(
        self, raw: Any, place: str | None, file: str = "", parent: "Node | None" = None
    ) -> None:
        self._raw, self._place, self._file, self.parent = raw, place, file, parent
        self.offset: int = raw.start_byte
        self.kind: str = raw.type
        self.is_named: bool = raw.is_named

    @cached_property
    def text(self) -> str:
        return str(self._raw.text.decode())

    @property
    def place(self) -> str:
        """Its file and line, or those of the macro's call that wrote it."""
        return self._place or f"{self._file}:{self._raw.start_point.row + 1}"

    @cached_property
    def _fields(self) -> list[tuple[str | None, "Node"]]:
        return [
            (self._raw.field_name_for_child(index), Node(raw, self._place, self._file, self))
            for index, raw in enumerate(self._raw.children)
            if raw.type not in _COMMENTS
        ]

    @cached_property
    def tokens(self) -> list["Node"]:
        """All its children, with the punctuation."""
        return [child for _, child in self._fields]

    @cached_property
    def parts(self) -> list["Node"]:
        """Its children, without punctuation and attributes."""
        return [own for own in self.tokens if own.is_named and own.kind != "attribute_item"]

    def all(self, field: str) -> list["Node"]:
        return [child for name, child in self._fields if name == field]

    def get(self, field: str) -> "Node | None":
        return next(iter(self.all(field)), None)

    def __getitem__(self, field: str) -> "Node":
        return self.all(field)[0]

    @cached_property
    def kinds_within(self) -> frozenset[str]:
        return frozenset({self.kind}.union(*(own.kinds_within for own in self.parts)))

    def outermost(self, kind: str) -> list["Node"]:
        """The nodes of that kind within it, which are in no other of that kind."""
        inner = (found for own in self.parts for found in own.outermost(kind))
        return [self] if self.kind == kind else list(inner)

    def unsupported(self, reason: str = "") -> Unsupported:
        return Unsupported(f"{self.place}: {reason or self.kind} in `{self.text[:80]}`")


def parse_file(text: str, file: str) -> Node:
    return Node(_PARSER.parse(text.encode()).root_node, None, file)


def parse_items(text: str, place: str) -> Node:
    root = _PARSER.parse(text.encode()).root_node
    if root.has_error:
        raise Unsupported(f"{place}: `{text[:80]}` does not parse")
    return Node(root, place)


@cache
def parse_expression(text: str, place: str) -> Node:
    return parse_items(f"fn f() {{ {text} }}", place).parts[0]["body"]
