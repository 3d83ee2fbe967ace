"""Losses with one value for each row, and logsumexp."""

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
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    in_region,
    lossy,
    narrow_sum,
    scaled,
    scaled_backward,
    scaled_in,
    sum_without_last,
    truncating,
)
from .sound_ops import (
    Op,
    exp_by_exp2,
    fused,
    lane_sum,
    row_sum,
)

ROWS, CLASSES = 130, 77


def draw_logits(number: int) -> Tensors:
    return {"x": activations(number, ROWS, CLASSES)}


def logsumexp(x: Tensor, exp: Op = torch.exp, total: Op = row_sum, log: Op = torch.log) -> Tensor:
    peak = x.detach().amax(-1, keepdim=True)
    return peak + log(total(exp(x - peak)))


def logsumexp_by(**ops: Op) -> Op:
    return lambda t: logsumexp(t["x"], **ops)


def logsumexp_by_tiles(t: Tensors) -> Tensor:
    return logsumexp(torch.cat([logsumexp(tile) for tile in torch.split(t["x"], 16, -1)], -1))


def draw_kl(number: int) -> Tensors:
    return draw_logits(number) | {"teacher": torch.randn(ROWS, CLASSES) * (1 + number % 3)}


def kl(
    t: Tensors, log_softmax: Op = torch.log_softmax, exp: Op = torch.exp, total: Op = row_sum
) -> Tensor:
    log_p = log_softmax(t["teacher"], -1)
    return total(exp(log_p) * (log_p - log_softmax(t["x"], -1)))


def kl_from_logits(t: Tensors) -> Tensor:
    x, teacher = (t[name] - t[name].detach().amax(-1, keepdim=True) for name in ("x", "teacher"))
    return row_sum(teacher.softmax(-1) * (teacher - x)) + (logsumexp(x) - logsumexp(teacher))


def draw_labelled(number: int) -> Tensors:
    soft = torch.rand(ROWS, CLASSES)
    return draw_logits(number) | {"target": soft if number % 2 else (soft < 0.2).float()}


def bce(t: Tensors, softplus: Op = F.softplus, total: Op = row_sum) -> Tensor:
    return total(softplus(t["x"]) - t["x"] * t["target"]) / CLASSES


def bce_by_log_sigmoid(t: Tensors) -> Tensor:
    x, target = t["x"], t["target"]
    return -(target * F.logsigmoid(x) + (1 - target) * F.logsigmoid(-x)).mean(-1, keepdim=True)


def huber(t: Tensors, delta: float = 1.0, subtract: Op = torch.sub, total: Op = row_sum) -> Tensor:
    error = subtract(t["x"], t["target"])
    return total(
        torch.where(error.abs() < delta, 0.5 * error * error, delta * (error.abs() - 0.5 * delta))
    )


def huber_by_clamp(t: Tensors) -> Tensor:
    error = t["x"] - t["target"]
    inner = error.clamp(-1, 1)
    return lane_sum(inner * (error - 0.5 * inner))


SUBJECTS = [
    Subject(
        "logsumexp",
        draw_logits,
        lambda t: t["x"].logsumexp(-1, keepdim=True),
        sound={
            "unfused": logsumexp_by(),
            "exp2_lanes": logsumexp_by(exp=exp_by_exp2, total=lane_sum),
            "tiles": fused(logsumexp_by_tiles),
        },
        faults={
            "log_base_off": coherent(logsumexp_by(log=scaled(torch.log, 2))),
            "padding_counted": coherent(logsumexp_by(total=lambda x: row_sum(x) + 1)),
            "tail_rows_short": confined(
                in_region(
                    s_[128:], logsumexp_by(total=lambda x: row_sum(x[:, :64])), logsumexp_by()
                )
            ),
            "narrow_sum": lossy(logsumexp_by(total=narrow_sum), HALVES, [0, 2, 3, 5]),
            "fast_exp": lossy(logsumexp_by(exp=coarse_result(torch.exp, 6))),
            "truncated_output": biased(truncating(logsumexp_by())),
        },
    ),
    Subject(
        "kl_divergence",
        draw_kl,
        kl,
        sound={
            "from_logits": fused(kl_from_logits),
            "exp2_lanes": partial(kl, exp=exp_by_exp2, total=lane_sum),
            "softmax_weights": lambda t: row_sum(
                t["teacher"].softmax(-1) * (t["teacher"].log_softmax(-1) - t["x"].log_softmax(-1))
            ),
        },
        faults={
            "temperature_off": coherent(
                lambda t: kl(t | {"teacher": scaled(torch.clone, 2)(t["teacher"])})
            ),
            "epsilon_in_log": coherent(
                partial(kl, log_softmax=fused(lambda x, axis: (x.softmax(axis) + 1e-4).log()))
            ),
            "small_weights_dropped": coherent(
                partial(kl, exp=lambda x: x.exp() * (x > -7)), draws=[1, 2, 4, 5]
            ),
            "last_rows_scaled": confined(scaled_in(s_[128:], kl, 10)),
            "coarse_logarithms": lossy(
                partial(kl, log_softmax=coarse_result(torch.log_softmax, 2))
            ),
            "narrow_sum": lossy(partial(kl, total=narrow_sum), HALVES),
            "truncated_logarithms": biased(
                partial(kl, log_softmax=truncating(torch.log_softmax)), HALVES
            ),
        },
        f32_file=True,
    ),
    Subject(
        "bce_with_logits",
        draw_labelled,
        lambda t: bce(t, softplus=lambda x: F.softplus(x, threshold=80)),
        sound={
            "log_sigmoid": bce_by_log_sigmoid,
            "library": lambda t: F.binary_cross_entropy_with_logits(
                t["x"], t["target"], reduction="none"
            ).mean(-1, keepdim=True),
            "fused_lanes": fused(
                partial(bce, softplus=lambda x: -F.logsigmoid(-x), total=lane_sum)
            ),
        },
        faults={
            "label_smoothing": coherent(
                lambda t: bce(t | {"target": t["target"] * 0.98 + 0.01}), draws=[2, 4]
            ),
            "early_threshold": coherent(
                partial(bce, softplus=partial(F.softplus, threshold=2.5)), draws=[2, 4]
            ),
            "backward_scaled": coherent(scaled_backward(bce, 2)),
            "tail_rows_short": confined(
                in_region(s_[120:], partial(bce, total=sum_without_last), bce)
            ),
            "narrow_sum": lossy(partial(bce, total=narrow_sum), HALVES),
            "coarse_softplus": lossy(partial(bce, softplus=coarse_result(F.softplus, 5))),
            "truncated_sum": biased(partial(bce, total=truncating(row_sum)), HALVES),
        },
        frozen=["target"],
    ),
    Subject(
        "huber",
        draw_labelled,
        huber,
        sound={
            "clamped": huber_by_clamp,
            "fused_clamped": fused(huber_by_clamp),
            "library": lambda t: row_sum(F.huber_loss(t["x"], t["target"], reduction="none")),
        },
        faults={
            "delta_off": coherent(partial(huber, delta=1.03), draws=[0, 1, 2, 4]),
            "one_row_scaled": confined(scaled_in(64, huber, 6)),
            "coarse_inputs": lossy(coarse_operands(huber, 4)),
            "narrow_sum": lossy(partial(huber, total=narrow_sum), HALVES),
            "truncated_difference": biased(
                partial(huber, subtract=truncating(torch.sub)), HALVES, [1, 3]
            ),
            "truncated_output": biased(truncating(huber), HALVES),
        },
    ),
]
