"""Kernels with no long sum in their forward pass."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import erf_gelu, tanh_gelu
from .faults import (
    F32,
    coherent,
    confined,
    lossy,
    no_tail_gradient,
    stale_tail,
    storage_faults,
    truncated_result,
)
from .precision import Map, fused, same, staged, via, with_value


def draw_rotary(number: int) -> Tensors:
    angles = torch.outer(torch.arange(48.0) + 100 * number, 1e4 ** -(torch.arange(16.0) / 16))
    x = torch.randn(4, 48, 32) * (0.5 + number)
    x[..., 13] *= 1 + 10 * (number % 2)
    return {"x": x, "cos": angles.cos(), "sin": angles.sin()}


def rotary(t: Tensors, table: Map = same, wrong_backward: bool = False) -> Tensor:
    a, b, cos, sin = t["x"][..., :16], t["x"][..., 16:], table(t["cos"]), table(t["sin"])
    y = torch.cat([a * cos - b * sin, b * cos + a * sin], -1)
    if wrong_backward:
        # The slowest pairs, which hardly turn, are turned forwards and not back.
        sin = torch.cat([sin[:, :14], -sin[:, 14:]], -1)
        return with_value(torch.cat([a * cos - b * sin, b * cos + a * sin], -1), y)
    return y


def rotate_half(t: Tensors) -> Tensor:
    x = t["x"]
    turned = torch.cat([-x[..., 16:], x[..., :16]], -1)
    return torch.addcmul(x * t["cos"].repeat(1, 2), turned, t["sin"].repeat(1, 2))


def complex_rotary(t: Tensors) -> Tensor:
    z = torch.complex(t["x"][..., :16], t["x"][..., 16:]) * torch.complex(t["cos"], t["sin"])
    return torch.cat([z.real, z.imag], -1)


ROTARY = Subject(
    "rotary",
    draw_rotary,
    rotary,
    sound={"rotate_half": rotate_half, "complex": fused(complex_rotary), "fused": fused(rotary)},
    faults={
        "last_position_clamped": confined(fused(rotary, table=lambda x: stale_tail(x, 1, 0))),
        "last_frequency_repeated": confined(fused(rotary, table=lambda x: stale_tail(x, 1))),
        "slow_pairs_backward_sign": confined(fused(rotary, wrong_backward=True)),
        "scaled_twice": coherent(fused(rotary, table=lambda x: 1.0139 * x)),
        "bf16_tables": lossy(fused(rotary, table=via(torch.bfloat16)), ("f32", "f16")),
        "f16_tables": lossy(fused(rotary, table=via(torch.float16)), F32),
    }
    | truncated_result(rotary),
    frozen=("cos", "sin"),
)


def draw_geglu(number: int) -> Tensors:
    return {"gate": torch.randn(24, 200) * (0.6 + 0.5 * number), "up": torch.randn(24, 200)}


def geglu(t: Tensors, store: Map = same, gelu: Map = F.gelu, up: Map = same) -> Tensor:
    return store(gelu(t["gate"])) * up(t["up"])


def erfc_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * torch.erfc(-x * 0.5**0.5)


GEGLU = Subject(
    "geglu",
    draw_geglu,
    geglu,
    sound={
        "fused": fused(geglu),
        "erf": fused(geglu, gelu=erf_gelu),
        "erfc": fused(geglu, gelu=erfc_gelu),
        "cast_before_product": staged(geglu, gelu=erf_gelu),
        "unfused": partial(geglu, gelu=erf_gelu),
    },
    faults={
        "tanh_form": coherent(fused(geglu, gelu=tanh_gelu), ("f32", "f16")),
        "quick_form": coherent(fused(geglu, gelu=lambda x: x * torch.sigmoid(1.702 * x))),
        "quick_backward": coherent(
            fused(geglu, gelu=lambda x: with_value(x * torch.sigmoid(1.702 * x), F.gelu(x)))
        ),
        "short_constant": coherent(
            fused(geglu, gelu=lambda x: 0.5 * x * (1 + torch.erf(0.707 * x))), F32
        ),
        "negative_tail_cut": confined(fused(geglu, gelu=lambda x: F.gelu(x) * (x > -3)), (2, 3, 4)),
        "last_column_no_gradient": confined(fused(geglu, up=lambda x: no_tail_gradient(x, 1))),
    }
    | storage_faults(geglu),
)


def draw_snake(number: int) -> Tensors:
    return {
        "x": torch.randn(2, 12, 200) * (0.5 + 0.5 * number),
        "alpha": 0.5 * torch.randn(12, 1),
        "beta": 0.5 * torch.randn(12, 1),
    }


def snake(
    t: Tensors, store: Map = same, eps: float = 0, double_angle: bool = False, beta: Map = same
) -> Tensor:
    """BigVGAN's activation, with its parameters held as logarithms."""
    angle, size = store(t["x"] * t["alpha"].exp()), beta(t["beta"]).exp() + eps
    if double_angle:
        return t["x"] + (1 - torch.cos(2 * angle)) * (0.5 / size)
    return t["x"] + angle.sin().square() / size


SNAKE = Subject(
    "snake",
    draw_snake,
    snake,
    sound={
        "fused": fused(snake),
        "double_angle": fused(snake, double_angle=True),
        "stored_angle": staged(snake),
        "negated_exponent": lambda t: torch.addcmul(
            t["x"], (t["x"] * t["alpha"].exp()).sin() ** 2, (-t["beta"]).exp()
        ),
    },
    faults={
        "small_epsilon": coherent(fused(snake, eps=1e-5), F32),
        "large_epsilon": coherent(fused(snake, eps=1e-2)),
        "last_channel_clamped": confined(fused(snake, beta=lambda x: stale_tail(x, 1, 0))),
        "backward_forgets_exp": coherent(
            fused(snake, beta=lambda x: with_value(x * (-x).exp().detach(), x))
        ),
    }
    | storage_faults(snake),
)

SUBJECTS = [ROTARY, GEGLU, SNAKE]
