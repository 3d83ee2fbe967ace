"""Matrix products with work before, between or after them."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import sigmoid_by_exp2, tiled_product, weight
from .faults import (
    F32,
    HALVES,
    coherent,
    confined,
    lossy,
    no_tail_gradient,
    stale_tail,
    tensor_core_faults,
    without_tail,
)
from .precision import Map, format_of, fused, same, staged, via, with_value


def draw_quantised(number: int) -> Tensors:
    x = torch.randn(8, 1024)
    return {
        "x": x.relu() if number % 2 else x * (1 + number),
        "codes": (2.5 * torch.randn(16, 64, 24)).round().clamp(-8, 7),
        "scales": 0.01 * (1 + 0.3 * torch.rand(16, 1, 24)),
    }


def dequantised(
    t: Tensors,
    store: Map = same,
    tile: int = 1024,
    keep: Map = same,
    codes: Map = same,
    scales: Map = same,
) -> Tensor:
    w = (codes(t["codes"]) * scales(t["scales"])).reshape(1024, 24)
    return tiled_product(store(t["x"]), store(w), tile, keep)


def scaled_after(t: Tensors) -> Tensor:
    return (t["x"].reshape(8, 16, 64).transpose(0, 1) @ t["codes"] * t["scales"]).sum(0)


QUANTISED = Subject(
    "group_quantised_matmul",
    draw_quantised,
    dequantised,
    sound={
        "fused": fused(dequantised),
        "marlin": staged(dequantised, tile=16),
        "wide_tiles": fused(dequantised, tile=128),
        "scaled_after": fused(scaled_after),
    },
    faults={
        "narrow_accumulator": lossy(
            lambda t: staged(dequantised, tile=8, keep=via(format_of(t)))(t), HALVES
        ),
        "last_group_stale_scale": coherent(
            fused(dequantised, scales=lambda x: stale_tail(x, 1, 0))
        ),
        "last_column_stale_scale": confined(fused(dequantised, scales=lambda x: stale_tail(x, 1))),
        "symmetric_clamp": confined(fused(dequantised, codes=lambda x: x.clamp(min=-7))),
        "f16_scales": lossy(fused(dequantised, scales=via(torch.float16)), F32),
    }
    | tensor_core_faults(dequantised),
    frozen=("codes",),
)


def draw_experts(number: int) -> Tensors:
    # The routing is an input, so that a near tie cannot send a token elsewhere.
    logits = torch.randn(36, 4) * (1 + 0.3 * number)
    return {
        "x": torch.randn(36, 48) * (0.5 + 0.3 * number),
        "logits": logits,
        "chosen": torch.zeros(36, 4).scatter(1, logits.topk(2).indices, 1),
        "w1": weight(4 * 40, 48).reshape(4, 40, 48),
        "w2": weight(4 * 48, 40).reshape(4, 48, 40),
    }


def routing(t: Tensors, total: Map = same) -> Tensor:
    p = t["logits"].softmax(-1) * t["chosen"]
    return (p / total(p.sum(-1, keepdim=True))).T.unsqueeze(-1)


def experts(
    t: Tensors, store: Map = same, total: Map = same, gates: Map = same, early: bool = False
) -> Tensor:
    hidden = F.silu(store(store(t["x"]) @ store(t["w1"]).mT))
    gate = gates(routing(t, total))
    if early:
        return store(store(hidden * gate) @ store(t["w2"]).mT).sum(0)
    return (store(store(hidden) @ store(t["w2"]).mT) * gate).sum(0)


def gathered_experts(t: Tensors) -> Tensor:
    y, gates = torch.zeros_like(t["x"]), routing(t)
    for expert in range(4):
        rows = t["chosen"][:, expert].nonzero()[:, 0]
        out = F.linear(F.silu(F.linear(t["x"][rows], t["w1"][expert])), t["w2"][expert])
        y = y.index_add(0, rows, out * gates[expert, rows])
    return y


def over_capacity(gates: Tensor) -> Tensor:
    """The first expert drops its last token."""
    last = gates[0, :, 0].nonzero()[-1]
    return torch.cat([gates[:1].index_fill(1, last, 0), gates[1:]])


EXPERTS = Subject(
    "mixture_of_experts",
    draw_experts,
    experts,
    sound={
        "gathered": gathered_experts,
        "fused": fused(experts),
        "grouped_gemm": staged(experts),
        "gate_before_second_product": staged(experts, early=True),
    },
    faults={
        "not_renormalised": coherent(fused(experts, total=torch.ones_like), draws=(4, 5)),
        "epsilon_in_total": coherent(fused(experts, total=lambda x: x + 1e-5), F32),
        "constant_total_in_backward": coherent(fused(experts, total=Tensor.detach)),
        "token_dropped": confined(fused(experts, gates=over_capacity)),
        "bf16_gates": lossy(fused(experts, gates=via(torch.bfloat16)), ("f32", "f16")),
    }
    | tensor_core_faults(experts),
    frozen=("chosen",),
)


def draw_momentum(number: int) -> Tensors:
    shared = torch.randn(24, 2) @ torch.randn(2, 56)
    return {"g": (torch.randn(24, 56) + 0.1 * number * shared) * (0.02 + 0.1 * number)}


def newton_schulz(
    t: Tensors,
    store: Map = same,
    coefficients: tuple[float, float, float] = (3.4445, -4.7750, 2.0315),
    horner: bool = False,
    norm: Map = same,
    gram: Map = same,
) -> Tensor:
    """Muon's orthogonalisation."""
    a, b, c = coefficients
    x = store(t["g"] / norm(t["g"].square().sum().sqrt()))
    for _ in range(5):
        square = store(gram(x @ x.T))
        if horner:
            x = store(a * x + square @ store(b * x + c * (square @ x)))
        else:
            x = store(a * x + store(b * square + c * (square @ square)) @ x)
    return x


