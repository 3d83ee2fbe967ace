"""The items of the crate `ulpine`, found by their paths as the compiler finds them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from .macros import expand
from .syntax import Node, Unsupported, parse_file, parse_items

SOURCE = Path(__file__).parents[3] / "core" / "src"

_DEPTH_OF_MACROS = 3
_DEFINITIONS = (
    *("function_item", "function_signature_item", "const_item", "static_item"),
    *("struct_item", "enum_item", "trait_item", "type_item"),
)


@dataclass(eq=False)
class Item:
    node: Node
    module: "Module"
    attributes: str = ""
    # The `impl` or the trait that it stands in.
    owner: "Item | None" = None

    @property
    def name(self) -> str:
        return self.node["name"].text

    @cached_property
    def members(self) -> dict[str, "Item"]:
        """Of an `impl` or a trait."""
        inner = self.module.expanded(self.node["body"])
        return {
            node["name"].text: Item(node, self.module, attributes, self)
            for node, attributes in inner
            if node.kind in _DEFINITIONS
        }


@dataclass(frozen=True)
class Foreign:
    """Something from outside the crate, by its last two names."""

    path: tuple[str, ...]


@dataclass(eq=False)
class Module:
    name: str
    parent: "Module | None"
    folder: Path
    body: Node | Path
    is_being_searched: set[str] = field(default_factory=set)

    @cached_property
    def _tree(self) -> Node:
        if isinstance(self.body, Node):
            return self.body
        return parse_file(self.body.read_text(), str(self.body.relative_to(SOURCE)))

    @cached_property
    def _written(self) -> "Scope":
        return Scope(self, _attributed(self._tree))

    @cached_property
    def _all(self) -> "Scope":
        """With what its macros write. That is kept apart, since a macro is itself looked up."""
        return Scope(self, self.expanded(self._tree))

    @property
    def impls(self) -> list[Item]:
        return self._all.impls

    def expanded(self, body: Node, depth: int = 0) -> Iterator[tuple[Node, str]]:
        for node, attributes in _attributed(body):
            call = node.parts[0] if node.kind == "expression_statement" else node
            if call.kind != "macro_invocation":
                yield node, attributes
                continue
            # If a macro cannot be expanded, its items are missing, and fail where they are used.
            if depth < _DEPTH_OF_MACROS:
                with suppress(Unsupported, KeyError):
                    written = parse_items(self.expansion(call), call.place)
                    yield from list(self.expanded(written, depth + 1))

    def expansion(self, call: Node) -> str:
        definition = self.find(call["macro"].text + "!")
        if not isinstance(definition, Item):
            raise call.unsupported("an unknown macro")
        return expand(definition.node, call)

    def find(self, name: str) -> "Item | Module | Foreign | None":
        if name in ("crate", "super", "self"):
            return {"crate": root(), "super": self.parent, "self": self}[name]
        if found := self._written.definitions.get(name):
            return found
        if name in self.is_being_searched:
            return None
        self.is_being_searched.add(name)
        try:
            if path := self._written.imports.get(name.rstrip("!")):
                return self.follow((*path[:-1], path[-1] + "!" * name.endswith("!")))
            if not name.endswith("!") and (found := self._all.definitions.get(name)):
                return found
            globs = (self.follow(path) for path in self._written.globs)
            each = (own.find(name) for own in globs if isinstance(own, Module))
            return next(filter(None, each), None)
        finally:
            self.is_being_searched.remove(name)

    def follow(self, path: tuple[str, ...]) -> "Item | Module | Foreign | None":
        found = self.find(path[0])
        if found is None:
            return Foreign(path[-2:]) if path[1:] else None
        for name in path[1:]:
            if not isinstance(found, Module):
                return Foreign((*found.path[-1:], name)) if isinstance(found, Foreign) else None
            found = found.find(name)
        return found

    def descendants(self) -> Iterator["Module"]:
        yield self
        for own in self._written.definitions.values():
            if isinstance(own, Module):
                yield from own.descendants()


class Scope:
    def __init__(self, module: Module, nodes: Iterator[tuple[Node, str]]) -> None:
        self.definitions: dict[str, Item | Module] = {}
        self.imports: dict[str, tuple[str, ...]] = {}
        self.globs: list[tuple[str, ...]] = []
        self.impls: list[Item] = []
        for node, attributes in nodes:
            if node.kind in _DEFINITIONS or node.kind == "macro_definition":
                name = node["name"].text + "!" * (node.kind == "macro_definition")
                self.definitions[name] = Item(node, module, attributes)
            elif node.kind == "impl_item":
                self.impls.append(Item(node, module))
            elif node.kind == "use_declaration":
                self._import(node["argument"], ())
            elif node.kind == "mod_item":
                folder = module.folder / (name := node["name"].text)
                file = folder / "mod.rs" if folder.is_dir() else folder.with_suffix(".rs")
                self.definitions[name] = Module(name, module, folder, node.get("body") or file)

    def _import(self, node: Node, prefix: tuple[str, ...]) -> None:
        def path(own: Node) -> tuple[str, ...]:
            return (*prefix, *(name.strip() for name in own.text.split("::")))

        if node.kind == "scoped_use_list":
            for own in node["list"].parts:
                self._import(own, path(node["path"]))
        elif node.kind == "use_as_clause":
            self.imports[node["alias"].text] = path(node["path"])
        elif node.kind == "use_wildcard":
            self.globs.append(path(node)[:-1])
        else:
            whole = prefix if node.kind == "self" else path(node)
            self.imports[whole[-1]] = whole


def _attributed(body: Node) -> Iterator[tuple[Node, str]]:
    """The items of a body, without those that are only for tests."""
    attributes = ""
    for node in body.tokens:
        if node.kind == "attribute_item":
            attributes += node.text
        elif node.is_named:
            if "cfg(test)" not in attributes:
                yield node, attributes
            attributes = ""


@cache
def root() -> Module:
    return Module("crate", None, SOURCE, SOURCE / "lib.rs")


def module_at(path: str) -> Module:
    found = root().follow(tuple(path.split("::")))
    if not isinstance(found, Module):
        raise Unsupported(f"there is no module `{path}`")
    return found
