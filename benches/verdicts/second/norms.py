"""A residual sum with its norm, and batch norm in training."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations, bias, gain
from .faulty_ops import (
    HALVES,
    biased,
    coarse_backward,
    coarse_result,
    coherent,
    confined,
    directed,
    flooring,
    in_region,
    lossy,
    narrow_sum,
    scaled_backward,
    scaled_in,
    sum_without_last,
    truncating,
)
from .sound_ops import (
    Op,
    fused,
    lane_sum,
    row_sum,
    with_backward,
)

EPS = 1e-5


def standardise(
    x: Tensor, total: Op = row_sum, rsqrt: Op = torch.rsqrt, lost: int = 0, eps: float = EPS
) -> Tensor:
    centred = x - total(x) / x.shape[-1]
    return centred * rsqrt(total(centred * centred) / (x.shape[-1] - lost) + eps)


def standardise_backward(g: Tensor, y: Tensor, x: Tensor) -> tuple[Tensor]:
    residue = g - g.mean(-1, keepdim=True) - y * (g * y).mean(-1, keepdim=True)
    return (residue * (x.var(-1, correction=0, keepdim=True) + EPS).rsqrt(),)


def standardise_by_welford(x: Tensor) -> Tensor:
    mean = squares = torch.zeros_like(x[..., :1])
    seen = 0
    for tile in torch.split(x, 48, -1):
        size, tile_mean = tile.shape[-1], tile.mean(-1, keepdim=True)
        delta, share = tile_mean - mean, size / (seen + size)
        squares = squares + row_sum((tile - tile_mean).square()) + delta.square() * (seen * share)
        mean, seen = mean + delta * share, seen + size
    return (x - mean) / (squares / seen + EPS).sqrt()


def in_f32(**options: Op | float) -> Op:
    return fused(partial(standardise, **options))  # type: ignore[arg-type]


FORMS: dict[str, Op] = {
    "lanes": in_f32(total=lane_sum),
    "welford": fused(standardise_by_welford),
    "saved_output": with_backward(fused(standardise), standardise_backward),
}


def draw_add_norm(number: int) -> Tensors:
    return {
        "x": activations(number, 27, 200),
        "residual": activations(number, 27, 200),
        "gain": gain(200),
        "bias": bias(200),
    }


def add_norm(t: Tensors, add: Op = torch.add) -> Tensor:
    return F.layer_norm(add(t["x"], t["residual"]), (200,), t["gain"], t["bias"], EPS)


def add_norm_by(core: Op) -> Op:
    return lambda t: core(t["x"] + t["residual"]) * t["gain"] + t["bias"]


def draw_batch(number: int) -> Tensors:
    return {
        "x": activations(number, 5, 14, 7, 9) * gain(14, 1, 1),
        "gain": gain(14, 1, 1),
        "bias": bias(14, 1, 1),
    }


def batch_norm(t: Tensors) -> Tensor:
    centred = t["x"] - t["x"].mean((0, 2, 3), keepdim=True)
    variance = (centred * centred).mean((0, 2, 3), keepdim=True)
    return centred / (variance + EPS).sqrt() * t["gain"] + t["bias"]


def batch_norm_by(core: Op) -> Op:
    def kernel(t: Tensors) -> Tensor:
        channels = t["x"].transpose(0, 1)
        return (
            core(channels.flatten(1)).view(channels.shape).transpose(0, 1) * t["gain"] + t["bias"]
        )

    return kernel


SUBJECTS = [
    Subject(
        "add_norm",
        draw_add_norm,
        add_norm,
        sound={name: add_norm_by(core) for name, core in FORMS.items()}
        | {"unfused": add_norm_by(standardise)},
        faults={
            "sample_variance": coherent(add_norm_by(in_f32(lost=1)), ["f32", "f16"]),
            "large_epsilon": coherent(add_norm_by(in_f32(eps=2e-4)), draws=[3]),
            "backward_scaled": coherent(add_norm_by(scaled_backward(in_f32(), 2))),
            "last_row_short": confined(
                add_norm_by(in_region(-1, in_f32(total=sum_without_last), in_f32())), draws=[2]
            ),
            "one_column_scaled": confined(scaled_in(s_[:, 128], add_norm, 5)),
            "narrow_statistics": lossy(add_norm_by(partial(standardise, total=narrow_sum)), HALVES),
            "coarse_rsqrt": lossy(
                add_norm_by(partial(standardise, rsqrt=coarse_result(torch.rsqrt, 3)))
            ),
            "coarse_residual": lossy(partial(add_norm, add=coarse_result(torch.add, 2))),
            "truncated_output": biased(truncating(add_norm), HALVES),
        },
    ),
    Subject(
        "training_batch_norm",
        draw_batch,
        batch_norm,
        sound={name: batch_norm_by(core) for name, core in FORMS.items()}
        | {
            "library": lambda t: F.batch_norm(
                t["x"], None, None, t["gain"].flatten(), t["bias"].flatten(), True
            )
        },
        faults={
            "sample_variance": coherent(batch_norm_by(in_f32(lost=1)), ["f32", "f16"]),
            "keras_epsilon": coherent(batch_norm_by(in_f32(eps=1e-3)), draws=[3]),
            "detached_statistics": coherent(
                batch_norm_by(in_f32(total=lambda x: row_sum(x).detach()))
            ),
            "one_channel_scaled": confined(scaled_in(s_[:, -1], batch_norm, 3)),
            "corner_scaled": confined(scaled_in(s_[-1, :, -1, -1], batch_norm, 12)),
            "narrow_statistics": lossy(
                batch_norm_by(partial(standardise, total=narrow_sum)), HALVES
            ),
            "coarse_cotangent": lossy(coarse_backward(batch_norm, 3)),
            "directed_statistics": biased(
                batch_norm_by(
                    partial(
                        standardise, total=flooring(row_sum), rsqrt=directed(torch.rsqrt, torch.inf)
                    )
                ),
                HALVES,
            ),
        },
        f32_file=True,
    ),
]
