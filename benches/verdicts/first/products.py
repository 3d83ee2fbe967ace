"""Matrix products, alone and with a bias."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    Operation,
    Unary,
    altered,
    bf16,
    e4m3,
    fused,
    fused_kernel,
    int8,
    scaled,
    tf32,
    toward_zero,
    truncating,
    truncating_kernel,
    wide,
    with_backward,
)


def both_ways(product: Binary) -> Binary:
    """Uses one way of multiplying for the result and for both gradients."""
    return with_backward(product, lambda dy, _, a, b: (product(dy, b.mT), product(a.mT, dy)))


def parts(a: Tensor, b: Tensor, step: int) -> list[Tensor]:
    return [
        x @ y
        for x, y in zip(torch.split(wide(a), step, -1), torch.split(wide(b), step, -2), strict=True)
    ]


def in_steps(step: int) -> Binary:
    return both_ways(lambda a, b: torch.as_tensor(sum(parts(a, b, step))).to(a.dtype))


@both_ways
def backwards(a: Tensor, b: Tensor) -> Tensor:
    return fused(torch.matmul)(a.flip(-1), b.flip(-2))


@both_ways
def narrow_accumulator(a: Tensor, b: Tensor) -> Tensor:
    total = torch.zeros((), dtype=a.dtype)
    for part in parts(a, b, 4):
        total = (total + part).to(a.dtype)
    return total


@both_ways
def truncating_accumulator(a: Tensor, b: Tensor) -> Tensor:
    total = torch.zeros(())
    for part in parts(a.double(), b.double(), 1):
        total = toward_zero(total + part, torch.float32)
    return total


def with_operands(narrow: Unary) -> Binary:
    return both_ways(lambda a, b: narrow(a) @ narrow(b.mT).mT)


def as_linear(product: Binary) -> Operation:
    def run(x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
        y = product(x, w.mT)
        return y if b is None else y + b

    return run


def matmul(product: Binary) -> Kernel:
    return lambda t: product(t["a"], t["b"])


def without_last_term(a: Tensor, b: Tensor, rows: slice) -> Tensor:
    return scaled(a, 0, (rows, -1)) @ b


MATMUL = Subject(
    "matmul",
    lambda number: {
        "a": draws.features(number, 48, 256),
        "b": draws.weight(40, 256).T.contiguous(),
    },
    matmul(torch.matmul),
    sound={
        "left_to_right": matmul(in_steps(1)),
        "split_sums": matmul(in_steps(32)),
        "backwards": matmul(backwards),
    },
    faults={
        "scale_1_percent": Fault(Kind.COHERENT, matmul(fused(lambda a, b: 1.01 * (a @ b)))),
        "gradient_scale_2_percent": Fault(
            Kind.COHERENT, matmul(lambda a, b: a @ altered(b, gradient=lambda g: g * 0.98))
        ),
        "last_term_dropped_in_a_tile": Fault(
            Kind.CONFINED, matmul(partial(without_last_term, rows=slice(40, None)))
        ),
        "last_term_dropped_in_a_row": Fault(
            Kind.CONFINED, matmul(partial(without_last_term, rows=slice(47, None)))
        ),
        "one_element_10_percent": Fault(
            Kind.CONFINED, matmul(fused(lambda a, b: scaled(a @ b, 1.1, (47, 39))))
        ),
        "column_2_percent": Fault(
            Kind.CONFINED, matmul(fused(lambda a, b: scaled(a @ b, 1.02, (..., 17))))
        ),
        "tf32": Fault(Kind.LOST_PRECISION, matmul(with_operands(tf32)), F32),
        "bf16_operands": Fault(Kind.LOST_PRECISION, matmul(with_operands(bf16)), FINER_THAN_BF16),
        "int8_operands": Fault(Kind.LOST_PRECISION, matmul(with_operands(int8))),
        "narrow_accumulator": Fault(Kind.LOST_PRECISION, matmul(narrow_accumulator), SIXTEEN_BITS),
        "truncated": Fault(Kind.BIASED_ROUNDING, matmul(truncating(torch.matmul)), SIXTEEN_BITS),
        "truncating_accumulator": Fault(Kind.BIASED_ROUNDING, matmul(truncating_accumulator), F32),
    },
)


def draw_linear(number: int) -> Tensors:
    return {"x": draws.features(number, 64, 200), "w": draws.weight(72, 200), "b": draws.bias(72)}


def linear(operation: Operation) -> Kernel:
    return lambda t: operation(t["x"], t["w"], t["b"])


def from_bias(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return sum(parts(x, w.T, 8), b)


def bias_gradient_without_last_row(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return x @ w.T + torch.cat([b.expand(len(x) - 1, -1), b.detach()[None]])


LINEAR = Subject(
    "linear",
    draw_linear,
    linear(F.linear),
    sound={
        "unfused": linear(as_linear(torch.matmul)),
        "from_bias": fused_kernel(linear(from_bias)),
        "split_sums": linear(as_linear(in_steps(64))),
    },
    faults={
        "bias_3_percent": Fault(
            Kind.COHERENT, linear(fused(lambda x, w, b: F.linear(x, w, 0.97 * b)))
        ),
        "weights_1_percent": Fault(
            Kind.COHERENT, linear(fused(lambda x, w, b: F.linear(x, 0.99 * w, b)))
        ),
        "one_bias_missing": Fault(
            Kind.CONFINED, linear(lambda x, w, b: F.linear(x, w, scaled(b, 0, -1)))
        ),
        "bias_gradient_without_last_row": Fault(
            Kind.CONFINED, linear(fused(bias_gradient_without_last_row))
        ),
        "tile_1_percent": Fault(
            Kind.CONFINED,
            linear(fused(lambda *xs: scaled(F.linear(*xs), 1.01, (slice(48, 64), slice(0, 16))))),
        ),
        "tf32": Fault(Kind.LOST_PRECISION, linear(as_linear(with_operands(tf32))), F32),
        "e4m3_weights": Fault(Kind.LOST_PRECISION, linear(lambda x, w, b: F.linear(x, e4m3(w), b))),
        "bf16_bias": Fault(
            Kind.LOST_PRECISION, linear(lambda x, w, b: F.linear(x, w, bf16(b))), FINER_THAN_BF16
        ),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION, linear(as_linear(narrow_accumulator)), SIXTEEN_BITS
        ),
        "truncated": Fault(Kind.BIASED_ROUNDING, truncating_kernel(linear(F.linear)), SIXTEEN_BITS),
    },
    f32_file=True,
)

SUBJECTS = [MATMUL, LINEAR]
