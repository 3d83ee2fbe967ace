"""PyTorch's side of the benchmark: the models of src/bin/steps.rs, on the same data."""

import gzip
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

Batches = list[tuple[Tensor, Tensor]]
DATA = Path(__file__).parent.parent / "examples" / "data"


def images(size: int, dtype: torch.dtype) -> Batches:
    records = np.frombuffer(gzip.decompress((DATA / "fashion.bin.gz").read_bytes()), np.uint8)
    table = torch.from_numpy(records.reshape(-1, 785)[:1600].copy())
    return [((rows[:, 1:] / 255).to(dtype), rows[:, 0].long()) for rows in table.split(size)]


def mlp(dtype: torch.dtype) -> tuple[nn.Module, Batches]:
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers), images(64, dtype)


WORKLOADS = {"mlp": mlp}


class Trainer:
    def __init__(self, workload: str, dtype: torch.dtype) -> None:
        torch.manual_seed(0)
        model, self.batches = WORKLOADS[workload](dtype)
        self.model = model.to(dtype)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)
        self.taken = 0

    def run(self, steps: int) -> list[float]:
        """Take some steps, and return the seconds of each."""
        seconds = []
        for _ in range(steps):
            inputs, labels = self.batches[self.taken % len(self.batches)]
            self.taken += 1
            start = time.perf_counter()
            self.optimizer.zero_grad(set_to_none=True)
            logits = self.model(inputs).flatten(0, -2)
            torch.autograd.backward(nn.functional.cross_entropy(logits, labels.flatten()))
            self.optimizer.step()
            seconds.append(time.perf_counter() - start)
        return seconds
