"""Losses, given per element or per row as a fused kernel writes them."""

import math

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import LOG2_E, exp_by_exp2, lane_sum, library_sum, tiled_product
from .faults import (
    F32,
    coherent,
    confined,
    lossy,
    no_tail_gradient,
    stale_tail,
    storage_faults,
    tensor_core_faults,
    truncated_result,
    without_tail,
)
from .precision import Map, fused, same, staged, via


def draw_focal(number: int) -> Tensors:
    return {
        "logits": torch.randn(60, 80) * (1 + 0.2 * number) - 0.4 * number,
        "target": (torch.rand(60, 80) < 0.1).float(),
    }


def focal(
    t: Tensors, alpha: float = 0.25, eps: float = 0, factor: Map = same, load: Map = same
) -> Tensor:
    x, y = load(t["logits"]), t["target"]
    signed = x * (1 - 2 * y)
    entropy = -torch.log(torch.sigmoid(-signed) + eps) if eps else F.softplus(signed)
    return (alpha * y + (1 - alpha) * (1 - y)) * factor(torch.sigmoid(signed).square()) * entropy


def torchvision_focal(t: Tensors) -> Tensor:
    x, y = t["logits"], t["target"]
    p = torch.sigmoid(x)
    right = p * y + (1 - p) * (1 - y)
    entropy = F.binary_cross_entropy_with_logits(x, y, reduction="none")
    return (0.25 * y + 0.75 * (1 - y)) * entropy * (1 - right) ** 2


def logarithmic_focal(t: Tensors) -> Tensor:
    signed = t["logits"] * (1 - 2 * t["target"])
    return (0.5 * t["target"] - 0.75) * (2 * F.logsigmoid(signed)).exp() * F.logsigmoid(-signed)


FOCAL = Subject(
    "focal_loss",
    draw_focal,
    focal,
    sound={
        "fused": fused(focal),
        "torchvision_in_f32": fused(torchvision_focal),
        "logarithms": fused(logarithmic_focal),
    },
    faults={
        "constant_factor_in_backward": coherent(fused(focal, factor=Tensor.detach)),
        "small_epsilon": coherent(fused(focal, eps=1e-6), F32),
        "large_epsilon": coherent(fused(focal, eps=1e-3)),
        "clamped_logits": confined(fused(focal, load=lambda x: x.clamp(-4, 4)), (2, 3, 4, 5)),
        "last_class_no_gradient": confined(fused(focal, load=lambda x: no_tail_gradient(x, 1))),
        "bf16_factor": lossy(fused(focal, factor=via(torch.bfloat16)), ("f32", "f16")),
    }
    | truncated_result(focal),
    frozen=("target",),
)


def draw_pairs(number: int) -> Tensors:
    image = torch.randn(72, 64)
    return {"image": image, "text": 0.1 * number * image + torch.randn(72, 64)}


def contrastive(
    t: Tensors,
    store: Map = same,
    scale: float = 1 / 0.07,
    tile: int = 64,
    norm: Map = same,
    keys: int = 72,
) -> Tensor:
    """CLIP's loss for each pair, in both directions."""
    a, b = (
        store(t[name] * norm(library_sum(t[name] * t[name]).rsqrt())) for name in ("image", "text")
    )
    logits = store(scale * tiled_product(a, b.T, tile))
    both = logits[:, :keys].logsumexp(1) + logits[:keys].logsumexp(0)
    return 0.5 * both - scale * (a * b).sum(-1)


def library_contrastive(t: Tensors) -> Tensor:
    logits = F.normalize(t["image"]) @ F.normalize(t["text"]).T / 0.07
    labels = torch.arange(72)
    return 0.5 * (
        F.cross_entropy(logits, labels, reduction="none")
        + F.cross_entropy(logits.T, labels, reduction="none")
    )


CONTRASTIVE = Subject(
    "contrastive_loss",
    draw_pairs,
    contrastive,
    sound={
        "library": library_contrastive,
        "fused": fused(contrastive),
        "tiled": fused(contrastive, tile=16),
        "autocast": staged(contrastive),
    },
    faults={
        "short_temperature": coherent(fused(contrastive, scale=14.3), ("f32", "f16")),
        "whole_temperature": coherent(fused(contrastive, scale=14)),
        "last_negative_missed": coherent(fused(contrastive, keys=71)),
        "constant_norm_in_backward": coherent(fused(contrastive, norm=Tensor.detach)),
        "last_row_stale_norm": confined(fused(contrastive, norm=lambda x: stale_tail(x, 1, 0))),
    }
    | tensor_core_faults(contrastive),
)


def draw_students(number: int) -> Tensors:
    teacher = torch.randn(40, 250) * (1 + 0.1 * number)
    return {"student": 0.1 * number * teacher + torch.randn(40, 250), "teacher": teacher}


def jensen_shannon(
    t: Tensors,
    store: Map = same,
    exp: Map = torch.exp,
    add: Map = library_sum,
    eps: float = 0,
    load: Map = same,
) -> Tensor:
    log_p, log_q = store(t["teacher"].log_softmax(-1)), store(load(t["student"]).log_softmax(-1))
    p, q = exp(log_p), exp(log_q)
    log_m = torch.log(0.5 * (p + q) + eps)
    return 0.5 * add(p * (log_p - log_m) + q * (log_q - log_m))


def library_jensen_shannon(t: Tensors) -> Tensor:
    log_p, log_q = t["teacher"].log_softmax(-1), t["student"].log_softmax(-1)
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    p, q = (F.kl_div(log_m, x, reduction="none", log_target=True) for x in (log_p, log_q))
    return 0.5 * library_sum(p + q)


JENSEN_SHANNON = Subject(
    "jensen_shannon",
    draw_students,
    jensen_shannon,
    sound={
        "library": library_jensen_shannon,
        "library_in_f32": fused(library_jensen_shannon),
        "fused": fused(jensen_shannon),
        "warp_exp2": fused(jensen_shannon, exp=exp_by_exp2, add=lane_sum),
        "stored_logarithms": staged(jensen_shannon),
    },
    faults={
        "small_epsilon": coherent(fused(jensen_shannon, eps=1e-8), F32),
        "large_epsilon": coherent(fused(jensen_shannon, eps=1e-5)),
        "short_log2_e": coherent(
            fused(jensen_shannon, exp=lambda x: torch.exp2(x * round(LOG2_E, 2)))
        ),
        "tail_unsummed": coherent(
            fused(jensen_shannon, add=lambda x: library_sum(without_tail(x, 2)))
        ),
        "last_word_no_gradient": confined(
            fused(jensen_shannon, load=lambda x: no_tail_gradient(x, 1))
        ),
    }
    | storage_faults(jensen_shannon),
    frozen=("teacher",),
)

SUBJECTS = [FOCAL, CONTRASTIVE, JENSEN_SHANNON]
