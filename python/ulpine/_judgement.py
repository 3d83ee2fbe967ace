"""The verdicts on a candidate."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error
from ._keyed import Keyed

Verdict = Literal["consistent", "inconclusive", "suspicious", "impossible"]
Measure = Callable[[str], _native.Tensor | None]


@dataclass(frozen=True)
class Wrong:
    """Where the candidate first goes wrong. What could not be found out is None."""

    key: str
    verdict: Verdict
    is_backward: bool
    module: str | None = None
    """The module's path, as in `named_modules()`. It is empty for the model itself."""
    operation: str | None = None
    """The name of PyTorch's operator, or of the node in an ONNX file."""
    line: tuple[str, int] | None = None
    """The file and the line of that operation in the reference."""


@dataclass(frozen=True)
class Judged:
    """One tensor of the candidate. Its largest true error is from `error_lower` to `error`."""

    key: str
    module: str | None
    verdict: Verdict
    error: float
    error_lower: float
    relative_error: float
    _measure: Measure = field(repr=False, compare=False)

    @property
    def values(self) -> NDArray[np.float64]:
        """What the candidate computed."""
        return self._measured().values

    @property
    def bounds(self) -> NDArray[np.float64]:
        """For each element, a bound on its distance from the exact value."""
        return self._measured().bounds

    def _measured(self) -> _native.Tensor:
        tensor = self._measure(self.key)
        if tensor is None or tensor.error != self.error:
            raise Error(f"the weights have changed since {self.key!r} was judged: judge it again")
        return tensor


class Judgement(Keyed[Judged]):
    """A verdict on each of the candidate's tensors, by key. It is true if the candidate passes."""

    __module__ = "ulpine"

    verdict: Verdict
    passes: bool
    first_wrong: Wrong | None
    profiles: list[str]
    notes: list[str]
    """The sentences under the table."""

    def __init__(
        self, summary: _native.Summary, measure: Measure, positions: Mapping[str, str]
    ) -> None:
        self._summary, self._measure = summary, measure
        found = self.to_json()
        super().__init__({own["key"]: _judged(own, measure) for own in found["tensors"]}, positions)
        self.verdict, self.profiles = found["verdict"], found["profiles"]
        self.passes = self.verdict == "consistent"
        self.notes, self._problems = found["problems"] + found["notes"], found["problems"]
        self.first_wrong = self._first_wrong(found["first_wrong"])

    def _first_wrong(self, placed: dict[str, Any] | None) -> Wrong | None:
        if placed is not None:
            key, verdict, module, line = (
                placed[own] for own in ("key", "verdict", "module", "line")
            )
            return Wrong(
                key, verdict, placed["is_backward"], module, placed["node"], line and tuple(line)
            )
        wrong = (own for own in self.values() if own.verdict in ("suspicious", "impossible"))
        return next(
            (Wrong(own.key, own.verdict, own.key.startswith("grad/")) for own in wrong), None
        )

    def _with_notes(self, *notes: str) -> "Judgement":
        return Judgement(self._summary.with_notes(list(notes)), self._measure, self._positions)

    def assert_passes(self) -> None:
        """Raises AssertionError with what is wrong and where, unless the candidate passes."""
        __tracebackhide__ = True
        if not self.passes:
            raise AssertionError("\n".join([self._summary.headline, *self._problems]))

    def to_json(self) -> dict[str, Any]:
        """The verdicts, the figures and the sentences. An infinite figure is None."""
        return dict(json.loads(self._summary.to_json()))

    def to_html(self) -> str:
        return self._summary.to_html()

    def __bool__(self) -> bool:
        return self.passes

    def __str__(self) -> str:
        return str(self._summary)


def _judged(entry: dict[str, Any], measure: Measure) -> Judged:
    figures = [entry[name] for name in ("error", "error_lower", "relative_error")]
    error, lower, relative = (math.inf if own is None else own for own in figures)
    return Judged(entry["key"], entry["module"], entry["verdict"], error, lower, relative, measure)
