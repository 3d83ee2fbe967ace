"""Interleave Ulpine's training steps with its peers', and print the ratios of their medians."""

import argparse
import json
import os
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from arb import ball_matmul_vs_arb
from peers import Trainer

ROUNDS = 30
# The MLP's loss starts at ln 10. A peer that does not get below this is not doing the same work.
TRAINED_LOSS = 1.0
# PyTorch's threads spin for about 10 ms after a step, which would take a core from the next side.
SPIN_SECONDS = 0.02

# Takes some steps, and returns the seconds of each.
Side = Callable[[int], list[float]]


class Program:
    """A program that takes steps when asked, and keeps its models between rounds."""

    def __init__(self, path: Path, threads: int, tune_malloc: bool = False) -> None:
        env = {k: v for k, v in os.environ.items() if tune_malloc or not k.startswith("MALLOC_")}
        self.process = subprocess.Popen(
            [path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env | {"RAYON_NUM_THREADS": str(threads)},
            text=True,
        )
        self.tight_bounds: Counter[str] = Counter()
        self.loss = float("inf")

    def run(self, workload: str, mode: str, steps: int) -> list[float]:
        assert self.process.stdin and self.process.stdout
        print(workload, mode, steps, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if mode == "tight":
            self.tight_bounds.update(tensors=answer["tensors"], tight=answer["tight"])
        self.loss = answer.get("loss", self.loss)
        return list(answer["seconds"])


def measure(workload: str, sides: dict[str, Side], warm_up: int, steps: int) -> dict[str, float]:
    """Return the median seconds of a step, for each side."""
    for name, side in sides.items():
        # The bounded steps go on from the plain ones.
        side(1 if name in ("tight", "running") else warm_up)
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for name, side in sides.items():
            if torch.get_num_threads() > 1:
                # Each side gets idle cores, and then an untimed step to wake its own threads.
                time.sleep(SPIN_SECONDS)
                side(1)
            seconds[name] += side(steps)
    medians = {side: median(times) for side, times in seconds.items()}
    print(f"{workload}:", ", ".join(f"{side} {1e3 * t:.2f} ms" for side, t in medians.items()))
    return medians


def mlp_ratios(ours: Program, peers: dict[str, Program]) -> dict[str, float]:
    sides: dict[str, Side] = {
        **{mode: partial(ours.run, "mlp", mode) for mode in ("plain", "tight", "running")},
        **{name: partial(peer.run, "mlp", "plain") for name, peer in peers.items()},
        "torch f32": Trainer("mlp", torch.float32).run,
        "torch f64": Trainer("mlp", torch.float64).run,
    }
    times = measure("mlp", sides, warm_up=500, steps=10)
    if not all(peer.loss < TRAINED_LOSS for peer in peers.values()):
        raise RuntimeError("a peer did not learn")
    tight, tensors = ours.tight_bounds["tight"], ours.tight_bounds["tensors"]
    print(f"mlp: {tight} of {tensors} tensors were tight ({tight / tensors:.1%})")
    return {
        "plain_vs_fastest_peer": times["plain"] / min(times[p] for p in (*peers, "torch f32")),
        "tight_vs_torch_f32_plus_f64": times["tight"] / (times["torch f32"] + times["torch f64"]),
        "running_vs_plain": times["running"] / times["plain"],
    }


def last_line(*command: str | Path) -> dict[str, float]:
    """Run a benchmark, print its table, and return the ratios that it ends with."""
    *table, ratios = subprocess.check_output(command, text=True).splitlines()
    print(*table, sep="\n")
    return dict(json.loads(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(f"PyTorch {torch.__version__}, {args.threads} thread(s)")

    # Cores differ in speed, on a virtual machine above all, so both sides get the same ones.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[: args.threads])

    ours = Program(args.binaries / "steps", args.threads)
    peers = {p: Program(args.peers / p, args.threads, tune_malloc=True) for p in ("dfdx", "candle")}
    ratios = mlp_ratios(ours, peers)
    for workload in ("cnn", "gpt"):
        sides: dict[str, Side] = {
            "plain": partial(ours.run, workload, "plain"),
            "torch f32": Trainer(workload, torch.float32).run,
        }
        times = measure(workload, sides, warm_up=10, steps=3)
        ratios[f"{workload}_plain_vs_torch"] = times["plain"] / times["torch f32"]

    os.sched_setaffinity(0, cores)
    pools = {f"on {threads}": Program(args.binaries / "steps", threads) for threads in (1, 2)}
    sides = {name: partial(pool.run, "gpt", "plain") for name, pool in pools.items()}
    one, two = measure("gpt by threads", sides, warm_up=10, steps=3).values()
    ratios["gpt_two_threads_vs_one"] = two / one
    os.sched_setaffinity(0, cores[: args.threads])
    products = last_line(args.binaries / "gemm", str(args.threads), "square")
    ratios["gemm_vs_gemm_crate"] = products["f32/square"]
    ratios["ieee32_vs_softfloat"] = last_line(args.binaries / "softfloat")["ieee32_vs_softfloat"]
    ratios |= last_line(args.binaries / "blame")
    ratios["ball_matmul_vs_arb"] = ball_matmul_vs_arb(args.binaries)
    print(json.dumps({name: round(ratio, 3) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
