"""Training, dropout and files by PyTorch and NumPy, for tests/tests/training to compare with.

The network and the table here mirror those of tests/tests/training/net.rs, name for name.
"""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from make_fixtures import FIXTURE, main, uniform
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler as schedules

STEPS, ROWS = 5, 4
CHECKPOINT_STEPS = 3


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Linear(3, 8)
        self.spatial = nn.BatchNorm2d(2, eps=1e-3, momentum=0.3)
        self.mix = nn.Linear(8, 3)
        self.flat = nn.BatchNorm1d(3)
        self.out = nn.Linear(3, 3)
        with torch.no_grad():
            for name, param in self.named_parameters():
                param.copy_(uniform(name, *param.shape))

    def forward(self, x: Tensor) -> Tensor:
        image = self.spatial(self.features(x).tanh().reshape(-1, 2, 2, 2))
        logits: Tensor = self.out(self.flat(self.mix(image.flatten(1)).tanh()))
        return logits


@dataclass
class Recipe:
    optimizer: Callable[[Net], optim.Optimizer]
    schedule: Callable[[optim.Optimizer], schedules.LRScheduler] | None = None
    max_norm: float | None = None
    max_value: float | None = None
    # Layers that are frozen, and in evaluation mode, for this many steps.
    frozen_steps: int = 0


def sgd(net: Net) -> optim.Optimizer:
    return optim.SGD(net.parameters(), lr=0.05)


def adamw(net: Net) -> optim.Optimizer:
    return optim.AdamW(net.parameters(), lr=0.05, weight_decay=0.1)


def grouped(net: Net) -> optim.Optimizer:
    def group(name: str) -> int:
        if name.startswith("out."):
            return 1
        return 2 if name in ("features.bias", "mix.bias") or name.startswith("flat.") else 0

    options = [{}, {"lr": 0.01}, {"weight_decay": 0.0}]
    groups = [
        {"params": [p for name, p in net.named_parameters() if group(name) == index], **own}
        for index, own in enumerate(options)
    ]
    return optim.AdamW(groups, lr=0.05, weight_decay=0.1)


def warm_up_then_cosine(optimizer: optim.Optimizer) -> schedules.LRScheduler:
    parts = [
        schedules.LinearLR(optimizer, 0.25, total_iters=2),
        schedules.CosineAnnealingLR(optimizer, 5),
    ]
    return schedules.SequentialLR(optimizer, parts, [2])


RECIPES = {
    "adamw": Recipe(adamw),
    "adam": Recipe(lambda net: optim.Adam(net.parameters(), lr=0.05, weight_decay=0.1)),
    "nesterov": Recipe(
        lambda net: optim.SGD(net.parameters(), 0.05, 0.9, weight_decay=0.01, nesterov=True)
    ),
    "rmsprop": Recipe(lambda net: optim.RMSprop(net.parameters())),
    "rmsprop_centered": Recipe(
        lambda net: optim.RMSprop(
            net.parameters(), alpha=0.9, weight_decay=0.01, momentum=0.5, centered=True
        )
    ),
    "adagrad": Recipe(lambda net: optim.Adagrad(net.parameters())),
    "adagrad_decaying": Recipe(
        lambda net: optim.Adagrad(
            net.parameters(), 0.05, lr_decay=0.1, weight_decay=0.01, initial_accumulator_value=0.1
        )
    ),
    "clip_norm": Recipe(sgd, max_norm=0.1),
    "clip_norm_idle": Recipe(sgd, max_norm=100),
    "clip_value": Recipe(sgd, max_value=0.05),
    "step_decay": Recipe(sgd, lambda optimizer: schedules.StepLR(optimizer, 2, 0.3)),
    "warm_up": Recipe(sgd, lambda optimizer: schedules.LinearLR(optimizer, 0.1, total_iters=3)),
    "cosine": Recipe(sgd, lambda optimizer: schedules.CosineAnnealingLR(optimizer, 4, 0.005)),
    "own_schedule": Recipe(
        sgd, lambda optimizer: schedules.LambdaLR(optimizer, lambda taken: (1 + taken) ** -0.5)
    ),
    "everything": Recipe(grouped, warm_up_then_cosine, max_norm=0.1),
    "thawed": Recipe(adamw, frozen_steps=2),
}


def inputs() -> Tensor:
    return 2 * uniform("inputs", STEPS, ROWS, 3)


