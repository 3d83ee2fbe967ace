"""The exact meaning of a run of the reference, as ONNX operators on values that never change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from .._arrays import name_of
from .._jobs import Setting
from .calls import Call

Shape = tuple[int, ...]

DETACH = "ulpine.Detach"
# These change no number.
MOVING = {DETACH, "Identity", "Reshape", "Transpose", "Expand", "Slice", "Gather", "Concat", "Tile"}
OF_INTEGERS = {"Add", "Sub", "Mul", "Div", "Mod", "Neg", "Abs", "Sign", "Max", "Min", "Relu"}


@dataclass(eq=False)
class Site:
    """One call of an operator of PyTorch."""

    name: str
    number: int
    call: Call["Value"]
    line: tuple[str, int] | None
    steps_in: torch.dtype | None = None
    """A 16-bit type that stands for f32 here, since kernels may store any step of the operator."""

    def __str__(self) -> str:
        module = f" in `{self.call.path}`" if self.call.path else ""
        return f"`{self.name}`{module}" + (
            f", at {self.line[0]}:{self.line[1]}," if self.line else ""
        )


@dataclass(eq=False)
class Value:
    """A constant, an input, a weight, or the result of an operator."""

    dtype: torch.dtype
    shape: Shape | None = None
    data: Any = None
    key: str | None = None
    """Of an input or a weight: `input/NAME`, or the weight's name."""
    operator: str | None = None
    operands: Sequence["Value | None"] = ()
    settings: dict[str, Setting] = field(default_factory=dict)
    site: Site | None = None
    refusal: str | None = None
    """Why it has no meaning. That is an error only if a result depends on it."""
    varies: bool = False
    """Whether it depends on the floats of an input or a weight."""
    is_exact: bool = True
    """Whether nothing before it has rounded."""
    has_gradient: bool = False

    @property
    def dims(self) -> Shape:
        assert self.shape is not None, "the value of a tensor has a shape"
        return self.shape

    @property
    def is_settled(self) -> bool:
        """Whether what PyTorch decides from it, such as an index, can be taken as it is."""
        return self.is_exact or not self.varies

    @property
    def rounds(self) -> bool:
        if self.operator == "Cast" and (source := self.operands[0]) is not None:
            return (
                torch.promote_types(source.dtype, self.dtype) != self.dtype or not source.is_float
            )
        return self.operator is not None and self.operator not in MOVING

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point


Operand = Value | float | int | bool


def constant(data: Any, dtype: torch.dtype) -> Value:
    return Value(dtype, tuple(data.shape), data)


def integers(numbers: Any) -> Value:
    return constant(np.asarray(numbers, np.int64), torch.int64)


class Emitter:
    """Adds the operators for one `site`. `results` are what PyTorch has computed there."""

    def __init__(self, site: Site, results: Sequence[torch.Tensor] = ()) -> None:
        self.site, self.results = site, results

    @property
    def dtype(self) -> torch.dtype:
        return self.kept_in(self.results[0].dtype)

    @property
    def is_integer(self) -> bool:
        return not self.dtype.is_floating_point and self.dtype != torch.bool

    def kept_in(self, dtype: torch.dtype) -> torch.dtype:
        return self.site.steps_in or dtype if dtype == torch.float32 else dtype

    @property
    def shape(self) -> Shape:
        return tuple(self.results[0].shape)

    def op(
        self,
        operator: str,
        *operands: Value | None,
        dtype: torch.dtype | None = None,
        shape: Sequence[int] | None = None,
        **settings: Setting,
    ) -> Value:
        """Its type is that of the first operand, unless one is given."""
        given = [own for own in operands if own is not None]
        dims = None if shape is None else tuple(shape)
        if refused := next((own for own in given if own.refusal), None):
            return replace(refused, dtype=dtype or given[0].dtype, shape=dims)
        value = Value(
            dtype or given[0].dtype, dims, None, None, operator, operands, settings, self.site
        )
        value.varies = any(own.varies for own in given)
        value.is_exact = not value.rounds and all(own.is_exact for own in given)
        passes_gradient = value.is_float and operator != DETACH
        value.has_gradient = passes_gradient and any(own.has_gradient for own in given)
        return value

    def refuse(self, tensor: torch.Tensor, why: str) -> Value:
        shape = tuple(tensor.shape)
        return Value(tensor.dtype, shape, site=self.site, refusal=why, varies=True, is_exact=False)

    def cast(self, x: Operand, dtype: torch.dtype | None = None) -> Value:
        """A number keeps all of its digits, as it does in PyTorch's arithmetic."""
        dtype = self.kept_in(dtype) if dtype else self.dtype
        if not isinstance(x, Value):
            if not dtype.is_floating_point:
                return constant(np.asarray(x, np.int64), dtype)
            with np.errstate(over="ignore"):
                is_short = float(np.float32(x)) == x and dtype != torch.float64
            return constant(np.asarray(x, np.float32 if is_short else np.float64), dtype)
        if x.dtype == dtype:
            return x
        return self.op("Cast", x, dtype=dtype, shape=x.shape, to=name_of(dtype))

    def stored(self, x: Operand, dtype: torch.dtype | None = None) -> Value:
        """A number is first rounded, as one is that PyTorch compares with or writes to a tensor."""
        dtype = dtype or self.dtype
        if not isinstance(x, Value) and dtype.is_floating_point:
            x = torch.tensor(x, dtype=torch.float64, device="cpu").to(dtype).item()
        return self.cast(x, dtype)

    def each(self, operator: str, *operands: Operand, **settings: Setting) -> Value:
        """An operator on each element, in the type of PyTorch's result."""
        if self.is_integer and operator not in OF_INTEGERS:
            return self.refuse(
                self.results[0], "is not supported for integers that depend on computed floats"
            )
        return self.op(operator, *map(self.cast, operands), dtype=None, shape=None, **settings)

    def reshape(self, x: Value, shape: Sequence[int] | None = None) -> Value:
        shape = self.shape if shape is None else tuple(shape)
        if x.shape == shape:
            return x
        return self.op("Reshape", x, integers(shape), shape=shape, allowzero=1)

    def expand(self, x: Value, shape: Sequence[int] | None = None) -> Value:
        shape = self.shape if shape is None else tuple(shape)
        return x if x.shape == shape else self.op("Expand", x, integers(shape), shape=shape)

    def slice(self, x: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
        axis %= len(x.dims)
        if count == x.dims[axis]:
            return x
        limits = (integers([own]) for own in (start, start + count * step, axis, step))
        return self.op("Slice", x, *limits, shape=(*x.dims[:axis], count, *x.dims[axis + 1 :]))

    def pick(self, sources: Sequence[Value], positions: Any) -> Value:
        """The elements at these `positions` of all the `sources`, laid end to end."""
        flat = [self.reshape(own, [int(np.prod(own.dims))]) for own in sources]
        joined = flat[0] if len(flat) == 1 else self.op("Concat", *flat, axis=0)
        return self.op("Gather", joined, integers(positions), shape=positions.shape, axis=0)

    def detach(self, x: Value) -> Value:
        return self.op(DETACH, x, shape=x.shape) if x.has_gradient else x
