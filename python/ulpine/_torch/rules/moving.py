"""Operators that copy, cast and rearrange."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..operators import Operator
from ..values import Emitter, Operand, Value, constant, integers
from . import choosing
from .elementwise import masked_fill, scaled
from .table import RULES, rule

# Each element of their results is 0 or an element of an operand.
REARRANGING = """
    take flip rev roll rot90 im2col diag_embed masked_select masked_scatter index_copy
    slice_scatter select_scatter diagonal_scatter as_strided_scatter unfold_copy diagonal_copy
    pixel_shuffle pixel_unshuffle channel_shuffle upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d
"""
aten = torch.ops.aten


def _numbered(shape: Sequence[int], first: int = 0) -> torch.Tensor:
    return torch.arange(first, first + math.prod(shape), dtype=torch.float64, device="cpu").view(
        shape
    )


def _are_known(indices: object) -> bool:
    values = [own for own in tree_leaves(indices) if isinstance(own, Value) and not own.is_float]
    return all(own.data is not None for own in values)


def _held(indices: Any) -> Any:
    return tree_map_only(Value, lambda own: torch.as_tensor(own.data).cpu(), indices)


def rearranged(operator: Operator, emit: Emitter, *args: Any, **kwargs: Any) -> Value | None:
    """Finds where each element goes, by running the operator on the elements' numbers."""
    if not _are_known((args, kwargs)) or not emit.dtype.is_floating_point:
        return None
    sources = [emit.cast(0)]

    def numbered(value: Value) -> Any:
        if not value.is_float:
            return _held(value)
        first = sum(math.prod(own.dims) for own in sources)
        sources.append(emit.cast(value))
        return _numbered(value.dims, first)

    args, kwargs = tree_map_only(Value, numbered, (args, kwargs))
    positions = operator(*args, **kwargs).numpy().astype(np.int64)
    return (
        emit.pick(sources[1:], positions - 1) if positions.all() else emit.pick(sources, positions)
    )


@rule("clone alias detach view_of _to_copy convert_element_type device_put")
def _copy(emit: Emitter, x: Value, *_: Any, **__: Any) -> Value:
    return emit.cast(x) if x.dtype != emit.dtype else emit.op("Identity", x)


@rule(
    "view.default _unsafe_view _reshape_alias reshape squeeze unsqueeze collapse collapse_view split_dim"
)
def _reshape(emit: Emitter, x: Value, *_: Any) -> Value:
    return emit.reshape(x)


@rule("expand")
def _expand(emit: Emitter, x: Value, *_: Any, **__: Any) -> Value:
    return emit.expand(x)


@rule("broadcast_in_dim")
def _broadcast(emit: Emitter, x: Value, shape: list[int], axes: list[int]) -> Value:
    lengths = dict(zip(axes, x.dims, strict=True))
    return emit.expand(emit.reshape(x, [lengths.get(axis, 1) for axis in range(len(shape))]))


@rule("fill copy")
def _fill(emit: Emitter, _: Value, source: Operand, *__: Any) -> Value:
    return emit.expand(emit.stored(source))


@rule("repeat")
def _repeat(emit: Emitter, x: Value, counts: list[int]) -> Value:
    x = emit.reshape(x, (1,) * (len(counts) - len(x.dims)) + x.dims)
    return emit.op("Tile", x, integers(counts))


@rule("permute transpose.default")
def _permute(emit: Emitter, x: Value, axes: list[int]) -> Value:
    return emit.op("Transpose", x, perm=[axis % len(axes) for axis in axes]) if axes else x


@rule("transpose.int t")
def _transpose(emit: Emitter, x: Value, first: int = 0, second: int = -1) -> Value:
    axes = list(range(len(x.dims)))
    if axes:
        axes[first], axes[second] = axes[second], axes[first]
    return _permute(emit, x, axes)


