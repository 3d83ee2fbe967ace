"""Times the command on pretrained models, beside PyTorch's forward pass in f64.

Both run on one thread. The command's time is CPU time, user and system, and includes loading.
The models come from Hugging Face, and are exported with PyTorch's default settings.
Exits with 1 if a bound is not tight, or if the judge does not pass PyTorch's own f32 result.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

PYTORCH_PASSES = 3


@dataclass(frozen=True)
class Workload:
    repository: str
    architecture: str
    draw: Callable[[], Tensor]
    verbs: tuple[str, ...] = ("bound",)


def image() -> Tensor:
    return torch.randn(1, 3, 224, 224)


def tokens(count: int) -> Callable[[], Tensor]:
    return lambda: torch.randint(1000, 20000, (1, count))


IMAGES, TEXT = "AutoModelForImageClassification", "AutoModelForCausalLM"
WORKLOADS = {
    "resnet-50": Workload("microsoft/resnet-50", IMAGES, image),
    "distilbert-128": Workload("distilbert/distilbert-base-uncased", "AutoModel", tokens(128)),
    "gpt2-8": Workload("openai-community/gpt2", TEXT, tokens(8), ("bound", "judge")),
    "smollm2-8": Workload("HuggingFaceTB/SmolLM2-135M", TEXT, tokens(8)),
    "vit-base": Workload("google/vit-base-patch16-224", IMAGES, image),
    "minilm-512": Workload("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", tokens(512)),
}


class FirstResult(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.model(x)[0]
        return result


def load(workload: Workload) -> nn.Module:
    architecture = getattr(transformers, workload.architecture)
    model = architecture.from_pretrained(workload.repository, dtype=torch.float32)
    model.config.use_cache = False
    return FirstResult(model).eval()


def write_files(module: nn.Module, x: Tensor, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "x.npy", x.numpy())
    np.save(folder / "y.npy", module(x).numpy())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (x,), folder / "model.onnx", verbose=False)


def f64_seconds(module: nn.Module, x: Tensor) -> float:
    """The fastest of a few passes."""
    module, x = module.double(), x.double() if x.is_floating_point() else x
    seconds = []
    for _ in range(PYTORCH_PASSES):
        start = time.process_time()
        module(x)
        seconds.append(time.process_time() - start)
    return min(seconds)


def run(ulpine: str, verb: str, folder: Path) -> tuple[float, float, str | None]:
    """The CPU seconds, the peak resident GiB, and what went wrong."""
    usage = folder / "usage.txt"
    # A child of this process would start with the peak memory of PyTorch.
    timed = ["/usr/bin/time", "--output", str(usage), "--format", "%U %S %M"]
    command = [ulpine, verb, str(folder / "model.onnx"), "--input", str(folder / "x.npy"), "--json"]
    if verb == "judge":
        command += ["--candidate", str(folder / "y.npy")]
    environment = dict(os.environ) | {"RAYON_NUM_THREADS": "1"}
    done = subprocess.run(timed + command, capture_output=True, env=environment, check=False)
    user, system, kib = map(float, usage.read_text().split()[-3:])
    answer = json.loads(done.stdout)
    fault = None if answer["passes"] else answer.get("error", "it does not pass")
    if verb == "bound" and any(own["status"] != "tight" for own in answer.get("tensors", [])):
        fault = "not tight"
    return user + system, kib / 2**20, fault


def measure(ulpine: str, name: str, folder: Path) -> bool:
    workload = WORKLOADS[name]
    torch.manual_seed(0)
    module, x = load(workload), workload.draw()
    if not (folder / "model.onnx").exists():
        write_files(module, x, folder)
    theirs = f64_seconds(module, x)
    del module
    fine = True
    for verb in workload.verbs:
        ours, gib, fault = run(ulpine, verb, folder)
        figures = f"{ours:10.2f}{theirs:12.3f}{ours / theirs:8.1f}{gib:11.2f}"
        print(f"{name:16}{verb:6}{figures}  {fault or ''}".rstrip(), flush=True)
        fine &= fault is None
    return fine


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ulpine", help="the command")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the exports here")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print(f"{'':22}{'Ulpine, s':>10}{'PyTorch, s':>12}{'ratio':>8}{'peak, GiB':>11}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        fine = [measure(arguments.ulpine, name, folder / name) for name in arguments.only]
    return 0 if all(fine) else 1


if __name__ == "__main__":
    sys.exit(main())
