"""Attention with ALiBi in a window, with a padding mask, and in its linear form."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations
from .faulty_ops import (
    HALVES,
    biased,
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    in_region,
    lossy,
    narrow_matmul,
    scaled,
    scaled_backward,
    scaled_in,
    step,
    truncating,
    truncating_accumulator,
)
from .sound_ops import (
    LOG2_E,
    Op,
    fused,
    row_sum,
    split_k,
    wide,
    with_backward,
)

HEADS, LENGTH, WIDTH = 4, 45, 24
SCALE = WIDTH**-0.5
POSITIONS = torch.arange(LENGTH)
DISTANCE = (POSITIONS[:, None] - POSITIONS).float()
MASKED = -1e4


def draw_heads(number: int) -> Tensors:
    shape = (HEADS, LENGTH, WIDTH)
    sharpness = (1.0, 0.5, 1.0, 2.0, 3.0, 1.5)[number]
    return {
        "q": sharpness * torch.randn(shape),
        "k": torch.randn(shape),
        "v": activations(number, *shape),
    }


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    offset: Tensor,
    matmul: Op = torch.matmul,
    softmax: Op = torch.softmax,
) -> Tensor:
    return matmul(softmax(matmul(q, k.transpose(-1, -2)) * SCALE + offset, -1), v)


def attend_prescaled(q: Tensor, k: Tensor, v: Tensor, offset: Tensor) -> Tensor:
    return torch.softmax((q * SCALE) @ k.mT + offset, -1) @ v


def attend_online(q: Tensor, k: Tensor, v: Tensor, offset: Tensor, leak: float = 0) -> Tensor:
    """As FlashAttention: wide scores and sums, and probabilities rounded for the second product."""
    scores = wide(q) @ wide(k).mT * (SCALE * LOG2_E) + wide(offset) * LOG2_E
    peak = scores[..., :1].detach()
    total, output = torch.zeros_like(peak), torch.zeros_like(wide(q))
    for tile, values in zip(torch.split(scores, 16, -1), torch.split(wide(v), 16, -2), strict=True):
        new_peak = peak.maximum(tile.detach().amax(-1, keepdim=True))
        p = (tile - new_peak).exp2()
        carry = (peak - new_peak).exp2()
        total, output = (
            total * carry + row_sum(p),
            output * carry * (1 - leak * step(q.dtype)) + wide(p.to(q.dtype)) @ values,
        )
        peak = new_peak
    return (output / total).to(q.dtype)


def attend_backward(
    g: Tensor, y: Tensor, q: Tensor, k: Tensor, v: Tensor, offset: Tensor
) -> tuple[Tensor, ...]:
    p = (q @ k.mT * SCALE + offset).softmax(-1)
    ds = p * (g @ v.mT - row_sum(g * y))
    return ds @ k * SCALE, ds.mT @ q * SCALE, p.mT @ g, ds.sum_to_size(offset.shape)


def attend_in_library(q: Tensor, k: Tensor, v: Tensor, offset: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q[None], k[None], v[None], offset[None])[0]


FORMS: dict[str, Op] = {
    "prescaled": attend_prescaled,
    "online": attend_online,
    "saved_output": with_backward(attend_online, attend_backward),
    "library": attend_in_library,
}


def draw_alibi(number: int) -> Tensors:
    return draw_heads(number) | {"slopes": 2 ** (-1.5 * torch.arange(1, HEADS + 1)).view(-1, 1, 1)}


def alibi(t: Tensors, core: Op = attend, window: int = 20, slope: Op = torch.neg) -> Tensor:
    mask = torch.where((DISTANCE >= 0) & (DISTANCE < window), 0.0, MASKED).to(t["q"].dtype)
    return core(t["q"], t["k"], t["v"], slope(t["slopes"]) * DISTANCE.to(mask.dtype) + mask)


def draw_padded(number: int) -> Tensors:
    lengths = torch.randint(9, LENGTH - 1, (HEADS, 1, 1))
    return draw_heads(number) | {"mask": torch.where(POSITIONS < lengths, 0.0, MASKED)}


def padded(t: Tensors, core: Op = attend) -> Tensor:
    return core(t["q"], t["k"], t["v"], t["mask"])


def attending(matmul: Op = torch.matmul, softmax: Op = torch.softmax) -> Op:
    return partial(attend, matmul=matmul, softmax=softmax)


def linear(t: Tensors, matmul: Op = torch.matmul, elu: Op = F.elu, eps: float = 1e-6) -> Tensor:
    q, k = elu(t["q"]) + 1, elu(t["k"]) + 1
    state = matmul(k.transpose(-1, -2), t["v"])
    return matmul(q, state) / (row_sum(q * k.sum(-2, keepdim=True)) + eps)


def linear_as_quadratic(t: Tensors) -> Tensor:
    scores = (F.elu(t["q"]) + 1) @ (F.elu(t["k"]) + 1).mT
    return scores / (row_sum(scores) + 1e-6) @ t["v"]


SUBJECTS = [
    Subject(
        "alibi_window",
        draw_alibi,
        alibi,
        sound={name: partial(alibi, core=core) for name, core in FORMS.items()},
        faults={
            "slopes_off": coherent(partial(alibi, slope=scaled(torch.neg, 6))),
            "window_one_longer": coherent(partial(alibi, window=21)),
            "last_row_sees_one_more": confined(
                in_region(s_[-1, -1], partial(alibi, window=21), alibi)
            ),
            "one_head_slope": confined(
                in_region(0, partial(alibi, slope=scaled(torch.neg, 12)), alibi)
            ),
            "coarse_probabilities": lossy(
                partial(alibi, core=attending(softmax=coarse_result(torch.softmax, 4)))
            ),
            "coarse_products": lossy(
                partial(alibi, core=attending(matmul=coarse_operands(torch.matmul, 2)))
            ),
            "truncated_products": biased(
                partial(alibi, core=attending(matmul=truncating(torch.matmul))), HALVES
            ),
            "softmax_backward": coherent(
                partial(alibi, core=attending(softmax=scaled_backward(torch.softmax, 3)))
            ),
        },
        frozen=["slopes"],
    ),
    Subject(
        "padded_attention",
        draw_padded,
        padded,
        sound={name: partial(padded, core=core) for name, core in FORMS.items()},
        faults={
            "scale_off": coherent(lambda t: padded(t | {"q": scaled(torch.clone, 2)(t["q"])})),
            "mask_too_weak": coherent(lambda t: padded(t | {"mask": t["mask"].clamp(min=-5)})),
            "carry_off": coherent(partial(padded, core=partial(attend_online, leak=2))),
            "one_pad_visible": confined(
                in_region(
                    s_[2, 32:],
                    lambda t: padded(t | {"mask": t["mask"].roll(1, -1) * (POSITIONS > 0)}),
                    padded,
                )
            ),
            "last_tile_scaled": confined(scaled_in(s_[-1, 32:], padded, 6)),
            "narrow_accumulator": lossy(
                partial(padded, core=attending(matmul=narrow_matmul)), HALVES
            ),
            "coarse_cache": lossy(
                lambda t: padded(t | {"k": coarse_result(torch.clone, 3)(t["k"])})
            ),
            "chopped_accumulator": biased(
                partial(padded, core=attending(matmul=truncating_accumulator)), HALVES
            ),
        },
        frozen=["mask"],
        f32_file=True,
    ),
    Subject(
        "linear_attention",
        draw_heads,
        linear,
        sound={
            "quadratic": linear_as_quadratic,
            "fused_quadratic": fused(linear_as_quadratic),
            "chunked_state": partial(linear, matmul=split_k(16)),
        },
        faults={
            "large_epsilon": coherent(partial(linear, eps=4.0), ["f32", "f16"]),
            "elu_alpha": coherent(partial(linear, elu=lambda x: F.elu(x, 0.97))),
            "one_channel_scaled": confined(scaled_in(s_[..., -1], linear, 5)),
            "narrow_state": lossy(partial(linear, matmul=narrow_matmul), HALVES),
            "coarse_features": lossy(partial(linear, elu=coarse_result(F.elu, 4))),
            "truncated_products": biased(partial(linear, matmul=truncating(torch.matmul)), HALVES),
            "chopped_accumulator": biased(partial(linear, matmul=truncating_accumulator)),
        },
    ),
]
