"""Loss scaling, accumulation, Muon, averages and gradient penalties by PyTorch.

The tables here mirror those of tests/tests/training/recipes.rs and penalties.rs, name for name.
"""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from make_fixtures import FIXTURE, main, uniform
from make_training_fixtures import ROWS, Net, labels, state_by_name
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim import swa_utils

BATCHES = 12
MATRICES = ["features.weight", "mix.weight"]


@dataclass
class Recipe:
    batches: int = 1
    # The first scale and the growth interval.
    scaling: tuple[float, int] | None = None
    max_norm: float | None = None
    ema: float | None = None
    # With Muon for the hidden matrices, SGD has the last layer.
    muon: dict[str, Any] | None = None
    muon_in_f64: bool = True


RECIPES = {
    "static": Recipe(scaling=(1024, 2000), max_norm=0.1),
    "dynamic": Recipe(scaling=(2.0**20, 2)),
    "accumulated": Recipe(batches=3, max_norm=0.1),
    "unfinished": Recipe(batches=5),
    "ema": Recipe(ema=0.9),
    "muon": Recipe(muon={}, muon_in_f64=False),
    "muon_plain": Recipe(muon={"nesterov": False, "adjust_lr_fn": "spectral_unclamped"}),
    "everything": Recipe(2, (2.0**20, 2), 0.1, 0.9, {"adjust_lr_fn": "match_rms_adamw"}),
}


def optimizers(net: Net, recipe: Recipe) -> list[optim.Optimizer]:
    rest = dict(net.named_parameters())
    chosen: list[optim.Optimizer] = []
    if recipe.muon is not None:
        chosen.append(optim.Muon([rest.pop(name) for name in MATRICES], 0.02, **recipe.muon))
        chosen.append(optim.SGD([rest.pop("out.weight"), rest.pop("out.bias")], 0.05, 0.9))
    return [*chosen, optim.AdamW(rest.values(), 0.05, weight_decay=0.1)]


class Together(optim.Optimizer):
    """Several optimizers as one, so that an overflow makes the scaler skip them all."""

    def __init__(self, net: Net, parts: list[optim.Optimizer]) -> None:
        super().__init__(net.parameters(), {})
        self.parts, self.taken = parts, 0

    def step(self, closure: Any = None) -> Any:
        self.taken += 1
        for part in self.parts:
            part.step()


def train(recipe: Recipe, inputs: Tensor) -> dict[str, Tensor]:
    net = Net()
    optimizer = Together(net, optimizers(net, recipe))
    scale, interval = recipe.scaling or (1, 1)
    scaler = torch.amp.GradScaler("cpu", scale, growth_interval=interval, enabled=scale > 1)
    average = swa_utils.AveragedModel(
        net,
        multi_avg_fn=swa_utils.get_ema_multi_avg_fn(recipe.ema or 0),  # type: ignore[no-untyped-call]
    )
    results: dict[str, Tensor] = {}
    history = []
    for seen, x in enumerate(inputs, 1):
        net.spatial.requires_grad_(seen > 2 * recipe.batches)
        y, taken = net(x), optimizer.taken
        # The gradient is rounded to f16 here too, where a large scale makes it overflow.
        loss = functional.cross_entropy(y.half().double() if recipe.scaling else y, labels())
        torch.autograd.backward(scaler.scale(loss / recipe.batches))
        is_last = seen % recipe.batches == 0
        if is_last:
            scaler.unscale_(optimizer)
        results = {"output/prediction": y, "output/loss": loss}
        grads = {name: p.grad.clone() for name, p in net.named_parameters() if p.grad is not None}
        results |= {f"grad/{name}": grad for name, grad in grads.items()}
        if not is_last:
            results |= {f"updated_state/{name}.accumulated_grad": g for name, g in grads.items()}
        else:
            if recipe.max_norm:
                norm = nn.utils.clip_grad_norm_(net.parameters(), recipe.max_norm)
                results["clipping/grad_norm"] = norm
            wide = mock.patch.object(torch, "bfloat16", torch.float64)
            with wide if recipe.muon_in_f64 else nullcontext():
                scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        if optimizer.taken > taken:
            average.update_parameters(net)
        history.append([loss.item(), scaler.get_scale(), optimizer.taken])

    results |= {f"updated/{key}": x for key, x in net.state_dict().items() if x.is_floating_point()}
    for part in optimizer.parts:
        state = state_by_name(net, part).items()
        results |= {f"updated_{key}": x for key, x in state if not key.endswith(".step")}
    if recipe.ema:
        params = average.module.named_parameters()
        results |= {f"updated_state/{name}.param_ema": value for name, value in params}
    tensors = {f"results/{key}": value for key, value in results.items()}
    tensors["history"] = torch.tensor(history)
    tensors["averaged"] = average.eval()(inputs[0])
    return tensors


FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sigmoid": lambda a, b: a.sigmoid() * b,
    "silu": lambda a, b: functional.silu(a) * b,
    "softplus": lambda a, b: functional.softplus(a) * b,
    "tanh": lambda a, b: a.tanh() * b,
    "gelu": lambda a, b: functional.gelu(a) * b,
    "gelu_tanh": lambda a, b: functional.gelu(a, approximate="tanh") * b,
    "relu": lambda a, b: a.relu().square() * a * b,
    "erf": lambda a, b: a.erf() * b,
    "sin": lambda a, b: a.sin() * b,
    "asin": lambda a, b: (a * 0.4).asin() * b,
    "acos": lambda a, b: (a * 0.4).acos() * b,
    "atan2": lambda a, b: a.atan2(b),
    "quotient": lambda a, b: b / (a.exp() + 1).log().sqrt(),
    "softmax": lambda a, b: a.softmax(-1) * b,
    "log_softmax": lambda a, b: a.log_softmax(-1) * b,
    "gram": lambda a, b: a @ a.T @ a * b,
    "huber": lambda a, b: functional.huber_loss(a, b).square(),
    "logistic_loss": lambda a, b: functional.binary_cross_entropy_with_logits(a, b),
}


def derivatives() -> dict[str, Tensor]:
    """The first and the second derivative of each sum, with their gradients, at 0 too."""
    a = torch.tensor([[0, -1.5, 0.25], [2, 0.75, -0.125]], requires_grad=True)
    b = uniform("b", 2, 3).requires_grad_()
    tensors = {"a": a, "b": b}
    for name, function in FUNCTIONS.items():
        y = function(a, b)
        for order in (1, 2):
            (y,) = torch.autograd.grad(y.sum(), a, create_graph=True)
            y = y * b
            grads = torch.autograd.grad(y.sum(), (a, b), retain_graph=True)
            for key, value in zip(["output", "a", "b"], [y, *grads], strict=True):
                tensors[f"{name}/{order}/{key}"] = value
    return tensors


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(3, 8)
        self.conv = nn.Conv1d(2, 2, 2)
        self.layer_norm = nn.LayerNorm(6)
        self.batch_norm = nn.BatchNorm1d(6)
        self.rms_norm = nn.RMSNorm(6, 1e-5)
        self.out = nn.Linear(6, 3)
        with torch.no_grad():
            for name, param in self.named_parameters():
                param.copy_(uniform(name, *param.shape))

    def forward(self, x: Tensor) -> Tensor:
        h = self.conv(functional.leaky_relu(self.hidden(x), 0.2).reshape(-1, 2, 4)).flatten(1)
        h = self.rms_norm(self.batch_norm(self.layer_norm(h).tanh()))
        loss = functional.cross_entropy(self.out(h), labels())
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        return loss + (slope.square().sum(-1).sqrt() - 1).square().mean() * 10


def penalised(inputs: Tensor) -> dict[str, Tensor]:
    critic = Critic()
    tensors = {f"start/{name}": param.clone() for name, param in critic.named_parameters()}
    optimizer = optim.SGD(critic.parameters(), 0.01)
    for x in inputs[:3]:
        optimizer.zero_grad()
        tensors["output/loss"] = critic(x.clone().requires_grad_())
        torch.autograd.backward(tensors["output/loss"])
        optimizer.step()
    for name, param in critic.named_parameters():
        assert param.grad is not None
        tensors |= {f"grad/{name}": param.grad, f"updated/{name}": param}
    return tensors


def compute() -> dict[str, Tensor]:
    inputs = 2 * uniform("recipe inputs", BATCHES, ROWS, 3)
    cases = {name: train(recipe, inputs) for name, recipe in RECIPES.items()}
    cases |= {"derivatives": derivatives(), "critic": penalised(inputs)}
    tensors = {f"{case}/{key}": x for case, own in cases.items() for key, x in own.items()}
    return {
        key: x.detach().contiguous().clone() for key, x in {"inputs": inputs, **tensors}.items()
    }


if __name__ == "__main__":
    sys.exit(main(FIXTURE.with_name("recipes.safetensors"), compute))
