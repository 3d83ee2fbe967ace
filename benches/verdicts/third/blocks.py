"""Sound pieces that several subjects share."""

import math

import torch
from torch import Tensor

from .precision import Map, same

LOG2_E = math.log2(math.e)


def weight(*shape: int) -> Tensor:
    """Scaled by the fan-in, with outputs first, as PyTorch lays weights out."""
    return torch.randn(shape) / math.sqrt(math.prod(shape[1:]))


def gain(*shape: int) -> Tensor:
    return 1 + 0.2 * torch.randn(shape)


def exp_by_exp2(x: Tensor) -> Tensor:
    return torch.exp2(x * LOG2_E)


def sigmoid_by_exp2(x: Tensor) -> Tensor:
    return (1 + exp_by_exp2(-x)).reciprocal()


def erf_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.erf(x * math.sqrt(0.5)))


def tanh_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def lane_sum(x: Tensor, lanes: int = 32) -> Tensor:
    """Each lane of a warp adds its stride of the last axis in turn, and then they shuffle."""
    parts = torch.split(torch.nn.functional.pad(x, (0, -x.shape[-1] % lanes)), lanes, -1)
    total = sum(parts[1:], parts[0])
    while (half := total.shape[-1] // 2) > 0:
        total = total[..., :half] + total[..., half:]
    return total


def library_sum(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True)


def tiled_product(a: Tensor, b: Tensor, tile: int, keep: Map = same) -> Tensor:
    """`a @ b` a tile of the inner axis at a time. `keep` is what the accumulator holds."""
    total = keep(a[..., :tile] @ b[..., :tile, :])
    for at in range(tile, a.shape[-1], tile):
        total = keep(total + a[..., at : at + tile] @ b[..., at : at + tile, :])
    return total


def online_attention(
    scores: Tensor, v: Tensor, tile: int, store: Map = same, rescale_last: bool = True
) -> Tensor:
    """The running softmax of FlashAttention. The first tile of each row must hold a live key."""
    top = scores[..., :1].detach()
    total, out = torch.zeros_like(top), torch.zeros_like(top)
    for at in range(0, scores.shape[-1], tile):
        block = scores[..., at : at + tile]
        new_top = torch.maximum(top, block.detach().amax(-1, keepdim=True))
        p, shrink = exp_by_exp2(block - new_top), exp_by_exp2(top - new_top)
        total = total * shrink + library_sum(p)
        if rescale_last or at + tile < scores.shape[-1]:
            out = out * shrink
        out, top = out + store(p) @ store(v[..., at : at + tile, :]), new_top
    return out * total.reciprocal()


def future(length: int) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool).triu(1)
