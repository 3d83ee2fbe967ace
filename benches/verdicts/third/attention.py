"""Attention as recent language models vary it."""

import math

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import exp_by_exp2, future, library_sum, online_attention
from .faults import (
    coherent,
    confined,
    lossy,
    no_tail_gradient,
    stale_tail,
    tensor_core_faults,
    without_tail,
)
from .precision import Map, fused, same, staged, via, with_value


def draw_capped(number: int) -> Tensors:
    size = 0.8 + 0.25 * number
    return {
        "q": size * torch.randn(2, 52, 32),
        "k": size * torch.randn(2, 52, 32),
        "v": torch.randn(2, 52, 32) + 0.2 * number,
    }


def soft_cap(x: Tensor) -> Tensor:
    return 30 * torch.tanh(x / 30)


def capped(
    t: Tensors,
    store: Map = same,
    cap: Map = soft_cap,
    scale: float = 32**-0.5,
    tile: int = 0,
    rescale_last: bool = True,
    values: Map = same,
) -> Tensor:
    scores = cap(store(t["q"]) @ store(t["k"]).mT * scale).masked_fill(future(52), -math.inf)
    if tile:
        return online_attention(scores, values(t["v"]), tile, store, rescale_last)
    return store(scores.softmax(-1)) @ store(values(t["v"]))


CAPPED = Subject(
    "soft_capped_attention",
    draw_capped,
    capped,
    sound={
        "fused": fused(capped),
        "f32_softmax": staged(capped),
        "flash": staged(capped, tile=16),
        "flash_wide_tiles": staged(capped, tile=32),
    },
    faults={
        "other_cap": coherent(staged(capped, cap=lambda x: 50 * torch.tanh(x / 50)), draws=(4, 5)),
        "no_cap": coherent(staged(capped, cap=same), draws=(3, 4)),
        "backward_skips_cap": coherent(
            staged(capped, cap=lambda x: with_value(x, soft_cap(x))), draws=(4, 5)
        ),
        "short_scale": coherent(staged(capped, tile=16, scale=0.18)),
        "last_tile_not_rescaled": confined(staged(capped, tile=16, rescale_last=False)),
        "last_value_masked": confined(
            staged(capped, tile=16, values=lambda x: without_tail(x, 1, 1)), (0, 1, 2)
        ),
    }
    | tensor_core_faults(capped, tile=16),
)


def draw_decoding(number: int) -> Tensors:
    return {
        "q": torch.randn(2, 8, 24) * (0.6 + 0.3 * number),
        "k": torch.randn(2, 200, 24),
        "v": torch.randn(2, 200, 24) + 0.3 * (number % 3),
        "sink": 2 + torch.randn(2, 8, 1),
    }


def sunk(t: Tensors) -> Tensor:
    """One step of decoding, with a learned logit that takes weight and gives no value."""
    scores = torch.cat([t["q"] @ t["k"].mT * 24**-0.5, t["sink"]], -1)
    return scores.softmax(-1)[..., :200] @ t["v"]


def split_decoding(
    t: Tensors,
    store: Map = same,
    tile: int = 64,
    length: int = 200,
    sink: Map = same,
    logs: Map = same,
) -> Tensor:
    scores = (store(t["q"]) @ store(t["k"]).mT * 24**-0.5)[..., :length]
    parts, sums = [], []
    values = torch.split(t["v"][:, :length], tile, 1)
    for block, v in zip(torch.split(scores, tile, -1), values, strict=True):
        top = block.detach().amax(-1, keepdim=True)
        p = exp_by_exp2(block - top)
        parts.append(store(p) @ store(v) / library_sum(p))
        sums.append(logs(top + library_sum(p).log()))
    shares = torch.stack([*sums, sink(t["sink"])]).softmax(0)[:-1]
    return (shares * torch.stack(parts)).sum(0)


def corrected_afterwards(t: Tensors) -> Tensor:
    log_sum = (t["q"] @ t["k"].mT * 24**-0.5).logsumexp(-1, keepdim=True)
    plain = F.scaled_dot_product_attention(t["q"], t["k"], t["v"])
    return plain * torch.sigmoid(log_sum - t["sink"])


DECODING = Subject(
    "decoding_with_sinks",
    draw_decoding,
    sunk,
    sound={
        "fused_splits": fused(split_decoding),
        "splits": staged(split_decoding),
        "pages": staged(split_decoding, tile=16),
        "corrected_afterwards": fused(corrected_afterwards),
    },
    faults={
        "sink_in_every_split": coherent(staged(split_decoding, sink=lambda x: x + math.log(4))),
        "sink_in_base_two": coherent(staged(split_decoding, sink=lambda x: x * math.log(2))),
        "newest_key_missed": coherent(staged(split_decoding, length=199)),
        "last_head_stale_sink": confined(
            staged(split_decoding, sink=lambda x: stale_tail(x, 1, 1))
        ),
        "last_head_sink_no_gradient": confined(
            staged(split_decoding, sink=lambda x: no_tail_gradient(x, 1, 1))
        ),
        "bf16_log_sums": lossy(staged(split_decoding, logs=via(torch.bfloat16)), ("f32", "f16")),
    }
    | tensor_core_faults(split_decoding),
)

SUBJECTS = [CAPPED, DECODING]
