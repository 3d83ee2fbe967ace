"""Follows an expression back to where its parts are made, without running the code around it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..rust.crate import Item, Module
from ..rust.syntax import Node

_DECLARATIONS = ("let_declaration", "static_item", "const_item")
# Calls of these are not followed, since they loop over axes or index a slice.
_NOT_FOLLOWED = ("by_runs", "mean", "operands")


@dataclass(frozen=True, eq=False)
class Code:
    """An expression, with what the local names that it sees stand for."""

    node: Node
    module: Module
    names: dict[str, "Code"] = field(default_factory=dict)
    # Which part of the expression is meant, if a pattern has taken it apart.
    index: int | None = None
    # For a name that may hold anything, the function, closure or statement that brings it in.
    binder: Node | None = None

    def at(self, node: Node) -> "Code":
        return Code(node, self.module, self.names)

    @cached_property
    def call(self) -> tuple[str, list["Code"]]:
        """The function that it calls and the arguments, or `.method` and the receiver before them."""
        if self.node.kind != "call_expression":
            return "", []
        function, arguments = self.node["function"], self.node["arguments"].parts
        if function.kind != "field_expression":
            return function.text, [*map(self.at, arguments)]
        return f".{function['field'].text}", [*map(self.at, [function["value"], *arguments])]

    @cached_property
    def origin(self) -> "Code":
        """What it stands for, after looking through names, references and functions."""
        if self.binder:
            return self
        if self.index is not None:
            whole = self.at(self.node).origin
            if whole.node.kind in ("array_expression", "tuple_expression"):
                return whole.at(whole.node.parts[self.index]).origin
            return self
        step = self._one_step()
        return step.origin if step else self

    def _one_step(self) -> "Code | None":
        node, (callee, arguments) = self.node, self.call
        if node.kind == "identifier" and node.text in self.names:
            return self.names[node.text]
        if node.kind == "identifier" and isinstance(item := self.module.find(node.text), Item):
            return Code(item.node["value"], item.module)
        if node.kind in ("reference_expression", "parenthesized_expression"):
            return self.at(node.parts[-1])
        if node.kind == "block" and all(own.kind in _DECLARATIONS for own in node.parts[:-1]):
            return [*self._statements()][-1]
        if callee in (".clone", ".into"):
            return arguments[0]
        is_followed = callee.isidentifier() and callee not in (*_NOT_FOLLOWED, *self.names)
        if is_followed and isinstance(item := self.module.find(callee), Item):
            names = [own["pattern"].text for own in item.node["parameters"].parts]
            return Code(item.node["body"], item.module, dict(zip(names, arguments, strict=True)))
        return None

    def everything(self) -> Iterator["Code"]:
        """This, and each expression within it."""
        yield self
        if self.node.kind == "block":
            parts = list(self._statements())
        else:
            # A condition may bind names for the block beside it.
            places = [self.node.get(own) for own in ("parameters", "pattern", "condition")]
            binds = self.node.kind not in _DECLARATIONS
            names = self.names | self._unknowns([own for own in places if own and binds])
            parts = [Code(own, self.module, names) for own in self.node.parts]
        for own in parts:
            yield from own.everything()

    def _statements(self) -> Iterator["Code"]:
        names = self.names
        for node in self.node.parts:
            yield (code := Code(node, self.module, names))
            if node.kind in _DECLARATIONS:
                names = names | code._declared()

    def _declared(self) -> dict[str, "Code"]:
        pattern, value = self.node.get("pattern") or self.node["name"], self.node.get("value")
        if value and all(own.kind != "mutable_specifier" for own in self.node.parts):
            if pattern.kind == "identifier":
                return {pattern.text: self.at(value)}
            places = [own for own in pattern.tokens[1:-1] if own.text != ","]
            if all(own.kind in ("identifier", "_") for own in places):
                whole = self.at(value)
                return {own.text: replace(whole, index=at) for at, own in enumerate(places)}
        return self._unknowns([pattern])

    def _unknowns(self, patterns: list[Node]) -> dict[str, "Code"]:
        found = {}
        for own in patterns:
            if own.kind == "identifier":
                found[own.text] = Code(own, self.module, binder=self.node)
            elif own.kind == "let_condition":
                found |= self._unknowns([own["pattern"]])
            elif not own.kind.endswith("_expression"):
                found |= self._unknowns(own.parts)
        return found
