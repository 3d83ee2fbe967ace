"""What PyTorch's operators mean, in those of ONNX.

An operator with no rule here means what PyTorch's own decomposition of it does.
"""

from functools import partial
from typing import Any

from ..operators import Operator, traits
from . import elementwise, layers, moving, reducing
from .table import RULES, Rule

__all__ = ["Rule", "elementwise", "find", "layers", "moving", "reducing"]


def find(operator: Operator, args: Any, kwargs: Any) -> Rule | None:
    name = traits(operator).name
    if name == "scaled_dot_product_attention" and any(args[4:5]):
        return None  # Its decomposition shows which weights are dropped.
    found = RULES.get(f"{name}.{operator._overloadname}") or RULES.get(name)
    if found is None and name in moving.REARRANGING:
        return partial(moving.rearranged, operator)
    return found
