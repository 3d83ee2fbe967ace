"""Short ways to label a fault, and faults that many kernels can have."""

from collections.abc import Collection

import torch
from subject import DRAWS, FORMATS, Fault, Kernel, Kind
from torch import Tensor

from .precision import Formula, chopped, chopped_stages, chopped_tf32, fused, tf32, via

F32 = ("f32",)
HALVES = ("bf16", "f16")
EVERY_FORMAT = tuple(FORMATS)
EVERY_DRAW = range(DRAWS)


def coherent(
    kernel: Kernel, formats: Collection[str] = EVERY_FORMAT, draws: Collection[int] = EVERY_DRAW
) -> Fault:
    return Fault(Kind.COHERENT, kernel, formats, draws)


def confined(kernel: Kernel, draws: Collection[int] = EVERY_DRAW) -> Fault:
    return Fault(Kind.CONFINED, kernel, draws=draws)


def lossy(kernel: Kernel, formats: Collection[str], draws: Collection[int] = EVERY_DRAW) -> Fault:
    return Fault(Kind.LOST_PRECISION, kernel, formats, draws)


def truncated_result(formula: Formula, **options: object) -> dict[str, Fault]:
    return {"truncated_result": Fault(Kind.BIASED_ROUNDING, chopped(formula, **options), HALVES)}


def storage_faults(formula: Formula, **options: object) -> dict[str, Fault]:
    return {
        "bf16_buffers": lossy(fused(formula, store=via(torch.bfloat16), **options), ("f32", "f16")),
        "truncated_stores": Fault(Kind.BIASED_ROUNDING, chopped_stages(formula, **options), HALVES),
    }


def tensor_core_faults(formula: Formula, **options: object) -> dict[str, Fault]:
    """For formulas that store the operands of their products."""
    return storage_faults(formula, **options) | {
        "tf32": lossy(fused(formula, store=tf32, **options), F32),
        "truncated_tf32": Fault(
            Kind.BIASED_ROUNDING, fused(formula, store=chopped_tf32, **options), F32
        ),
    }


def without_tail(x: Tensor, count: int, dim: int = -1) -> Tensor:
    """What a masked load gives when its bound is short by `count`."""
    return x.index_fill(dim, torch.arange(x.shape[dim] - count, x.shape[dim]), 0)


def stale_tail(x: Tensor, count: int, dim: int = -1) -> Tensor:
    """The last tile repeats the one before it, as when a pointer is not advanced."""
    index = torch.arange(x.shape[dim])
    index[-count:] -= count
    return x.index_select(dim, index)


def no_tail_gradient(x: Tensor, count: int, dim: int = -1) -> Tensor:
    """The backward grid is too small to reach the last `count` places."""
    size = x.shape[dim] - count
    return torch.cat([x.narrow(dim, 0, size), x.narrow(dim, size, count).detach()], dim)
