"""Operators whose indices depend on computed floats, so that the exact run chooses for itself."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from ..values import Emitter, Operand, Value, integers
from .table import rule

REDUCTIONS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


def ranked(emit: Emitter, x: Value, axis: int, count: int, is_falling: bool) -> list[Value]:
    """The first `count` elements in that order and their indices. The earlier of equal ones is first."""
    x = emit.reshape(x, x.dims or [1])
    shape = list(x.dims)
    shape[axis] = count
    return [
        emit.op(
            name, x, integers([count]), dtype=dtype, shape=shape, axis=axis, largest=+is_falling
        )
        for name, dtype in (("TopK", x.dtype), ("ulpine.ArgTopK", torch.int64))
    ]


def nth_smallest(emit: Emitter, x: Value, axis: int, count: int) -> list[Value]:
    return [emit.slice(own, axis, count - 1, 1) for own in ranked(emit, x, axis, count, False)]


def gathered(emit: Emitter, x: Value, axis: int, index: Value) -> Value:
    x, index = (emit.reshape(own, own.dims or [1]) for own in (x, index))
    return emit.op("GatherElements", x, index, shape=index.dims, axis=axis)


def scattered(
    emit: Emitter, x: Value, axis: int, index: Value, new: Operand, reduction: str = "none"
) -> Value:
    x, index = (emit.reshape(own, own.dims or [1]) for own in (x, index))
    if isinstance(new, Value) and new.dims:
        for own, count in enumerate(index.dims):
            new = emit.slice(new, own, 0, count)
    new = emit.expand(emit.stored(new), index.dims)
    return emit.op("ScatterElements", x, index, new, shape=x.dims, axis=axis, reduction=reduction)


def _tuples(emit: Emitter, indices: Sequence[Value | None]) -> Value | None:
    """The indices of the first axes, broadcast and side by side along a last axis."""
    given = [own for own in indices if own and own.dtype in (torch.int64, torch.int32)]
    if len(given) < len(indices):
        return None
    shape = np.broadcast_shapes(*(own.dims for own in given))
    wide = (emit.expand(emit.cast(own, torch.int64), shape) for own in given)
    parts = (emit.reshape(own, (*shape, 1)) for own in wide)
    return emit.op("Concat", *parts, shape=(*shape, len(given)), axis=-1)


def indexed(emit: Emitter, x: Value, indices: Sequence[Value | None]) -> Value | None:
    tuples = _tuples(emit, indices)
    return tuples and emit.op("GatherND", x, tuples)


def written(
    emit: Emitter, x: Value, indices: Sequence[Value | None], new: Value, adds: bool
) -> Value | None:
    if (tuples := _tuples(emit, indices)) is None:
        return None
    new = emit.expand(emit.cast(new), (*tuples.dims[:-1], *x.dims[len(indices) :]))
    return emit.op("ScatterND", x, tuples, new, reduction="add" if adds else "none")


def spread(emit: Emitter, index: Value, axis: int, shape: Sequence[int]) -> Value:
    """A vector of indices along `axis`, repeated along the other axes of `shape`."""
    lengths = [1] * len(shape or [1])
    lengths[axis] = math.prod(index.dims)
    return emit.expand(emit.reshape(index, lengths), shape or [1])


@rule("scatter_reduce")
def _scatter_reduce(
    emit: Emitter,
    x: Value,
    axis: int,
    index: Value,
    new: Value,
    how: str,
    include_self: bool = True,
) -> Value | None:
    # PyTorch shares the gradient among tied extremes, and ONNX's operator does not.
    has_own_gradient = how in ("amax", "amin") and (x.has_gradient or new.has_gradient)
    if not include_self or how not in REDUCTIONS or has_own_gradient:
        return None
    return scattered(emit, x, axis, index, new, REDUCTIONS[how])


@rule("one_hot")
def _one_hot(emit: Emitter, index: Value, *_: int) -> Value:
    return emit.op("OneHot", index, integers(emit.shape[-1]), integers([0, 1]))


@rule("grid_sampler_2d grid_sampler_3d")
def _sample(
    emit: Emitter, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value | None:
    if (mode, padding) == (2, 1):
        return None  # Its decomposition moves each element that it reads to the border.
    return emit.op(
        "GridSample",
        x,
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=+align_corners,
    )
