"""Formats, roundings and orders of summation, from which the kernels are put together."""

from collections.abc import Callable
from typing import Any

import torch
from runs import in_format
from subject import Kernel, Tensors
from torch import Tensor

Unary = Callable[[Tensor], Tensor]
Binary = Callable[[Tensor, Tensor], Tensor]
Operation = Callable[..., Tensor]

F32, SIXTEEN_BITS, FINER_THAN_BF16 = ("f32",), ("bf16", "f16"), ("f32", "f16")
LOG2_E = 1.4426950408889634


def identity(x: Tensor) -> Tensor:
    return x


def wide(x: Tensor) -> Tensor:
    """In the accumulator's format."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def fused(operation: Operation) -> Operation:
    """Computes in the accumulator, and rounds only the result and the gradients."""
    return lambda *operands: operation(*map(wide, operands)).to(operands[0].dtype)


def format_of(tensors: Tensors) -> torch.dtype:
    return next(t.dtype for t in tensors.values() if t.is_floating_point())


def fused_kernel(kernel: Kernel) -> Kernel:
    def run(t: Tensors) -> Tensor:
        dtype = format_of(t)
        return kernel(in_format(t, torch.promote_types(dtype, torch.float32))).to(dtype)

    return run


class WrittenOut(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Operation, backward: Any, *operands: Tensor) -> Tensor:
        result = forward(*operands).clone()
        ctx.rule = backward
        ctx.save_for_backward(result, *operands)
        return result

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Any:
        return None, None, *ctx.rule(*cotangents, *ctx.saved_tensors)


def with_backward(forward: Operation, backward: Callable[..., tuple[Tensor, ...]]) -> Operation:
    """`backward` takes the cotangent, the result and the operands, and gives their gradients."""
    apply: Operation = WrittenOut.apply
    return lambda *operands: apply(forward, backward, *operands)


def altered(x: Tensor, value: Unary = identity, gradient: Unary = identity) -> Tensor:
    """Changes a value, or the gradient that passes back through it, and not the other."""
    return with_backward(value, lambda dy, *_: (gradient(dy),))(x)


def scaled(x: Tensor, factor: float, where: Any = ...) -> Tensor:
    factors = torch.ones_like(wide(x))
    factors[where] = factor
    return (x * factors).to(x.dtype)


def with_bits(x: Tensor, bits: int) -> Tensor:
    fraction, exponent = torch.frexp(x.double())
    return torch.ldexp((fraction * 2**bits).round(), exponent - bits).to(x.dtype)


def tf32(x: Tensor) -> Tensor:
    return altered(x, lambda x: with_bits(x, 11))


def bf16(x: Tensor) -> Tensor:
    return altered(x, lambda x: with_bits(x, 8))


def e4m3(x: Tensor) -> Tensor:
    scale = wide(x.detach()).abs().max() / 448
    return altered(x, lambda x: (wide(x / scale).to(torch.float8_e4m3fn).float() * scale).to(x))


def int8(x: Tensor) -> Tensor:
    """With a scale for each row."""
    scale = wide(x.detach()).abs().amax(-1, keepdim=True).clamp_min(1e-30) / 127
    return altered(x, lambda x: ((x / scale).round() * scale).to(x))


def toward_zero(x: Tensor, dtype: torch.dtype) -> Tensor:
    nearest = x.to(dtype)
    return torch.where(nearest.abs() > x.abs(), nearest.nextafter(nearest * 0), nearest)


def truncating(operation: Operation) -> Operation:
    """As `fused`, but cuts the result's low bits off."""

    def run(*operands: Tensor) -> Tensor:
        dtype = operands[0].dtype
        result = operation(*map(wide, operands))
        return altered(result, lambda x: wide(toward_zero(x, dtype))).to(dtype)

    return run


def truncating_kernel(kernel: Kernel) -> Kernel:
    def run(t: Tensors) -> Tensor:
        floats = {name: x for name, x in t.items() if x.is_floating_point()}
        return truncating(lambda *xs: kernel(t | dict(zip(floats, xs))))(*floats.values())

    return run


def row_sum(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True)


def row_mean(x: Tensor) -> Tensor:
    return x.mean(-1, keepdim=True)


def sum_in_lanes(x: Tensor, lanes: int = 4, dtype: torch.dtype | None = None) -> Tensor:
    """Each lane adds its share of a row from left to right, in `dtype` or else in x's format."""
    padded = torch.nn.functional.pad(x, (0, -x.shape[-1] % lanes))
    total = torch.zeros_like(padded[..., :lanes])
    for part in torch.split(padded, lanes, -1):
        total = (total + part).to(dtype or x.dtype).to(x.dtype)
    return row_sum(total)
