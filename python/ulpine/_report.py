"""The errors of one run."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._errors import Error
from ._keyed import Keyed
from ._waiting import wait_for


class Report(Keyed[_native.Tensor]):
    """A bound on the error of each result, by key. It prints as a table."""

    __module__ = "ulpine"

    def __init__(self, report: _native.Report, positions: Mapping[str, str]) -> None:
        super().__init__(dict(report.tensors), positions)
        self._report = report

    def check(self, layer: str = "", *, exempt: Iterable[str] = (), **budgets: float) -> None:
        """Raises AssertionError unless the errors in `layer`, or in all, are within the budgets.

        The budgets are `output`, `loss`, `grad`, `relative_grad`, `update`, `relative_update` and
        `state`. `exempt` has names of parameters, in which `*` stands for any text.
        """
        __tracebackhide__ = True
        if not budgets:
            raise Error("there is no budget to check: give one, as in `grad=1e-6`")
        names = [exempt] if isinstance(exempt, str) else list(exempt)
        over = wait_for("Checking", lambda: self._report.check(layer, list(budgets.items()), names))
        if over is not None:
            raise AssertionError(over)

    def blame(self, key: str = "output/0") -> str:
        """An estimate of which operations caused the error of that tensor's worst element."""
        own = self._key(key)
        return wait_for("Finding what is to blame", lambda: self._report.blame(own))

    def findings(self) -> str:
        """The overflows, cancellations and other events that harmed the results."""
        return wait_for("Looking into the results", self._report.findings)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the run folder, with its page."""
        wait_for("Saving", lambda: self._report.save(folder))

    def to_json(self) -> dict[str, Any]:
        """What the run folder has in `report.json`."""
        return dict(json.loads(self._report.to_json()))

    def to_html(self) -> str:
        return wait_for("Looking into the results", self._report.to_html)

    def __str__(self) -> str:
        return wait_for("Looking into the results", self._report.to_text)
