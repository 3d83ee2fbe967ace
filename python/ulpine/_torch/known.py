"""The results that are taken as PyTorch gave them, since rounding has no say in them."""

from dataclasses import replace

import torch

from .operators import Traits
from .values import Emitter, Value, constant


def known(
    operator: Traits, result: torch.Tensor, operands: list[Value], emit: Emitter
) -> Value | None:
    """`result` as a constant or as a refusal, unless it needs a rule."""
    if result.is_complex() or result.is_floating_point() and result.element_size() == 1:
        return emit.refuse(result, f"gives {result.dtype}, which is not supported")
    if refused := next((own for own in operands if own.refusal), None):
        return replace(refused, dtype=result.dtype, shape=tuple(result.shape))
    if "empty" in operator.name:
        result.zero_()
    return constant(result.clone(), result.dtype) if _is_known(operator, result, operands) else None


def _is_known(operator: Traits, result: torch.Tensor, operands: list[Value]) -> bool:
    is_settled = all(own.is_settled for own in operands)
    if not operands or result.numel() == 0 and is_settled:
        return True
    if operator.name in ("floor", "ceil", "round", "trunc"):
        # It must agree with the indices that are taken from the same numbers.
        return not operands[0].varies
    if result.is_floating_point():
        is_drawn = operator.is_random and not operator.is_composite
        return is_drawn and not any(own.varies for own in operands)
    if operator.name in ("isnan", "isinf", "isfinite"):
        # Models guard against overflow in Python. Where there is none, the guard does nothing.
        return is_settled or bool((result == (operator.name == "isfinite")).all())
    return is_settled or operator.name == "native_dropout"
