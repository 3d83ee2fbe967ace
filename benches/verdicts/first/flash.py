"""Causal attention by tiles, with FlashAttention's backward pass, and switches for faults."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .arithmetic import LOG2_E, Unary, identity, row_sum, wide, with_backward


def causal(length: int) -> Tensor:
    """Which keys each query sees."""
    return torch.ones(length, length, dtype=torch.bool).tril()


@dataclass(frozen=True)
class Flash:
    tile: int = 16
    exp2: bool = False
    # The defaults of the rest are the sound ones.
    scale_factor: float = 1
    mask: Unary = identity
    stale_tile: int | None = None
    probabilities: Unary = identity
    narrow_logarithm: bool = False
    projection_share: float = 1

    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return with_backward(lambda *xs: self.forward(*xs)[0], self.backward)(q, k, v)

    def scale(self, q: Tensor) -> float:
        return self.scale_factor / math.sqrt(q.shape[-1])

    def exp(self, x: Tensor) -> Tensor:
        return x.exp2() if self.exp2 else x.exp()

    def scores(self, q: Tensor, k: Tensor) -> Tensor:
        scores = wide(q) @ wide(k).mT * (self.scale(q) * (LOG2_E if self.exp2 else 1))
        return scores.masked_fill(~self.mask(causal(q.shape[-2])), -math.inf)

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the logarithm of each row's sum."""
        scores = self.scores(q, k)
        peak = scores[..., :1]
        total, result = torch.zeros_like(peak), torch.zeros_like(wide(q))
        tiles = zip(
            torch.split(scores, self.tile, -1), torch.split(wide(v), self.tile, -2), strict=True
        )
        for index, (tile, values) in enumerate(tiles):
            higher = torch.maximum(peak, tile.amax(-1, keepdim=True))
            powers, shrink = self.exp(tile - higher), self.exp(peak - higher)
            peak, total = higher, total * shrink + row_sum(powers)
            if index != self.stale_tile:
                result = result * shrink
            # Tensor cores take their operands in the stored format.
            result = result + wide(self.probabilities(powers).to(q.dtype)) @ values
        return (result / total).to(q.dtype), peak + (total.log2() if self.exp2 else total.log())

    def backward(
        self, dy: Tensor, y: Tensor, q: Tensor, k: Tensor, v: Tensor
    ) -> tuple[Tensor, ...]:
        logarithm = self.forward(q, k, v)[1]
        if self.narrow_logarithm:
            logarithm = wide(logarithm.bfloat16())
        p = self.exp(self.scores(q, k) - logarithm)
        projection = self.projection_share * row_sum(wide(dy) * wide(y))
        ds = wide((p * (wide(dy) @ wide(v).mT - projection)).to(q.dtype))
        dq, dk = ds @ wide(k) * self.scale(q), ds.mT @ wide(q) * self.scale(q)
        dv = wide(p.to(q.dtype)).mT @ wide(dy)
        return dq.to(q.dtype), dk.to(q.dtype), dv.to(q.dtype)
