"""What PyTorch's dispatcher knows about an operator."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch._decomp import decomposition_table

Operator = Any
_KEYS = torch._C.DispatchKey
AUTOGRAD = reduce(
    torch._C.DispatchKeySet.add,
    (_KEYS.AutogradOther, _KEYS.AutogradNestedTensor, _KEYS.ADInplaceOrView),
    torch._C.DispatchKeySet(_KEYS.AutogradFunctionality),
)
COMPOSITE = _KEYS.CompositeImplicitAutograd
LIBRARIES = (f"{Path(torch.__file__).parent}{os.sep}", f"{Path(__file__).parents[1]}{os.sep}")


@dataclass(frozen=True)
class Traits:
    name: str
    """Without its namespace and its overload, if it is one of PyTorch's own."""
    written: tuple[tuple[int, str], ...]
    """The position and the name of each argument that it writes to."""
    is_composite: bool
    """Whether its kernel only calls other operators."""
    is_random: bool
    reads_no_values: bool
    """Whether it reads only shapes, or else makes a tensor of Python's numbers."""


@cache
def traits(operator: Operator) -> Traits:
    name = operator._schema.name.removeprefix("aten::").removeprefix("prims::")
    arguments = enumerate(operator._schema.arguments)
    written = tuple(
        (at, own.name) for at, own in arguments if own.alias_info and own.alias_info.is_write
    )
    return Traits(
        name,
        written,
        torch._C._dispatch_has_kernel(operator.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), COMPOSITE),
        torch.Tag.nondeterministic_seeded in operator.tags,
        name.endswith("_like") or name.startswith(("new_", "lift_fresh")) or name == "zero",
    )


@dataclass
class Invocation:
    """An operator with its arguments."""

    operator: Operator
    args: Sequence[Any]
    kwargs: dict[str, Any]

    @property
    def traits(self) -> Traits:
        return traits(self.operator)

    def run(self) -> Any:
        with with_autograd():
            return self.dispatch()

    def dispatch(self) -> Any:
        return self.operator(*self.args, **self.kwargs)

    def tensors(self) -> list[torch.Tensor]:
        return tensors_among([*self.args, *self.kwargs.values()])

    def targets(self) -> list[torch.Tensor]:
        """The tensors that it writes to."""
        args, written = self.args, self.traits.written
        return tensors_among(
            [args[at] if at < len(args) else self.kwargs.get(name) for at, name in written]
        )

    def statistics(self) -> list[torch.Tensor]:
        """What a batch norm in training writes to without saying so. It does not read them."""
        is_training = self.traits.name in ("batch_norm", "native_batch_norm") and self.args[5]
        return tensors_among(self.args[3:5]) if is_training else []

    def mapped(self, of_tensor: Callable[[torch.Tensor], object]) -> "Invocation":
        def mapped(own: object) -> object:
            if isinstance(own, (tuple, list)):
                return [mapped(part) for part in own]
            return of_tensor(own) if isinstance(own, torch.Tensor) else own

        kwargs = {name: mapped(own) for name, own in self.kwargs.items()}
        return Invocation(self.operator, [mapped(own) for own in self.args], kwargs)

    def without_writes(self) -> "Invocation | None":
        plain, written = _without_writes(self.operator), {name for _, name in self.traits.written}
        kwargs = {name: own for name, own in self.kwargs.items() if name not in written}
        return plain and Invocation(plain, self.args, kwargs)

    def has_shape_from(self, is_computed: Callable[[torch.Tensor], bool]) -> bool:
        """Whether the shape of its result depends on the values of such a tensor."""
        if torch.Tag.dynamic_output_shape not in self.operator.tags:
            return False
        if self.traits.name == "one_hot" and any(classes >= 0 for classes in self.args[1:]):
            return False
        masks = [own for own in self.tensors() if own.dtype == torch.bool]
        is_selection = self.traits.name in ("index", "masked_select")
        return any(map(is_computed, masks if is_selection else self.tensors()))

    def no_meaning(self) -> str:
        return f"needs the operator `{self.operator}`, which is not supported"


@cache
def _without_writes(operator: Operator) -> Operator | None:
    """The operator that gives as its result what this one writes: `add` for `add_`."""
    name = traits(operator).name
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, operator.namespace), name, None)
    overloads = (getattr(packet, own) for own in (packet.overloads() if packet else ()))
    fits = (own for own in overloads if _types(own) == _types(operator) and not traits(own).written)
    return next(fits, None)


def _types(operator: Operator) -> list[str]:
    return [str(own.type) for own in operator._schema.arguments if not own.is_out]


def decomposition(operator: Operator) -> Callable[..., Any] | None:
    """PyTorch's own definition of it in simpler operators."""
    if traits(operator).is_composite:
        return lambda *args, **kwargs: operator._op_dk(COMPOSITE, *args, **kwargs)
    found: Callable[..., Any] | None = decomposition_table.get(operator)
    return found


@cache
def has_own_autocast(operator: Operator, device: str) -> bool:
    key = getattr(torch._C.DispatchKey, f"Autocast{device.upper()}", None)
    return key is None or torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)


def autocast_device() -> str | None:
    devices = ("cuda", "cpu", "xpu", "mps") if torch._C._is_any_autocast_enabled() else ()
    return next(filter(torch.is_autocast_enabled, devices), None)


def is_in_function() -> bool:
    """Whether the `forward` of an `autograd.Function` is running, which turns both modes off."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def stops_gradient(tensor: torch.Tensor) -> bool:
    """Autograd says where a gradient stops, except in a function's `forward`, whose formula is meant."""
    return not tensor.requires_grad and not is_in_function()


def without_autograd() -> AbstractContextManager[Any]:
    """Autograd would take composite operators apart before a mode could see them."""
    return torch._C._ExcludeDispatchKeyGuard(AUTOGRAD)


@contextmanager
def with_autograd() -> Iterator[None]:
    excluded = torch._C._dispatch_tls_local_exclude_set() - AUTOGRAD
    if torch.is_inference_mode_enabled():
        excluded = torch._C._dispatch_tls_local_exclude_set()
    with torch._C._ForceDispatchKeyGuard(torch._C._dispatch_tls_local_include_set(), excluded):
        yield


@contextmanager
def without_fused_recurrences(call: Invocation) -> Iterator[None]:
    """The kernels of oneDNN and cuDNN for a whole recurrent layer have no decomposition."""
    is_recurrent = call.traits.name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    backends: Any = (torch.backends.mkldnn, torch.backends.cudnn) if is_recurrent else ()
    before = [own.enabled for own in backends]
    try:
        for own in backends:
            own.enabled = False
        yield
    finally:
        for own, enabled in zip(backends, before, strict=True):
            own.enabled = enabled


def is_running(function: Callable[..., Any]) -> bool:
    return any(frame.f_code is function.__code__ for frame, _ in traceback.walk_stack(None))


def tensors_among(nested: object) -> list[torch.Tensor]:
    if isinstance(nested, (tuple, list)):
        return [tensor for own in nested for tensor in tensors_among(own)]
    return [nested] if isinstance(nested, torch.Tensor) else []


def users_line() -> tuple[str, int] | None:
    """The innermost line that is running outside PyTorch and Ulpine."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame and (frame.f_code.co_filename, frame.f_lineno)
