"""Normalisations with something fused into them."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import gain, lane_sum, library_sum, sigmoid_by_exp2
from .faults import (
    F32,
    HALVES,
    coherent,
    confined,
    lossy,
    stale_tail,
    storage_faults,
    without_tail,
)
from .precision import Map, format_of, fused, same, staged, via


def serial_sum(x: Tensor, keep: Map) -> Tensor:
    total = x[..., :1]
    for at in range(1, x.shape[-1]):
        total = keep(total + x[..., at : at + 1])
    return total


def draw_modulated(number: int) -> Tensors:
    size = (0.01, 0.3, 1, 1, 3, 10)[number]
    return {
        "x": size * (torch.randn(2, 14, 288) + 0.4 * number),
        "scale": 0.3 * torch.randn(2, 1, 288),
        "shift": 0.3 * torch.randn(2, 1, 288),
    }


def modulated(
    t: Tensors,
    store: Map = same,
    add: Map = library_sum,
    eps: float = 1e-6,
    count: int = 288,
    mean: Map = same,
    inverse: Map = same,
) -> Tensor:
    centred = t["x"] - mean(add(t["x"]) / 288)
    normal = centred * inverse(torch.rsqrt(add(centred * centred) / count + eps))
    return store(normal) * store(1 + t["scale"]) + t["shift"]


def library_modulated(t: Tensors) -> Tensor:
    return F.layer_norm(t["x"], (288,), eps=1e-6) * (1 + t["scale"]) + t["shift"]


ADAPTIVE_NORM = Subject(
    "adaptive_layer_norm",
    draw_modulated,
    library_modulated,
    sound={
        "unfused": modulated,
        "fused": fused(modulated),
        "warp": fused(modulated, add=lane_sum),
        "two_kernels": staged(modulated, add=lane_sum),
    },
    faults={
        "default_epsilon": coherent(fused(modulated, eps=1e-5), draws=(0,)),
        "default_epsilon_at_unit_scale": coherent(fused(modulated, eps=1e-5), F32, (1, 2)),
        "unbiased_variance": coherent(fused(modulated, count=287)),
        "backward_without_mean": coherent(fused(modulated, mean=Tensor.detach)),
        "last_row_stale_deviation": confined(
            fused(modulated, inverse=lambda x: stale_tail(x, 1, 1))
        ),
        "last_column_unsummed": coherent(
            fused(modulated, add=lambda x: library_sum(without_tail(x, 1)))
        ),
        "narrow_accumulator": lossy(
            lambda t: fused(modulated, add=partial(serial_sum, keep=via(format_of(t))))(t),
            HALVES,
            (1, 2, 3, 4),
        ),
    }
    | storage_faults(modulated),
)


def draw_gated(number: int) -> Tensors:
    x = torch.randn(20, 256) * (0.01, 0.1, 1, 1, 2, 4)[number]
    x[:, 77] *= 1 + 7 * (number % 2)
    return {"x": x, "z": torch.randn(20, 256), "weight": gain(256)}


def gated(
    t: Tensors,
    store: Map = same,
    silu: Map = F.silu,
    add: Map = library_sum,
    eps: float = 1e-5,
    outer_eps: float = 0,
    inverse: Map = same,
) -> Tensor:
    """Mamba 2's gate and grouped RMS norm."""
    h = store(t["x"] * silu(t["z"])).reshape(20, 4, 64)
    root = torch.sqrt(add(h * h) / 64 + eps) + outer_eps
    return store(h * inverse(1 / root)).reshape(20, 256) * t["weight"]


def library_gated(t: Tensors) -> Tensor:
    h = (t["x"] * F.silu(t["z"])).reshape(20, 4, 64)
    return F.rms_norm(h, (64,), eps=1e-5).reshape(20, 256) * t["weight"]


GATED_NORM = Subject(
    "gated_rms_norm",
    draw_gated,
    gated,
    sound={
        "library": library_gated,
        "fused": fused(gated),
        "warp_exp2": fused(gated, add=lane_sum, silu=lambda z: z * sigmoid_by_exp2(z)),
        "three_kernels": staged(gated),
    },
    faults={
        "epsilon_outside_root": coherent(fused(gated, eps=0, outer_eps=1e-5), draws=(0, 1)),
        "smaller_epsilon": coherent(fused(gated, eps=1e-6), F32, (2, 3)),
        "backward_without_norm_term": coherent(fused(gated, inverse=Tensor.detach)),
        "last_row_stale_norm": confined(fused(gated, inverse=lambda x: stale_tail(x, 1, 0))),
        "last_column_unsummed": coherent(
            fused(gated, add=lambda x: library_sum(without_tail(x, 1)))
        ),
        "f16_inverse": lossy(fused(gated, inverse=via(torch.float16)), F32),
    }
    | storage_faults(gated),
)


def draw_transport(number: int) -> Tensors:
    return {"logits": torch.randn(24, 8, 8) * (0.5 + 0.4 * number)}


def sinkhorn(
    t: Tensors, store: Map = same, steps: int = 4, eps: float = 0, last: Map = same
) -> Tensor:
    p = t["logits"].exp()
    for _ in range(steps):
        p = store(p / (p.sum(-1, keepdim=True) + eps))
        columns = p.sum(-2, keepdim=True) + eps
        before, p = p, store(p / columns)
    return p if last is same else before / last(columns)


def log_sinkhorn(t: Tensors) -> Tensor:
    x = t["logits"]
    for _ in range(4):
        x = x.log_softmax(-1).log_softmax(-2)
    return x.exp()


def scaling_sinkhorn(t: Tensors) -> Tensor:
    kernel = (t["logits"] - t["logits"].detach().amax(-1, keepdim=True)).exp()
    v = torch.ones_like(kernel[:, :1])
    for _ in range(4):
        u = 1 / (kernel @ v.mT)
        v = 1 / (u.mT @ kernel)
    return u * kernel * v


SINKHORN = Subject(
    "sinkhorn",
    draw_transport,
    sinkhorn,
    sound={
        "fused": fused(sinkhorn),
        "kernel_per_step": staged(sinkhorn),
        "logarithms": fused(log_sinkhorn),
        "scaling_vectors": fused(scaling_sinkhorn),
    },
    faults={
        "one_step_short": coherent(fused(sinkhorn, steps=3), draws=(2, 3, 4, 5)),
        "small_epsilon": coherent(fused(sinkhorn, eps=1e-5), F32),
        "large_epsilon": coherent(fused(sinkhorn, eps=1e-2)),
        "last_sum_constant_in_backward": coherent(fused(sinkhorn, last=Tensor.detach)),
        "last_matrix_stale_sums": confined(
            fused(sinkhorn, last=lambda x: stale_tail(x, 1, 0)), (2, 3, 4, 5)
        ),
    }
    | storage_faults(sinkhorn),
)

SUBJECTS = [ADAPTIVE_NORM, GATED_NORM, SINKHORN]
