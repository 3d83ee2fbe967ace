"""A contract with a precondition, which each caller must be shown to meet."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..logic.path import assume, current, decide, require, truth
from ..logic.terms import Term, all_of, implies
from ..rust.values import NONE, Struct, Value, some
from ..rust.whole_numbers import Whole
from .contract import Contract


@dataclass(frozen=True)
class Promise:
    gives: Contract
    needs: Callable[..., Term]
    # Makes a result of which nothing is known.
    unknown: Callable[[str], Any]

    def __call__(self, *arguments: Value) -> Value:
        """Stands for the function."""
        # Past an overflow the promise could be a contradiction, which would hide the overflow.
        fit = [own.fits(own.value) for own in arguments if isinstance(own, Whole) and own.name]
        name, is_allowed = self.gives.__name__, all_of(self.needs(*arguments), *fit)
        result = self.unknown(name)
        require(is_allowed)
        assume(implies(is_allowed, self.gives(result, *arguments)))
        current().results.setdefault((self.gives,), []).append((result, *arguments))
        return result

    def giving(self, unknown: Callable[[str], Any]) -> "Promise":
        """The same, with another model of the result."""
        return replace(self, unknown=unknown)

    @property
    def calls(self) -> list[tuple[Any, ...]]:
        """The result and the arguments of each call so far."""
        return current().results.get((self.gives,), [])  # type: ignore[no-any-return]


def promise(
    unknown: Callable[[str], Any], needs: Callable[..., Term] = lambda *_: True
) -> Callable[[Contract], Promise]:
    return lambda gives: Promise(gives, needs, unknown)


def optional(unknown: Callable[[str], Any]) -> Callable[[str], Struct]:
    """An unknown `Option`. It splits the proof."""
    return lambda name: some(unknown(name)) if decide(truth(f"{name} is some")) else NONE
