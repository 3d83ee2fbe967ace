"""Trains small programs with PyTorch in f64, for tests/tests/bounds/pytorch.rs to compare with.

The tables here mirror those of tests/src/operations.rs and tests/src/network.rs, name for name.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn, optim
from torch.nn import functional

FIXTURE = Path(__file__).resolve().parents[2] / "tests/fixtures/pytorch.safetensors"
ROWS = 4


def uniform(seed: str, *shape: int) -> Tensor:
    """Numbers between -1 and 1 that do not depend on PyTorch's version."""
    draw = random.Random(seed)
    values = [2 * draw.random() - 1 for _ in range(math.prod(shape))]
    return torch.tensor(values).reshape(shape)


class Network(nn.Module):
    """Applies each operation to the latest value and the input."""

    def __init__(self, program: list[str]) -> None:
        super().__init__()
        self.program = program
        self.weight = nn.Parameter(uniform("weight", 3, 3))
        # The 1 makes a column of ties between the first value and the input.
        self.row = nn.Parameter(torch.tensor([0.7, 1.0, 1.3]))
        self.scale = nn.Parameter(uniform("scale", 1))
        self.layer = nn.Linear(3, 3)
        self.layer.weight = nn.Parameter(uniform("layer.weight", 3, 3))
        self.layer.bias = nn.Parameter(uniform("layer.bias", 3))

    def forward(self, x: Tensor) -> Tensor:
        value = x * self.row
        for name in self.program:
            value = OPERATIONS[name](self, value, x)
        return value


OPERATIONS: dict[str, Callable[[Network, Tensor, Tensor], Tensor]] = {
    "neg": lambda net, a, b: -a,
    "add": lambda net, a, b: a + b,
    "sub": lambda net, a, b: a - b,
    "mul": lambda net, a, b: a * b,
    "div": lambda net, a, b: a / b,
    "div_guarded": lambda net, a, b: a / (b.square() + 0.001),
    "square": lambda net, a, b: a.square(),
    "sqrt": lambda net, a, b: a.sqrt(),
    "sqrt_guarded": lambda net, a, b: (a * a + 1e-5).sqrt(),
    "exp": lambda net, a, b: a.exp(),
    "exp_guarded": lambda net, a, b: (-a.square()).exp(),
    "ln": lambda net, a, b: a.log(),
    "ln_guarded": lambda net, a, b: (a.relu() + 0.5).log(),
    "abs": lambda net, a, b: a.abs(),
    "exp_m1": lambda net, a, b: a.expm1(),
    "tanh": lambda net, a, b: a.tanh(),
    "erf": lambda net, a, b: a.erf(),
    "erfc": lambda net, a, b: a.erfc(),
    "sin": lambda net, a, b: a.sin(),
    "cos": lambda net, a, b: a.cos(),
    "atan": lambda net, a, b: a.atan(),
    "asin": lambda net, a, b: (a.tanh() * 0.75).asin(),
    "acos": lambda net, a, b: (a.tanh() * 0.75).acos(),
    "atan2": lambda net, a, b: a.atan2(b),
    "ln_1p": lambda net, a, b: a.abs().log1p(),
    "relu": lambda net, a, b: a.relu(),
    "relu_of_difference": lambda net, a, b: (a - b).relu(),
    "maximum": lambda net, a, b: a.maximum(b),
    "maximum_with_row": lambda net, a, b: net.row.maximum(a),
    "maximum_with_constant": lambda net, a, b: a.maximum(torch.tensor(0.5)),
    "constants": lambda net, a, b: (1 - a) * 0.1 + 3 * b / 7,
    "constant_expression": lambda net, a, b: a * math.sqrt(0.002997001),
    "reciprocal": lambda net, a, b: 2 / (1 + a.square()),
    "add_row": lambda net, a, b: a + net.row,
    "mul_row": lambda net, a, b: net.row * a,
    "scale": lambda net, a, b: a * net.scale,
    "expand": lambda net, a, b: a - net.scale.expand(3),
    "matmul": lambda net, a, b: a @ net.weight,
    "matmul_transposed": lambda net, a, b: a @ net.weight.T,
    "gram": lambda net, a, b: a @ b.T @ a,
    "linear": lambda net, a, b: net.layer(a),
    "sum": lambda net, a, b: b + a.sum(),
    "mean": lambda net, a, b: a - a.mean(),
    "sum_last": lambda net, a, b: b * a.sum(-1, keepdim=True),
    "outer": lambda net, a, b: (a.reshape(-1, 3, 1) * net.weight).sum(-1),
    "flatten": lambda net, a, b: a.reshape(-1, 1, 3).flatten(1) + b,
    "detach": lambda net, a, b: a.detach() * b + a,
    "named": lambda net, a, b: a - b,
}
NEED_POSITIVE_INPUTS = {"div", "sqrt", "ln"}

LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "mse": lambda y, target, labels: functional.mse_loss(y, target),
    "cross_entropy": lambda y, target, labels: functional.cross_entropy(y, labels),
}

RULES: dict[str, Callable[[Iterable[nn.Parameter]], optim.Optimizer]] = {
    "sgd": lambda params: optim.SGD(params, lr=0.05),
    "sgd_with_decay": lambda params: optim.SGD(params, lr=0.05, weight_decay=0.1),
    "momentum": lambda params: optim.SGD(params, lr=0.05, momentum=0.9, weight_decay=0.01),
    "adamw": lambda params: optim.AdamW(params, lr=0.05, weight_decay=0.1),
}

DEEP_PROGRAM = ["linear", "relu", "matmul", "scale", "add", "matmul_transposed"]


def cases() -> Iterator[tuple[list[str], str, str, int]]:
    """Each operation for one step, and each loss with each rule for several."""
    for name in OPERATIONS:
        yield [name], "mse", "sgd", 1
    for loss in LOSSES:
        for rule in RULES:
            yield DEEP_PROGRAM, loss, rule, 5


def inputs_for(program: list[str], steps: int) -> Tensor:
    inputs = 2 * uniform("inputs", steps, ROWS, 3)
    # These land on the kinks of ReLU and of the maxima.
    inputs[0, 0, 0], inputs[0, 1, 1], inputs[0, 2, 1] = 0.0, 0.5, 1.0
    return inputs.abs() + 0.25 if NEED_POSITIVE_INPUTS & set(program) else inputs


def train(
    network: Network, loss: str, rule: str, inputs: Tensor, targets: tuple[Tensor, Tensor]
) -> dict[str, Tensor]:
    """The results of the last step, under the keys of a run folder."""
    optimizer = RULES[rule](network.parameters())
    results = {}
    for x in inputs:
        optimizer.zero_grad()
        results["output/prediction"] = network(x)
        results["output/loss"] = LOSSES[loss](results["output/prediction"], *targets)
        torch.autograd.backward(results["output/loss"])
        optimizer.step()
    for name, param in network.named_parameters():
        if param.grad is not None:
            results[f"grad/{name}"] = param.grad
            results[f"updated/{name}"] = param
            for slot, state in optimizer.state[param].items():
                if slot != "step":
                    results[f"updated_state/{name}.{slot}"] = state
    return results


def compute() -> dict[str, Tensor]:
    target, labels = uniform("target", ROWS, 3), torch.arange(ROWS) % 3
    tensors = {"target": target, "labels": labels, **Network([]).state_dict()}
    for program, loss, rule, steps in cases():
        case = f"{'+'.join(program)},{loss},{rule}"
        inputs = tensors[f"{case}/inputs"] = inputs_for(program, steps)
        results = train(Network(program), loss, rule, inputs, (target, labels))
        tensors |= {f"{case}/results/{key}": value for key, value in results.items()}
    return {key: value.detach().contiguous() for key, value in tensors.items()}


def differences(stored: dict[str, Tensor], fresh: dict[str, Tensor]) -> list[str]:
    """The keys that only one has, or whose values differ by more than rounding."""

    def agrees(key: str) -> bool:
        a, b = stored[key], fresh[key]
        return a.shape == b.shape and (
            a.equal(b) or bool((a - b).abs().max() <= 1e-12 * b.abs().max())
        )

    shared = stored.keys() & fresh.keys()
    return sorted((stored.keys() ^ fresh.keys()) | {key for key in shared if not agrees(key)})


def main(fixture: Path, compute: Callable[[], dict[str, Tensor]]) -> int:
    """Writes `fixture`, or checks it."""
    parser = argparse.ArgumentParser(description=f"Writes {fixture.name}.")
    parser.add_argument("--check", action="store_true", help="compare with the stored fixture")
    check = parser.parse_args().check
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    if not check:
        save_file(compute(), fixture)
        return 0
    stale = differences(load_file(fixture), compute())
    for key in stale:
        print(f"{fixture.name}: {key} differs from what PyTorch computes", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main(FIXTURE, compute))
