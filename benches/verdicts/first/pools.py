"""A max pool, and then an average pool whose windows overlap."""

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject
from torch import Tensor

from . import draws
from .arithmetic import (
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Unary,
    altered,
    bf16,
    fused,
    int8,
    scaled,
    truncating,
)

WINDOW = 5


def average(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, WINDOW, 1, WINDOW // 2)


def taps(x: Tensor) -> list[Tensor]:
    padded, size = F.pad(x, (WINDOW // 2,) * 4), x.shape[-1]
    return [padded[..., i : i + size, j : j + size] for i in range(WINDOW) for j in range(WINDOW)]


def tap_by_tap(x: Tensor) -> Tensor:
    first, *rest = reversed(taps(x))
    return sum(rest, first) * (1 / WINDOW**2)


def axis_by_axis(x: Tensor) -> Tensor:
    rows = F.avg_pool2d(x, (1, WINDOW), 1, (0, WINDOW // 2))
    return F.avg_pool2d(rows, (WINDOW, 1), 1, (WINDOW // 2, 0))


def by_convolution(x: Tensor) -> Tensor:
    weight = x.new_full((x.shape[1], 1, WINDOW, WINDOW), 1 / WINDOW**2)
    return F.conv2d(x, weight, padding=WINDOW // 2, groups=x.shape[1])


def pools(mean: Unary) -> Kernel:
    return lambda t: mean(F.max_pool2d(t["x"], 2))


def last_tap_dropped_in_a_row(x: Tensor) -> Tensor:
    *others, last = taps(x)
    return torch.stack([*others, scaled(last, 0, (0, 0, 3))]).mean(0)


POOLS = Subject(
    "pools",
    lambda number: {"x": draws.features(number, 2, 8, 24, 24, channels=1)},
    pools(average),
    sound={
        "tap_by_tap": pools(fused(tap_by_tap)),
        "axis_by_axis": pools(axis_by_axis),
        "by_convolution": pools(fused(by_convolution)),
    },
    faults={
        "n_minus_1": Fault(Kind.COHERENT, pools(fused(lambda x: average(x) * (25 / 24)))),
        "gradient_1_percent": Fault(
            Kind.COHERENT, pools(fused(lambda x: average(altered(x, gradient=lambda g: g * 1.01))))
        ),
        "one_channel_2_percent": Fault(
            Kind.CONFINED, pools(fused(lambda x: scaled(average(x), 0.98, (1, 7))))
        ),
        "padding_not_counted": Fault(
            Kind.CONFINED, pools(lambda x: F.avg_pool2d(x, WINDOW, 1, 2, count_include_pad=False))
        ),
        "last_tap_dropped_in_a_row": Fault(Kind.CONFINED, pools(fused(last_tap_dropped_in_a_row))),
        "narrow_accumulator": Fault(Kind.LOST_PRECISION, pools(tap_by_tap), SIXTEEN_BITS),
        "bf16_inputs": Fault(
            Kind.LOST_PRECISION, pools(lambda x: average(bf16(x))), FINER_THAN_BF16
        ),
        "int8_inputs": Fault(Kind.LOST_PRECISION, pools(lambda x: average(int8(x)))),
        "truncated": Fault(Kind.BIASED_ROUNDING, pools(truncating(average)), SIXTEEN_BITS),
    },
)

SUBJECTS = [POOLS]
