"""Lets a model run without changing anything of the user's."""

import copy
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .._arrays import array_of
from .._errors import Error


class Saved:
    """The values that some tensors had, to be put back."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def save(self, tensor: torch.Tensor) -> torch.Tensor:
        """Gives the copy."""
        if id(tensor) not in self._copies:
            self._copies[id(tensor)] = tensor, tensor.detach().clone()
        return self._copies[id(tensor)][1]

    def restore(self) -> None:
        for tensor, saved in self._copies.values():
            # A write that is not needed would spoil the user's own backward pass.
            if tensor.layout == torch.strided and not are_equal(tensor, saved):
                tensor.data = (
                    saved.clone() if tensor.shape != saved.shape else tensor.data.copy_(saved)
                )


def are_equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.shape != b.shape or a.is_meta:
        return a.shape == b.shape
    return torch.equal(a, b) or bool(((a == b) | a.isnan() & b.isnan()).all())


_TURN = threading.RLock()


@contextmanager
def undone(modules: Iterable[torch.nn.Module], saved: Saved) -> Iterator[None]:
    """Puts back the random state, the modules' buffers and attributes, and whatever else is `saved`.

    Threads take turns, since they share those, and whether `torch.compile` is on.
    """
    with _TURN, _restoring(modules, saved):
        yield


@contextmanager
def _restoring(modules: Iterable[torch.nn.Module], saved: Saved) -> Iterator[None]:
    tables: list[Any] = []
    for module in modules:
        if any(map(torch.nn.parameter.is_lazy, module.parameters(recurse=False))):
            raise Error(f"a {type(module).__name__} has no weights yet: call the model once first")
        tables += [own for own in (vars(module), module._buffers) if isinstance(own, dict)]
        for buffer in module.buffers(recurse=False):
            saved.save(buffer)
    before = [dict(own) for own in tables]
    python, numpy = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
    # A weight that autocast has kept belongs to one run's backward pass.
    torch.clear_autocast_cache()
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        torch.clear_autocast_cache()
        random.setstate(python)
        np.random.set_state(numpy)
        for table, held in zip(tables, before, strict=True):
            table.update(held)
            for added in table.keys() - held.keys():
                del table[added]
        saved.restore()


def random_state() -> list[bytes]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    return [own.numpy().tobytes() for own in (torch.get_rng_state(), *on_gpus)]


class _SameLayout(torch.autograd.Function):
    """`clone` would make a slice dense, and so hide a kernel that ignores strides."""

    @staticmethod
    def forward(_: Any, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.layout != torch.strided:
            return tensor.clone()
        storage = tensor.untyped_storage().clone()  # type: ignore[no-untyped-call]
        empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return empty.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    @staticmethod
    def backward(_: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return gradients[0]


def same_layout(tensor: torch.Tensor) -> torch.Tensor:
    """A copy that passes its gradient back, and may be written to."""
    copied: torch.Tensor = _SameLayout.apply(tensor.resolve_neg())
    return copied


def leaf(given: Any) -> torch.Tensor:
    tensor = as_torch(given).detach()
    return (same_layout(tensor) if tensor.is_inference() else tensor).requires_grad_()


def as_torch(array: Any) -> torch.Tensor:
    if isinstance(array, torch.Tensor):
        return array
    dtype, data = array if isinstance(array, tuple) else array_of(array)
    if data.dtype == np.uint16:
        return torch.from_numpy(data.view(np.int16).copy()).view(getattr(torch, dtype))
    return torch.from_numpy(data.copy()).to(getattr(torch, dtype))


class _Copying(TorchFunctionMode):
    def __init__(self, of_tensor: Callable[[Any], Any]) -> None:
        super().__init__()
        self.of_tensor = of_tensor

    def __torch_function__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__:
            return self.of_tensor(args[0])
        return func(*args, **kwargs or {})


def copied(arguments: Any, replaced: dict[int, Any], of_tensor: Callable[[Any], Any]) -> Any:
    """A deep copy, in which what has its `id` in `replaced` is not copied. Each side gets its own
    arguments, since it may write to a tensor or add to a cache of keys."""
    with _Copying(of_tensor):
        return copy.deepcopy(arguments, replaced)
