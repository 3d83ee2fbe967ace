"""Times `ulpine judge` against PyTorch's forward and backward pass in f64, on one thread each.

Exits with 1 if a verdict is wrong, or takes over 50 times as long as that pass.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from cases import judge_command
from first import attention, draws, norms
from first.flash import Flash
from onnx_file import export
from runs import in_format, run, save
from subject import Kernel, Tensors

LIMIT = 50
PYTORCH_PASSES_A_ROUND = 5


@dataclass(frozen=True)
class Workload:
    name: str
    draw: Callable[[], Tensors]
    passing: Kernel
    failing: Kernel


WORKLOADS = [
    Workload(
        "attention",
        lambda: {name: torch.randn(1, 2, 256, 64) for name in "qkv"},
        attention.attention(attention.built_in),
        attention.attention(Flash(scale_factor=1.05)),
    ),
    Workload(
        "rms_norm",
        lambda: {"x": torch.randn(256, 4096), "w": draws.gain(4096)},
        norms.rms_kernel(norms.rms_norm),
        norms.rms_by(lambda x: 1.05 * norms.unit_rms(x)),
    ),
]


def write_files(workload: Workload, folder: Path) -> Callable[[], Tensors]:
    """Gives the pass in f64 on the same inputs."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    inputs = in_format(workload.draw(), torch.bfloat16)
    cotangent = torch.randn_like(workload.passing(inputs))
    export(workload.passing, inputs, folder / "model.onnx")
    save(inputs, folder / "inputs.safetensors")
    np.save(folder / "cotangent.npy", cotangent.float().numpy())
    save(run(workload.passing, inputs, cotangent), folder / "passing.safetensors")
    save(run(workload.failing, inputs, cotangent), folder / "failing.safetensors")
    return partial(run, workload.passing, in_format(inputs, torch.float64), cotangent.double())


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_both(
    command: list[str], f64_pass: Callable[[], Tensors], rounds: int
) -> tuple[float, float, set[int]]:
    """The medians and the exit codes. They take turns, so that a busy machine slows both."""
    environment = dict(os.environ) | {"RAYON_NUM_THREADS": "1"}
    ours, theirs, codes = [], [], set()
    for _ in range(rounds):
        f64_pass()  # The command has emptied the caches.
        theirs += [seconds(f64_pass) for _ in range(PYTORCH_PASSES_A_ROUND)]
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=False)
        ours.append(time.perf_counter() - start)
        codes.add(done.returncode)
    return statistics.median(ours), statistics.median(theirs), codes


def measure(ulpine: str, workload: Workload, folder: Path, rounds: int) -> bool:
    f64_pass = write_files(workload, folder)
    fine = True
    for candidate, expected in (("passing", 0), ("failing", 1)) if rounds else ():
        file = folder / f"{candidate}.safetensors"
        command = judge_command(ulpine, folder / "model.onnx", file, backward=True)
        ours, theirs, codes = time_both(command, f64_pass, rounds)
        remark = "" if codes == {expected} else f"  WRONG EXIT CODE {sorted(codes)}"
        figures = f"{1e3 * ours:11.1f}{1e3 * theirs:12.2f}{ours / theirs:8.1f}"
        print(f"{workload.name:11}{candidate:9}{figures}{remark}", flush=True)
        fine &= not remark and ours <= LIMIT * theirs
    return fine


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", help="the command")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the files here")
    parser.add_argument("--rounds", type=int, default=5, help="0 only writes the files")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{'':20}{'Ulpine, ms':>11}{'PyTorch, ms':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        fine = [measure(arguments.ulpine, w, folder / w.name, arguments.rounds) for w in WORKLOADS]
    return 0 if all(fine) else 1


if __name__ == "__main__":
    sys.exit(main())
