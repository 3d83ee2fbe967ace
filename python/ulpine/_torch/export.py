"""Writes the values that some results depend on as a graph for Rust."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import filterfalse
from typing import Any, NamedTuple

from .._arrays import NARROW, SIGNIFICANT_BITS, array_of, name_of
from .._jobs import Graph, Step
from .._nested import unused
from .values import Value


class Cut(NamedTuple):
    """A tensor of the candidate, which is read in place of a value."""

    identity: Hashable
    name: str
    data: Any


# What is read for a value: a tensor of the candidate, or a value.
Read = Value | Cut
# Says what the operator of a value reads for one of its operands.
Reading = Callable[[Value, Value], Read]


def as_computed(_: Value, operand: Value) -> Read:
    return operand


def _identity(read: Read) -> Hashable:
    return read.identity if isinstance(read, Cut) else read


def _is_weight(source: Read) -> bool:
    return isinstance(source, Value) and not str(source.key).startswith("input/")


def behind(results: Iterable[Read], reading: Reading) -> Iterator[Read]:
    """All that the `results` need, each after what it reads."""
    seen: set[Hashable] = set()
    stack = [(own, False) for own in reversed(list(results))]
    while stack:
        read, is_ready = stack.pop()
        if is_ready:
            yield read
        elif _identity(read) not in seen:
            seen.add(_identity(read))
            stack.append((read, True))
            if isinstance(read, Value):
                stack += [(reading(read, own), False) for own in reversed(read.operands) if own]


class Export:
    """The `graph` of some `results`, and the name in it of each thing that they read."""

    def __init__(
        self,
        results: dict[str, tuple[Read, Value]],
        reading: Reading = as_computed,
        more: Iterable[Read] = (),
    ) -> None:
        """Each result is read for a value. `more` are inputs that none of them needs."""
        self.graph = Graph()
        self.names: dict[Hashable, str] = {}
        needed = list(behind([*(read for read, _ in results.values()), *more], reading))
        values = [own for own in needed if isinstance(own, Value)]
        self.rounded_to = {name_of(own.dtype) for own in values if own.rounds and own.is_float}
        # One that only widens 16-bit inputs says what is meant, and not in which types to compute it.
        self._keeps_narrow = not self.rounded_to.isdisjoint(NARROW)
        self._reading = reading
        # Where names clash, a weight keeps its own, and then an output.
        sources = [own for own in needed if isinstance(own, Cut) or own.key]
        for weight in filter(_is_weight, sources):
            self._add_source(weight)
        self.outputs = {
            name: self._declare(name, self._type(own)) for name, (_, own) in results.items()
        }
        for source in filterfalse(_is_weight, sources):
            self._add_source(source)
        for value in values:
            if not value.key:
                self._add_value(value)
        for name, (read, value) in results.items():
            own = self.outputs[name]
            self.graph.steps.append(Step(own, "Identity", [self._operand(read, value)], own, {}))
            self.graph.outputs.append(own)

    def gradient_key(self, source: Read) -> str:
        name = self.names[_identity(source)]
        return f"grad/{name}" if name in self.graph.weights else f"grad/input/{name}"

    def _type(self, own: Any) -> str:
        dtype = name_of(own.dtype)
        return "float32" if dtype in NARROW and not self._keeps_narrow else dtype

    def _declare(self, name: str, dtype: str) -> str:
        name = unused(name, self.graph.types)
        self.graph.types[name] = dtype
        return name

    def _add_source(self, source: Read) -> None:
        name = source.name if isinstance(source, Cut) else str(source.key).removeprefix("input/")
        name = self._declare(name, self._type(source.data))
        self.names[_identity(source)] = name
        stored = self.graph.weights if _is_weight(source) else self.graph.inputs
        stored[name] = array_of(source.data)

    def _operand(self, read: Read, value: Value) -> str:
        """The candidate's tensor may have another type than the reference's `value`."""
        name, dtype = self.names[_identity(read)], self._type(value)
        own = self.graph.types[name]
        if isinstance(read, Cut) and read.data.dtype != value.dtype:
            self.rounded_to.add(name_of(read.data.dtype))
        if own == dtype:
            return name
        if own in NARROW and SIGNIFICANT_BITS[dtype] >= SIGNIFICANT_BITS["float32"]:
            self.graph.types[name] = dtype
            return name
        cast = self._declare(f"%{len(self.graph.types)}", dtype)
        self.graph.steps.append(Step(name, "Cast", [name], cast, {"to": dtype}))
        return cast

    def _add_value(self, value: Value) -> None:
        name = self.names[value] = self._declare(f"%{len(self.graph.types)}", self._type(value))
        if value.operator is None or value.site is None:
            self.graph.constants[name] = array_of(value.data)
            return
        operands = [
            self._operand(self._reading(value, own), own) if own else "" for own in value.operands
        ]
        settings = value.settings | ({"to": self._type(value)} if value.operator == "Cast" else {})
        site = value.site
        step = Step(site.name, value.operator, operands, name, settings, site.call.path, site.line)
        self.graph.steps.append(step)
