"""Interleave Ulpine's training steps with PyTorch's, and print the ratios of their medians."""

import argparse
import json
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import torch
from arb import ball_matmul_vs_arb
from peers import Trainer

ROUNDS = 10


class Ours:
    """The `steps` program, which keeps its models between rounds."""

    def __init__(self, binaries: Path, threads: int) -> None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
        self.process = subprocess.Popen(
            [binaries / "steps"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env | {"RAYON_NUM_THREADS": str(threads)},
            text=True,
        )
        self.tight_bounds: Counter[str] = Counter()

    def run(self, workload: str, mode: str, steps: int) -> list[float]:
        assert self.process.stdin and self.process.stdout
        print(workload, mode, steps, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if mode == "tight":
            self.tight_bounds.update(tensors=answer["tensors"], tight=answer["tight"])
        return list(answer["seconds"])


def measure(ours: Ours, workload: str, warm_up: int, steps: int, bounds: bool) -> dict[str, float]:
    """Return the median seconds of a step, for each side."""
    dtypes = {"torch f32": torch.float32} | ({"torch f64": torch.float64} if bounds else {})
    peers = {name: Trainer(workload, dtype) for name, dtype in dtypes.items()}
    for peer in peers.values():
        peer.run(warm_up)
    ours.run(workload, "plain", warm_up)
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for mode in ("plain", "tight", "running") if bounds else ("plain",):
            seconds[mode] += ours.run(workload, mode, steps)
        for name, peer in peers.items():
            seconds[name] += peer.run(steps)
    medians = {side: median(times) for side, times in seconds.items()}
    print(f"{workload}:", ", ".join(f"{side} {1e3 * t:.2f} ms" for side, t in medians.items()))
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(f"PyTorch {torch.__version__}, {args.threads} thread(s)")

    ours = Ours(args.binaries, args.threads)
    mlp = measure(ours, "mlp", warm_up=500, steps=10, bounds=True)
    tight, tensors = ours.tight_bounds["tight"], ours.tight_bounds["tensors"]
    print(f"mlp: {tight} of {tensors} tensors were tight ({tight / tensors:.1%})")
    ratios = {
        "plain_vs_fastest_peer": mlp["plain"] / mlp["torch f32"],
        "tight_vs_torch_f32_plus_f64": mlp["tight"] / (mlp["torch f32"] + mlp["torch f64"]),
        "running_vs_plain": mlp["running"] / mlp["plain"],
    }
    for workload in ("cnn", "gpt"):
        times = measure(ours, workload, warm_up=10, steps=3, bounds=False)
        ratios[f"{workload}_plain_vs_torch"] = times["plain"] / times["torch f32"]
    softfloat = subprocess.check_output([args.binaries / "softfloat"], text=True).splitlines()
    print(*softfloat[:-1], sep="\n")
    ratios["ieee32_vs_softfloat"] = json.loads(softfloat[-1])["ieee32_vs_softfloat"]
    blame = subprocess.check_output([args.binaries / "blame"], text=True).splitlines()
    print(*blame[:-1], sep="\n")
    ratios |= json.loads(blame[-1])
    ratios["ball_matmul_vs_arb"] = ball_matmul_vs_arb(args.binaries)
    print(json.dumps({name: round(ratio, 3) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
