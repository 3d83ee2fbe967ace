"""Kernels that carry a state along a sequence."""

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import exp_by_exp2, sigmoid_by_exp2, weight
from .faults import F32, coherent, confined, lossy, stale_tail, storage_faults, tensor_core_faults
from .precision import Map, fused, same, staged, via


def draw_gru(number: int) -> Tensors:
    return {
        "x": torch.randn(8, 6, 16) * (0.5 + 0.3 * number),
        "h": torch.randn(6, 24).tanh(),
        "wx": weight(72, 16),
        "wh": weight(72, 24),
        "bx": 0.1 * torch.randn(72),
        "bh": 0.05 * torch.randn(72),
    }


def gru(
    t: Tensors,
    store: Map = same,
    sigmoid: Map = torch.sigmoid,
    tanh: Map = torch.tanh,
    first: Map = same,
    merged_bias: bool = False,
) -> Tensor:
    bx, bh = (t["bx"] + t["bh"], 0 * t["bh"]) if merged_bias else (t["bx"], t["bh"])
    inputs, h, states = store(F.linear(store(t["x"]), store(t["wx"]), bx)), first(t["h"]), []
    for step in range(8):
        a, b = inputs[step], F.linear(h, store(t["wh"]), bh)
        gates = sigmoid(a[:, :48] + b[:, :48])
        new = tanh(a[:, 48:] + gates[:, :24] * b[:, 48:])
        h = store(new + gates[:, 24:] * (h - new))
        states.append(h)
    return torch.stack(states)


def library_gru(t: Tensors) -> Tensor:
    states = [t["h"]]
    for x in t["x"]:
        states.append(torch.gru_cell(x, states[-1], t["wx"], t["wh"], t["bx"], t["bh"]))
    return torch.stack(states[1:])


def pade_tanh(x: Tensor) -> Tensor:
    return (x * (27 + x * x) / (27 + 9 * x * x)).clamp(-1, 1)


GRU = Subject(
    "gru",
    draw_gru,
    gru,
    sound={
        "library": library_gru,
        "persistent": fused(gru),
        "kernel_per_step": staged(gru),
        "exp2": staged(gru, sigmoid=sigmoid_by_exp2, tanh=lambda x: 2 * sigmoid_by_exp2(2 * x) - 1),
    },
    faults={
        "bias_outside_reset": coherent(fused(gru, merged_bias=True)),
        "rational_tanh": coherent(fused(gru, tanh=pade_tanh)),
        "last_unit_stale_start": confined(fused(gru, first=lambda x: stale_tail(x, 1))),
        "candidate_clipped": confined(fused(gru, tanh=lambda x: x.clamp(-2, 2).tanh()), (2, 3, 4)),
    }
    | tensor_core_faults(gru),
)


def draw_delta(number: int) -> Tensors:
    return {
        "q": F.normalize(torch.randn(2, 16, 16), dim=-1),
        "k": F.normalize(torch.randn(2, 16, 16) + 0.15 * number, dim=-1),
        "v": torch.randn(2, 16, 24),
        "beta": torch.randn(2, 16, 1).sigmoid(),
    }


def delta_rule(t: Tensors, store: Map = same) -> Tensor:
    state, outputs = torch.zeros(2, 16, 24, dtype=t["v"].dtype), []
    for at in range(16):
        q, k, v, beta = (t[name][:, at : at + 1] for name in ("q", "k", "v", "beta"))
        state = store(state + k.mT * (beta * (v - k @ state)))
        outputs.append(q @ state)
    return torch.cat(outputs, 1)


def chunked_delta_rule(
    t: Tensors, store: Map = same, size: int = 8, terms: int = 0, carry: Map = same
) -> Tensor:
    """The WY form. With `terms`, a short Neumann series stands in for the inverse."""
    state, outputs = t["v"].new_zeros(2, 16, 24), []
    identity = torch.eye(size, dtype=state.dtype)
    for at in range(0, 16, size):
        q, k, v, beta = (store(t[name][:, at : at + size]) for name in ("q", "k", "v", "beta"))
        lower = (store(beta * k) @ k.mT).tril(-1)
        if terms:
            inverse = torch.stack([(-lower).matrix_power(n) for n in range(terms)]).sum(0)
        else:
            inverse = torch.linalg.solve_triangular(identity + lower, identity, upper=False)
        u, w = (store(store(inverse) @ store(beta * x)) for x in (v, k))
        new = store(u - w @ store(state))
        outputs.append(q @ store(state) + store((q @ k.mT).tril()) @ new)
        state = carry(state + k.mT @ new)
    return torch.cat(outputs, 1)


