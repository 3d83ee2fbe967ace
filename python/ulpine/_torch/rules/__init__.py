"""What PyTorch's operators mean, in those of ONNX.

An operator with no rule here means what PyTorch's own decomposition of it does.
"""

from functools import partial

from ..operators import Invocation
from . import choosing, elementwise, layers, moving, reducing
from .table import RULES, Rule

__all__ = ["Rule", "choosing", "elementwise", "find", "layers", "moving", "reducing"]

_REARRANGING = set(moving.REARRANGING.split())


def find(call: Invocation) -> Rule | None:
    name = call.traits.name
    if name == "scaled_dot_product_attention" and any(call.args[4:5]):
        return None  # Its decomposition shows which weights are dropped.
    if name in _REARRANGING:
        return partial(moving.rearranged, call.operator)
    return RULES.get(f"{name}.{call.operator._overloadname}") or RULES.get(name)
