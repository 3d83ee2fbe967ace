"""Products, convolutions, pools, normalisations, attention and losses.

Each stays one operator, since the judge knows how sound kernels compute those.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import torch

from ..values import Emitter, Value, constant, integers
from .table import RULES, rule


@rule("matmul mm bmm mv dot vdot")
def _product(emit: Emitter, x: Value, y: Value, *_: Any) -> Value:
    return emit.each("MatMul", x, y)


@rule("linear")
def _linear(emit: Emitter, x: Value, weight: Value, bias: Value | None = None) -> Value | None:
    if len(weight.dims) != 2 or bias is not None and len(bias.dims) > 1 or 0 in x.dims:
        return None
    rows = emit.reshape(x, [math.prod(x.dims[:-1]), x.dims[-1]])
    return emit.reshape(emit.each("Gemm", rows, weight, *([bias] if bias else []), transB=1))


@rule("addmm _sparse_addmm")
def _add_product(
    emit: Emitter, bias: Value, x: Value, y: Value, beta: float = 1, alpha: float = 1
) -> Value | None:
    return (
        None if 0 in x.dims else emit.each("Gemm", x, y, bias, alpha=float(alpha), beta=float(beta))
    )


def _per_axis(numbers: list[int], count: int) -> list[int]:
    return list(numbers) * count if len(numbers) == 1 else list(numbers)


@rule("convolution _convolution")
def _convolution(
    emit: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None,
    strides: list[int],
    padding: list[int],
    dilations: list[int],
    is_transposed: bool,
    more_padding: list[int],
    groups: int,
    *_: Any,
) -> Value:
    each = partial(_per_axis, count=len(weight.dims) - 2)
    window = {"strides": each(strides), "pads": each(padding) * 2, "dilations": each(dilations)}
    window |= {"output_padding": each(more_padding)} if is_transposed else {}
    operands = (x, weight, bias) if bias else (x, weight)
    return emit.each(
        "ConvTranspose" if is_transposed else "Conv", *operands, group=groups, **window
    )


def _pool(
    operator: str,
    axes: int,
    emit: Emitter,
    x: Value,
    kernel: list[int],
    strides: list[int] | None,
    padding: list[int] | None,
    **settings: Any,
) -> Value:
    batch = emit.reshape(x, [1, *x.dims]) if len(x.dims) == axes + 1 else x
    window = {
        "kernel_shape": _per_axis(kernel, axes),
        "strides": _per_axis(strides or kernel, axes),
    }
    return emit.reshape(
        emit.each(operator, batch, pads=_per_axis(padding or [0], axes) * 2, **window, **settings)
    )


def _max_pool(
    axes: int,
    emit: Emitter,
    x: Value,
    kernel: list[int],
    strides: list[int] | None = None,
    padding: list[int] | None = None,
    dilations: list[int] | None = None,
    ceil_mode: bool = False,
) -> Value:
    settings = {"dilations": _per_axis(dilations or [1], axes), "ceil_mode": int(ceil_mode)}
    return _pool("MaxPool", axes, emit, x, kernel, strides, padding, **settings)


def _average_pool(
    axes: int,
    emit: Emitter,
    x: Value,
    kernel: list[int],
    strides: list[int] | None = None,
    padding: list[int] | None = None,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Value | None:
    settings = {"ceil_mode": int(ceil_mode), "count_include_pad": int(counts_padding)}
    return (
        None
        if divisor
        else _pool("AveragePool", axes, emit, x, kernel, strides, padding, **settings)
    )


def _resize(
    axes: int,
    emit: Emitter,
    x: Value,
    lengths: list[int],
    align_corners: bool,
    *scales: float | None,
) -> Value | None:
    stated = zip(scales, x.dims[2:], lengths, strict=False)
    inexact = [(old, new) for scale, old, new in stated if scale and scale * old != new]
    if inexact and not align_corners:
        why = "has a scale that leaves a length as it is, which devices treat differently"
        return (
            emit.refuse(emit.results[0], why) if any(old == new for old, new in inexact) else None
        )
    mode = "align_corners" if align_corners else "half_pixel"
    return emit.op(
        "Resize",
        x,
        None,
        None,
        integers(emit.shape),
        mode="linear",
        coordinate_transformation_mode=mode,
    )


for _axes, _kind in enumerate(("linear", "bilinear", "trilinear"), 1):
    RULES[f"max_pool{_axes}d"] = RULES[f"max_pool{_axes}d_with_indices"] = partial(_max_pool, _axes)
    RULES[f"avg_pool{_axes}d"] = partial(_average_pool, _axes)
    RULES[f"upsample_{_kind}{_axes}d.default"] = partial(_resize, _axes)


def _filled(emit: Emitter, given: Value | None, shape: tuple[int, ...], number: float) -> Value:
    return given or constant(np.full(shape, number, np.float32), emit.dtype)


@rule("layer_norm native_layer_norm")
def _layer_norm(
    emit: Emitter,
    x: Value,
    shape: list[int],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    weight = _filled(emit, weight, tuple(shape), 1)
    return emit.op(
        "LayerNormalization", emit.cast(x), weight, bias, axis=-len(shape), epsilon=float(eps)
    )


@rule("rms_norm")
def _rms_norm(
    emit: Emitter, x: Value, shape: list[int], weight: Value | None = None, eps: float | None = None
) -> Value:
    eps = (
        torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else float(eps)
    )
    weight = _filled(emit, weight, tuple(shape), 1)
    return emit.op("RMSNormalization", x, weight, dtype=weight.dtype, axis=-len(shape), epsilon=eps)


@rule("batch_norm native_batch_norm")
def _batch_norm(
    emit: Emitter,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    is_training: bool,
    _momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    given = (weight, bias, *((None, None) if is_training else (mean, variance)))
    operands = (
        _filled(emit, own, x.dims[1:2], default)
        for own, default in zip(given, (1, 0, 0, 1), strict=True)
    )
    return emit.op(
        "BatchNormalization", x, *operands, epsilon=float(eps), training_mode=int(is_training)
    )


@rule("group_norm")
def _group_norm(
    emit: Emitter,
    x: Value,
    groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    """ONNX's own operator for it may take the variance in one pass, which loses digits."""
    rows = emit.reshape(emit.cast(x), [x.dims[0], groups, math.prod(x.dims[1:]) // groups])
    plain = (_filled(emit, None, (groups,), own) for own in (1, 0))
    y = emit.reshape(emit.op("InstanceNormalization", rows, *plain, epsilon=float(eps)))
    per_channel = (x.dims[1], *[1] * (len(x.dims) - 2))
    y = emit.each("Mul", y, emit.reshape(weight, per_channel)) if weight else y
    return emit.each("Add", y, emit.reshape(bias, per_channel)) if bias else y


@rule("scaled_dot_product_attention")
def _attention(
    emit: Emitter,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    _dropout: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    batch, (heads, queries) = emit.shape[:-3], (1, *emit.shape)[-3:-1]

    def in_four_axes(x: Value, matrix: tuple[int, ...], own_heads: int) -> Value:
        x = emit.reshape(x, (1,) * (3 - len(x.dims)) + x.dims)
        shape = (own_heads, *matrix)
        return emit.reshape(emit.expand(x, batch + shape), (math.prod(batch), *shape))

    shared = [own.dims[-3] if enable_gqa else heads for own in (key, value)]
    parts = zip((query, key, value), (heads, *shared), strict=True)
    operands = [in_four_axes(emit.cast(x), x.dims[-2:], count) for x, count in parts]
    if mask is not None:
        operands.append(
            in_four_axes(emit.cast(mask) if mask.is_float else mask, (queries, key.dims[-2]), heads)
        )
    settings: dict[str, Any] = {} if scale is None else {"scale": float(scale)}
    return emit.reshape(emit.op("Attention", *operands, is_causal=int(is_causal), **settings))


@rule("nll_loss_forward nll_loss2d_forward")
def _likelihood_loss(
    emit: Emitter, logs: Value, labels: Value, weights: Value | None, reduction: int, ignored: int
) -> Value:
    if len(logs.dims) == 1:
        logs, labels = emit.reshape(logs, [1, *logs.dims]), emit.reshape(labels, [1])
    mode = ("none", "mean", "sum")[reduction]
    return emit.reshape(
        emit.op(
            "NegativeLogLikelihoodLoss", logs, labels, weights, reduction=mode, ignore_index=ignored
        )
    )
