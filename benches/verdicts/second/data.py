"""Inputs and weights."""

import torch
from torch import Tensor


def activations(number: int, *shape: int) -> Tensor:
    """By draw: normal, with outliers, offset, small, large, sparse."""
    x = torch.randn(shape)
    outliers = torch.where(torch.rand(shape) < 0.01, 8 * x, x)
    return (x, outliers, x + 1.5, x / 16, 3 * x, x * (torch.rand(shape) < 0.25))[number]


def weight(*shape: int, fan_in: int | None = None) -> Tensor:
    """Keeps the scale of its input. Matrices are stored as (inputs, outputs)."""
    return torch.randn(shape) / float((fan_in or shape[-2]) ** 0.5)


def gain(*shape: int) -> Tensor:
    return 1 + 0.2 * torch.randn(shape)


def bias(*shape: int) -> Tensor:
    return 0.2 * torch.randn(shape)
