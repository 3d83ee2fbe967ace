"""PyTorch's side of the benchmark: the models of src/bin/steps.rs, on the same kind of data."""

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
    return [((rows[:, 1:] / 255).to(dtype), rows[:, 0].long()) for rows in torch.split(table, size)]


def mlp(dtype: torch.dtype) -> tuple[nn.Module, Batches]:
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)]
    return nn.Sequential(*layers), images(64, dtype)


def cnn(dtype: torch.dtype) -> tuple[nn.Module, Batches]:
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1568, 10)),
    )
    # PyTorch's CPU convolutions and pooling are fastest with the channels last.
    for weight in model.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return model, [(x.view(-1, 28, 28, 1).permute(0, 3, 1, 2), y) for x, y in images(32, dtype)]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(128), nn.Linear(128, 384), nn.Linear(128, 128)
        self.mlp = nn.Sequential(
            nn.LayerNorm(128), nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 4, 32)).permute(2, 0, 3, 1, 4).unbind()
        heads = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        return torch.add(x, self.mlp(x))


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.05 * torch.randn(96, 128))
        self.positions = nn.Parameter(0.05 * torch.randn(64, 128))
        self.body = nn.Sequential(Block(), Block(), nn.LayerNorm(128))

    def forward(self, ids: Tensor) -> Tensor:
        x = nn.functional.embedding(ids, self.tokens) + self.positions
        return nn.functional.linear(self.body(x), self.tokens)


def gpt(_: torch.dtype) -> tuple[nn.Module, Batches]:
    texts = torch.randint(96, (25, 16, 65)).unbind()
    return Gpt(), [(text[:, :-1].contiguous(), text[:, 1:].contiguous()) for text in texts]


WORKLOADS = {"mlp": mlp, "cnn": cnn, "gpt": gpt}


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
