"""Times Ulpine on pretrained models, through Rust, the command and Python, beside PyTorch.

All run on one thread, and all times are CPU times. Rust and the command read an ONNX file, and
their times include loading it. Python is given the module, and its memory is what comes on top of
that. The peer of a training step is Ulpine's own plain step, and that of the rest is PyTorch's
forward pass in f64. Exits with 1 if a bound is not tight, or if the judge does not pass PyTorch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ["RAYON_NUM_THREADS"] = "1"

import torch
import transformers
import ulpine
from measuring import cpu_seconds, with_extra_bytes
from torch import Tensor, nn
from workloads import WORKLOADS, export, load

# The fastest counts. On a virtual machine, the first pays for memory that was never touched.
ULPINE_RUNS, PYTORCH_PASSES = 2, 3
INTERFACES = ("rust", "command", "python")


class Cost(NamedTuple):
    seconds: float
    gib: float
    passes: bool
    peer: float | None = None


def run(command: list[str | Path], usage: Path) -> tuple[Cost, dict[str, Any]]:
    # A child of this process would start with the peak memory of PyTorch.
    timed: list[str | Path] = ["/usr/bin/time", "--output", usage, "--format", "%U %S %M"]
    runs = []
    for _ in range(ULPINE_RUNS):
        printed = subprocess.run(timed + command, stdout=subprocess.PIPE, check=False).stdout
        answer = json.loads(printed)
        user, system, kib = map(float, usage.read_text().split()[-3:])
        runs.append((Cost(user + system, kib / 2**20, answer["passes"]), answer))
    return min(runs, key=lambda own: own[0].seconds)


def through_rust(binaries: Path, verb: str, folder: Path) -> Cost:
    cost, answer = run([binaries / "network", verb, folder], folder / "usage.txt")
    if verb in ("estimate", "step"):
        return cost._replace(seconds=answer["seconds"], peer=answer.get("plain_seconds"))
    return cost


def through_the_command(binaries: Path, verb: str, folder: Path) -> Cost:
    flags: list[str | Path] = [folder / "model.onnx", "--input", folder / "x.npy", "--json"]
    flags += ["--candidate", folder / "y.npy"] if verb == "judge" else []
    cost, answer = run([binaries / "ulpine", verb, *flags], folder / "usage.txt")
    is_tight = verb == "judge" or all(own["status"] == "tight" for own in answer["tensors"])
    return cost._replace(passes=cost.passes and is_tight)


def through_python(verb: str, module: nn.Module, x: Tensor) -> Cost:
    with torch.no_grad():
        y, passes = module(x), []

    def work() -> None:
        if verb == "judge":
            passes.append(ulpine.judge(y, module, x).passes)
        else:
            passes.extend(own.status == "tight" for own in ulpine.bound(module, x).values())

    seconds, extra = with_extra_bytes(lambda: cpu_seconds(work))
    return Cost(seconds, extra / 2**30, all(passes))


def costs(
    name: str, interfaces: list[str], binaries: Path, folder: Path
) -> Iterator[tuple[str, str, Cost]]:
    module, x = load(WORKLOADS[name])
    if not (folder / "model.onnx").exists():
        export(module, x, folder)
    found = []
    for verb in WORKLOADS[name].verbs:
        if "rust" in interfaces:
            found.append((verb, "rust", through_rust(binaries, verb, folder)))
        if "command" in interfaces and verb in ("bound", "judge"):
            found.append((verb, "command", through_the_command(binaries, verb, folder)))
        if "python" in interfaces and verb in ("bound", "judge"):
            found.append((verb, "python", through_python(verb, module, x)))
    module, x = module.double(), x.double() if x.is_floating_point() else x
    with torch.no_grad():
        in_f64 = cpu_seconds(lambda: module(x), PYTORCH_PASSES)
    return ((verb, by, own._replace(peer=own.peer or in_f64)) for verb, by, own in found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of `ulpine` and `network`")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the exports here")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    print(f"{'':33}{'Ulpine, s':>10}{'peer, s':>10}{'ratio':>8}{'peak, GiB':>11}")
    is_fine = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            folder = (arguments.keep or Path(scratch)) / name
            for verb, by, own in costs(name, arguments.through, arguments.binaries, folder):
                assert own.peer
                figures = f"{own.seconds:10.2f}{own.peer:10.3f}{own.seconds / own.peer:8.1f}"
                fault = "" if own.passes else "  FAILS"
                print(f"{name:16}{verb:9}{by:8}{figures}{own.gib:11.2f}{fault}", flush=True)
                is_fine &= own.passes
    return 0 if is_fine else 1


if __name__ == "__main__":
    sys.exit(main())
