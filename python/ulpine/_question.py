"""What the user asked, whatever the reference is."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from ._arrays import Array, array_of, random_cotangent
from ._errors import Error
from ._jobs import Choices
from ._nested import paired


@dataclass(frozen=True)
class Question:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    choices: Choices
    backward: bool = False
    cotangent: object = None
    by_module: bool = True
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.cotangent is not None and not self.backward:
            raise Error("a cotangent starts the backward pass, so it needs `backward=True`")

    def cotangents(self, outputs: Mapping[str, tuple[tuple[int, ...], str]]) -> dict[str, Array]:
        """`outputs` has the shape and the type of each output that has a gradient."""
        if not self.backward:
            return {}
        if not outputs:
            raise Error("`backward=True`, but no output depends on anything that has a gradient")
        if self.cotangent is None:
            return {
                name: random_cotangent(*own, at) for at, (name, own) in enumerate(outputs.items())
            }
        given = paired(self.cotangent, list(outputs), "the cotangent")
        for name, own in given.items():
            if tuple(own.shape) != (shape := outputs[name][0]):
                raise Error(
                    f"the cotangent of `output/{name}` has shape {list(own.shape)}, "
                    f"but {list(shape)} was expected"
                )
        return {name: array_of(own) for name, own in given.items()}

    @staticmethod
    def is_keyed(candidate: object) -> bool:
        """Whether it is a dictionary of results, with keys such as `output/0`."""
        return isinstance(candidate, Mapping) and any("/" in str(key) for key in candidate)

    def keyed(self, candidate: Any, positions: Mapping[str, str]) -> dict[str, Array]:
        if self.backward and self.cotangent is None:
            raise Error(
                "gradients that are computed already need the `cotangent` that they came from"
            )
        if self.backward and not any(key.startswith("grad/") for key in candidate):
            raise Error("`backward=True`, but the candidate has no key such as `grad/input/0`")
        names = set(positions.values())
        return {
            key if key in names else positions.get(key, key): array_of(own)
            for key, own in candidate.items()
        }
