"""Depthwise and transposed convolutions, and bilinear upsampling."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations, bias, weight
from .faulty_ops import (
    HALVES,
    biased,
    coarse_backward,
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    flooring,
    in_region,
    lossy,
    scaled,
    scaled_backward,
    scaled_in,
    truncating,
    truncating_accumulator,
)
from .sound_ops import (
    Op,
    fused,
    split_k,
)


def draw_depthwise(number: int) -> Tensors:
    return {
        "x": activations(number, 2, 12, 15, 13),
        "w": weight(12, 1, 5, 5, fan_in=25),
        "bias": bias(12),
    }


def depthwise(t: Tensors) -> Tensor:
    return F.conv2d(t["x"], t["w"], t["bias"], padding=2, groups=12)


def depthwise_by_taps(t: Tensors, add: Op = torch.add) -> Tensor:
    x, total = F.pad(t["x"], (2, 2, 2, 2)), t["bias"][:, None, None]
    for i in range(5):
        for j in range(5):
            total = add(total, x[..., i : i + 15, j : j + 13] * t["w"][:, :, i, j, None])
    return total


def bias_afterwards(convolve: Op) -> Op:
    return lambda t: convolve(t | {"bias": torch.zeros_like(t["bias"])}) + t["bias"][:, None, None]


def draw_transposed(number: int) -> Tensors:
    return {
        "x": activations(number, 2, 24, 7, 6),
        "w": weight(24, 10, 4, 4, fan_in=96),
        "bias": bias(10),
    }


def transposed(t: Tensors) -> Tensor:
    return F.conv_transpose2d(t["x"], t["w"], t["bias"], stride=2, padding=1)


def transposed_by_columns(t: Tensors, matmul: Op = torch.matmul) -> Tensor:
    columns = matmul(t["w"].flatten(1).t(), t["x"].flatten(2))
    return F.fold(columns, (14, 12), 4, stride=2, padding=1) + t["bias"][:, None, None]


def upsample(t: Tensors) -> Tensor:
    return F.interpolate(t["x"], scale_factor=2, mode="bilinear")


def double_rows(x: Tensor, blend: Op, share: float) -> Tensor:
    before, after = (
        torch.cat([x[..., :1], x[..., :-1]], -1),
        torch.cat([x[..., 1:], x[..., -1:]], -1),
    )
    return torch.stack([blend(x, before, share), blend(x, after, share)], -1).flatten(-2)


def separable(t: Tensors, blend: Op = torch.lerp, share: float = 0.25) -> Tensor:
    return double_rows(double_rows(t["x"], blend, share).mT, blend, share).mT


def weighted(near: Tensor, far: Tensor, share: float) -> Tensor:
    return (1 - share) * near + share * far


SUBJECTS = [
    Subject(
        "depthwise_conv",
        draw_depthwise,
        depthwise,
        sound={
            "taps": fused(depthwise_by_taps),
            "bias_afterwards": bias_afterwards(depthwise),
            "taps_then_bias": bias_afterwards(fused(depthwise_by_taps)),
        },
        faults={
            "bias_scaled": coherent(
                lambda t: depthwise(t | {"bias": scaled(torch.clone, 6)(t["bias"])})
            ),
            "weight_gradient": coherent(
                lambda t: depthwise(t | {"w": scaled_backward(torch.clone, 4)(t["w"])})
            ),
            "corner_tap": confined(
                lambda t: depthwise(t | {"w": scaled_in(s_[3, 0, -1], torch.clone, 12)(t["w"])})
            ),
            "border_scaled": confined(scaled_in(s_[..., -1], depthwise, 3)),
            "narrow_accumulator": lossy(depthwise_by_taps, HALVES),
            "coarse_weights": lossy(
                lambda t: depthwise(t | {"w": coarse_result(torch.clone, 3)(t["w"])})
            ),
            "chopped_accumulator": biased(partial(depthwise_by_taps, add=truncating(torch.add))),
            "truncated_output": biased(truncating(depthwise), HALVES),
        },
    ),
    Subject(
        "transposed_conv",
        draw_transposed,
        transposed,
        sound={
            "columns": transposed_by_columns,
            "fused_split_k": fused(partial(transposed_by_columns, matmul=split_k(8))),
            "bias_afterwards": bias_afterwards(transposed),
        },
        faults={
            "weights_scaled": coherent(
                lambda t: transposed(t | {"w": scaled(torch.clone, 1)(t["w"])})
            ),
            "last_input_channel": coherent(
                lambda t: transposed(t | {"x": scaled_in(s_[:, -1], torch.clone, 12)(t["x"])})
            ),
            "corner_tile": confined(
                in_region(s_[1, :, 12:, 8:], coarse_operands(transposed, 5), transposed)
            ),
            "coarse_operands": lossy(coarse_operands(transposed, 3)),
            "coarse_cotangent": lossy(coarse_backward(transposed, 4)),
            "chopped_accumulator": biased(
                partial(transposed_by_columns, matmul=truncating_accumulator), HALVES
            ),
            "floored_columns": biased(
                partial(transposed_by_columns, matmul=flooring(torch.matmul)), HALVES
            ),
        },
        f32_file=True,
    ),
    Subject(
        "bilinear_upsampling",
        lambda number: {"x": activations(number, 1, 6, 13, 17)},
        upsample,
        sound={
            "lerp": separable,
            "weighted": partial(separable, blend=weighted),
            "fused_lerp": fused(separable),
        },
        faults={
            "coordinates_off": coherent(partial(separable, share=0.255)),
            "gain_off": coherent(scaled(upsample, 1)),
            "last_row_coordinates": confined(
                in_region(s_[..., -2, :], partial(separable, share=0.27), separable)
            ),
            "coarse_input": lossy(coarse_operands(upsample, 2)),
            "truncated_passes": biased(partial(separable, blend=truncating(torch.lerp))),
        },
    ),
]
