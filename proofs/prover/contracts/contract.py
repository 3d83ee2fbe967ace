"""A function's promise. One claim proves it from the source, and the others then use it."""

from collections.abc import Callable
from typing import Any

from ..logic.path import assume, current
from ..logic.terms import Term
from ..rust.floats import Float
from ..rust.values import Value

# Takes the result and then the arguments.
Contract = Callable[..., Term]


def summary(name: str, contract: Contract, unknown: Callable[[str], Any] = Float.unknown) -> Any:
    """Stands for the function: its result is any value that keeps the contract."""

    def call(*arguments: Value) -> Value:
        key = (name, *arguments)
        if key not in current().results:
            current().results[key] = unknown(name)
            assume(contract(current().results[key], *arguments))
        return current().results[key]

    return call


def calls(name: object) -> list[tuple[Any, ...]]:
    """The result and the arguments of each call so far of a summary, or of an operation of f64."""
    return [(own, *key[1:]) for key, own in current().results.items() if key[0] == name]
