"""Kernels without a reduction: Mish, sinusoidal embeddings and an Adam step."""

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
    coarse_result,
    coherent,
    confined,
    directed,
    flooring,
    in_region,
    lossy,
    scaled,
    scaled_backward,
    truncating,
)
from .sound_ops import (
    Op,
    exp_by_exp2,
    fused,
    wide,
    with_backward,
)


def softplus(x: Tensor) -> Tensor:
    return F.softplus(x, threshold=80)


def mish(t: Tensors, softplus: Op = softplus, tanh: Op = torch.tanh) -> Tensor:
    return t["x"] * tanh(softplus(t["x"]))


def rational_mish(x: Tensor) -> Tensor:
    e = x.clamp(max=20).exp()
    n = e * (e + 2)
    return x * (n / (n + 2))


def mish_backward(g: Tensor, y: Tensor, x: Tensor) -> tuple[Tensor]:
    gate = softplus(x).tanh()
    return (g * (gate + x * x.sigmoid() * (1 - gate * gate)),)


def draw_times(number: int) -> Tensors:
    latest = (1, 10, 50, 250, 1000, 100)[number]
    return {
        "time": latest * torch.rand(37, 1),
        "frequency": 1e4 ** (-torch.arange(40) / 40),
        "x": activations(number, 37, 80),
    }


def sinusoids(
    t: Tensors, multiply: Op = torch.mul, sin: Op = torch.sin, add: Op = torch.add
) -> Tensor:
    angle = multiply(wide(t["time"]), wide(t["frequency"]))
    return add(t["x"], torch.cat([sin(angle), angle.cos()], -1).to(t["x"].dtype))


def draw_adam(number: int) -> Tensors:
    shape, spread = (53, 61), (1, 1, 2, 0.25, 3, 0.5)[number]
    # Small parameters, so that the step is not lost in their rounding
    return {
        "parameter": 0.02 * torch.randn(shape),
        "gradient": activations(number, *shape),
        "mean": 0.3 * spread * torch.randn(shape),
        "square": spread**2 * (0.2 + torch.rand(shape)),
    }


RATE, DECAY, FIRST, SECOND, STEP = 0.02, 0.1, 0.9, 0.99, 30


def adam(
    t: Tensors,
    root: Op = torch.sqrt,
    eps: float = 1e-8,
    decay: float = DECAY,
    count: int = STEP,
    add: Op = torch.add,
) -> Tensor:
    g = t["gradient"]
    mean = add(FIRST * t["mean"], (1 - FIRST) * g) / (1 - FIRST**count)
    square = add(SECOND * t["square"], (1 - SECOND) * g * g) / (1 - SECOND**count)
    return add(t["parameter"] * (1 - RATE * decay), -RATE * (mean / (root(square) + eps)))


def adam_folded(t: Tensors) -> Tensor:
    g, correction = t["gradient"], (1 - SECOND**STEP) ** 0.5
    mean, square = t["mean"].lerp(g, 1 - FIRST), t["square"].lerp(g * g, 1 - SECOND)
    decayed = t["parameter"].sub(t["parameter"], alpha=RATE * DECAY)
    return decayed.addcdiv(
        mean, square.sqrt() + 1e-8 * correction, value=-RATE * correction / (1 - FIRST**STEP)
    )


SUBJECTS = [
    Subject(
        "mish",
        lambda number: {"x": activations(number, 47, 129)},
        mish,
        sound={
            "library": lambda t: F.mish(t["x"]),
            "rational": lambda t: fused(rational_mish)(t["x"]),
            "by_hand": lambda t: with_backward(fused(rational_mish), mish_backward)(t["x"]),
            "log1p": partial(mish, softplus=lambda x: exp_by_exp2(wide(x)).log1p().to(x.dtype)),
        },
        faults={
            "softplus_off": coherent(partial(mish, softplus=scaled(softplus, 2))),
            "early_threshold": coherent(
                partial(mish, softplus=partial(F.softplus, threshold=1.5)), draws=[0, 2, 4]
            ),
            "tail_column_coarse": confined(in_region(s_[:, 128], coarse_result(mish, 4), mish)),
            "log_of_one_plus": lossy(
                partial(mish, softplus=lambda x: (1 + x.clamp(max=10).exp()).log()), draws=[4]
            ),
            "fast_tanh": lossy(partial(mish, tanh=coarse_result(torch.tanh, 3))),
            "tanh_backward": coherent(partial(mish, tanh=scaled_backward(torch.tanh, 4))),
            "truncated_steps": biased(
                partial(mish, softplus=truncating(softplus), tanh=truncating(torch.tanh))
            ),
        },
    ),
    Subject(
        "sinusoidal_embedding",
        draw_times,
        sinusoids,
        sound={
            "half_angle": partial(sinusoids, sin=lambda a: 2 * (a / 2).sin() * (a / 2).cos()),
            "in_turns": partial(
                sinusoids, multiply=lambda time, f: time * (f / (2 * torch.pi)) * (2 * torch.pi)
            ),
            "fused": fused(sinusoids),
        },
        faults={
            "short_pi": coherent(partial(sinusoids, sin=lambda a: (a % 6.283).sin()), draws=[4]),
            "amplitude_off": coherent(
                partial(sinusoids, sin=scaled(torch.sin, 8)), ["f32"], [0, 1]
            ),
            "one_row_late": confined(
                in_region(
                    -1,
                    lambda t: sinusoids(t | {"time": scaled(torch.clone, 3)(t["time"])}),
                    sinusoids,
                ),
                draws=[1, 2, 5],
            ),
            "narrow_angle": lossy(
                lambda t: sinusoids(t, multiply=lambda a, b: wide((a * b).to(t["x"].dtype))),
                HALVES,
                [1, 2],
            ),
            "bf16_table": lossy(
                partial(sinusoids, sin=lambda a: a.sin().bfloat16().float()), ["f32", "f16"]
            ),
            "floored_sum": biased(partial(sinusoids, add=flooring(torch.add)), HALVES),
        },
        frozen=["frequency"],
    ),
    Subject(
        "adam_step",
        draw_adam,
        adam,
        sound={
            "folded": adam_folded,
            "fused_folded": fused(adam_folded),
            "rsqrt": partial(adam, root=fused(lambda x: x * x.rsqrt())),
        },
        faults={
            "step_count_off": coherent(partial(adam, count=STEP - 1)),
            "no_decay": coherent(partial(adam, decay=0), ["f32", "f16"]),
            "epsilon_under_root": coherent(
                partial(adam, root=lambda x: (x + 0.01).sqrt()), draws=[3]
            ),
            "tail_stale_count": confined(
                in_region(s_[-1, 32:], partial(adam, count=STEP - 5), adam)
            ),
            "coarse_state": lossy(
                lambda t: adam(t | {"mean": coarse_result(torch.clone, 4)(t["mean"])})
            ),
            "fast_root": lossy(partial(adam, root=coarse_result(torch.sqrt, 4))),
            "directed_steps": biased(
                partial(adam, root=flooring(torch.sqrt), add=directed(torch.add, torch.inf))
            ),
        },
        f32_file=True,
    ),
]