DELTA_RULE = Subject(
    "delta_rule",
    draw_delta,
    delta_rule,
    sound={
        "recurrent": fused(delta_rule),
        "chunked_in_f32": fused(chunked_delta_rule),
        "chunked": staged(chunked_delta_rule),
        "small_chunks": staged(chunked_delta_rule, size=4),
    },
    faults={
        "series_of_three": coherent(staged(chunked_delta_rule, terms=3), draws=(2, 3, 4, 5)),
        "series_of_five": coherent(staged(chunked_delta_rule, terms=5), F32),
        "no_gradient_across_chunks": coherent(staged(chunked_delta_rule, carry=Tensor.detach)),
        "state_column_stale": confined(
            staged(chunked_delta_rule, carry=lambda x: stale_tail(x, 1))
        ),
        "f16_state": lossy(staged(chunked_delta_rule, carry=via(torch.float16)), F32),
    }
    | tensor_core_faults(chunked_delta_rule),
)


def draw_rays(number: int) -> Tensors:
    return {
        "density": torch.randn(48, 64).exp() * (0.5 + 0.4 * number),
        "step": 0.02 + 0.02 * torch.rand(48, 64),
        "colour": torch.rand(48, 64, 3),
    }


def rendering(t: Tensors, store: Map = same, light: Map = same, alpha: Map = same) -> Tensor:
    """NeRF's compositing along rays."""
    depth = store(t["density"] * t["step"])
    before = F.pad(depth.cumsum(-1)[:, :-1], (1, 0))
    weights = store(light(torch.exp(-before)) * alpha(1 - torch.exp(-depth)))
    return (weights.unsqueeze(-1) * t["colour"]).sum(1)


def marching(t: Tensors, keep: Map = same) -> Tensor:
    """One thread for each ray, front to back."""
    passed = exp_by_exp2(-t["density"] * t["step"]).unsqueeze(-1)
    light, total = torch.ones_like(passed[:, 0]), torch.zeros_like(t["colour"][:, 0])
    for through, colour in zip(passed.unbind(1), t["colour"].unbind(1), strict=True):
        total, light = keep(total + light * (1 - through) * colour), keep(light * through)
    return total


def product_rendering(t: Tensors) -> Tensor:
    alpha = -torch.expm1(-t["density"] * t["step"])
    light = F.pad((1 - alpha).cumprod(-1)[:, :-1], (1, 0), value=1)
    return torch.einsum("rs,rsc->rc", light * alpha, t["colour"])


RENDERING = Subject(
    "volume_rendering",
    draw_rays,
    rendering,
    sound={
        "fused": fused(rendering),
        "stored_weights": staged(rendering),
        "marching": fused(marching),
        "products": fused(product_rendering),
    },
    faults={
        "early_stop": coherent(fused(rendering, light=lambda x: x * (x > 0.01)), draws=(4, 5)),
        "faint_samples_skipped": coherent(
            fused(rendering, alpha=lambda x: x * (x > 1 / 255)), draws=(0, 1)
        ),
        "last_ray_stale_light": confined(fused(rendering, light=lambda x: stale_tail(x, 1, 0))),
        "constant_light_in_backward": coherent(fused(rendering, light=Tensor.detach)),
        "f16_accumulator": lossy(fused(marching, keep=via(torch.float16)), F32),
        "bf16_accumulator": lossy(fused(marching, keep=via(torch.bfloat16)), ("f16",)),
    }
    | storage_faults(rendering),
    frozen=("step",),
)

SUBJECTS = [GRU, DELTA_RULE, RENDERING]
