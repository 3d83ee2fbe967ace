"""The value that each tensor has now, although views share memory and operators write to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.weak import WeakIdKeyDictionary

from .values import Emitter, Value, constant


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    is_contiguous: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        offset = int(tensor.storage_offset())
        return Layout(tuple(tensor.shape), tensor.stride(), offset, tensor.is_contiguous())

    def addresses(self) -> NDArray[np.int64]:
        found = np.asarray(self.offset, np.int64)
        for length, stride in zip(self.shape, self.strides, strict=True):
            found = found[..., None] + stride * np.arange(length)
        return found

    def has_order_of(self, other: "Layout") -> bool:
        """Whether both have the same elements in the same order."""
        is_dense = self.is_contiguous and other.is_contiguous and self.offset == other.offset
        return self == other or is_dense and np.prod(self.shape) == np.prod(other.shape)

    def positions_in(self, whole: "Layout") -> NDArray[np.int64]:
        """For each element, which of `whole` it is, or -1."""
        own, theirs = self.addresses(), whole.addresses().ravel()
        table = np.full(max(own.max(initial=0), theirs.max(initial=0)) + 1, -1)
        table[theirs] = np.arange(theirs.size)
        return np.asarray(table[own])


@dataclass
class Memory:
    """What a tensor and all of its views hold. `content` has the `layout`."""

    content: Value
    layout: Layout


@dataclass
class Binding:
    memory: Memory
    value: Value
    content: Value
    """That of the memory when `value` was right."""
    is_detached: bool = False


class Tensors:
    """`outside` gives the value of a tensor that the run has not made.

    `keep` is told of each value before the memory that holds it is written to.
    """

    def __init__(
        self, outside: Callable[[torch.Tensor], Value], keep: Callable[[Value], None]
    ) -> None:
        self._keep = keep
        self._bindings: Any = WeakIdKeyDictionary()
        self._outside = outside

    def bind(self, tensor: torch.Tensor, value: Value) -> None:
        self._bindings[tensor] = Binding(Memory(value, Layout.of(tensor)), value, value)

    def bind_view(self, view: torch.Tensor, base: torch.Tensor, value: Value) -> None:
        of = self._binding(base)
        is_detached = of.is_detached or of.value.has_gradient and not value.has_gradient
        self._bindings[view] = Binding(of.memory, value, of.memory.content, is_detached)

    def value(self, tensor: torch.Tensor, emit: Emitter) -> Value:
        own = self._binding(tensor)
        if own.content is not own.memory.content:
            own.value, own.content = self.seen_through(tensor, tensor, emit), own.memory.content
        return own.value

    def seen_through(self, view: torch.Tensor, base: torch.Tensor, emit: Emitter) -> Value:
        """What `view` shows of the memory of `base`."""
        of, layout = self._binding(base), Layout.of(view)
        content = of.memory.content
        if view.dtype != base.dtype:
            return emit.refuse(view, "reads the bits of one type as another")
        if not content.is_float and content.data is not None:
            return constant(view.clone(), view.dtype)
        seen = _part(of.memory, layout, emit)
        if seen is None:
            return emit.refuse(view, "reads memory outside its tensor")
        return emit.detach(seen) if of.is_detached else seen

    def write(
        self, tensor: torch.Tensor, value: Value, emit: Emitter, keeps_gradient: bool
    ) -> None:
        """With `keeps_gradient`, PyTorch does not record the write, so the old gradient stays."""
        own, layout = self._binding(tensor), Layout.of(tensor)
        memory, old = own.memory, own.memory.content
        if (keeps_gradient or own.is_detached) and old.has_gradient:
            was = _part(memory, layout, emit)
            change = emit.detach(emit.op("Sub", value, was))
            value = emit.op("Add", was, change, shape=layout.shape)
        if tensor.numel() == np.prod(memory.layout.shape):
            memory.content, memory.layout = value, layout
        else:
            count = int(np.prod(old.dims))
            positions = np.arange(count)
            positions[layout.positions_in(memory.layout).ravel()] = count + np.arange(
                tensor.numel()
            )
            if old.is_float or old.data is None or value.data is None:
                memory.content = emit.pick([old, value], positions.reshape(old.dims))
            else:
                whole = tensor.as_strided(*memory.layout[:3])
                memory.content = constant(whole.clone(), tensor.dtype)
        own.value, own.content = emit.detach(value) if own.is_detached else value, memory.content

    def before_write(self, tensor: torch.Tensor) -> None:
        self._keep(self._binding(tensor).memory.content)

    def _binding(self, tensor: torch.Tensor) -> Binding:
        if tensor not in self._bindings:
            self.bind(tensor, self._outside(tensor))
        binding: Binding = self._bindings[tensor]
        return binding


def _part(memory: Memory, layout: Layout, emit: Emitter) -> Value | None:
    if layout.has_order_of(memory.layout):
        return emit.reshape(memory.content, layout.shape)
    positions = layout.positions_in(memory.layout)
    return None if (positions < 0).any() else emit.pick([memory.content], positions)


def base_among(result: torch.Tensor, operands: Iterable[torch.Tensor]) -> torch.Tensor | None:
    """The operand that `result` is a view of."""
    is_alias = torch._C._is_alias_of  # type: ignore[attr-defined]
    return next((own for own in operands if is_alias(result, own)), None)
