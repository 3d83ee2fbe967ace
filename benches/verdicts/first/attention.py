"""Causal attention, and grouped attention with rotary positions and capped scores."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws, products, softmaxes
from .activations import tanh_by_fraction, tanh_from_exponentials
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    Operation,
    Unary,
    altered,
    bf16,
    e4m3,
    fused,
    identity,
    int8,
    scaled,
    tf32,
    truncating,
)
from .flash import Flash, causal


def built_in(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def written_out(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    product: Binary = torch.matmul,
    cap: Unary = identity,
    mask: Unary = identity,
    softmax: Unary = lambda x: x.softmax(-1),
) -> Tensor:
    scores = cap(product(q, k.transpose(-1, -2)) / math.sqrt(q.shape[-1]))
    return product(softmax(scores.masked_fill(~mask(causal(q.shape[-2])), -math.inf)), v)


def scaled_first(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = (q / math.sqrt(q.shape[-1])) @ k.mT
    return scores.masked_fill(~causal(q.shape[-2]), -math.inf).softmax(-1) @ v


def sees_one_ahead(mask: Tensor) -> Tensor:
    """The last query of a tile also sees the first key of the next."""
    mask = mask.clone()
    mask[15, 16] = True
    return mask


def last_misses_itself(mask: Tensor) -> Tensor:
    mask = mask.clone()
    mask[-1, -1] = False
    return mask


def sliding_window(mask: Tensor) -> Tensor:
    return mask.triu(4 - len(mask))


def draw_heads(number: int, heads: int, shared_heads: int, length: int, size: int) -> Tensors:
    sharpness = (1, 1, 1, 0.3, 4, 2)[number]
    q, k = (
        sharpness * torch.randn(1, heads, length, size),
        torch.randn(1, shared_heads, length, size),
    )
    if number == draws.OUTLIERS:
        k[..., 5] *= 6
    return {"q": q, "k": k, "v": draws.features(number, *k.shape)}


def attention(operation: Operation) -> Kernel:
    return lambda t: operation(t["q"], t["k"], t["v"])


CAUSAL = Subject(
    "causal_attention",
    lambda number: draw_heads(number, 2, 2, 56, 32),
    attention(built_in),
    sound={
        "unfused": attention(written_out),
        "scaled_first": attention(scaled_first),
        "flash": attention(Flash()),
        "flash_exp2": attention(Flash(tile=32, exp2=True)),
    },
    faults={
        "scale_1_percent": Fault(Kind.COHERENT, attention(Flash(scale_factor=1.01))),
        "scale_4_percent": Fault(Kind.COHERENT, attention(Flash(scale_factor=0.96))),
        "no_projection": Fault(Kind.COHERENT, attention(Flash(projection_share=0))),
        "projection_3_percent": Fault(Kind.COHERENT, attention(Flash(projection_share=0.97))),
        "key_gradient_2_percent": Fault(
            Kind.COHERENT,
            attention(lambda q, k, v: Flash()(q, altered(k, gradient=lambda g: g * 0.98), v)),
        ),
        "last_tile_of_queries_3_percent": Fault(
            Kind.CONFINED,
            attention(lambda q, k, v: Flash()(scaled(q, 1.03, (0, 1, slice(48, None))), k, v)),
        ),
        "sees_one_ahead": Fault(Kind.CONFINED, attention(Flash(mask=sees_one_ahead))),
        "last_misses_itself": Fault(Kind.CONFINED, attention(Flash(mask=last_misses_itself))),
        "stale_maximum": Fault(Kind.CONFINED, attention(Flash(stale_tile=3))),
        "tf32": Fault(
            Kind.LOST_PRECISION,
            attention(partial(written_out, product=products.with_operands(tf32))),
            F32,
        ),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION,
            attention(partial(written_out, product=products.narrow_accumulator)),
            SIXTEEN_BITS,
        ),
        "e4m3_probabilities": Fault(Kind.LOST_PRECISION, attention(Flash(probabilities=e4m3))),
        "int8_keys": Fault(Kind.LOST_PRECISION, attention(lambda q, k, v: Flash()(q, int8(k), v))),
        "bf16_logarithm": Fault(Kind.LOST_PRECISION, attention(Flash(narrow_logarithm=True))),
        "truncated": Fault(
            Kind.BIASED_ROUNDING,
            attention(partial(written_out, product=truncating(torch.matmul))),
            SIXTEEN_BITS,
        ),
    },
)

CAP = 20


def rotary_tables(length: int, size: int) -> Tensors:
    frequencies = 10_000 ** (-torch.arange(0, size, 2) / size)
    angles = torch.outer(torch.arange(length), frequencies).repeat(1, 2)
    return {"cos": angles.cos(), "sin": angles.sin()}


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin


def last_position_repeated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    positions = torch.arange(len(cos)).clamp_max(len(cos) - 2)
    return rotate(x, cos[positions], sin[positions])


def soft_cap(x: Tensor, cap: float = CAP, tanh: Unary = torch.tanh) -> Tensor:
    return cap * tanh(x / cap)


def grouped(operation: Operation, turn: Operation = rotate) -> Kernel:
    def run(t: Tensors) -> Tensor:
        q, k = (turn(t[name], t["cos"], t["sin"]) for name in "qk")
        k, v = (x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in (k, t["v"]))
        return operation(q, k, v)

    return run


def capped(cap: Unary) -> Kernel:
    return grouped(fused(partial(written_out, cap=cap)))


CAPPED = partial(written_out, cap=soft_cap)

GROUPED = Subject(
    "grouped_attention",
    lambda number: draw_heads(number, 4, 2, 40, 16) | rotary_tables(40, 16),
    grouped(CAPPED),
    sound={
        "fused": capped(soft_cap),
        "fused_rotary": grouped(CAPPED, fused(rotate)),
        "tanh_from_exponentials": capped(partial(soft_cap, tanh=tanh_from_exponentials)),
        "online": grouped(partial(CAPPED, softmax=fused(softmaxes.online_softmax))),
    },
    faults={
        "cap_30": Fault(Kind.COHERENT, capped(partial(soft_cap, cap=30))),
        "no_slope_of_cap": Fault(Kind.COHERENT, capped(lambda x: altered(x, soft_cap))),
        "pade_tanh": Fault(
            Kind.COHERENT, capped(partial(soft_cap, tanh=tanh_by_fraction)), F32, draws=(4,)
        ),
        "scale_2_percent": Fault(Kind.COHERENT, capped(lambda x: soft_cap(1.02 * x))),
        "sine_2_percent": Fault(
            Kind.COHERENT, grouped(CAPPED, fused(lambda x, cos, sin: rotate(x, cos, 0.98 * sin)))
        ),
        "one_head_3_percent": Fault(
            Kind.CONFINED, capped(lambda x: soft_cap(scaled(x, 1.03, (0, 2))))
        ),
        "last_position_repeated": Fault(Kind.CONFINED, grouped(CAPPED, last_position_repeated)),
        "sliding_window": Fault(Kind.CONFINED, grouped(partial(CAPPED, mask=sliding_window))),
        "bf16_tables": Fault(
            Kind.LOST_PRECISION,
            grouped(CAPPED, lambda x, cos, sin: rotate(x, bf16(cos), bf16(sin))),
            FINER_THAN_BF16,
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION, grouped(partial(CAPPED, product=products.with_operands(tf32))), F32
        ),
        "e4m3_values": Fault(Kind.LOST_PRECISION, grouped(lambda q, k, v: CAPPED(q, k, e4m3(v)))),
        "truncated_probabilities": Fault(
            Kind.BIASED_ROUNDING,
            grouped(partial(CAPPED, softmax=truncating(softmaxes.softmax))),
            SIXTEEN_BITS,
        ),
    },
    frozen=("cos", "sin"),
    f32_file=True,
)

SUBJECTS = [CAUSAL, GROUPED]
