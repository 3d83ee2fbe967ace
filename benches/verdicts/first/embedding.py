"""Scaled token embeddings plus positions."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws
from .arithmetic import (
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    altered,
    bf16,
    fused_kernel,
    int8,
    scaled,
    truncating_kernel,
)

TOKENS, WIDTH = 60, 48
SCALE = math.sqrt(WIDTH)


def draw(number: int) -> Tensors:
    return {
        "ids": torch.randint(TOKENS, (4, 32)),
        "table": draws.features(number, TOKENS, WIDTH) / SCALE,
        "positions": 0.5 * torch.randn(32, WIDTH),
    }


def embed(look_up: Binary = F.embedding, scale: float = SCALE) -> Kernel:
    return lambda t: look_up(t["ids"], t["table"]) * scale + t["positions"]


def by_product(ids: Tensor, table: Tensor) -> Tensor:
    return F.one_hot(ids, TOKENS).to(table.dtype) @ table


def with_table(change: Callable[[Tensor], Tensor]) -> Kernel:
    return embed(lambda ids, table: F.embedding(ids, change(table)))


def last_update_lost(ids: Tensor, table: Tensor) -> Tensor:
    return altered(F.embedding(ids, table), gradient=lambda g: scaled(g, 0, (-1, -1)))


EMBEDDING = Subject(
    "embedding",
    draw,
    embed(),
    sound={
        "fused": fused_kernel(embed()),
        "by_product": embed(by_product),
        "scaled_first": lambda t: F.embedding(t["ids"], t["table"] * SCALE) + t["positions"],
    },
    faults={
        "scale_rounded_to_7": Fault(Kind.COHERENT, embed(scale=7)),
        "table_gradient_2_percent": Fault(
            Kind.COHERENT, with_table(lambda w: altered(w, gradient=lambda g: g * 1.02))
        ),
        "last_update_lost": Fault(Kind.CONFINED, embed(last_update_lost)),
        "one_token_2_percent": Fault(Kind.CONFINED, with_table(lambda w: scaled(w, 1.02, 11))),
        "int8_table": Fault(Kind.LOST_PRECISION, with_table(int8)),
        "bf16_table": Fault(Kind.LOST_PRECISION, with_table(bf16), FINER_THAN_BF16),
        "truncated": Fault(Kind.BIASED_ROUNDING, truncating_kernel(embed()), SIXTEEN_BITS),
    },
    f32_file=True,
)

SUBJECTS = [EMBEDDING]
