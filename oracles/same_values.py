"""Check that run folders hold the same tensors, with the same values and bounds."""

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

if __name__ == "__main__":
    first, *others = (load_file(Path(folder) / "tensors.safetensors") for folder in sys.argv[1:])
    for folder, other in zip(sys.argv[2:], others, strict=True):
        keys = first.keys() | other.keys()
        differing = [
            k for k in keys if k not in first or not np.array_equal(first[k], other.get(k, []))
        ]
        if differing:
            sys.exit(f"{folder} differs from {sys.argv[1]} in {sorted(differing)}")
    print(f"{len(first)} tensors are identical in {len(others) + 1} folders")
