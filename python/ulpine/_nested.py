"""The tensors in nested arguments and results, and their names."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import is_tensor
from ._errors import Error


def tensors_in(value: object, name: str = "") -> dict[str, Any]:
    """By their paths, such as `logits` or `1.0`. One that stands alone is `0`."""
    parts: Iterable[tuple[object, object]] = ()
    if is_tensor(value):
        return {name or "0": value}
    if isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, (tuple, list)):
        parts = enumerate(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = ((own.name, getattr(value, own.name)) for own in dataclasses.fields(value))
    found: dict[str, Any] = {}
    for key, part in parts:
        for path, tensor in tensors_in(part, f"{name}.{key}" if name else str(key)).items():
            found[unused(path, found)] = tensor
    return found


def by_name(function: Callable[..., Any], args: Sequence[object]) -> dict[str, object]:
    """Positional arguments under the names of their parameters, or else `arg0` and so on."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [own.name for own in parameters if own.kind <= own.POSITIONAL_OR_KEYWORD]
    return {names[at] if at < len(names) else f"arg{at}": arg for at, arg in enumerate(args)}


def unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def paired(given: object, names: Sequence[str], what: str) -> dict[str, Any]:
    """The tensors of `given` under the reference's `names`: by name, or else by position."""
    found = tensors_in(float_as_tensor(given))
    if set(names) <= set(found) and (len(names) == len(found) or isinstance(given, Mapping)):
        return {name: found[name] for name in names}
    is_renamed = isinstance(given, Mapping) and not found.keys().isdisjoint(names)
    if len(found) != len(names) or is_renamed:
        raise Error(f"{what} has the tensors {list(found)}, but the reference gives {list(names)}")
    return dict(zip(names, found.values(), strict=True))


def float_as_tensor(value: object) -> object:
    return np.float64(value) if isinstance(value, float) else value
