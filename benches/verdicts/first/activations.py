"""GELU alone, and feed-forward blocks with GELU and with SwiGLU."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws, products
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    LOG2_E,
    SIXTEEN_BITS,
    Binary,
    Operation,
    Unary,
    altered,
    bf16,
    e4m3,
    fused,
    int8,
    scaled,
    tf32,
    truncating,
)
from .products import as_linear


def tanh_from_exponentials(x: Tensor) -> Tensor:
    # The clamp keeps the power finite, and changes nothing that f64 can see.
    return 1 - 2 / ((2 * x.clamp(-20, 20)).exp() + 1)


def tanh_by_fraction(x: Tensor) -> Tensor:
    """A short Padé approximation, good to about 1e-3."""
    x = x.clamp(-3.64, 3.64)
    square = x * x
    return x * (945 + square * (105 + square)) / (945 + square * (420 + 15 * square))


def tanh_argument(x: Tensor, cubic: float = 0.044715) -> Tensor:
    return math.sqrt(2 / math.pi) * (x + cubic * x * x * x)


def tanh_gelu(x: Tensor, tanh: Unary = torch.tanh, cubic: float = 0.044715) -> Tensor:
    return 0.5 * x * (1 + tanh(tanh_argument(x, cubic)))


def erf_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


def quick_gelu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(1.702 * x)


def silu_by_exp2(x: Tensor) -> Tensor:
    return x / (1 + torch.exp2(-LOG2_E * x.clamp_min(-40)))


def of_x(function: Unary) -> Kernel:
    return lambda t: function(t["x"])


GELU = Subject(
    "tanh_gelu",
    lambda number: {"x": torch.randn(32, 256) * (1, 3, 0.5, 0.05, 2, 1.5)[number]},
    of_x(partial(F.gelu, approximate="tanh")),
    sound={
        "fused": of_x(fused(tanh_gelu)),
        "unfused": of_x(tanh_gelu),
        "from_exponentials": of_x(fused(partial(tanh_gelu, tanh=tanh_from_exponentials))),
        "from_sigmoid": of_x(fused(lambda x: x * torch.sigmoid(2 * tanh_argument(x)))),
    },
    faults={
        "erf_form": Fault(Kind.COHERENT, of_x(fused(erf_gelu))),
        "quick_gelu": Fault(Kind.COHERENT, of_x(fused(quick_gelu))),
        "mistyped_cubic": Fault(Kind.COHERENT, of_x(fused(partial(tanh_gelu, cubic=0.047415)))),
        "pade_tanh": Fault(Kind.COHERENT, of_x(fused(partial(tanh_gelu, tanh=tanh_by_fraction)))),
        "slope_of_tanh_3_percent": Fault(
            Kind.COHERENT,
            of_x(
                fused(
                    partial(
                        tanh_gelu, tanh=lambda x: altered(x.tanh(), gradient=lambda g: g * 0.97)
                    )
                )
            ),
        ),
        "last_column_2_percent": Fault(
            Kind.CONFINED, of_x(fused(lambda x: scaled(tanh_gelu(x), 0.98, (..., -1))))
        ),
        "bf16_tanh": Fault(
            Kind.LOST_PRECISION,
            of_x(fused(partial(tanh_gelu, tanh=lambda x: bf16(x.tanh())))),
            FINER_THAN_BF16,
        ),
        "truncated": Fault(Kind.BIASED_ROUNDING, of_x(truncating(tanh_gelu)), SIXTEEN_BITS),
    },
    f32_file=True,
)


def draw_mlp(number: int) -> Tensors:
    return {
        "x": draws.features(number, 32, 48),
        "up": draws.weight(128, 48),
        "up_bias": draws.bias(128),
        "down": draws.weight(48, 128),
        "down_bias": draws.bias(48),
    }


def mlp(activation: Unary = F.gelu, linear: Operation = F.linear) -> Kernel:
    def run(t: Tensors) -> Tensor:
        hidden = activation(linear(t["x"], t["up"], t["up_bias"]))
        return linear(hidden, t["down"], t["down_bias"])

    return run


GELU_MLP = Subject(
    "gelu_mlp",
    draw_mlp,
    mlp(),
    sound={
        "unfused": mlp(erf_gelu, as_linear(torch.matmul)),
        "split_sums": mlp(linear=as_linear(products.in_steps(16))),
        "from_erfc": mlp(fused(lambda x: 0.5 * x * torch.erfc(-x / math.sqrt(2)))),
    },
    faults={
        "tanh_form": Fault(Kind.COHERENT, mlp(fused(tanh_gelu)), FINER_THAN_BF16),
        "quick_gelu": Fault(Kind.COHERENT, mlp(fused(quick_gelu))),
        "hidden_1_percent": Fault(Kind.COHERENT, mlp(fused(lambda x: F.gelu(1.01 * x)))),
        "slope_of_quick_gelu": Fault(
            Kind.COHERENT, mlp(lambda x: altered(fused(quick_gelu)(x), lambda _: F.gelu(x)))
        ),
        "last_unit_dropped_in_a_tile": Fault(
            Kind.CONFINED, mlp(lambda x: scaled(F.gelu(x), 0, (slice(24, None), -1)))
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION, mlp(linear=as_linear(products.with_operands(tf32))), F32
        ),
        "row_2_percent": Fault(Kind.CONFINED, mlp(fused(lambda x: scaled(F.gelu(x), 1.02, 13)))),
        "int8_hidden": Fault(Kind.LOST_PRECISION, mlp(lambda x: int8(F.gelu(x)))),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION, mlp(linear=as_linear(products.narrow_accumulator)), SIXTEEN_BITS
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING, mlp(truncating(F.gelu), truncating(F.linear)), SIXTEEN_BITS
        ),
    },
)


def draw_swiglu(number: int) -> Tensors:
    weights = {"gate": (96, 48), "up": (96, 48), "down": (48, 96)}
    # Squares of the smallest features would be subnormal in f16.
    x = draws.features(number, 32, 48) * (10 if number == draws.SMALL else 1)
    return {"x": x} | {name: draws.weight(*shape) for name, shape in weights.items()}


def gated(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def gated_without_sigmoid_slope(gate: Tensor, up: Tensor) -> Tensor:
    return gate * gate.sigmoid().detach() * up


def swiglu(combine: Binary = gated, linear: Operation = F.linear) -> Kernel:
    return lambda t: linear(combine(linear(t["x"], t["gate"]), linear(t["x"], t["up"])), t["down"])


SWIGLU_MLP = Subject(
    "swiglu_mlp",
    draw_swiglu,
    swiglu(),
    sound={
        "unfused": swiglu(lambda gate, up: gate * gate.sigmoid() * up),
        "fused_gate": swiglu(fused(lambda gate, up: gate * gate.sigmoid() * up)),
        "exp2": swiglu(lambda gate, up: fused(silu_by_exp2)(gate) * up),
        "backwards": swiglu(linear=as_linear(products.backwards)),
    },
    faults={
        "sigmoid_3_percent": Fault(
            Kind.COHERENT, swiglu(fused(lambda gate, up: gate * (1.03 * gate).sigmoid() * up))
        ),
        "no_sigmoid_slope": Fault(Kind.COHERENT, swiglu(fused(gated_without_sigmoid_slope))),
        "up_gradient_2_percent": Fault(
            Kind.COHERENT,
            swiglu(lambda gate, up: gated(gate, altered(up, gradient=lambda g: g * 1.02))),
        ),
        "row_3_percent": Fault(Kind.CONFINED, swiglu(lambda *xs: scaled(gated(*xs), 0.97, 9))),
        "one_unit_dropped": Fault(
            Kind.CONFINED, swiglu(lambda *xs: scaled(gated(*xs), 0, (..., -1)))
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION, swiglu(linear=as_linear(products.with_operands(tf32))), F32
        ),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION, swiglu(linear=as_linear(products.narrow_accumulator)), SIXTEEN_BITS
        ),
        "e4m3_hidden": Fault(Kind.LOST_PRECISION, swiglu(lambda *xs: e4m3(gated(*xs)))),
        "bf16_gate": Fault(
            Kind.LOST_PRECISION, swiglu(lambda gate, up: gated(bf16(gate), up)), FINER_THAN_BF16
        ),
        "truncated_gate": Fault(Kind.BIASED_ROUNDING, swiglu(truncating(gated)), SIXTEEN_BITS),
    },
    f32_file=True,
)

SUBJECTS = [GELU, GELU_MLP, SWIGLU_MLP]
