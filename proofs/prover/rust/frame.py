"""The names that an expression can see."""

from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any

from . import types
from .crate import Module
from .syntax import Node
from .values import Type, Value


@dataclass(frozen=True)
class Frame:
    module: Module
    generics: types.Generics = field(default_factory=dict)
    variables: ChainMap[str, Value] = field(default_factory=ChainMap)
    returns: Type | None = None

    def inner(self) -> "Frame":
        return replace(self, variables=self.variables.new_child())

    def type(self, node: Node | None) -> Any:
        return node and types.resolve(node, self.module, self.generics)

    def assign(self, name: str, value: Value) -> None:
        next(own for own in self.variables.maps if name in own)[name] = value
