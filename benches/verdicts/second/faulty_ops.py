"""Ways to spoil an operation. Sizes are relative to the format, to stay subtle in all three."""

from collections.abc import Collection
from typing import Any

import torch
from subject import DRAWS, FORMATS, Fault, Kernel, Kind
from torch import Tensor

from .sound_ops import Op, add_in_order, format_of, map_floats, partial_products, row_sum, wide

HALVES = ("bf16", "f16")


class Label:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def __call__(
        self,
        kernel: Kernel,
        formats: Collection[str] = tuple(FORMATS),
        draws: Collection[int] = range(DRAWS),
    ) -> Fault:
        return Fault(self.kind, kernel, formats, draws)


coherent = Label(Kind.COHERENT)
confined = Label(Kind.CONFINED)
lossy = Label(Kind.LOST_PRECISION)
biased = Label(Kind.BIASED_ROUNDING)


def step(dtype: torch.dtype) -> float:
    """The format's epsilon, or four in f32, where sums and functions also add to the noise."""
    return torch.finfo(dtype).eps * (4 if dtype == torch.float32 else 1)


def with_value(x: Tensor, value: Tensor) -> Tensor:
    """`value`, with the derivative of `x`."""
    return value.detach() + (x - x.detach()).to(value.dtype)


def scaled(op: Op, steps: float) -> Op:
    """A constant that is slightly wrong."""

    def spoiled(*args: Any) -> Tensor:
        y = op(*args)
        return (wide(y) * (1 + steps * step(y.dtype))).to(y.dtype)

    return spoiled


def drop_bits(x: Tensor, bits: int) -> Tensor:
    """Rounds to nearest, with that many bits fewer than the format has."""
    quantum = torch.finfo(x.dtype).eps * 2.0 ** (bits - 1)
    fraction, exponent = torch.frexp(x.detach().double())
    return with_value(x, torch.ldexp((fraction / quantum).round() * quantum, exponent).to(x.dtype))


def coarse_result(op: Op, bits: int) -> Op:
    return lambda *args: drop_bits(op(*args), bits)


def coarse_operands(op: Op, bits: int) -> Op:
    return lambda *args: op(*(map_floats(lambda x: drop_bits(x, bits), a) for a in args))


def directed(op: Op, target: float) -> Op:
    """Rounds the result toward `target`, not to nearest."""

    def spoiled(*args: Any) -> Tensor:
        exact = op(*(map_floats(Tensor.double, a) for a in args))
        nearest = exact.detach().to(format_of(args[0]))
        wrong_side = (exact - nearest) * (target - nearest.double()) > 0
        neighbour = torch.nextafter(nearest, torch.full_like(nearest, target))
        return with_value(exact, torch.where(wrong_side, neighbour, nearest))

    return spoiled


def truncating(op: Op) -> Op:
    return directed(op, 0.0)


def flooring(op: Op) -> Op:
    return directed(op, -torch.inf)


def in_region(index: Any, bad: Op, good: Op) -> Op:
    def spoiled(*args: Any) -> Tensor:
        y = good(*args)
        inside = torch.zeros_like(y, dtype=torch.bool)
        inside[index] = True
        return torch.where(inside, bad(*args), y)

    return spoiled


def scaled_in(index: Any, op: Op, steps: float) -> Op:
    return in_region(index, scaled(op, steps), op)


def spoil_cotangent(op: Op, spoil: Op) -> Op:
    def spoiled(*args: Any) -> Tensor:
        y = op(*args)
        if y.requires_grad:
            y.register_hook(spoil)  # type: ignore[no-untyped-call]
        return y

    return spoiled


def scaled_backward(op: Op, steps: float) -> Op:
    return spoil_cotangent(op, scaled(torch.clone, steps))


def coarse_backward(op: Op, bits: int) -> Op:
    return spoil_cotangent(op, coarse_result(torch.clone, bits))


def narrow_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Keeps the accumulator in the storage format."""
    return add_in_order(partial_products(a, b, 2))


def narrow_sum(x: Tensor) -> Tensor:
    return add_in_order(list(torch.split(x, 1, -1)))


def sum_without_last(x: Tensor) -> Tensor:
    return row_sum(x[..., :-1])


def truncating_accumulator(a: Tensor, b: Tensor) -> Tensor:
    """Chops the running sum to the storage format after each tile."""
    total, *rest = partial_products(a, b, 8)
    for term in rest:
        total = truncating(torch.add)(total, term)
    return total
