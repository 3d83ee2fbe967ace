"""Judges PyTorch's operators against their own recordings, on the samples of PyTorch's test suite.

PyTorch is right on nearly all of them, so a verdict against it points to a wrong rule or to a false
alarm. Exits with 1 if there is one that is not listed below, or if anything but a refusal is raised.
"""

import argparse
import sys
import warnings
from collections import Counter
from itertools import islice
from typing import Any

import torch
import ulpine
from torch.testing._internal.common_methods_invocations import op_db

# Their results are not a function of their arguments.
UNSPECIFIED = ("empty", "new_empty", "resize", "jiterator", "as_strided")
KNOWN: dict[str, str] = {}


def outcome(op: Any, sample: Any, backward: bool) -> tuple[str, str]:
    arguments = (sample.input, *sample.args)
    try:
        op(
            *(own.clone() if isinstance(own, torch.Tensor) else own for own in arguments),
            **sample.kwargs,
        )
    except Exception:  # noqa: BLE001
        return "skipped", ""
    try:
        judgement = ulpine.judge(op.op, op.op, *arguments, backward=backward, kwargs=sample.kwargs)
    except ulpine.Error as refusal:
        return "refused", str(refusal)
    except Exception as crash:  # noqa: BLE001
        return "crashed", f"{crash!r}"
    return judgement.verdict, " ".join(judgement.notes[:3])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these operators")
    parser.add_argument("--types", nargs="+", default=["float32", "bfloat16", "float64"])
    parser.add_argument("--samples", type=int, default=1000, help="the most for each operator")
    parser.add_argument("--verbose", action="store_true", help="print refusals and doubts too")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    is_fine = True
    for dtype in (getattr(torch, name) for name in arguments.types):
        counts, covered = Counter[str](), 0
        for op in op_db:
            is_wanted = op.name in arguments.names or not arguments.names
            if (
                not is_wanted
                or op.name.startswith(UNSPECIFIED)
                or not op.supports_dtype(dtype, "cpu")
            ):
                continue
            backward = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
            found: dict[str, str] = {}
            for sample in islice(op.sample_inputs("cpu", dtype, backward), arguments.samples):
                kind, text = outcome(op, sample, backward)
                counts[kind] += 1
                found.setdefault(kind, f"{text[:400]} <- {sample.summary()[12:300]}")
            covered += "consistent" in found
            for kind, text in found.items():
                is_bad = kind in ("crashed", "suspicious", "impossible") and op.name not in KNOWN
                is_fine &= not is_bad
                if is_bad or arguments.verbose and kind not in ("consistent", "skipped"):
                    print(f"{kind} {op.full_name} {dtype}: {text}", flush=True)
        print(f"{dtype}: {covered} operators are covered; samples: {dict(counts)}", flush=True)
    return 0 if is_fine else 1


if __name__ == "__main__":
    sys.exit(main())
