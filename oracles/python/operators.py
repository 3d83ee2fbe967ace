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

# Their results depend on more than the values of their arguments, or they need sparse tensors.
SKIPPED: tuple[str, ...] = ("empty", "new_empty", "resize", "jiterator", "as_strided", "sparse.")
# Its samples have millions of elements. Those of `grid_sample` are small, and reach the same rule.
SKIPPED += ("grid_sampler_3d",)
SIXTEEN_BITS = ("bfloat16", "float16")
EVERY_TYPE = (*SIXTEEN_BITS, "float32", "float64")
# The types in which PyTorch fails on some sample, and why.
KNOWN = {
    "_native_batch_norm_legit": (EVERY_TYPE, "its statistics take no gradient"),
    **dict.fromkeys(
        ["max_unpool1d", "max_unpool2d", "max_unpool3d"],
        (EVERY_TYPE, "it sends a gradient to elements that were overwritten"),
    ),
    "hardsigmoid": (["float64"], "its gradient has 1/6 in f32"),
    "logsumexp": (["float64"], "its gradient starts from a result near 2,000"),
    "logcumsumexp": (EVERY_TYPE, "its gradient starts from a result near 10,000"),
    "normalize": (SIXTEEN_BITS, "a false alarm where p is 0.5, and the exact gradient is 0"),
}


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
    for name_of_type in arguments.types:
        dtype = getattr(torch, name_of_type)
        counts, covered = Counter[str](), 0
        operators: list[Any] = op_db
        for op in operators:
            is_wanted = op.name in arguments.names or not arguments.names
            if not is_wanted or op.name.startswith(SKIPPED) or not op.supports_dtype(dtype, "cpu"):
                continue
            backward = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
            found: dict[str, str] = {}
            torch.manual_seed(0)
            for sample in islice(op.sample_inputs("cpu", dtype, backward), arguments.samples):
                kind, text = outcome(op, sample, backward)
                counts[kind] += 1
                found.setdefault(kind, f"{text[:400]} <- {sample.summary()[12:300]}")
            is_known = name_of_type in KNOWN.get(op.name.rpartition(".")[2], ((), ""))[0]
            covered += "consistent" in found
            for kind, text in found.items():
                is_bad = kind in ("crashed", "suspicious", "impossible") and not is_known
                is_fine &= not is_bad
                if is_bad or arguments.verbose and kind not in ("consistent", "skipped"):
                    print(f"{kind} {op.full_name} {dtype}: {text}", flush=True)
        print(f"{dtype}: {covered} operators are covered; samples: {dict(counts)}", flush=True)
    return 0 if is_fine else 1


if __name__ == "__main__":
    sys.exit(main())