def labels() -> Tensor:
    return torch.arange(ROWS) % 3


def take_step(net: Net, optimizer: optim.Optimizer, recipe: Recipe, x: Tensor) -> dict[str, Tensor]:
    """The results, under the keys of a run folder."""
    optimizer.zero_grad()
    results = {"output/prediction": net(x)}
    results["output/loss"] = functional.cross_entropy(results["output/prediction"], labels())
    torch.autograd.backward(results["output/loss"])
    for name, param in net.named_parameters():
        if param.grad is not None:
            results[f"grad/{name}"] = param.grad.clone()
    if recipe.max_norm:
        results["clipping/grad_norm"] = nn.utils.clip_grad_norm_(net.parameters(), recipe.max_norm)
    if recipe.max_value:
        nn.utils.clip_grad_value_(net.parameters(), recipe.max_value)
    optimizer.step()
    results |= {f"updated/{key}": x for key, x in net.state_dict().items() if x.is_floating_point()}
    state = state_by_name(net, optimizer).items()
    return results | {f"updated_{key}": x for key, x in state if not key.endswith(".step")}


def state_by_name(net: nn.Module, optimizer: optim.Optimizer) -> dict[str, Tensor]:
    return {
        f"state/{name}.{slot}": value
        for name, param in net.named_parameters()
        for slot, value in optimizer.state[param].items()
    }


def train(recipe: Recipe, steps: int) -> tuple[Net, optim.Optimizer, dict[str, Tensor]]:
    net = Net()
    optimizer = recipe.optimizer(net)
    schedule = recipe.schedule(optimizer) if recipe.schedule else None
    results = {}
    for taken, x in enumerate(inputs()[:steps]):
        for layer in (net.spatial, net.mix):
            layer.requires_grad_(taken >= recipe.frozen_steps).train(taken >= recipe.frozen_steps)
        results = take_step(net, optimizer, recipe, x)
        if schedule:
            schedule.step()
    return net, optimizer, results


def dropout_where_kept() -> dict[str, Tensor]:
    """Each element's output and gradient, from the first of many masks that keeps it."""
    torch.manual_seed(0)
    x = inputs()[0].repeat(64, 1, 1).requires_grad_()
    y = functional.dropout(x, 0.3)
    (grad,) = torch.autograd.grad(y, x, inputs()[1].expand_as(y))
    kept = (y != 0).long().argmax(0, keepdim=True)
    return {"dropout/output": y.gather(0, kept)[0], "dropout/grad": grad.gather(0, kept)[0]}


def npy_files() -> Iterator[tuple[str, Tensor]]:
    """The bytes of files in every ordinary dtype, byte order and memory order."""
    numbers = np.arange(12).reshape(2, 3, 2)
    by_kind = {"f": numbers / 4 - 1, "i": numbers - 6, "u": numbers + 200, "b": numbers % 3 == 0}
    for dtype in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]:
        for byte_order, arrange in [("<", np.ascontiguousarray), (">", np.asfortranarray)]:
            file = io.BytesIO()
            np.save(file, arrange(by_kind[dtype[0]].astype(byte_order + dtype)))
            yield f"npy/{dtype}{byte_order}", torch.tensor(list(file.getvalue()))


def compute() -> dict[str, Tensor]:
    tensors = {"inputs": inputs(), **dropout_where_kept(), **dict(npy_files())}
    tensors |= {f"start/{key}": value for key, value in Net().named_parameters()}
    for case, recipe in RECIPES.items():
        net, _, results = train(recipe, STEPS)
        tensors |= {f"{case}/results/{key}": value for key, value in results.items()}
        tensors[f"{case}/evaluated"] = net.eval()(inputs()[0])
        tensors[f"{case}/batches_tracked"] = net.state_dict()["spatial.num_batches_tracked"]
    return {key: value.detach().contiguous() for key, value in tensors.items()}


def checkpoint() -> dict[str, Tensor]:
    """What a PyTorch user would save in the middle of training."""
    net, optimizer, _ = train(RECIPES["thawed"], CHECKPOINT_STEPS)
    return net.state_dict() | state_by_name(net, optimizer)


if __name__ == "__main__":
    stale = main(FIXTURE.with_name("training.safetensors"), compute)
    sys.exit(main(FIXTURE.with_name("checkpoint_pytorch.safetensors"), checkpoint) or stale)