def addmm_newton_schulz(t: Tensors) -> Tensor:
    x: Tensor = t["g"] / torch.linalg.norm(t["g"])
    for _ in range(5):
        square = x @ x.T
        polynomial = torch.addmm(square, square, square, beta=-4.7750, alpha=2.0315)
        x = torch.addmm(x, polynomial, x, beta=3.4445)
    return x


NEWTON_SCHULZ = Subject(
    "newton_schulz",
    draw_momentum,
    newton_schulz,
    sound={
        "addmm": addmm_newton_schulz,
        "fused": fused(newton_schulz),
        "epilogues": staged(newton_schulz),
        "horner": staged(newton_schulz, horner=True),
        "mirrored_triangle": staged(newton_schulz, gram=lambda x: x.tril() + x.tril(-1).T),
    },
    faults={
        "short_coefficients": coherent(
            fused(newton_schulz, coefficients=(3.44, -4.78, 2.03)), ("f32", "f16")
        ),
        "swapped_digits": coherent(fused(newton_schulz, coefficients=(3.4445, -4.7750, 2.0135))),
        "norm_with_margin": coherent(fused(newton_schulz, norm=lambda x: 1.02 * x), ("f32", "f16")),
        "constant_norm_in_backward": coherent(fused(newton_schulz, norm=Tensor.detach), F32),
    }
    | tensor_core_faults(newton_schulz),
)


def draw_triangle(number: int) -> Tensors:
    return {
        "z": torch.randn(20, 20, 12) * (0.5 + 0.3 * number) + 0.1 * number,
        **{name: weight(12, 12) for name in ("left", "right", "left_gate", "right_gate")},
    }


def triangle(
    t: Tensors, store: Map = same, sigmoid: Map = torch.sigmoid, tile: int = 20, edges: Map = same
) -> Tensor:
    """AlphaFold's multiplicative update by outgoing edges."""
    z = store(t["z"])
    a, b = (
        store(sigmoid(z @ store(t[f"{side}_gate"])) * (z @ store(t[side]))).permute(2, 0, 1)
        for side in ("left", "right")
    )
    return tiled_product(edges(a), b.mT, tile).permute(1, 2, 0)


def hard_backward_sigmoid(x: Tensor) -> Tensor:
    return with_value(F.hardsigmoid(1.5 * x), torch.sigmoid(x))


TRIANGLE = Subject(
    "triangle_update",
    draw_triangle,
    triangle,
    sound={
        "fused": fused(triangle),
        "two_kernels": staged(triangle),
        "tiled_exp2": staged(triangle, tile=8, sigmoid=sigmoid_by_exp2),
        "gate_by_tanh": fused(triangle, sigmoid=lambda x: 0.5 + 0.5 * torch.tanh(0.5 * x)),
    },
    faults={
        "last_edge_missed": coherent(fused(triangle, edges=partial(without_tail, count=1))),
        "last_row_no_gradient": confined(
            fused(triangle, edges=lambda x: no_tail_gradient(x, 1, 1))
        ),
        "hard_gate_in_backward": coherent(fused(triangle, sigmoid=hard_backward_sigmoid)),
        "gate_clamped": confined(
            fused(triangle, sigmoid=lambda x: x.clamp(-4, 4).sigmoid()), (4, 5)
        ),
    }
    | tensor_core_faults(triangle),
)

SUBJECTS = [QUANTISED, EXPERTS, NEWTON_SCHULZ, TRIANGLE]
