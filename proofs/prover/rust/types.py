"""Finds what a type's name stands for, and which of its `impl`s has a member."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .crate import Foreign, Item, Module, module_at
from .syntax import Node, Unsupported
from .values import Type

# The modules whose `impl`s are searched. A type's name must be unique among them.
SEARCHED = [
    "numbers",
    "graph::primitive",
    "graph::assertion",
    "execution::running",
    "execution::tight",
    "execution::machine",
    "bounds::measure",
    "backends::range",
    "backends::profile",
]

# The types and the constants that generic parameters stand for. `Self` is one of them.
Generics = dict[str, Any]


@dataclass(frozen=True)
class Member:
    """A function, a constant or a type, with what the parameters of its `impl` stand for."""

    item: Item
    generics: Generics = field(default_factory=dict)

    @property
    def name(self) -> str:
        """As in `up::add` or `Ball::low`."""
        scope = self.generics["Self"].name if self.item.owner else self.item.module.name
        return f"{scope}::{self.item.name}"

    def given(self, kinds: Sequence[Any]) -> "Member":
        """With what the function's own parameters stand for."""
        own = zip(variables_of(self.item.node), kinds, strict=False)
        return Member(self.item, self.generics | dict(own))


def parameters_of(node: Node) -> list[Node]:
    listed = node.get("type_parameters")
    return [own for own in listed.parts if own.kind != "lifetime_parameter"] if listed else []


def resolve(node: Node, module: Module, generics: Generics) -> Any:
    """The type, the value of a const generic, or `None` if that is not known."""

    def inner(own: Node) -> Any:
        return resolve(own, module, generics)

    match node.kind:
        case "reference_type":
            return inner(node["type"])
        case "bracketed_type":
            return inner(node.parts[0])
        case "tuple_type":
            return Type("tuple", tuple(map(inner, node.parts)))
        case "array_type":
            length = node.get("length")
            return Type("array", (inner(node["element"]), length and inner(length)))
        case "boolean_literal":
            return node.text == "true"
        case "integer_literal":
            return int(node.text)
        case "primitive_type":
            return Type(node.text)
        case "generic_type" | "generic_type_with_turbofish":
            given = [inner(own) for own in node["type_arguments"].parts if own.kind != "lifetime"]
            return named(_found(node["type"], module), node["type"].text, given)
        case "type_identifier" | "identifier" if node.text in generics:
            return generics[node.text]
        case "scoped_type_identifier" | "scoped_identifier" if node["path"].text in generics:
            owner = generics[node["path"].text]
            if isinstance(owner, Type) and owner.associated:
                return dict(owner.associated)[node["name"].text]
            found = member(owner, node["name"].text) if isinstance(owner, Type) else None
            return found and resolve(found.item.node["type"], found.item.module, found.generics)
        case "type_identifier" | "identifier" | "scoped_type_identifier" | "scoped_identifier":
            return named(_found(node, module), node.text, [])
    return None


def _found(node: Node, module: Module) -> Item | Module | Foreign | None:
    return module.follow(tuple(name.strip() for name in node.text.split("::")))


def named(found: Item | Module | Foreign | None, text: str, arguments: list[Any]) -> Any:
    if not isinstance(found, Item):
        return Type(text.rpartition("::")[2].strip(), tuple(arguments))
    if found.node.kind == "type_item":
        names = [own["name"].text for own in parameters_of(found.node)]
        generics = dict.fromkeys(names) | dict(zip(names, arguments, strict=False))
        return resolve(found.node["type"], found.module, generics)
    if found.node.kind not in ("struct_item", "enum_item", "trait_item"):
        return None
    _DEFINITIONS[found.name] = found
    return Type(found.name, tuple(arguments))


_DEFINITIONS: dict[str, Item] = {}


def definition(kind: Type) -> Item | None:
    """The struct, the enum or the trait of that name."""
    impls()
    return _DEFINITIONS.get(kind.name)


def trait_of(kind: Type) -> Item | None:
    """A struct of the crate may have the name of a trait of the library, as `Add` does."""
    item = definition(kind)
    return item if item and item.node.kind == "trait_item" else None


@dataclass(frozen=True)
class Variable:
    """A generic parameter in a type that is being matched."""

    name: str


def variables_of(node: Node) -> Generics:
    return {own["name"].text: Variable(own["name"].text) for own in parameters_of(node)}


def unify(pattern: Any, kind: Any, generics: Generics) -> bool:
    """Whether `kind` may be of the form `pattern`. It notes what the variables then stand for."""
    if pattern is None or kind is None:
        return True
    if isinstance(pattern, Variable):
        if generics.get(pattern.name) is None:
            generics[pattern.name] = kind
        return True
    if not (isinstance(pattern, Type) and isinstance(kind, Type)):
        return bool(pattern == kind)
    pairs = zip(pattern.arguments, kind.arguments, strict=False)
    return pattern.name == kind.name and all(unify(*pair, generics) for pair in pairs)


@dataclass(frozen=True)
class Impl:
    item: Item
    target: Any
    trait: Type | None

    def generics_for(self, kind: Type) -> Generics | None:
        """`None` unless this is an `impl` for `kind`."""
        generics: Generics = dict.fromkeys(variables_of(self.item.node))
        if not unify(self.target, kind, generics):
            return None
        if isinstance(self.target, Variable):
            bounds = parameters_of(self.item.node)[0].get("bounds")
            if not bounds or not all(implements(kind, own.text) for own in bounds.parts):
                return None
        return generics | {"Self": kind}


@cache
def impls() -> list[Impl]:
    found = []
    for module in (own for path in SEARCHED for own in module_at(path).descendants()):
        for item in module.impls:
            variables, trait = variables_of(item.node), item.node.get("trait")
            target = resolve(item.node["type"], module, variables)
            found.append(Impl(item, target, resolve(trait, module, variables) if trait else None))
    return found


@cache
def implements(kind: Type, trait: str) -> bool:
    listed = (own for own in impls() if own.trait and own.trait.name == trait)
    return any(own.generics_for(kind) is not None for own in listed)


@cache
def _candidates(kind: Type, name: str) -> list[tuple[Type | None, Member]]:
    found = []
    for impl in impls():
        if (generics := impl.generics_for(kind)) is None:
            continue
        trait = trait_of(impl.trait) if impl.trait else None
        if own := impl.item.members.get(name):
            found.append((impl.trait, Member(own, generics)))
        elif trait and impl.trait and (default := trait.members.get(name)):
            given = dict(zip(variables_of(trait.node), impl.trait.arguments, strict=False))
            found.append((impl.trait, Member(default, given | {"Self": kind})))
    return found


def member(
    kind: Type, name: str, trait: Type | None = None, is_generic: bool = False
) -> Member | None:
    """An inherent member comes first, unless the code reaches it through a generic parameter."""
    found = _candidates(kind, name)
    if trait:
        found = [own for own in found if own[0] and unify(own[0], trait, {})]
    found = [own for own in found if (own[0] is not None) == is_generic] or found
    if found[1:]:
        raise Unsupported(f"`{kind.name}::{name}` is ambiguous")
    return found[0][1] if found else None