@rule("slice.Tensor")
def _slice(
    emit: Emitter,
    x: Value,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    return emit.slice(x, axis, slice(start, end).indices(x.dims[axis])[0], emit.shape[axis], step)


@rule("select")
def _select(emit: Emitter, x: Value, axis: int, index: int) -> Value:
    return emit.slice(x, axis, index % x.dims[axis], 1)


@rule("split.Tensor split_with_sizes unsafe_split unsafe_split_with_sizes")
def _split(emit: Emitter, x: Value, _: object, axis: int = 0) -> list[Value]:
    ends = np.cumsum([part.shape[axis] for part in emit.results]).tolist()
    return [
        emit.slice(x, axis, start, end - start)
        for start, end in zip([0, *ends], ends, strict=False)
    ]


@rule("unbind")
def _unbind(emit: Emitter, x: Value, axis: int = 0) -> list[Value]:
    return [emit.slice(x, axis, at, 1) for at in range(x.dims[axis])]


@rule("cat")
def _concatenate(emit: Emitter, parts: list[Value], axis: int = 0) -> Value:
    return emit.op("Concat", *(emit.cast(own) for own in parts if 0 not in own.dims), axis=axis)


@rule("stack")
def _stack(emit: Emitter, parts: list[Value], axis: int = 0) -> Value:
    shape = list(emit.shape)
    shape[axis] = 1
    return _concatenate(emit, [emit.reshape(own, shape) for own in parts], axis)


@rule("constant_pad_nd")
def _pad(emit: Emitter, x: Value, pads: list[int], fill: float = 0) -> Value:
    pads = pads + [0] * (2 * len(x.dims) - len(pads))
    return emit.op("Pad", x, integers(pads[-2::-2] + pads[::-2]), emit.stored(fill)) if pads else x


@rule("tril")
def _lower(emit: Emitter, x: Value, diagonal: int = 0) -> Value:
    return emit.op("Trilu", x, integers(diagonal), upper=0)


@rule("triu")
def _upper(emit: Emitter, x: Value, diagonal: int = 0) -> Value:
    return emit.op("Trilu", x, integers(diagonal), upper=1)


@rule("index_select")
def _index_select(emit: Emitter, x: Value, axis: int, index: Value) -> Value:
    return emit.reshape(emit.op("Gather", emit.reshape(x, x.dims or [1]), index, axis=axis))


@rule("gather")
def _gather(emit: Emitter, x: Value, axis: int, index: Value, **_: Any) -> Value:
    return rearranged(aten.gather, emit, x, axis, index) or choosing.gathered(emit, x, axis, index)


@rule("index _unsafe_index")
def _index(emit: Emitter, x: Value, indices: list[Value | None]) -> Value | None:
    *skipped, last = indices
    if last is not None and last.dtype == torch.int64 and not any(skipped):
        return _index_select(emit, x, len(skipped), last)
    return rearranged(aten.index, emit, x, indices) or choosing.indexed(emit, x, indices)


@rule("embedding")
def _embedding(
    emit: Emitter, table: Value, ids: Value, padding: int = -1, by_frequency: bool = False, *_: Any
) -> Value | list[Value] | None:
    if by_frequency and table.has_gradient:
        return emit.refuse(
            emit.results[0], "scales its gradient by frequency, which is not supported"
        )
    rows = _index_select(emit, table, 0, ids)
    if not rows.has_gradient or padding < 0:
        return rows
    if not _are_known(ids):
        mask = emit.op(
            "Equal", ids, emit.cast(padding, ids.dtype), dtype=torch.bool, shape=ids.dims
        )
    elif (is_padding := _held(ids) == padding).any():
        mask = constant(is_padding, torch.bool)
    else:
        return rows
    return masked_fill(emit, rows, emit.reshape(mask, (*ids.dims, 1)), emit.detach(rows))


def _in_order(emit: Emitter, x: Value, axis: int) -> Value | None:
    """For an operator whose second result says which elements along `axis` its first one has."""
    if not x.is_settled:
        return emit.refuse(emit.results[0], "orders computed floats, which is not supported")
    indices = emit.results[1].clone()
    indices = indices if indices.dim() == len(x.dims) else indices.unsqueeze(axis)
    return rearranged(aten.gather, emit, x, axis, constant(indices, torch.int64))


@rule("topk")
def _top(
    emit: Emitter, x: Value, count: int, axis: int = -1, largest: bool = True, *_: Any
) -> Value | list[Value] | None:
    if x.is_settled:
        return _in_order(emit, x, axis)
    return choosing.ranked(emit, x, axis, count, largest)


@rule("sort")
def _sort(
    emit: Emitter, x: Value, dim: int = -1, descending: bool = False, **_: Any
) -> Value | list[Value] | None:
    return _top(emit, x, (x.dims or [1])[dim], dim, descending)


@rule("kthvalue")
def _nth(
    emit: Emitter, x: Value, count: int, axis: int = -1, *_: Any
) -> Value | list[Value] | None:
    return _in_order(emit, x, axis) if x.is_settled else choosing.nth_smallest(emit, x, axis, count)


@rule("median.dim")
def _median(emit: Emitter, x: Value, axis: int, *_: Any) -> Value | list[Value] | None:
    return _nth(emit, x, ((x.dims or [1])[axis] + 1) // 2, axis)


for _name in ("mode", "cummax", "cummin"):
    RULES[_name] = lambda emit, x, dim=-1, *_: _in_order(emit, x, dim)


def _added(emit: Emitter, x: Value, terms: Value, targets: torch.Tensor) -> Value:
    """`x`, with each of `terms` added to the element whose number `targets` has in its place."""
    if targets.numel() == 0:
        return x
    terms, places = emit.expand(emit.cast(terms), targets.shape), integers(targets.numpy())
    sums = emit.op("ulpine.SumByIndex", terms, places, length=math.prod(x.dims))
    return emit.each("Add", x, emit.reshape(sums))


@rule("index_put _unsafe_index_put")
def _index_put(
    emit: Emitter, x: Value, indices: list[Value | None], new: Value, accumulate: bool = False
) -> Value | None:
    mask = indices[0]
    if (
        mask is not None
        and mask.dtype == torch.bool
        and len(indices) == 1
        and not new.dims
        and not accumulate
    ):
        return masked_fill(
            emit, x, emit.reshape(mask, mask.dims + (1,) * (len(x.dims) - len(mask.dims))), new
        )
    if not _are_known(indices):
        return choosing.written(emit, x, indices, new, accumulate)
    if not accumulate:
        return rearranged(aten.index_put, emit, x, indices, new)
    return _added(emit, x, new, aten.index(_numbered(x.dims), _held(indices)))


@rule("index_add")
def _index_add(
    emit: Emitter, x: Value, axis: int, index: Value, terms: Value, alpha: float = 1
) -> Value | None:
    if not _are_known(index):
        places = choosing.spread(emit, index, axis, terms.dims)
        new = (
            replace(emit.cast(scaled(emit, terms, alpha)), shape=terms.dims)
            if alpha != 1
            else terms
        )
        return choosing.scattered(emit, x, axis, places, new, "add")
    targets = _numbered(x.dims).index_select(axis, _held(index))
    return _added(
        emit, x, emit.cast(scaled(emit, emit.reshape(terms, targets.shape), alpha)), targets
    )


@rule("scatter_add")
def _scatter_add(emit: Emitter, x: Value, axis: int, index: Value, terms: Value) -> Value | None:
    if not _are_known(index):
        return choosing.scattered(emit, x, axis, index, terms, "add")
    for own, count in enumerate(index.dims[: len(terms.dims)]):
        terms = emit.slice(terms, own, 0, count)
    return _added(emit, x, terms, _numbered(x.dims).gather(axis, _held(index)))


@rule("scatter.src scatter.value")
def _scatter(emit: Emitter, x: Value, axis: int, index: Value, new: Operand) -> Value | None:
    if not _are_known(index):
        return choosing.scattered(emit, x, axis, index, new)
    source = new if isinstance(new, Value) else emit.expand(emit.stored(new), index.dims)
    return rearranged(aten.scatter.src, emit, x, axis, index, source)
