"""Reads a run folder, one tensor at a time."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Array = NDArray[np.float64]


class RunFolder:
    def __init__(self, path: Path) -> None:
        report = json.loads((path / "report.json").read_text())
        self.statuses: dict[str, str] = {t["name"]: t["status"] for t in report["tensors"]}
        self._file: Any = safe_open(path / "tensors.safetensors", "numpy")

    def __getitem__(self, key: str) -> Array:
        return np.asarray(self._file.get_tensor(key), dtype=np.float64)

    def ids(self, name: str) -> list[int]:
        return [int(token) for token in self[f"input/{name}"]]

    def texts(self) -> dict[str, list[int]]:
        """MiniLM's token ids, by the key of the states that they gave."""
        suffixes = [s for s in ["", "_a", "_b"] if f"output/hidden{s}" in self.statuses]
        return {f"output/hidden{suffix}": self.ids(f"ids{suffix}") for suffix in suffixes}


def require(condition: bool, failure: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {failure}")
