"""Notes what goes into each call of a module, and what comes out."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import torch

from .._arrays import is_torch
from .._nested import tensors_in

T = TypeVar("T")


@dataclass(eq=False)
class Call(Generic[T]):
    """Call `number` of the module at `path`. The call of the whole model has the empty path."""

    path: str = ""
    number: int = 0
    parent: "Call[T] | None" = None
    inputs: dict[str, T] = field(default_factory=dict)
    outputs: dict[str, T] = field(default_factory=dict)


class Calls(Generic[T]):
    """`see` says what to keep of each tensor of floats."""

    def __init__(self, see: Callable[[torch.Tensor], T]) -> None:
        self.see = see
        self.root = self.current = Call[T]()
        self.counts = Counter[str]()
        self.events: list[tuple[Call[T], bool]] = []
        """Each call as it begins (True) and as it ends (False)."""
        self._thread = threading.get_ident()

    @contextmanager
    def watching(self, modules: Mapping[str, torch.nn.Module]) -> Iterator[None]:
        """A module's own hooks count as part of it."""
        with ExitStack() as hooks:
            for path, module in modules.items():
                enter, leave = partial(self._enter, path), partial(self._leave, path)
                hooks.enter_context(
                    module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True)
                )
                hooks.enter_context(module.register_forward_hook(leave, always_call=True))
            yield

    def floats(self, nested: object) -> dict[str, T]:
        found = tensors_in(nested).items()
        return {name: self.see(own) for name, own in found if _is_plain_float(own)}

    def switched(self) -> None:
        """Called whenever another call has become the current one."""

    def returned(self, output: Any, args: tuple[Any, ...]) -> Any:
        """What a module gives its caller in place of `output`."""
        return output

    def _is_ours(self) -> bool:
        return not torch.compiler.is_compiling() and threading.get_ident() == self._thread

    def _enter(self, path: str, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self._is_ours():
            inputs = self.floats(args) | self.floats(kwargs)
            self.current = Call(path, self.counts[path], self.current, inputs)
            self.counts[path] += 1
            self.events.append((self.current, True))
            self.switched()

    def _leave(self, path: str, _: object, args: tuple[Any, ...], output: Any) -> Any:
        if not self._is_ours() or self.current.path != path or self.current.parent is None:
            return None
        output = self.returned(output, args)
        self.current.outputs = self.floats(output)
        self.events.append((self.current, False))
        self.current = self.current.parent
        self.switched()
        return output


def _is_plain_float(tensor: Any) -> bool:
    if not is_torch(tensor) or tensor.is_nested or tensor.layout != torch.strided:
        return False
    # Under `vmap`, a tensor is a stand-in with no values of its own.
    is_real = not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return (
        is_real and tensor.is_floating_point() and tensor.element_size() > 1 and tensor.numel() > 0
    )
