"""Layer, RMS and group normalisation, and a mean and a variance."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws
from .arithmetic import (
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Operation,
    Unary,
    altered,
    bf16,
    fused,
    row_mean,
    scaled,
    sum_in_lanes,
    truncating,
    wide,
)

Moments = Callable[[Tensor], tuple[Tensor, Tensor]]
EPSILON = 1e-5
# A wrong epsilon is planted where the variance is small enough for epsilon to have a use.
WHERE_SMALL = (draws.SMALL,)


def two_passes(x: Tensor, mean_of: Unary = row_mean) -> tuple[Tensor, Tensor]:
    mean = mean_of(x)
    return mean, mean_of((x - mean).square())


def one_pass(x: Tensor) -> tuple[Tensor, Tensor]:
    mean = row_mean(x)
    return mean, (row_mean(x.square()) - mean.square()).clamp_min(0)


def merged(x: Tensor) -> tuple[Tensor, Tensor]:
    """Welford's method, a tile at a time."""
    first, *rest = torch.split(x, 16, -1)
    (mean, variance), count = two_passes(first), first.shape[-1]
    for tile in rest:
        tile_mean, tile_variance = two_passes(tile)
        count += tile.shape[-1]
        share, step = tile.shape[-1] / count, tile_mean - mean
        mean = mean + share * step
        variance = variance + share * (tile_variance - variance + (1 - share) * step.square())
    return mean, variance


