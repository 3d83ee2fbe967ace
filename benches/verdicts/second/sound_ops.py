"""Sound ways to carry out an operation, which several subjects share."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# An operation on tensors, or a whole kernel
Op = Callable[..., Tensor]

LOG2_E = math.log2(math.e)


def wide(x: Tensor) -> Tensor:
    """In the accumulator's type."""
    return x.float() if x.element_size() == 2 else x


def map_floats(convert: Op, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: map_floats(convert, item) for name, item in value.items()}
    return convert(value) if isinstance(value, Tensor) and value.is_floating_point() else value


def format_of(first: Any) -> torch.dtype:
    tensor: Tensor = next(iter(first.values())) if isinstance(first, dict) else first
    return tensor.dtype


def fused(op: Op) -> Op:
    """Loads into the accumulator's type, and rounds once on the way out."""
    return lambda *args: op(*(map_floats(wide, a) for a in args)).to(format_of(args[0]))


def with_backward(op: Op, backward: Callable[..., tuple[Tensor, ...]]) -> Op:
    """Takes the gradients from `backward(cotangent, output, *inputs)`, not from autograd."""

    class ByHand(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Tensor) -> Tensor:
            output = op(*inputs)
            ctx.save_for_backward(output, *inputs)
            return output

        @staticmethod
        def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor, ...]:
            gradients = backward(*map(wide, (*cotangents, *ctx.saved_tensors)))
            return tuple(g.to(cotangents[0].dtype) for g in gradients)

    apply: Op = ByHand.apply
    return apply


def add_in_order(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def partial_products(a: Tensor, b: Tensor, tile: int) -> list[Tensor]:
    return [a[..., i : i + tile] @ b[..., i : i + tile, :] for i in range(0, a.shape[-1], tile)]


def split_k(tile: int) -> Op:
    return fused(lambda a, b: add_in_order(partial_products(a, b, tile)[::-1]))


def row_sum(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True)


def lane_sum(x: Tensor) -> Tensor:
    """Each of 32 lanes adds its share in order, then the lanes are reduced, as in a warp."""
    padded = torch.nn.functional.pad(wide(x), (0, -x.shape[-1] % 32))
    return row_sum(add_in_order(list(torch.unflatten(padded, -1, (-1, 32)).unbind(-2)))).to(x.dtype)


def exp_by_exp2(x: Tensor) -> Tensor:
    return (wide(x) * LOG2_E).exp2().to(x.dtype)


def sigmoid_by_exp2(x: Tensor) -> Tensor:
    small = exp_by_exp2(-wide(x).abs())
    return (torch.where(x < 0, small, 1.0) / (1 + small)).to(x.dtype)


saved_sigmoid = with_backward(sigmoid_by_exp2, lambda g, y, x: (g * y * (1 - y),))
