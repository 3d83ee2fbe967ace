"""What PyTorch's dispatcher knows about an operator."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch._decomp import decomposition_table

Operator = Any
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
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
    reads_only_shapes: bool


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
        name.endswith("_like") or name.startswith("new_") or name == "zero",
    )


@cache
def without_writes(operator: Operator) -> Operator | None:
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


def users_line() -> tuple[str, int] | None:
    """The innermost line that is running outside PyTorch and Ulpine."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame and (frame.f_code.co_filename, frame.f_lineno)
