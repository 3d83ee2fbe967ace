"""Inputs and weights with the distributions that kernels meet, by the number of the draw."""

import math

import torch
from torch import Tensor

NORMAL, OUTLIERS, OFFSET, SMALL, HEAVY_TAILS, UNEVEN_ROWS = range(6)


def features(number: int, *shape: int, channels: int = -1) -> Tensor:
    x = torch.randn(shape).movedim(channels, -1)
    if number == OUTLIERS:
        x[..., torch.randperm(x.shape[-1])[: 1 + x.shape[-1] // 64]] *= 15
    elif number == OFFSET:
        x += 2
    elif number == SMALL:
        x *= 0.02
    elif number == HEAVY_TAILS:
        x *= (0.6 * torch.randn(x.shape)).exp()
    elif number == UNEVEN_ROWS:
        x *= 2 ** (5 * torch.rand(*x.shape[:-1], 1) - 3)
    return x.movedim(-1, channels).contiguous()


def logits(number: int, *shape: int) -> Tensor:
    """From nearly flat to sharply peaked, and some far from 0."""
    spread, centre = [(1, 0), (5, 0), (2, 20), (0.3, 0), (3, -8), (2, 0)][number]
    return spread * torch.randn(shape) + centre


def weight(*shape: int) -> Tensor:
    return torch.randn(shape) / math.sqrt(math.prod(shape[1:]))


def gain(size: int) -> Tensor:
    return 1 + 0.2 * torch.randn(size)


def bias(size: int) -> Tensor:
    return 0.3 * torch.randn(size)
