"""Sums and other reductions along axes."""

from functools import partial
from typing import Any

import torch

from ..values import Emitter, Value, integers
from .table import RULES, rule

Axes = int | list[int] | None

REDUCTIONS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "prod": "ReduceProd",
    "amax": "ReduceMax",
    "amin": "ReduceMin",
    "max.default": "ReduceMax",
    "min.default": "ReduceMin",
    "any": "ReduceMax",
    "all": "ReduceMin",
    "logsumexp": "ReduceLogSumExp",
}


def _listed(x: Value, axes: Axes) -> list[int]:
    """No axes mean all of them, and a single number has none."""
    given = [axes] if isinstance(axes, int) else axes or range(len(x.dims))
    return list(given) if x.dims else []


def _reduce(operator: str, emit: Emitter, x: Value, axes: Axes = None, *_: Any, **__: Any) -> Value:
    # A count of computed truths is a sum of floats.
    terms = emit.cast(x, torch.float32 if emit.dtype == torch.int64 else emit.dtype)
    return emit.reshape(emit.op(operator, terms, integers(_listed(x, axes))))


RULES.update({name: partial(_reduce, own) for name, own in REDUCTIONS.items()})


def _position(operator: str, emit: Emitter, x: Value, axis: int | None = None, *_: Any) -> Value:
    x = emit.reshape(x, [torch.Size(x.dims).numel()]) if axis is None or not x.dims else x
    return emit.reshape(emit.op(operator, x, dtype=torch.int64, axis=axis or 0))


def _extreme(kind: str, emit: Emitter, x: Value, axis: int, *_: Any) -> list[Value]:
    return [_reduce(f"Reduce{kind}", emit, x, axis), _position(f"Arg{kind}", emit, x, axis)]


for _kind in ("Max", "Min"):
    RULES[f"arg{_kind.lower()}"] = partial(_position, f"Arg{_kind}")
    RULES[f"{_kind.lower()}.dim"] = partial(_extreme, _kind)


@rule("linalg_vector_norm")
def _norm(
    emit: Emitter, x: Value, order: float = 2, axes: Axes = None, *_: Any, **__: Any
) -> Value | None:
    return _reduce(f"ReduceL{int(order)}", emit, x, axes) if order in (1, 2) else None


@rule("var.correction")
def _variance(
    emit: Emitter, x: Value, axes: Axes = None, correction: float | None = None, **_: Any
) -> Value:
    less = float(1 if correction is None else correction)
    return emit.reshape(emit.each("ulpine.Variance", x, axes=_listed(x, axes), correction=less))


@rule("std.correction")
def _deviation(emit: Emitter, *args: Any, **kwargs: Any) -> Value:
    return emit.each("Sqrt", _variance(emit, *args, **kwargs))


@rule("var_mean.correction")
def _variance_and_mean(emit: Emitter, x: Value, axes: Axes = None, **kwargs: Any) -> list[Value]:
    return [_variance(emit, x, axes, **kwargs), _reduce("ReduceMean", emit, x, axes)]


@rule("std_mean.correction")
def _deviation_and_mean(emit: Emitter, x: Value, axes: Axes = None, **kwargs: Any) -> list[Value]:
    return [_deviation(emit, x, axes, **kwargs), _reduce("ReduceMean", emit, x, axes)]


@rule("cumsum")
def _running_sum(emit: Emitter, x: Value, axis: int, **_: Any) -> Value:
    return emit.op("CumSum", emit.cast(x), integers(axis)) if x.dims else x


@rule("logcumsumexp")
def _running_log_sum(emit: Emitter, x: Value, axis: int) -> Value:
    if not x.dims:
        return x
    peak = emit.detach(emit.op("ReduceMax", x, integers([axis])))
    sums = _running_sum(emit, emit.op("Exp", emit.each("Sub", x, peak), shape=x.dims), axis)
    return emit.each("Add", emit.each("Log", sums), peak)


@rule("_cdist_forward")
def _distances(emit: Emitter, x: Value, y: Value, order: float, _: object) -> Value | None:
    if order not in (1, 2):
        return None
    rows = emit.reshape(x, (*x.dims[:-1], 1, x.dims[-1]))
    columns = emit.reshape(y, (*y.dims[:-2], 1, *y.dims[-2:]))
    return emit.reshape(
        emit.op(f"ReduceL{int(order)}", emit.each("Sub", rows, columns), integers([-1]))
    )


@rule("cumprod")
def _running_product(emit: Emitter, x: Value, axis: int, **_: Any) -> Value:
    x = emit.cast(x)
    products = [emit.slice(x, axis, at, 1) for at in range(x.dims[axis])] if x.dims else [x]
    for at in range(1, len(products)):
        products[at] = emit.each("Mul", products[at - 1], products[at])
    return emit.op("Concat", *products, axis=axis) if x.dims else x


def _along_rows(operator: str, emit: Emitter, x: Value, axis: int, *_: Any) -> Value:
    rows = emit.each(operator, emit.reshape(x, x.dims or [1]), axis=axis)
    return rows if x.dims else emit.reshape(rows)


RULES.update(
    _softmax=partial(_along_rows, "Softmax"), _log_softmax=partial(_along_rows, "LogSoftmax")
)


@rule("_safe_softmax")
def _safe_softmax(emit: Emitter, x: Value, axis: int, *_: Any) -> Value:
    """The import knows this form, and gives a row of masked scores no gradient."""
    weights = _along_rows("Softmax", emit, x, axis)
    is_masked = emit.op("IsNaN", weights, dtype=torch.bool)
    return emit.op("Where", is_masked, emit.cast(0), weights, dtype=emit.dtype)
