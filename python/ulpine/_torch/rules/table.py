"""The rules, by the name of their operator."""

from collections.abc import Callable
from typing import TypeVar

from ..values import Value

# A rule takes an emitter and PyTorch's arguments, with a value for each tensor. It gives the values
# of the first results, or None if it does not cover these arguments.
Rule = Callable[..., Value | list[Value] | None]
R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[R], R]:
    """Each of `names` is an operator, such as `add`, or one overload, such as `var.correction`."""

    def register(function: R) -> R:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register
