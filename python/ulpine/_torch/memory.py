"""The value that each tensor has now, although views share memory and operators write to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.weak import WeakIdKeyDictionary

from .operators import is_in_function, stops_gradient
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
    outside: StorageWeakRef | None = None
    """Its storage, if that is older than the run, and so may have views that are not known."""


@dataclass
class Binding:
    memory: Memory
    value: Value
    content: Value | None
    """That of the memory when `value` was right."""
    was_stopped: bool = False
    """Whether a view had no gradient when it was made."""


class Tensors:
    """`outside` gives the value of a tensor that the run has not made.

    `keep` is told of each value before the memory that holds it is written to.
    """

    def __init__(
        self, outside: Callable[[torch.Tensor], Value], keep: Callable[[Value], None]
    ) -> None:
        self._keep = keep
        self._made: dict[StorageWeakRef | None, Memory] = {}
        self._written: dict[StorageWeakRef | None, Memory] = {}
        self._bindings: Any = WeakIdKeyDictionary()
        self._outside = outside

    def bind(self, tensor: torch.Tensor, value: Value) -> None:
        memory = Memory(value, Layout.of(tensor))
        self._bindings[tensor] = Binding(memory, value, value)
        if storage := _storage(tensor):
            self._made[storage] = memory

    def bind_view(self, view: torch.Tensor, base: torch.Tensor, value: Value) -> None:
        of = self._binding(base)
        self._bindings[view] = Binding(of.memory, value, of.memory.content, stops_gradient(view))

    def value(self, tensor: torch.Tensor, emit: Emitter) -> Value:
        own = self._binding(tensor)
        if self._written.get(own.memory.outside, own.memory) is not own.memory:
            return emit.refuse(tensor, "reads a tensor that was written to through another one")
        # Autograd unpacks a saved result by detaching it, and then gives it its history back.
        if own.was_stopped and tensor.grad_fn is not None:
            own.content, own.was_stopped = None, False
        if own.content is not own.memory.content:
            own.value, own.content = self.seen_through(tensor, tensor, emit), own.memory.content
        return emit.detach(own.value) if stops_gradient(tensor) else own.value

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
        return seen

    def write(self, tensor: torch.Tensor, value: Value, emit: Emitter) -> None:
        own, layout = self._binding(tensor), Layout.of(tensor)
        memory, old = own.memory, own.memory.content
        is_unseen = stops_gradient(tensor) or not torch.is_grad_enabled() and not is_in_function()
        value = emit.detach(value) if is_unseen else value
        # Where autograd does not see a write, the gradient goes to what was there before.
        if is_unseen and old.has_gradient:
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
        own.value, own.content = value, memory.content

    def before_write(self, tensor: torch.Tensor) -> None:
        memory = self._binding(tensor).memory
        self._keep(memory.content)
        if memory.outside is not None:
            self._written[memory.outside] = memory

    def forget(self, tensor: torch.Tensor, refusal: Value) -> None:
        """For a tensor that is about to get values which have no meaning here."""
        self.before_write(tensor)
        self._bindings[tensor].memory.content = replace(
            refusal, shape=self._bindings[tensor].memory.layout.shape
        )

    def _binding(self, tensor: torch.Tensor) -> Binding:
        if tensor not in self._bindings:
            storage = _storage(tensor)
            # Autograd saves a result as a new tensor, without an operator.
            if memory := self._made.get(storage):
                self._bindings[tensor] = Binding(memory, memory.content, None)
            else:
                value = self._outside(tensor)
                self._bindings[tensor] = Binding(
                    Memory(value, Layout.of(tensor), storage), value, value
                )
        binding: Binding = self._bindings[tensor]
        return binding


def _storage(tensor: torch.Tensor) -> StorageWeakRef | None:
    if tensor.layout != torch.strided:
        return None
    return StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]


def _part(memory: Memory, layout: Layout, emit: Emitter) -> Value | None:
    if layout.has_order_of(memory.layout):
        return emit.reshape(memory.content, layout.shape)
    positions = layout.positions_in(memory.layout)
    return None if (positions < 0).any() else emit.pick([memory.content], positions)


def base_among(result: torch.Tensor, operands: Iterable[torch.Tensor]) -> torch.Tensor | None:
    """The operand that `result` is a view of."""
    is_alias = torch._C._is_alias_of  # type: ignore[attr-defined]
    return next((own for own in operands if is_alias(result, own)), None)
