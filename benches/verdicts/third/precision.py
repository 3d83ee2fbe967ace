"""Turns a formula into a kernel, by choosing where it rounds and how.

A formula takes the tensors and keyword options. If it has the option `store`, it calls that on
each value that a chain of kernels would write to memory or feed to a tensor core.
"""

from collections.abc import Callable

import torch
from subject import Kernel, Tensors
from torch import Tensor

Formula = Callable[..., Tensor]
Map = Callable[[Tensor], Tensor]


def same(x: Tensor) -> Tensor:
    return x


def format_of(t: Tensors) -> torch.dtype:
    return next(x.dtype for x in t.values() if x.is_floating_point())


def widened(t: Tensors) -> Tensors:
    wide = torch.promote_types(format_of(t), torch.float32)
    return {name: x.to(wide) if x.is_floating_point() else x for name, x in t.items()}


def via(dtype: torch.dtype) -> Map:
    """A trip through memory of this type, which rounds the gradient too."""
    return lambda x: x.to(dtype).to(x.dtype)


def with_value(x: Tensor, value: Tensor) -> Tensor:
    """Has the bits of `value` and the gradient of `x`."""
    return value.detach() + (x - x.detach())


def tf32(x: Tensor) -> Tensor:
    return with_value(x, ((x.detach().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32))


def chopped_tf32(x: Tensor) -> Tensor:
    """What a tensor core reads when f32 is handed to it without a conversion."""
    return with_value(x, (x.detach().view(torch.int32) & -0x2000).view(torch.float32))


def towards_zero(x: Tensor, dtype: torch.dtype) -> Tensor:
    near = x.detach().to(dtype)
    inner = torch.nextafter(near, torch.zeros_like(near))
    return with_value(x, torch.where(near.abs() > x.abs(), inner, near).to(x.dtype))


def fused(formula: Formula, **options: object) -> Kernel:
    """Computes in f32 or wider, and rounds the result once."""
    return lambda t: formula(widened(t), **options).to(format_of(t))


def staged(formula: Formula, **options: object) -> Kernel:
    """Computes in f32 or wider, and rounds whatever is stored to the format."""
    return lambda t: fused(formula, store=via(format_of(t)), **options)(t)


def chopped(formula: Formula, **options: object) -> Kernel:
    """Fused, but the result is cut off and not rounded to nearest."""
    return lambda t: towards_zero(formula(widened(t), **options), format_of(t)).to(format_of(t))


def chopped_stages(formula: Formula, **options: object) -> Kernel:
    """Staged, but every store cuts off."""
    return lambda t: chopped(formula, store=lambda x: towards_zero(x, format_of(t)), **options)(t)
