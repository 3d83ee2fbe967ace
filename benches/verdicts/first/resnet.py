"""A residual network of 17 convolutions. Most faults are in one layer only."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import convolutions, draws, products
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Operation,
    altered,
    bf16,
    e4m3,
    fused,
    scaled,
    tf32,
    truncating,
)
from .convolutions import NAMES, batch_norm, by_product, convolve, layer, with_weights

BLOCKS, CHANNELS, CLASSES = 8, 8, 256
PLAIN = layer()


def features(image: Tensor, apply_layer: Callable[[int, Tensor], Tensor]) -> Tensor:
    x = apply_layer(0, image).relu()
    for block in range(BLOCKS):
        if block == BLOCKS // 4:
            x = F.avg_pool2d(x, 2)
        x = (x + apply_layer(2 * block + 2, apply_layer(2 * block + 1, x).relu())).relu()
    return x.mean((2, 3))


def draw(number: int) -> Tensors:
    t = {"image": draws.features(number, 4, 3, 12, 12, channels=1)}

    def draw_and_apply(index: int, x: Tensor) -> Tensor:
        weights = convolutions.draw_layer(x, CHANNELS)
        # As in a trained network, a block adds less than its input holds.
        if index > 0 and index % 2 == 0:
            weights["gain"] *= 0.4
        t.update({f"layer{index}.{name}": w for name, w in weights.items()})
        return PLAIN(x, *weights.values())

    features(t["image"], draw_and_apply)
    return t | {"head": draws.weight(CLASSES, CHANNELS), "head_bias": draws.bias(CLASSES)}


def resnet(usual: Operation, odd_layer: int | None = None, odd: Operation = PLAIN) -> Kernel:
    def run(t: Tensors) -> Tensor:
        def apply_layer(index: int, x: Tensor) -> Tensor:
            operation = odd if index == odd_layer else usual
            return operation(x, *(t[f"layer{index}.{name}"] for name in NAMES))

        return F.linear(features(t["image"], apply_layer), t["head"], t["head_bias"])

    return run


def in_layer(index: int, operation: Operation) -> Kernel:
    return resnet(PLAIN, index, operation)


def replicated_padding(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(F.pad(F.pad(x, (0, 1, 0, 0), "replicate"), (1, 0, 1, 1)), w)


RESNET = Subject(
    "resnet",
    draw,
    resnet(PLAIN),
    sound={
        "folded": resnet(convolutions.folded),
        "fused_layers": resnet(fused(PLAIN)),
        "unfused": resnet(layer(norm=convolutions.unfused_norm)),
        "as_product": resnet(layer(by_product(torch.matmul), convolutions.scale_and_shift)),
    },
    faults={
        "scale_5_percent": Fault(Kind.COHERENT, in_layer(6, lambda *xs: 1.05 * PLAIN(*xs))),
        "stem_2_percent": Fault(Kind.COHERENT, in_layer(0, lambda *xs: 0.98 * PLAIN(*xs))),
        "every_scale_1_percent": Fault(Kind.COHERENT, resnet(lambda *xs: 1.01 * PLAIN(*xs))),
        "epsilon_1e-3": Fault(Kind.COHERENT, resnet(layer(norm=partial(batch_norm, epsilon=1e-3)))),
        "weight_gradient_5_percent": Fault(
            Kind.COHERENT, in_layer(15, with_weights(partial(altered, gradient=lambda g: g * 1.05)))
        ),
        "last_scale_3_percent": Fault(Kind.COHERENT, in_layer(16, lambda *xs: 0.97 * PLAIN(*xs))),
        "one_image_5_percent": Fault(
            Kind.CONFINED, in_layer(4, lambda *xs: scaled(PLAIN(*xs), 1.05, -1))
        ),
        "one_edge_replicated": Fault(Kind.CONFINED, in_layer(9, layer(replicated_padding))),
        "corner_not_padded": Fault(Kind.CONFINED, resnet(layer(convolutions.corner_not_padded))),
        "one_tap_dropped": Fault(
            Kind.CONFINED, in_layer(12, with_weights(lambda w: scaled(w, 0, (..., -1, -1, -1))))
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION, resnet(layer(by_product(products.with_operands(tf32)))), F32
        ),
        "bf16_weights": Fault(Kind.LOST_PRECISION, resnet(with_weights(bf16)), FINER_THAN_BF16),
        "e4m3_weights": Fault(Kind.LOST_PRECISION, in_layer(3, with_weights(e4m3))),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION,
            resnet(layer(by_product(products.narrow_accumulator))),
            SIXTEEN_BITS,
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING,
            resnet(layer(truncating(convolve), truncating(batch_norm))),
            SIXTEEN_BITS,
        ),
    },
    frozen=[
        f"layer{index}.{name}"
        for index in range(2 * BLOCKS + 1)
        for name in convolutions.STATISTICS
    ],
    f32_file=True,
)

SUBJECTS = [RESNET]