def mean_in_lanes(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return sum_in_lanes(x, dtype=dtype) / x.shape[-1]


def mean_without_last(x: Tensor) -> Tensor:
    return row_mean(scaled(x, 0, (..., -1)))


def unbiased(x: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = two_passes(x)
    return mean, variance * (x.shape[-1] / (x.shape[-1] - 1))


def constant_mean(x: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = two_passes(x)
    return mean.detach(), variance


def constant_variance(x: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = two_passes(x)
    return mean, variance.detach()


def bf16_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = two_passes(x)
    return bf16(mean), bf16(variance)


IN_LANES = partial(two_passes, mean_of=mean_in_lanes)
WITHOUT_LAST = partial(two_passes, mean_of=mean_without_last)


def normalise(
    x: Tensor, w: Tensor, b: Tensor, moments: Moments = two_passes, epsilon: float = EPSILON
) -> Tensor:
    mean, variance = moments(x)
    return (x - mean) * (variance + epsilon).rsqrt() * w + b


def unfused(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    # The slope of rsqrt would overflow f16 where the variance is small.
    mean, variance = two_passes(x)
    return (x - mean) / (variance + EPSILON).sqrt() * w + b


def folded(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    mean, variance = two_passes(x)
    scale = w / (variance + EPSILON).sqrt()
    return x * scale + (b - mean * scale)


def by(moments: Moments) -> Operation:
    return fused(partial(normalise, moments=moments))


def with_narrow_sums(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return by(partial(two_passes, mean_of=partial(mean_in_lanes, dtype=x.dtype)))(x, w, b)


def sound_norms(kernel: Callable[[Operation], Kernel]) -> dict[str, Kernel]:
    return {
        "fused": kernel(fused(normalise)),
        "folded": kernel(fused(folded)),
        "welford": kernel(by(merged)),
        "in_lanes": kernel(by(IN_LANES)),
    }


def faulty_norms(kernel: Callable[[Operation], Kernel]) -> dict[str, Fault]:
    return {
        "epsilon_1e-6": Fault(
            Kind.COHERENT, kernel(fused(partial(normalise, epsilon=1e-6))), draws=WHERE_SMALL
        ),
        "n_minus_1": Fault(Kind.COHERENT, kernel(by(unbiased))),
        "no_gradient_through_mean": Fault(Kind.COHERENT, kernel(by(constant_mean))),
        "no_gradient_through_variance": Fault(Kind.COHERENT, kernel(by(constant_variance))),
        "last_term_dropped": Fault(Kind.CONFINED, kernel(by(WITHOUT_LAST))),
        "gain_gradient_2_percent": Fault(
            Kind.COHERENT,
            kernel(fused(lambda x, w, b: normalise(x, altered(w, gradient=lambda g: g * 0.98), b))),
        ),
        "last_row_2_percent": Fault(
            Kind.CONFINED, kernel(fused(lambda x, w, b: scaled(normalise(x, w, b), 1.02, -1)))
        ),
        "one_gain_3_percent": Fault(
            Kind.CONFINED, kernel(fused(lambda x, w, b: normalise(x, scaled(w, 1.03, 3), b)))
        ),
        "narrow_sums": Fault(Kind.LOST_PRECISION, kernel(with_narrow_sums), SIXTEEN_BITS),
        "bf16_moments": Fault(Kind.LOST_PRECISION, kernel(by(bf16_moments)), FINER_THAN_BF16),
        "truncated": Fault(Kind.BIASED_ROUNDING, kernel(truncating(normalise)), SIXTEEN_BITS),
    }


def with_affine(x: Tensor, size: int) -> Tensors:
    return {"x": x, "w": draws.gain(size), "b": draws.bias(size)}


def layer_norm(operation: Operation) -> Kernel:
    return lambda t: operation(t["x"], t["w"], t["b"])


PLAIN_LAYER_NORM = layer_norm(lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPSILON))

LAYER_NORM = Subject(
    "layer_norm",
    lambda number: with_affine(draws.features(number, 32, 192), 192),
    PLAIN_LAYER_NORM,
    sound_norms(layer_norm) | {"unfused": layer_norm(unfused)},
    faulty_norms(layer_norm),
)


def far_from_zero(number: int, *shape: int) -> Tensor:
    return torch.randn(shape) + (12, -24, 36, -48, 60, -72)[number]


FAR_LAYER_NORM = Subject(
    "far_layer_norm",
    lambda number: with_affine(far_from_zero(number, 16, 128), 128),
    PLAIN_LAYER_NORM,
    sound_norms(layer_norm),
    faults={
        "one_pass": Fault(Kind.LOST_PRECISION, layer_norm(partial(normalise, moments=one_pass))),
        "n_minus_1": Fault(Kind.COHERENT, layer_norm(by(unbiased))),
        "narrow_sums": Fault(Kind.LOST_PRECISION, layer_norm(with_narrow_sums), SIXTEEN_BITS),
    },
    f32_file=True,
)

GROUPS = 4


def group_norm(operation: Operation) -> Kernel:
    def run(t: Tensors) -> Tensor:
        x = t["x"]
        # Spread in the accumulator, so that the gradients' sums are rounded once.
        w, b = (wide(t[n])[:, None, None].expand(x.shape[1:]).reshape(GROUPS, -1) for n in "wb")
        return operation(x.reshape(len(x), GROUPS, -1), w, b).reshape_as(x)

    return run


GROUP_NORM = Subject(
    "group_norm",
    lambda number: with_affine(draws.features(number, 4, 16, 6, 6, channels=1), 16),
    lambda t: F.group_norm(t["x"], GROUPS, t["w"], t["b"], EPSILON),
    sound_norms(group_norm),
    faulty_norms(group_norm),
    f32_file=True,
)


def unit_rms(x: Tensor, mean_of: Unary = row_mean, epsilon: float = EPSILON) -> Tensor:
    return x * (mean_of(x.square()) + epsilon).rsqrt()


def rms_norm(x: Tensor, w: Tensor, unit: Unary = unit_rms) -> Tensor:
    """As in Llama: normalised in f32, and cast back before the gain."""
    return w * unit(wide(x)).to(x.dtype)


def rms_kernel(operation: Operation) -> Kernel:
    return lambda t: operation(t["x"], t["w"])


def rms_by(unit: Unary) -> Kernel:
    return rms_kernel(partial(rms_norm, unit=unit))


def rms_with_narrow_sum(x: Tensor, w: Tensor) -> Tensor:
    return rms_norm(x, w, partial(unit_rms, mean_of=partial(mean_in_lanes, dtype=x.dtype)))


RMS_NORM = Subject(
    "rms_norm",
    lambda number: {"x": draws.features(number, 24, 512), "w": draws.gain(512)},
    rms_kernel(rms_norm),
    sound={
        "built_in": rms_kernel(lambda x, w: F.rms_norm(x, w.shape, w, EPSILON)),
        "divided": rms_by(lambda x: x / (row_mean(x * x) + EPSILON).sqrt()),
        "in_lanes": rms_by(partial(unit_rms, mean_of=mean_in_lanes)),
        "gain_first": rms_kernel(fused(lambda x, w: x * w * (row_mean(x * x) + EPSILON).rsqrt())),
    },
    faults={
        "epsilon_1e-6": Fault(
            Kind.COHERENT, rms_by(partial(unit_rms, epsilon=1e-6)), draws=WHERE_SMALL
        ),
        "epsilon_outside_root": Fault(
            Kind.COHERENT,
            rms_by(lambda x: x / (row_mean(x * x).sqrt() + EPSILON)),
            draws=(draws.SMALL, draws.UNEVEN_ROWS),
        ),
        "n_minus_1": Fault(
            Kind.COHERENT, rms_by(partial(unit_rms, mean_of=lambda x: row_mean(x) * (512 / 511)))
        ),
        "scale_1_percent": Fault(Kind.COHERENT, rms_by(lambda x: 1.01 * unit_rms(x))),
        "no_gradient_through_mean": Fault(
            Kind.COHERENT, rms_by(partial(unit_rms, mean_of=lambda x: row_mean(x).detach()))
        ),
        "tail_dropped_in_a_row": Fault(
            Kind.CONFINED,
            rms_by(
                partial(unit_rms, mean_of=lambda x: row_mean(scaled(x, 0, (-1, slice(496, None)))))
            ),
        ),
        "last_column_3_percent": Fault(
            Kind.CONFINED, rms_by(lambda x: scaled(unit_rms(x), 0.97, (..., -1)))
        ),
        "no_upcast": Fault(
            Kind.LOST_PRECISION, rms_kernel(lambda x, w: w * unit_rms(x)), SIXTEEN_BITS
        ),
        "narrow_sum": Fault(Kind.LOST_PRECISION, rms_kernel(rms_with_narrow_sum), SIXTEEN_BITS),
        "bf16_mean": Fault(
            Kind.LOST_PRECISION,
            rms_by(partial(unit_rms, mean_of=lambda x: bf16(row_mean(x)))),
            FINER_THAN_BF16,
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING,
            rms_kernel(lambda x, w: truncating(torch.mul)(w, truncating(unit_rms)(x))),
            SIXTEEN_BITS,
        ),
    },
)


def side_by_side(moments: Moments) -> Unary:
    return lambda x: torch.cat(moments(x), -1)


def moments_kernel(moments: Moments) -> Kernel:
    return lambda t: fused(side_by_side(moments))(t["x"])


MOMENTS = Subject(
    "mean_and_variance",
    lambda number: {"x": torch.randn(512, 48) + (0, 1, -3, 10, -20, 40)[number]},
    lambda t: torch.cat([row_mean(t["x"]), t["x"].var(-1, correction=0, keepdim=True)], -1),
    sound={
        "two_passes": moments_kernel(two_passes),
        "welford": moments_kernel(merged),
        "in_lanes": moments_kernel(IN_LANES),
    },
    faults={
        "n_minus_1": Fault(Kind.COHERENT, moments_kernel(unbiased)),
        "last_term_dropped": Fault(Kind.CONFINED, moments_kernel(WITHOUT_LAST)),
        "one_pass": Fault(
            Kind.LOST_PRECISION, lambda t: side_by_side(one_pass)(t["x"]), draws=(3, 4, 5)
        ),
        "bf16_moments": Fault(Kind.LOST_PRECISION, moments_kernel(bf16_moments), FINER_THAN_BF16),
        "truncated": Fault(
            Kind.BIASED_ROUNDING,
            lambda t: truncating(side_by_side(two_passes))(t["x"]),
            SIXTEEN_BITS,
        ),
    },
    f32_file=True,
)

SUBJECTS = [LAYER_NORM, FAR_LAYER_NORM, GROUP_NORM, RMS_NORM, MOMENTS]
