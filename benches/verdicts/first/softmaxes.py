"""Softmax, its logarithm, and cross-entropy."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws
from .arithmetic import (
    FINER_THAN_BF16,
    LOG2_E,
    SIXTEEN_BITS,
    Unary,
    altered,
    bf16,
    fused,
    row_sum,
    scaled,
    sum_in_lanes,
    truncating,
    truncating_kernel,
    wide,
    with_backward,
)


def shifted(x: Tensor) -> Tensor:
    return x - x.detach().amax(-1, keepdim=True)


def exp_by_exp2(x: Tensor) -> Tensor:
    return torch.exp2(x * LOG2_E)


def exp_by_cubic(x: Tensor) -> Tensor:
    """A short polynomial for the fraction of the exponent, good to about 1e-3."""
    whole = (x.detach() * LOG2_E).round()
    rest = x - whole / LOG2_E
    return torch.exp2(whole) * (1 + rest * (1 + rest * (0.5 + rest / 6)))


def softmax(x: Tensor, exp: Unary = torch.exp, total: Unary = row_sum) -> Tensor:
    powers = exp(shifted(x))
    return powers / total(powers)


def log_softmax(x: Tensor, exp: Unary = torch.exp, total: Unary = row_sum) -> Tensor:
    x = shifted(x)
    return x - total(exp(x)).log()


def online_statistics(x: Tensor, stale_from: int | None = None) -> tuple[Tensor, Tensor]:
    """The maximum and the sum. From the tile `stale_from`, the sum is not rescaled."""
    peak, total = x.detach()[..., :1], torch.zeros_like(x[..., :1])
    for index, tile in enumerate(torch.split(x, 16, -1)):
        higher = torch.maximum(peak, tile.detach().amax(-1, keepdim=True))
        if stale_from is None or index < stale_from:
            total = total * (peak - higher).exp()
        peak, total = higher, total + row_sum((tile - higher).exp())
    return peak, total


def online_softmax(x: Tensor, stale_from: int | None = None) -> Tensor:
    peak, total = online_statistics(x, stale_from)
    return (x - peak).exp() * total.reciprocal()


def online_log_softmax(x: Tensor, stale_from: int | None = None) -> Tensor:
    peak, total = online_statistics(x, stale_from)
    return (x - peak) - total.log()


def sum_without_last(x: Tensor) -> Tensor:
    return row_sum(scaled(x, 0, (..., -1)))


def with_narrow_sum(function: partial[Tensor], x: Tensor) -> Tensor:
    return function(wide(x), total=partial(sum_in_lanes, dtype=x.dtype)).to(x.dtype)


def softmax_with_projection(share: float) -> Unary:
    """The backward pass from the stored result, which takes off `share` of what it should."""
    slope = fused(lambda dy, y: y * (dy - share * row_sum(dy * y)))
    return with_backward(lambda x: x.softmax(-1), lambda dy, y, _: (slope(dy, y),))


def of_x(function: Unary) -> Kernel:
    return lambda t: function(t["x"])


SOFTMAX = Subject(
    "softmax",
    lambda number: {"x": draws.logits(number, 32, 300)},
    of_x(lambda x: x.softmax(-1)),
    sound={
        "fused": of_x(fused(softmax)),
        "unfused": of_x(softmax),
        "exp2": of_x(fused(partial(softmax, exp=exp_by_exp2))),
        "online": of_x(fused(online_softmax)),
        "from_stored_result": of_x(softmax_with_projection(1)),
    },
    faults={
        "temperature_1_percent": Fault(Kind.COHERENT, of_x(fused(lambda x: softmax(1.01 * x)))),
        "epsilon_in_sum": Fault(
            Kind.COHERENT, of_x(fused(partial(softmax, total=lambda p: row_sum(p) + 0.01)))
        ),
        "cubic_exp": Fault(
            Kind.COHERENT, of_x(fused(partial(softmax, exp=exp_by_cubic))), FINER_THAN_BF16
        ),
        "projection_5_percent": Fault(Kind.COHERENT, of_x(softmax_with_projection(0.95))),
        "last_term_dropped": Fault(
            Kind.CONFINED, of_x(fused(partial(softmax, total=sum_without_last)))
        ),
        "stale_maximum": Fault(Kind.CONFINED, of_x(fused(partial(online_softmax, stale_from=17)))),
        "tile_temperature_3_percent": Fault(
            Kind.CONFINED, of_x(fused(lambda x: softmax(scaled(shifted(x), 1.03, slice(24, None)))))
        ),
        "row_2_percent": Fault(Kind.CONFINED, of_x(fused(lambda x: scaled(softmax(x), 1.02, 20)))),
        "narrow_sum": Fault(
            Kind.LOST_PRECISION, of_x(partial(with_narrow_sum, partial(softmax))), SIXTEEN_BITS
        ),
        "bf16_powers": Fault(
            Kind.LOST_PRECISION,
            of_x(fused(partial(softmax, exp=lambda x: bf16(x.exp())))),
            FINER_THAN_BF16,
        ),
        "truncated": Fault(Kind.BIASED_ROUNDING, of_x(truncating(softmax)), SIXTEEN_BITS),
    },
)

LOG_SOFTMAX = Subject(
    "log_softmax",
    lambda number: {"x": draws.logits(number, 24, 500)},
    of_x(lambda x: x.log_softmax(-1)),
    sound={
        "fused": of_x(fused(log_softmax)),
        "unfused": of_x(log_softmax),
        "exp2": of_x(fused(partial(log_softmax, exp=exp_by_exp2))),
        "online": of_x(fused(online_log_softmax)),
    },
    faults={
        "temperature_1_percent": Fault(Kind.COHERENT, of_x(fused(lambda x: log_softmax(0.99 * x)))),
        "sum_2_percent": Fault(
            Kind.COHERENT, of_x(fused(partial(log_softmax, total=lambda p: 1.02 * row_sum(p))))
        ),
        "row_temperature_2_percent": Fault(
            Kind.CONFINED, of_x(fused(lambda x: log_softmax(scaled(x, 1.02, 5))))
        ),
        "gradient_1_percent": Fault(
            Kind.COHERENT,
            of_x(fused(lambda x: log_softmax(altered(x, gradient=lambda g: g * 1.01)))),
        ),
        "tail_dropped": Fault(
            Kind.CONFINED, of_x(fused(partial(log_softmax, total=lambda p: row_sum(p[:, :496]))))
        ),
        "stale_maximum": Fault(
            Kind.CONFINED, of_x(fused(partial(online_log_softmax, stale_from=28)))
        ),
        "narrow_sum": Fault(
            Kind.LOST_PRECISION, of_x(partial(with_narrow_sum, partial(log_softmax))), SIXTEEN_BITS
        ),
        "bf16_logits": Fault(
            Kind.LOST_PRECISION, of_x(fused(lambda x: log_softmax(bf16(x)))), FINER_THAN_BF16
        ),
        "truncated": Fault(Kind.BIASED_ROUNDING, of_x(truncating(log_softmax)), SIXTEEN_BITS),
    },
    f32_file=True,
)


def draw_classes(number: int) -> Tensors:
    return {"x": draws.logits(number, 1000, 20), "labels": torch.randint(20, (1000,))}


def cross_entropy(logarithms: Unary) -> Kernel:
    return lambda t: -logarithms(t["x"]).gather(1, t["labels"][:, None])[:, 0]


def smoothed(x: Tensor) -> Tensor:
    logarithms = log_softmax(x)
    return 0.99 * logarithms + 0.01 * logarithms.mean(-1, keepdim=True)


def with_small_gradients_flushed(x: Tensor) -> Tensor:
    return log_softmax(altered(x, gradient=lambda g: g * (g.abs() > 2**-9)))


CROSS_ENTROPY = Subject(
    "cross_entropy",
    draw_classes,
    lambda t: F.cross_entropy(t["x"], t["labels"], reduction="none"),
    sound={
        "fused": cross_entropy(fused(log_softmax)),
        "unfused": cross_entropy(log_softmax),
        "exp2": cross_entropy(fused(partial(log_softmax, exp=exp_by_exp2))),
        "online": cross_entropy(fused(online_log_softmax)),
    },
    faults={
        "loss_1_percent": Fault(
            Kind.COHERENT, cross_entropy(fused(lambda x: 1.01 * log_softmax(x)))
        ),
        "smoothing_left_on": Fault(Kind.COHERENT, cross_entropy(fused(smoothed))),
        "soft_cap_left_on": Fault(
            Kind.COHERENT, cross_entropy(fused(lambda x: log_softmax(50 * (x / 50).tanh())))
        ),
        "small_gradients_flushed": Fault(
            Kind.LOST_PRECISION, cross_entropy(fused(with_small_gradients_flushed))
        ),
        "softmax_gradient_2_percent": Fault(
            Kind.COHERENT,
            cross_entropy(
                fused(
                    partial(
                        log_softmax,
                        total=lambda p: altered(row_sum(p), gradient=lambda g: g * 0.98),
                    )
                )
            ),
        ),
        "last_rows_lose_a_class": Fault(
            Kind.CONFINED,
            cross_entropy(
                fused(
                    partial(
                        log_softmax, total=lambda p: row_sum(scaled(p, 0, (slice(992, None), -1)))
                    )
                )
            ),
        ),
        "bf16_logits": Fault(
            Kind.LOST_PRECISION,
            cross_entropy(fused(lambda x: log_softmax(bf16(x)))),
            FINER_THAN_BF16,
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING, truncating_kernel(cross_entropy(log_softmax)), SIXTEEN_BITS
        ),
    },
)

SUBJECTS = [SOFTMAX, LOG_SOFTMAX, CROSS_ENTROPY]
