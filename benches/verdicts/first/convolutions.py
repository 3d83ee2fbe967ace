"""A convolution with a batch norm from running statistics."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws, products
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    Operation,
    altered,
    bf16,
    e4m3,
    fused,
    scaled,
    tf32,
    truncating,
)

EPSILON = 1e-5
NAMES = ("weight", "gain", "bias", "mean", "variance")
STATISTICS = ("mean", "variance")


def convolve(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x, w, padding=1)


def by_product(product: Binary) -> Binary:
    """As one matrix product with the unfolded windows."""

    def run(x: Tensor, w: Tensor) -> Tensor:
        windows = fused(partial(F.unfold, kernel_size=3, padding=1))(x)
        y = product(windows.mT.flatten(0, 1), w.flatten(1).T)
        return y.reshape(len(x), *x.shape[2:], -1).movedim(-1, 1)

    return run


@fused
def by_channels(x: Tensor, w: Tensor) -> Tensor:
    return torch.stack(
        [convolve(*pair) for pair in zip(torch.split(x, 4, 1), torch.split(w, 4, 1))]
    ).sum(0)


def corner_not_padded(x: Tensor, w: Tensor) -> Tensor:
    """The last corner of the padding holds its neighbour, as after a read out of bounds."""
    padded = F.pad(x, (1, 1, 1, 1))
    padded[..., -1, -1] = x[..., -1, -1]
    return F.conv2d(padded, w)


def batch_norm(
    x: Tensor, gain: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float = EPSILON
) -> Tensor:
    return F.batch_norm(x, mean, variance, gain, bias, eps=epsilon)


def unfused_norm(x: Tensor, *vectors: Tensor) -> Tensor:
    gain, bias, mean, variance = (vector[:, None, None] for vector in vectors)
    return (x - mean) / (variance + EPSILON).sqrt() * gain + bias


@fused
def scale_and_shift(x: Tensor, *vectors: Tensor) -> Tensor:
    gain, bias, mean, variance = (vector[:, None, None] for vector in vectors)
    scale = gain * (variance + EPSILON).rsqrt()
    return x * scale + (bias - mean * scale)


def layer(convolution: Binary = convolve, norm: Operation = batch_norm) -> Operation:
    return lambda x, w, *vectors: norm(convolution(x, w), *vectors)


def folded(x: Tensor, w: Tensor, *vectors: Tensor) -> Tensor:
    """The norm goes into weights of the stored format, as for inference."""
    gain, _, _, variance = vectors
    weight = fused(lambda w, g, v: w * (g * (v + EPSILON).rsqrt())[:, None, None, None])
    shift = fused(lambda g, b, m, v: b - m * g * (v + EPSILON).rsqrt())
    return F.conv2d(x, weight(w, gain, variance), shift(*vectors), padding=1)


def draw_layer(x: Tensor, channels: int) -> Tensors:
    """Weights, with running statistics that are near those of this input."""
    w = draws.weight(channels, x.shape[1], 3, 3)
    variance, mean = torch.var_mean(convolve(x, w), (0, 2, 3))
    mean = mean + 0.1 * variance.sqrt() * torch.randn(channels)
    variance = variance * (0.8 + 0.4 * torch.rand(channels))
    return dict(zip(NAMES, (w, draws.gain(channels), draws.bias(channels), mean, variance)))


def draw(number: int) -> Tensors:
    x = draws.features(number, 2, 16, 10, 10, channels=1)
    return {"x": x} | draw_layer(x, 16)


def kernel(operation: Operation) -> Kernel:
    return lambda t: operation(t["x"], *(t[name] for name in NAMES))


def with_weights(change: Callable[[Tensor], Tensor]) -> Operation:
    return layer(lambda x, w: convolve(x, change(w)))


CONVOLUTION = Subject(
    "conv_batch_norm",
    draw,
    kernel(layer()),
    sound={
        "folded": kernel(folded),
        "unfused": kernel(layer(norm=unfused_norm)),
        "as_product": kernel(layer(by_product(torch.matmul), scale_and_shift)),
        "split_sums": kernel(layer(by_channels)),
    },
    faults={
        "epsilon_1e-3": Fault(Kind.COHERENT, kernel(layer(norm=partial(batch_norm, epsilon=1e-3)))),
        "variance_2_percent": Fault(
            Kind.COHERENT,
            kernel(layer(norm=lambda x, g, b, m, v: batch_norm(x, g, b, m, v * 1.02))),
        ),
        "corner_not_padded": Fault(Kind.CONFINED, kernel(layer(corner_not_padded))),
        "one_channel_2_percent": Fault(
            Kind.CONFINED, kernel(with_weights(lambda w: scaled(w, 1.02, 5)))
        ),
        "one_tap_dropped": Fault(
            Kind.CONFINED, kernel(with_weights(lambda w: scaled(w, 0, (-1, -1, -1, -1))))
        ),
        "border_gradient_5_percent": Fault(
            Kind.CONFINED,
            kernel(
                layer(
                    lambda x, w: convolve(
                        altered(x, gradient=lambda g: scaled(g, 0.95, (..., 0))), w
                    )
                )
            ),
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION, kernel(layer(by_product(products.with_operands(tf32)))), F32
        ),
        "bf16_weights": Fault(Kind.LOST_PRECISION, kernel(with_weights(bf16)), FINER_THAN_BF16),
        "e4m3_weights": Fault(Kind.LOST_PRECISION, kernel(with_weights(e4m3))),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION,
            kernel(layer(by_product(products.narrow_accumulator))),
            SIXTEEN_BITS,
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING,
            kernel(layer(truncating(convolve), truncating(batch_norm))),
            SIXTEEN_BITS,
        ),
    },
    frozen=STATISTICS,
)

SUBJECTS = [CONVOLUTION]
