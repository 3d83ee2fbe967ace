"""Functions, layers and losses by PyTorch in f64, for tests/tests/functions to compare with.

The table here mirrors that of tests/tests/functions/table.rs, name for name.
"""

import sys
from collections.abc import Callable

import torch
from make_fixtures import FIXTURE, main, uniform
from torch import Tensor, nn
from torch.nn import functional

ROWS, WIDTH = 4, 5


class Bench(nn.Module):
    """The layers, and the inputs of every function."""

    def __init__(self) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(WIDTH)
        self.rms_norm = nn.RMSNorm(WIDTH, eps=torch.finfo(torch.float32).eps)
        self.embedding = nn.Embedding(WIDTH + 1, WIDTH)
        self.no_bias = nn.Linear(WIDTH, WIDTH, bias=False)
        self.load_state_dict({key: uniform(key, *x.shape) for key, x in self.state_dict().items()})

        self.x, self.t = 4 * uniform("x", ROWS, WIDTH), uniform("t", ROWS, WIDTH).abs()
        # Zero, the limits of the clamp, and differences of 0 and of Huber's delta.
        self.x[0], self.t[0] = torch.tensor([[0, -1, 1.5, 0.25, 1.75], [0.5, 0, 1, 0.25, 1]])
        # A tie for the peak, and a row that one entry dominates.
        self.x[1, :2], self.x[2, 0] = 4.5, 7.0
        self.labels = torch.tensor([3, 0, 0, 2])
        self.mask = torch.zeros(ROWS, WIDTH)
        self.mask[0, 1] = self.mask[3, 3:] = -torch.inf


FUNCTIONS: dict[str, Callable[[Bench], Tensor]] = {
    "abs": lambda b: b.x.abs(),
    "exp_m1": lambda b: b.x.expm1(),
    "ln_1p": lambda b: (b.t - 0.5).log1p(),
    "tanh": lambda b: b.x.tanh(),
    "erf": lambda b: b.x.erf(),
    "erfc": lambda b: b.x.erfc(),
    "sin": lambda b: b.x.sin(),
    "cos": lambda b: b.x.cos(),
    "atan": lambda b: b.x.atan(),
    "asin": lambda b: (b.x / 7.25).asin(),
    "acos": lambda b: (b.x / 7.25).acos(),
    "atan2": lambda b: b.x.atan2(b.t - 0.5),
    "sigmoid": lambda b: b.x.sigmoid(),
    "silu": lambda b: functional.silu(b.x),
    "softplus": lambda b: functional.softplus(b.x),
    "gelu": lambda b: functional.gelu(b.x),
    "gelu_tanh": lambda b: functional.gelu(b.x, approximate="tanh"),
    "leaky_relu": lambda b: functional.leaky_relu(b.x, 0.01),
    "clamp": lambda b: b.x.clamp(-1, 1.5),
    "clamp_below": lambda b: b.x.clamp(min=-1),
    "clamp_above": lambda b: b.x.clamp(max=1.5),
    "softmax": lambda b: b.x.softmax(-1),
    "softmax_masked": lambda b: (b.x + b.mask).softmax(-1),
    "log_softmax": lambda b: b.x.log_softmax(-1),
    "log_softmax_masked": lambda b: (b.x + b.mask).log_softmax(-1).exp(),
    "layer_norm": lambda b: b.layer_norm(b.x),
    "rms_norm": lambda b: b.rms_norm(b.x),
    "embedding": lambda b: b.embedding(b.labels),
    "no_bias": lambda b: b.no_bias(b.x),
    "l1": lambda b: functional.l1_loss(b.x, b.t),
    "huber": lambda b: functional.huber_loss(b.x, b.t, delta=0.75),
    "bce": lambda b: functional.binary_cross_entropy_with_logits(b.x, b.t),
    "cross_entropy": lambda b: functional.cross_entropy(b.x, b.labels),
    "cross_entropy_masked": lambda b: functional.cross_entropy(b.x + b.mask, b.labels),
    "cross_entropy_smoothed": lambda b: functional.cross_entropy(
        b.x, b.labels, label_smoothing=0.1
    ),
    "cross_entropy_ignoring": lambda b: functional.cross_entropy(b.x, b.labels, ignore_index=0),
    "cross_entropy_with_both": lambda b: functional.cross_entropy(
        b.x, b.labels, label_smoothing=0.1, ignore_index=2
    ),
}


def results(name: str) -> dict[str, Tensor]:
    """The output, and the gradients of its product with a seed, under the keys of a run folder."""
    bench = Bench()
    inputs = {f"input/{key}": getattr(bench, key).requires_grad_() for key in ["x", "t", "mask"]}
    output = FUNCTIONS[name](bench)
    seed = uniform("seed", *output.shape)
    torch.autograd.backward(output, seed)
    leaves = inputs | dict(bench.named_parameters())
    grads = {f"results/grad/{key}": x.grad for key, x in leaves.items() if x.grad is not None}
    return {"results/output/prediction": output, "results/grad/output/prediction": seed, **grads}


def compute() -> dict[str, Tensor]:
    bench = Bench()
    tensors = {"x": bench.x, "t": bench.t, "mask": bench.mask, "labels": bench.labels}
    tensors |= bench.state_dict()
    for name in FUNCTIONS:
        tensors |= {f"{name}/{key}": value for key, value in results(name).items()}
    return {key: value.detach().clone().contiguous() for key, value in tensors.items()}


if __name__ == "__main__":
    sys.exit(main(FIXTURE.with_name("functions.safetensors"), compute))
