"""What judgements and reports share: tensors by key, and a page for notebooks."""

import difflib
import html
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def by_position(inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, str]:
    """The key that each of `output/0`, `grad/input/0` and so on stands for."""
    groups = [("grad/input", inputs), ("output", outputs)]
    return {
        f"{role}/{at}": f"{role}/{name}" for role, names in groups for at, name in enumerate(names)
    }


class Keyed(Mapping[str, T]):
    def __init__(self, tensors: dict[str, T], positions: Mapping[str, str]) -> None:
        self._tensors, self._positions = tensors, positions

    def _key(self, key: str) -> str:
        own = key if key in self._tensors else self._positions.get(key, key)
        if own not in self._tensors:
            nearest = difflib.get_close_matches(str(key), self._tensors, cutoff=0)
            raise KeyError(f"there is no tensor {key!r}; the nearest keys are {nearest}")
        return own

    def __getitem__(self, key: str) -> T:
        return self._tensors[self._key(key)]

    def __contains__(self, key: object) -> bool:
        return key in self._tensors or self._positions.get(str(key)) in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return str(self)

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def to_html(self) -> str:
        """The page, as one file with no scripts."""

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:40em;border:0;resize:vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
